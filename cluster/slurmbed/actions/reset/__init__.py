"""Put a running cluster back as it was after its boot, or find that this cannot be done."""

import time

from slurmbed.actions import faults, power, publish
from slurmbed.actions.reset import accounting, changes, hosts
from slurmbed.actions.restore import restore
from slurmbed.base import parallel
from slurmbed.base.errors import EngineError, SlurmbedError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.survey import SlurmState
from slurmbed_images.protocol import Script

# How long an epilog or a silent node is waited for, before a new cluster is the quicker way.
PATIENCE = 30.0
# How long a step on light nodes has to end by itself.
_GRACE = 1.0


def reset(deployment: Deployment) -> str | None:
    """Undo all that was done to a cluster. Return None, or else why it must be replaced."""
    try:
        with deployment.lock.sparing_controller():
            _undo(deployment)
    except EngineError:
        raise
    except SlurmbedError as error:
        return str(error)
    return None


def _undo(deployment: Deployment) -> None:
    for engine in deployment.containers.silent:
        raise deployment.containers.fleet.silence(engine)
    for machine in sorted(deployment.plan.machines.keys() - deployment.containers.ids.keys()):
        raise SlurmbedError(f"{machine} is removed")
    sections = deployment.volume.record()
    if is_changed := sections.get("faults") or sections.get("published"):
        faults.heal_quickly(deployment)
        if not publish.restore(deployment):
            raise SlurmbedError("added nodes or published files cannot be taken back")

    ending, boot = deployment.slurm.on("controller").survey(at_boot=True, after=Script.END_JOBS)
    hosts.check_running(deployment, but=(off := power.power_down(deployment)))
    record = deployment.volume.record() if off or is_changed else sections
    settling = _Settling(deployment, boot, bool(ending))
    marks = wait_for("Slurm to settle", settling.probe, PATIENCE + len(deployment.plan.nodes) / 50)
    hosts.refill_volumes(deployment)
    deployment.volume.store(record | marks)
    restore(deployment)


class _Settling:
    """Applies remedies until a survey shows Slurm as it was at the boot."""

    def __init__(self, deployment: Deployment, boot: SlurmState, has_jobs: bool) -> None:
        self._deployment, self._boot = deployment, boot
        self._has_jobs, self._swept = has_jobs, False
        self._misfits = {name for name, node in deployment.plan.nodes.items() if node.may_differ}
        self._tried: set[changes.Argv] = set()
        self._began = time.monotonic()

    def probe(self) -> dict[str, object] | NotYet:
        """Return the sections of the record that hide what came before, once all is undone."""
        deployment = self._deployment
        if self._has_jobs:
            # Without this, a task that ignores SIGTERM would last for KillWait.
            hosts.kill_tasks(deployment)
            if deployment.plan.carriers and time.monotonic() > self._began + _GRACE:
                hosts.kill_light_steps(deployment)
        elif not self._swept:
            hosts.sweep(deployment, self._boot.config.get("SlurmdDebug", ""))
        self._swept = not self._has_jobs
        # After the sweep, no process is left that could write to a home or change Slurm.
        slurm = deployment.slurm.on("controller")
        surveying = parallel.aside(lambda: slurm.survey(after="true")[1])
        trace_size, *other_sizes = hosts.clear_volumes(deployment)
        state = surveying.result()
        self._has_jobs = bool(state.jobs)
        if not (found := changes.between(self._boot, state, self._misfits)):
            if not self._swept:
                return NotYet("the hosts have not been cleared")
            if not accounting.forget(deployment, state.next_job, PATIENCE):
                return NotYet("the database was changed")
            others = {"other_trace_starts": other_sizes} if other_sizes else {}
            return {"trace_start": trace_size, "first_job": state.next_job, **others}
        commands = changes.next_remedies(found, self._tried)
        if not commands and (lasting := [drift.what for drift in found if not drift.passing]):
            raise SlurmbedError(", ".join(lasting))
        self._tried.update(commands)
        # The next survey says whether they worked.
        slurm.do_unchecked(commands)
        return NotYet(", ".join(drift.what for drift in found))
