"""slurmbed wedges no engine, and names one that something else has wedged."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from slurmbed.engine import health


def test_1000_removals_from_two_processes_four_at_a_time_wedge_nothing(bench):
    argv = [sys.executable, Path(__file__).with_name("churn.py"), "125", "4"]
    runs = [subprocess.Popen(argv, env=bench.env, stdout=subprocess.PIPE) for _ in range(2)]
    removed = [sum(map(int, run.communicate()[0].split())) for run in runs]
    assert (removed, [run.returncode for run in runs]) == ([500, 500], [0, 0])
    bench.assert_clean()


@pytest.mark.parametrize("pid_file", ["docker.pid", "containerd/containerd.pid"])
def test_a_frozen_engine_is_named_within_a_minute_and_its_remedy_works(bench, pid_file):
    run = Path(bench.private.url.removeprefix("unix://")).parent
    os.kill(int((run / pid_file).read_text()), signal.SIGSTOP)
    began = time.monotonic()
    for process in [bench.start("doctor"), bench.start("run", "true")]:
        done = bench.finish(process)
        assert done.returncode == 3 and health.wedged(bench.private.url) in done.stderr, done
    print(f"named after {(took := time.monotonic() - began):.0f} s")
    assert took < 60
    assert bench.finish(bench.start(*done.stderr.split("`")[1].split()[1:])).returncode == 0
    bench.step()
    bench.assert_clean()
