"""When a boot waits for a node, and when it gives up."""

import pytest

from slurmbed import BootError
from slurmbed.base.waiting import NotYet
from slurmbed.live.readiness import judge_nodes
from slurmbed.live.slurm.records import NodeRecord
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec


def judge(state, **group):
    plan = make_plan(make_spec({"nodes": [{"count": 1, **group}]}))
    node = NodeRecord("n1", state, "a reason", "24.11.5", (), (), False, {})
    return judge_nodes(plan, {"n1": node}, lambda host, daemon: f"{daemon} of {host}")


def test_an_idle_node_is_ready():
    assert judge("IDLE") is None


@pytest.mark.parametrize("state", ["DOWN", "IDLE+DRAIN", "IDLE+FAIL", "IDLE+INVALID_REG"])
def test_a_node_that_is_out_of_service_fails_the_boot(state):
    with pytest.raises(BootError) as failure:
        judge(state)
    assert str(failure.value).startswith(f"node n1 is {state}: a reason")
    assert failure.value.log == "slurmd of n1"


def test_a_node_may_fail_if_the_user_set_its_state():
    assert judge("IDLE+FAIL", conf={"State": "FAIL"}) is None


@pytest.mark.parametrize("state", ["UNKNOWN", "DOWN+NOT_RESPONDING"])
def test_a_node_that_has_not_answered_is_awaited(state):
    assert judge(state) == NotYet(f"n1 is {state}")
