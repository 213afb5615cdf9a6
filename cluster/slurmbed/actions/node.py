"""A compute node as Slurm sees it."""

from collections.abc import Mapping
from typing import Any, Self

from slurmbed.base.errors import SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import NodeRecord

# A node with one of these has a job.
BUSY = {"MIXED", "ALLOCATED", "COMPLETING"}
_IN_SERVICE = {"IDLE", "MIXED", "ALLOCATED"}
# A node has exactly one of these.
_BASE = {*_IN_SERVICE, "DOWN", "UNKNOWN", "FUTURE"}
# With one of these a node is not ready for a job, whatever its base state.
_UNREADY = {
    *("DRAIN", "DRAINED", "DRAINING", "FAIL", "NOT_RESPONDING", "INVALID_REG", "COMPLETING"),
    *("REBOOT_REQUESTED", "REBOOT_ISSUED"),
    *("POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN", "POWER_UP", "POWERING_UP"),
}
_STATES = {*_BASE, *_UNREADY, "RESERVED", "MAINTENANCE", "PLANNED", "CLOUD", "DYNAMIC_NORM"}


class Node:
    """Get one from `Cluster.node`. Each property asks Slurm anew."""

    def __init__(self, deployment: Deployment, name: str) -> None:
        if name not in (nodes := deployment.plan.nodes):
            raise SpecError(unknown("node", name, nodes))
        self._deployment, self.name = deployment, name

    def __repr__(self) -> str:
        return f"<Node {self.name} of {self._deployment.name}>"

    @property
    def info(self) -> Mapping[str, Any]:
        """Slurm's own record, as `scontrol --json show node` has it, or else without `--json`."""
        return self._record().info

    @property
    def state(self) -> str:
        """The state with its flags, as scontrol prints it: `IDLE`, `DOWN+NOT_RESPONDING`."""
        return self._record().state

    @property
    def reason(self) -> str:
        return self._record().reason

    def drain(self, reason: str = "drained") -> None:
        self._deployment.slurm.update_node(self.name, "State=DRAIN", f"Reason={reason}")

    def resume(self) -> None:
        self._deployment.slurm.update_node(self.name, "State=RESUME")

    def wait(self, state: str, timeout: float | None = 60) -> Self:
        """Wait for a state or flag, or several joined by `+`. Raise WaitError if it cannot come.

        `IDLE`, `MIXED` and `ALLOCATED` mean that the node is also on, responds, and is neither
        drained nor about to reboot or power down, unless the state names such a flag.
        """
        wanted = set(str(state).upper().split("+"))
        for word in sorted(wanted - _STATES):
            raise SpecError(unknown("node state", word, sorted(_STATES)))
        if len(bases := sorted(wanted & _BASE)) > 1:
            raise SpecError(f"a node is never {' and '.join(bases)} at once")

        def probe() -> NotYet | None:
            node = self._deployment.slurm.node(self.name)
            seen = node.state + (f" ({node.reason})" if node.reason else "")
            if _means_ready(wanted):
                # Slurm takes a while to notice that a host has gone.
                host = self._deployment.containers.states()[self.name]
                if obstacle := _obstacle(node, host):
                    raise WaitError(f"{self.name} will not be {state} {obstacle}: it is {seen}")
                if host != "running":
                    return NotYet(f"{seen}, and its host is {host}")
            return None if matches(node.flags, wanted) else NotYet(seen)

        wait_for(f"{self.name} to be {state}", probe, timeout)
        return self

    def _record(self) -> NodeRecord:
        slurm = self._deployment.slurm
        return slurm.patiently(lambda: slurm.node(self.name))


def matches(state: set[str], wanted: set[str]) -> bool:
    """Say whether a node's state and flags are those wanted. sinfo's words for a drain count."""
    if "DRAIN" in state:
        state = state | {"DRAINING" if state & BUSY else "DRAINED"}
    return wanted <= state and not (_means_ready(wanted) and state & _UNREADY)


def _means_ready(wanted: set[str]) -> bool:
    return bool(wanted & _IN_SERVICE) and not wanted & _UNREADY


def _obstacle(node: NodeRecord, host_state: str) -> str | None:
    """Say what has to be done before a node can be ready, if waiting will not do."""
    if node.resumes or any(flag.startswith("REBOOT") for flag in node.flags):
        return None
    if node.flags & {"DRAIN", "FAIL"} or {"DOWN", "POWERED_DOWN"} <= node.flags:
        return "until it is resumed"
    return "until its host is started again" if host_state == "exited" else None
