"""Tasks of one step behave differently: a node missed the last change to runtime.lua."""

import pytest

SCRIPT = """
function slurm_runtime_task_init(id, task_id)
	io.stdout:write("version %d\\n")
	io.stdout:flush()
	return slurm.SUCCESS
end

local function pass() return slurm.SUCCESS end
slurm_runtime_setup, slurm_runtime_cleanup, slurm_runtime_run = pass, pass, pass
"""


def versions(c):
    return sorted(c.run("srun -N2 --label true").stdout.splitlines())


@pytest.mark.slurm_cluster(
    nodes=2, files={"runtime.lua": SCRIPT % 1}, conf={"DefRuntimePlugin": "runtime/lua"}
)
def test_a_restart_of_slurmctld_sends_no_files(slurm_cluster):
    c = slurm_cluster
    # The script is edited, and slurmctld is restarted rather than reconfigured.
    c.stage(files={"runtime.lua": SCRIPT % 2})
    c.host("controller").restart_daemon("slurmctld")
    assert versions(c) == ["0: version 1", "1: version 1"]

    # Some time later one slurmd restarts, and fetches what the controller now serves.
    c.host("n1").restart_daemon("slurmd")
    assert versions(c) == ["0: version 2", "1: version 1"]

    # A reconfigure reaches every node.
    c.publish()
    assert versions(c) == ["0: version 2", "1: version 2"]
