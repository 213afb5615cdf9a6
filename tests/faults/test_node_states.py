import pytest

from slurmbed.actions.node import matches


def holds(state, wanted):
    return matches(set(state.split("+")), set(wanted.split("+")))


@pytest.mark.parametrize("base", ["IDLE", "MIXED", "ALLOCATED"])
def test_a_base_state_alone_means_that_the_node_is_ready(base):
    power = ["POWER_UP", "POWERING_UP", "POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN"]
    reboot = ["REBOOT_REQUESTED", "REBOOT_ISSUED"]
    for flag in [*power, *reboot, "DRAIN", "FAIL", "NOT_RESPONDING", "INVALID_REG", "COMPLETING"]:
        state = f"{base}+CLOUD+{flag}"
        assert not holds(state, base) and not holds(state, f"{base}+CLOUD")
        assert holds(state, flag) and holds(state, f"{base}+{flag}")
    for flag in ["CLOUD", "DYNAMIC_NORM", "PLANNED", "RESERVED"]:
        assert holds(f"{base}+{flag}", base)
