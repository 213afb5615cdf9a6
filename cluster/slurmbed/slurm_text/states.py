"""The states of jobs and nodes."""

ACTIVE = ("RUNNING", "SUSPENDED", "PENDING")
FINAL = (
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL"),
    *("PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"),
)
FLAGS = (
    *("COMPLETING", "CONFIGURING", "EXPEDITING", "LAUNCH_FAILED", "POWER_UP_NODE", "RECONFIG_FAIL"),
    *("REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESIZING", "RESV_DEL_HOLD", "REVOKED"),
    *("SIGNALING", "SPECIAL_EXIT", "STAGE_OUT", "STOPPED"),
)
# Slurm prints a flag in place of the state that it goes with.
_UNDER = {
    **dict.fromkeys(("REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT"), "PENDING"),
    **dict.fromkeys(("RESV_DEL_HOLD", "REVOKED", "EXPEDITING"), "PENDING"),
    **dict.fromkeys(("CONFIGURING", "RESIZING", "SIGNALING", "STOPPED"), "RUNNING"),
    **dict.fromkeys(("COMPLETING", "STAGE_OUT"), "RUNNING"),
}
# The reasons for which a job waits until it is released.
HELD = ("JobHeldUser", "JobHeldAdmin")

# A running controller gives no job to a node with one of these, until someone mends it.
NODE_FAULTS = frozenset({"DOWN", "DRAIN", "FAIL", "INVALID_REG"})
# With one of these in slurm.conf, the site itself keeps a node out of service.
CONFIGURED_OUT = ("down", "drain", "drained", "fail", "failing", "future")


def job_state(word: str) -> str:
    """Return the state that a job is in, given the state or flag that squeue prints."""
    return _UNDER.get(word, word)


def eases_with_time(reason: str) -> bool:
    """Say whether a job waits for its owner's past usage to decay, or to be reset."""
    budget = "Grp" in reason and ("Minutes" in reason or "Wall" in reason)
    return budget or reason == "QOSUsageThreshold"


def in_service(state: str) -> bool:
    """Say whether a node in a state such as `IDLE+DRAIN` can be given jobs."""
    return not {*NODE_FAULTS, "FUTURE"} & set(state.split("+"))
