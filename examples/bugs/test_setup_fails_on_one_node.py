"""A step on three nodes fails to launch on one, and no node is drained."""

import pytest

SCRIPT = """
function slurm_runtime_setup(id)
	local image = io.open("/tmp/image.sqsh")
	if not image then
		slurm.log_error("no image for %s", id)
		return slurm.ERROR
	end
	image:close()
	return slurm.SUCCESS
end

local function pass() return slurm.SUCCESS end
slurm_runtime_cleanup, slurm_runtime_task_init, slurm_runtime_run = pass, pass, pass
"""


@pytest.mark.slurm_cluster(files={"runtime.lua": SCRIPT}, conf={"DefRuntimePlugin": "runtime/lua"})
def test_one_failed_setup_fails_the_whole_step(slurm_cluster):
    c = slurm_cluster
    for node in ("n1", "n3"):
        c.run("touch /tmp/image.sqsh", on=node, check=True)

    step = c.run("srun -N3 hostname")
    assert step.returncode != 0
    assert "launch failed" in step.stderr
    assert "n2" not in step.stdout

    # The reason is only in that node's log. The node stays in service, to fail the next job too.
    assert "no image for" in c.logs("n2", "slurmd")
    c.node("n2").wait("IDLE")
    failed = [call.host for call in c.calls() if call.hook == "setup" and call.result != 0]
    assert failed == ["n2"]

    c.run("touch /tmp/image.sqsh", on="n2", check=True)
    assert sorted(c.run("srun -N3 hostname").stdout.split()) == ["n1", "n2", "n3"]
