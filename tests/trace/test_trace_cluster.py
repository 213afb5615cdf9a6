import json
import subprocess
import sys

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.volume import Volume
from slurmbed_images.protocol import Shared

SCRIPT = b"""
local function pass() return slurm.SUCCESS end
slurm_runtime_cleanup, slurm_runtime_task_init, slurm_runtime_run = pass, pass, pass
slurm_runtime_apply_job_desc, slurm_runtime_apply_step_req = pass, pass
function slurm_runtime_setup(id)
    slurm.log_info("<b>%s</b>", id)
    return slurm.SUCCESS
end
"""

traced = pytest.mark.slurm_cluster(nodes=2, runtime=SCRIPT)


@traced
def test_python_and_the_command_line_filter_and_show_one_timeline(slurm_cluster, cli, tmp_path):
    c, name = slurm_cluster, ("--name", slurm_cluster.name)
    first = int(c.run("srun -N2 printenv SLURM_JOB_ID", check=True).stdout.split()[0])
    second = c.sbatch("#!/bin/sh\n", "-J", "<i>name</i>", "-w", "n2").wait()
    c.sbatch("#!/bin/sh\n", "-J", "no-hooks", "--runtime=oci").wait()

    events = c.trace()
    assert [each["time"] for each in events] == sorted(each["time"] for each in events)
    assert [call.hook for call in c.calls(job=first, host="submit")] == [
        "apply_job_desc",
        "apply_step_req",
    ]
    assert {(call.host, call.id) for call in c.calls(job=second)} == {("n2", f"{second.id}.batch")}
    assert len(c.calls(job=[first, second], hook="setup")) == 3
    (line,) = c.trace(job=first, host="n1", kind="log")
    assert line["message"].endswith(f"<b>{first}.0</b>")
    with pytest.raises(SpecError, match="unknown host 'n9'"):
        c.calls(host="n9")

    assert list(map(json.loads, cli("trace", *name, "--json").stdout.splitlines())) == events
    shown = cli("trace", *name, "--job", first, "--host", "n1,n2", "--kind", "log").stdout
    assert sorted(line.split()[1:4] for line in shown.splitlines()) == [
        [node, "log", f"{first}.0"] for node in c.nodes
    ]
    assert cli("trace", *name, "--html", tmp_path / "t.html").returncode == 0
    document = (tmp_path / "t.html").read_text()
    assert f"{second.id}.batch &lt;i&gt;name&lt;/i&gt;</div>" in document
    assert " no-hooks</div>" in document


@traced
def test_a_read_fetches_only_what_is_new(slurm_cluster, monkeypatch):
    fetched, read_shared = [], Volume.read

    def counting(self, path, *where):
        content = read_shared(self, path, *where)
        fetched.append(len(content) * (path == Shared.TRACE))
        return content

    monkeypatch.setattr(Volume, "read", counting)
    line = json.dumps({"v": 1, "time": 1, "kind": "log", "host": "n1"}) + "\n"
    for round in range(1, 6):
        slurm_cluster.run(f"cat >>{Shared.TRACE}", input=line * 2000, check=True)
        assert len(slurm_cluster.trace()) == 2000 * round
    assert sum(fetched) == len(line) * 10_000


def test_the_trace_is_followed_live_and_outlives_every_host(slurm):
    with Cluster(nodes=1, slurm=slurm, runtime=SCRIPT) as c:
        argv = [sys.executable, "-m", "slurmbed", "trace", "--name", c.name, "--follow", "--json"]
        follower = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        try:
            job = c.sbatch("#!/bin/sh\nsleep 600")
            wait_for("the task", lambda: c.calls(hook="run", job=job) or NotYet("no call"), 60)
            live = map(json.loads, follower.stdout)
            assert next(each for each in live if each.get("hook") == "run")["host"] == "n1"
            c.host("n1").kill()
            assert next(each for each in live if each["kind"] == "fault")["fault"] == "kill"

            for host in ("submit", "controller"):
                c.host(host).kill()
            with Cluster.attach(c.name) as other:
                hooks = [call.hook for call in other.calls(host="n1")]
            assert hooks == ["setup", "task_init", "run"]
            c.stop()
            assert (follower.communicate(timeout=120)[1], follower.returncode) == ("", 0)
        finally:
            follower.kill()
