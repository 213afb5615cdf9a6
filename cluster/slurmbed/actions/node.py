"""A compute node as Slurm sees it."""

from collections.abc import Mapping
from typing import Any, Self

from slurmbed.actions.jobs import history
from slurmbed.base.errors import SlurmbedError, SpecError, WaitError, unknown
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.deployment import Deployment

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
        if name not in (nodes := deployment.plan.named("node")):
            raise SpecError(unknown("node", name, nodes))
        self._deployment, self.name = deployment, name

    def __repr__(self) -> str:
        return f"<Node {self.name} of {self._deployment.name}>"

    @property
    def info(self) -> Mapping[str, Any]:
        """Slurm's own record, as `scontrol show node --json` has it."""
        return self._only(history.show_now(self._deployment, "node", self.name))

    @property
    def state(self) -> str:
        """The state with its flags, as scontrol prints it: `IDLE`, `DOWN+NOT_RESPONDING`."""
        return "+".join(self.info["state"])

    @property
    def reason(self) -> str:
        return str(self.info["reason"])

    def drain(self, reason: str = "drained") -> None:
        self._update("State=DRAIN", f"Reason={reason}")

    def resume(self) -> None:
        self._update("State=RESUME")

    def wait(self, state: str, timeout: float | None = 60) -> Self:
        """Wait for a state or flag, or several joined by `+`. Raise WaitError if it cannot come.

        `IDLE`, `MIXED` and `ALLOCATED` alone mean that the node also responds and is not drained.
        """
        wanted = set(str(state).upper().split("+"))
        for word in sorted(wanted - _STATES):
            raise SpecError(unknown("node state", word, sorted(_STATES)))

        def probe() -> NotYet | None:
            if isinstance(items := history.show(self._deployment, "node", self.name), NotYet):
                return items
            info = self._only(items)
            if matches(set(info["state"]), wanted):
                return None
            seen = "+".join(info["state"]) + (f" ({info['reason']})" if info["reason"] else "")
            if wanted <= _IN_SERVICE and (obstacle := self._obstacle(info)):
                raise WaitError(f"{self.name} will not be {state} {obstacle}: it is {seen}")
            return NotYet(seen)

        wait_for(f"{self.name} to be {state}", probe, timeout)
        return self

    def _obstacle(self, info: Mapping[str, Any]) -> str | None:
        flags = set(info["state"])
        if info["resume_after"]["number"] or any(flag.startswith("REBOOT") for flag in flags):
            return None
        if flags & {"DRAIN", "FAIL"}:
            return "until it is resumed"
        if self._deployment.states()[self.name] == "exited":
            return "until its host is started again"
        return None

    def _only(self, items: list[dict[str, Any]]) -> dict[str, Any]:
        if not items:
            raise SlurmbedError(f"Slurm has no node {self.name}")
        return items[0]

    def _update(self, *settings: str) -> None:
        argv = ["scontrol", "update", f"NodeName={self.name}", *settings]
        self._deployment.run(self._deployment.live_host(), argv)


def matches(state: set[str], wanted: set[str]) -> bool:
    """Say whether a node's state and flags are those wanted. sinfo's words for a drain count."""
    if "DRAIN" in state:
        busy = state & {"MIXED", "ALLOCATED", "COMPLETING"}
        state = state | {"DRAINING" if busy else "DRAINED"}
    return wanted <= state and not (wanted <= _IN_SERVICE and state & _TROUBLE)
