"""A compute node as Slurm sees it."""

from collections.abc import Mapping
from typing import Any, Self

from slurmbed.base.errors import SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import NodeRecord

_IN_SERVICE = {"IDLE", "MIXED", "ALLOCATED"}
_TROUBLE = {"DRAIN", "FAIL", "NOT_RESPONDING", "INVALID_REG", "COMPLETING"}
_STATES = {
    *_IN_SERVICE,
    *_TROUBLE,
    *("DOWN", "DRAINED", "DRAINING", "UNKNOWN", "FUTURE", "RESERVED", "MAINTENANCE", "PLANNED"),
    *("REBOOT_REQUESTED", "REBOOT_ISSUED", "POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN"),
    *("POWER_UP", "POWERING_UP", "CLOUD", "DYNAMIC_NORM"),
}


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

        `IDLE`, `MIXED` and `ALLOCATED` alone mean that the node also responds and is not drained.
        """
        wanted = set(str(state).upper().split("+"))
        for word in sorted(wanted - _STATES):
            raise SpecError(unknown("node state", word, sorted(_STATES)))

        def probe() -> NotYet | None:
            node = self._deployment.slurm.node(self.name)
            if matches(node.flags, wanted):
                return None
            seen = node.state + (f" ({node.reason})" if node.reason else "")
            if wanted <= _IN_SERVICE and (obstacle := self._obstacle(node)):
                raise WaitError(f"{self.name} will not be {state} {obstacle}: it is {seen}")
            return NotYet(seen)

        wait_for(f"{self.name} to be {state}", probe, timeout)
        return self

    def _obstacle(self, node: NodeRecord) -> str | None:
        if node.resumes or any(flag.startswith("REBOOT") for flag in node.flags):
            return None
        if node.flags & {"DRAIN", "FAIL"} or {"DOWN", "POWERED_DOWN"} <= node.flags:
            return "until it is resumed"
        host = self._deployment.plan.nodes[self.name].host
        if self._deployment.containers.states()[host] == "exited":
            return "until its host is started again"
        return None

    def _record(self) -> NodeRecord:
        slurm = self._deployment.slurm
        return slurm.patiently(lambda: slurm.node(self.name))


def matches(state: set[str], wanted: set[str]) -> bool:
    """Say whether a node's state and flags are those wanted. sinfo's words for a drain count."""
    if "DRAIN" in state:
        busy = state & {"MIXED", "ALLOCATED", "COMPLETING"}
        state = state | {"DRAINING" if busy else "DRAINED"}
    return wanted <= state and not (wanted <= _IN_SERVICE and state & _TROUBLE)
