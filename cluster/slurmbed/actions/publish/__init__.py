"""Change the files of a running cluster: stage them, publish them, and put the boot's back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slurmbed.actions import trace
from slurmbed.actions.publish import edits, plugins, state, switch
from slurmbed.actions.publish.state import State
from slurmbed.base import progress
from slurmbed.base.errors import PublishError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.make import replan
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.spec import scripts
from slurmbed.model.spec.model import Spec
from slurmbed_configless.envelope import digest
from slurmbed_images.protocol import Shared


@dataclass(frozen=True)
class Published:
    """`stale` gives the reason for each host that did not get the new files.

    `digest` is the SHA-256 of the runtime.lua now in force, as a `Call` has it.
    """

    digest: str | None
    stale: dict[str, str]


def stage(deployment: Deployment, edit: Mapping[str, Any]) -> None:
    """Edit the controllers' files, and tell no daemon."""
    with deployment.lock:
        old = state.current(deployment)
        plan = _edited(deployment, old.staged.spec, edit)
        state.mark(deployment, files=True)
        switch.install(deployment, old, State(old.live, plan), deployment.containers.running())
        summary = _summary(old.staged.spec, plan.spec)
        trace.append(deployment, "stage", plan.spec.controller, **summary)


def publish(deployment: Deployment, edit: Mapping[str, Any], timeout: float) -> Published:
    """Install an edit and all that is staged, reconfigure, and wait for each reachable host."""
    with deployment.lock:
        old = state.current(deployment)
        plan = _edited(deployment, old.staged.spec, edit)
        plugins.check_python(deployment, old.live, plan)
        state.mark(deployment, files=True)
        stale = switch.switch(deployment, old, plan, timeout)
        summary = _summary(old.live.spec, plan.spec)
        trace.append(deployment, "publish", plan.spec.controller, **summary, stale=list(stale))
    return Published(summary["digest"], stale)


def restore(deployment: Deployment) -> bool:
    """Put the boot's files back on every host. Return False if that cannot be done."""
    section = deployment.volume.record().get("published")
    if not section:
        return True
    states = set(deployment.containers.states().values())
    if section.get("nodes") or states - {"running", "powered down"}:
        return False
    old, boot = state.current(deployment), deployment.plan
    try:
        if old.live is not boot and switch.switch(deployment, old, boot):
            return False
    except PublishError:
        return False
    deployment.shell.run("controller", ["rm", "-f", Shared.PUBLISHED])
    deployment.volume.note(published={})
    return True


def _edited(deployment: Deployment, staged: Spec, edit: Mapping[str, Any]) -> Plan:
    """Return the plan after an edit of the staged spec, or refuse the edit."""
    spec = edits.apply(staged, edit)
    files = edits.new_files(staged, spec)
    edits.check_same_hosts(deployment.plan, plan := replan(deployment.plan, spec))
    for warning in scripts.warnings(files):
        progress.say(warning)
    return plan


def _summary(old: Spec, new: Spec) -> dict[str, Any]:
    def contents(spec: Spec) -> dict[str, object]:
        return {**scripts.contents(spec), "slurm.conf": spec.conf}

    before, after = contents(old), contents(new)
    script = new.files.get(SCRIPT, new.runtime)
    return {
        "files": [name for name in {**before, **after} if before.get(name) != after.get(name)],
        "digest": None if script is None else digest(script),
    }
