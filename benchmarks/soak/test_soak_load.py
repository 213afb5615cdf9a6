"""Many jobs, much output, and a hook that hangs."""

import hashlib
import time
from collections import Counter
from pathlib import Path

import pytest

import slurmbed.cli
from slurmbed import Cluster, CommandTimeout

SCRIPT = Path(slurmbed.cli.__file__).with_name("demo.lua")
HOOKS = [
    "apply_job_desc",
    "apply_step_req",
    "apply_env",
    "apply_launch_params",
    "setup",
    "task_init",
    "run",
    "cleanup",
]


def reading_time(cluster):
    """The best of five whole reads, each by a reader that has seen none of the trace."""
    times = []
    for _ in range(5):
        with Cluster.attach(cluster.name) as reader:
            reader.run("true", on="controller", user="root")
            began = time.perf_counter()
            reader.calls()
            times.append(time.perf_counter() - began)
    return min(times)


def test_2000_jobs_are_each_traced_once_and_reading_keeps_pace():
    with Cluster(runtime=SCRIPT) as cluster:
        times = []
        for count in (500, 1500):
            line = f"seq {count} | xargs -P 8 -n 1 srun -Q true"
            cluster.run(line, check=True, timeout=1800)
            times.append(reading_time(cluster))
        calls = cluster.calls()
    assert Counter(call.hook for call in calls) == dict.fromkeys(HOOKS, 2000)
    on_nodes = Counter((call.id, call.hook) for call in calls if call.program == "slurmstepd")
    assert on_nodes == {(f"{job}.0", hook): 1 for job in range(1, 2001) for hook in HOOKS[4:]}
    assert None not in {call.result for call in calls}
    print(f"reading 4 x the trace took {times[1] / times[0]:.1f} x the time")
    # A quarter is allowed for noise; quadratic growth would give 16.
    assert times[1] / times[0] <= 4 * 1.25


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_100_mb_of_random_bytes_come_back_whole(launcher):
    with Cluster(1) as cluster:
        made = cluster.run("head -c 100000000 /dev/urandom | tee data | sha256sum", check=True)
        raw = cluster.run(f"{launcher} cat data", text=False, timeout=300).stdout
        text = cluster.run(f"{launcher} cat data >&2", timeout=300).stderr
    assert (len(raw), hashlib.sha256(raw).hexdigest()) == (10**8, made.stdout.split()[0])
    assert text.encode(errors="surrogateescape") == raw


@pytest.mark.parametrize("hook", ["apply_job_desc", "setup", "run"])
def test_a_hook_that_hangs_is_named(tmp_path, hook):
    script = tmp_path / "runtime.lua"
    hang = f"function slurm_runtime_{hook}() os.execute('sleep 600') end"
    script.write_text(f"{SCRIPT.read_text()}\n{hang}\n")
    with Cluster(1, runtime=script) as cluster, pytest.raises(CommandTimeout) as caught:
        cluster.run("srun true", timeout=3)
    assert f"The {hook} hook of runtime/lua had not returned" in str(caught.value)
