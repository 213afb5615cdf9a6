"""Have Slurm resume the model's cloud nodes before the probe jobs, and suspend one afterwards."""

from collections.abc import Callable, Iterator, Sequence

from slurmbed.base.errors import WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.slurm import Slurm
from slurmbed.live.slurm.records import NodeRecord
from slurmbed.model.site import ranges
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import Site
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.startup import Message
from slurmbed.sites.rehearse.checks import Check, Skip
from slurmbed.sites.rehearse.probing.stalls import Stalls
from slurmbed.slurm_text.messages import Phrase


def resume(slurm: Slurm, program: str, timeout: float, stalls: Stalls) -> tuple[Check, list[str]]:
    """Power up the nodes that are off, and return the check and their names.

    A job would wake them too, but then wait half a minute to start.
    """
    off = [name for name, node in slurm.nodes().items() if "POWERED_DOWN" in node.flags]

    def is_up(node: NodeRecord) -> bool:
        on = node.registered and not any(flag.startswith("POWER") for flag in node.flags)
        # Why such a node is out of service is for the check of the nodes to say.
        return on or "INVALID_REG" in node.flags

    def run() -> str:
        _switch(slurm, off, "POWER_UP", is_up, timeout)
        return f"Slurm ran {program} as ResumeProgram, and {ranges.brief(off)} came up"

    return stalls.check("power up", run), off


def judge_program(site: Site, logged: Sequence[Message]) -> Iterator[Finding | Change]:
    """Report a ResumeProgram that failed. It may only lack a network, so this is a warning."""
    match = Phrase.RESUME_FAILED.search("\n".join(message.text for message in logged))
    if match and (pair := site.setting("resumeprogram")):
        message = f"{pair.raw} exited with status {match[1]}"
        fix = "If it only fails because the model has no network, try it by hand at the site."
        yield Finding.at(pair, "warning", message, fix)
        message += ", and the nodes came up anyway"
        yield Change(pair.file, pair.line, message, "the rest of it")


def suspend(
    slurm: Slurm, program: str, nodes: Sequence[str], timeout: float, stalls: Stalls
) -> Check:
    def is_off(node: NodeRecord) -> bool:
        return bool(node.flags & {"POWERING_DOWN", "POWERED_DOWN"})

    def run() -> str:
        _switch(slurm, nodes[:1], "POWER_DOWN_FORCE", is_off, timeout)
        return f"Slurm started {program} as SuspendProgram for {nodes[0]}"

    return stalls.check("power down", run)


def _switch(
    slurm: Slurm,
    names: Sequence[str],
    state: str,
    arrived: Callable[[NodeRecord], bool],
    timeout: float,
) -> None:
    if not names:
        raise Skip("power saving spares all the nodes that run")

    def probe() -> NotYet | None:
        nodes = slurm.nodes()
        waiting = [nodes[name] for name in names if not arrived(nodes[name])]
        for node in waiting:
            if "DOWN" in node.flags and state == "POWER_UP":
                raise WaitError(f"{node}: {node.reason}")
        return NotYet(", ".join(map(str, waiting))) if waiting else None

    slurm.do("scontrol", "update", f"NodeName={ranges.collect(names)}", f"State={state}")
    wait_for(f"Slurm to carry out {state}", probe, timeout, "--timeout gives it longer.")
