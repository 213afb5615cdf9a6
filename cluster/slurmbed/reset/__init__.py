"""Put a running cluster back as it was after its boot, or find that this cannot be done."""

import shlex
from collections.abc import Sequence

from slurmbed import publish, record
from slurmbed.command import decode
from slurmbed.deployment import Deployment
from slurmbed.errors import CommandError, EngineError, SlurmbedError
from slurmbed.plan.model import LIB, SHARED
from slurmbed.reset import changes, hosts
from slurmbed.reset.survey import Survey, parse
from slurmbed.waiting import NotYet, wait_for

_SURVEY = f"{LIB}/survey"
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
    if sections.get("faults"):
        raise SlurmbedError("it has faults")
    if sections.get("published") and not publish.restore(deployment):
        raise SlurmbedError("what was published or added cannot be taken back")
    hosts.check_running(deployment)

    baseline, now = _ask(deployment, f"cat {SHARED}/baseline && printf '\\0' && {_SURVEY}")
    boot, state = parse(baseline), parse(now)
    # A user's process may change something between a survey and its death in the sweep.
    for _ in range(3):
        _settle(deployment, boot, state)
        hosts.sweep(deployment)
        trace_size, now = _ask(deployment, f"{hosts.SWEEP} shared && printf '\\0' && {_SURVEY}")
        if not (left := changes.between(boot, state := parse(now))):
            hosts.put_back_files(deployment)
            record.update(deployment, trace_start=int(trace_size), first_job=state.next_job)
            return
    raise SlurmbedError(f"something keeps changing the cluster: {left[0].what}")


def _settle(deployment: Deployment, boot: Survey, first: Survey) -> None:
    """Apply remedies until Slurm is as it was at the boot."""
    tried: set[changes.Argv] = set()
    surveys = [first]

    def probe() -> NotYet | None:
        state = surveys.pop() if surveys else parse(*_ask(deployment, _SURVEY))
        if not (found := changes.between(boot, state)):
            return None
        commands = changes.next_remedies(found, tried)
        if lasting := [each.what for each in found if not each.passing and not commands]:
            raise SlurmbedError(", ".join(lasting))
        tried.update(commands)
        _apply(deployment, commands)
        if state.jobs:
            # Without this, a task that ignores SIGTERM would last for KillWait.
            hosts.kill_tasks(deployment)
        elif not commands:
            hosts.sweep(deployment)
        return NotYet(", ".join(each.what for each in found))

    wait_for("Slurm to settle", probe, PATIENCE)


def _apply(deployment: Deployment, commands: Sequence[changes.Argv]) -> None:
    """Run commands whatever their status: the next survey says whether they worked."""
    if commands:
        script = "".join(f"{shlex.join(argv)} </dev/null\n" for argv in commands)
        deployment.run("controller", "bash", input=script.encode(), check=False)


def _ask(deployment: Deployment, line: str) -> list[str]:
    try:
        done = deployment.run("controller", f"{hosts.SLURMCTLD_RUNS} && {line}")
    except CommandError as error:
        reason = decode(error.stderr).strip() or "slurmctld does not run"
        raise SlurmbedError(f"the controller cannot be surveyed: {reason}") from None
    return decode(done.stdout).split("\0")
