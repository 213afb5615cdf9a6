"""Put a running cluster back as it was after its boot, or find that this cannot be done."""

import shlex
from collections.abc import Sequence

from slurmbed.actions import faults, publish
from slurmbed.actions.reset import changes, hosts
from slurmbed.actions.reset.survey import Survey, parse
from slurmbed.base.errors import CommandError, EngineError, SlurmbedError
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live import record
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import LIB, SHARED

# How long an epilog or a silent node is waited for, before a new cluster is the quicker way.
PATIENCE = 30.0


def reset(deployment: Deployment) -> str | None:
    """Undo all that was done to a cluster. Return None, or else why it must be replaced."""
    try:
        _undo(deployment)
    except EngineError:
        raise
    except SlurmbedError as error:
        return str(error)
    return None


def _undo(deployment: Deployment) -> None:
    sections = record.read(deployment)
    if sections.get("faults") or sections.get("published"):
        faults.heal(deployment)
        if not publish.restore(deployment):
            raise SlurmbedError("added nodes or published files cannot be taken back")
        sections = record.read(deployment)
    hosts.check_running(deployment)

    baseline, ending = _ask(deployment, f"cat {SHARED}/baseline", f"{LIB}/end-jobs")
    settling = _Settling(deployment, parse(baseline), bool(ending))
    marks = wait_for("Slurm to settle", settling.probe, PATIENCE)
    hosts.put_back_files(deployment)
    record.write(deployment, sections | marks)


class _Settling:
    """Applies remedies until a survey shows Slurm as it was at the boot."""

    def __init__(self, deployment: Deployment, boot: Survey, has_jobs: bool) -> None:
        self._deployment, self._boot = deployment, boot
        self._has_jobs, self._swept = has_jobs, False
        self._tried: set[changes.Argv] = set()

    def probe(self) -> dict[str, int] | NotYet:
        """Return the sections of the record that hide what came before, once all is undone."""
        deployment = self._deployment
        if self._has_jobs:
            # Without this, a task that ignores SIGTERM would last for KillWait.
            hosts.kill_tasks(deployment)
        elif not self._swept:
            hosts.sweep(deployment)
        self._swept = not self._has_jobs
        # After the sweep, no process is left that could write to a home or change Slurm.
        trace_size, now = _ask(deployment, f"{hosts.SWEEP} shared", f"{LIB}/survey")
        state = parse(now)
        self._has_jobs = bool(state.jobs)
        if not (found := changes.between(self._boot, state)):
            marks = {"trace_start": int(trace_size), "first_job": state.next_job}
            return marks if self._swept else NotYet("the hosts have not been cleared")
        commands = changes.next_remedies(found, self._tried)
        if not commands and (lasting := [each.what for each in found if not each.passing]):
            raise SlurmbedError(", ".join(lasting))
        self._tried.update(commands)
        _apply(deployment, commands)
        return NotYet(", ".join(each.what for each in found))


def _apply(deployment: Deployment, commands: Sequence[changes.Argv]) -> None:
    """Run commands whatever their status: the next survey says whether they worked."""
    if commands:
        script = "".join(f"{shlex.join(argv)} </dev/null\n" for argv in commands)
        deployment.run("controller", "bash", input=script.encode(), check=False)


def _ask(deployment: Deployment, *commands: str) -> list[str]:
    """Return the output of each of several commands, in one trip to the controller."""
    line = " && printf '\\0' && ".join(commands)
    try:
        done = deployment.run("controller", f"{hosts.SLURMCTLD_RUNS} && {line}")
    except CommandError as error:
        reason = decode(error.stderr).strip() or "slurmctld does not run"
        raise SlurmbedError(f"the controller cannot be surveyed: {reason}") from None
    return decode(done.stdout).split("\0")
