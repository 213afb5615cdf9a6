"""Change the files of a running cluster: stage them, publish them, and put the boot's back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slurmbed import progress, record, trace
from slurmbed.deployment import Deployment
from slurmbed.errors import PublishError, SlurmbedError
from slurmbed.plan.make import make_plan
from slurmbed.plan.model import LIB, Plan
from slurmbed.plan.runtime import SCRIPT
from slurmbed.publish import edits, state
from slurmbed.publish.delivery import deliver
from slurmbed.publish.reconfigure import Died, confirm, reconfigure
from slurmbed.publish.state import State
from slurmbed.spec.model import Spec
from slurmbed_configless.envelope import digest

TIMEOUT = 60.0


@dataclass(frozen=True)
class Published:
    """`stale` gives the reason for each host that did not get the new files.

    `digest` is the SHA-256 of the runtime.lua now in force, as a `Call` has it.
    """

    digest: str | None
    stale: dict[str, str]


def stage(deployment: Deployment, edit: Mapping[str, Any]) -> None:
    """Edit the controllers' files, and tell no daemon."""
    old = _begin(deployment, edit)
    new = State(old.live, edits.apply(old.staged, edit))
    _install(deployment, old, new, deployment.running())
    trace.append(deployment, "stage", new.live.controller, **_summary(old.staged, new.staged))


def publish(deployment: Deployment, edit: Mapping[str, Any], timeout: float = TIMEOUT) -> Published:
    """Install an edit and all that is staged, reconfigure, and wait for each reachable host."""
    old = _begin(deployment, edit)
    spec = edits.apply(old.staged, edit)
    try:
        stale = _switch(deployment, old, spec, timeout)
    except Died as error:
        _roll_back(deployment, spec, old.live, error.daemons, timeout)
        raise PublishError(f"{error}\nThe earlier files are back in force.") from None
    summary = _summary(old.live, spec)
    trace.append(deployment, "publish", spec.controller, **summary, stale=list(stale))
    for host, reason in stale.items():
        progress.say(f"{host} is stale: {reason}")
    return Published(summary["digest"], stale)


def restore(deployment: Deployment) -> bool:
    """Put the boot's files back on every host. Return False if that cannot be done."""
    section = record.read(deployment).get("published")
    if not section:
        return True
    if section.get("nodes") or len(deployment.running()) < len(deployment.plan.hosts):
        return False
    try:
        if (old := state.read(deployment)) and _switch(deployment, old, deployment.spec, TIMEOUT):
            return False
    except PublishError:
        return False
    deployment.run("controller", ["rm", "-f", state.PATH])
    record.update(deployment, published={})
    return True


def mark(deployment: Deployment, **changed: Any) -> None:
    """Note in the cluster's record that there is something for `restore` to undo."""
    section = record.read(deployment).get("published") or {}
    record.update(deployment, published={**section, **changed})


def _begin(deployment: Deployment, edit: Mapping[str, Any]) -> State:
    if (found := state.read(deployment)) is None:
        # A refused edit must leave no mark.
        _plan(deployment, edits.apply(deployment.spec, edit))
        mark(deployment, files=True)
    return found or State(deployment.spec, deployment.spec)


def _switch(deployment: Deployment, old: State, spec: Spec, timeout: float) -> dict[str, str]:
    running = deployment.running()
    plan = _install(deployment, old, State(spec, spec), running)
    return confirm(deployment, plan, reconfigure(deployment, running), running, timeout)


def _install(deployment: Deployment, old: State, new: State, running: list[str]) -> Plan:
    """Bring the files on disk from one state to another, and return the controllers' plan."""
    specs = {id(spec): spec for spec in (old.live, old.staged, new.live, new.staged)}
    plans = {key: _plan(deployment, spec) for key, spec in specs.items()}
    changes = edits.difference(plans[id(old.live)], plans[id(new.live)])
    staged = edits.difference(plans[id(old.staged)], plans[id(new.staged)])
    changes |= {host: staged[host] for host in deployment.plan.named("controller")}
    changes[running[0] if running else new.live.controller][state.PATH] = new.file()
    deliver(deployment, changes, running)
    return plans[id(new.staged)]


def _roll_back(
    deployment: Deployment, spec: Spec, earlier: Spec, died: dict[str, str], timeout: float
) -> None:
    running = deployment.running()
    plan = _install(deployment, State(spec, spec), State(earlier, earlier), running)
    try:
        if "slurmctld" not in died.values():
            # The others fetch their files as they start.
            reconfigure(deployment, running)
        for daemon in set(died.values()):
            hosts = [host for host in died if died[host] == daemon]
            deployment.everywhere([f"{LIB}/revive", daemon], hosts, timeout)
        confirm(deployment, plan, reconfigure(deployment, running), running, timeout)
    except SlurmbedError as error:
        raise PublishError(f"the new files broke Slurm, and so did going back: {error}") from None


def _plan(deployment: Deployment, spec: Spec) -> Plan:
    if spec is deployment.spec:
        return deployment.plan
    plan = make_plan(spec, deployment.plan.subnet)
    edits.check_same_hosts(deployment.plan, plan)
    return plan


def _summary(old: Spec, new: Spec) -> dict[str, Any]:
    def contents(spec: Spec) -> dict[str, object]:
        plugins = {f"{name}.py": source for name, source in spec.plugins.items()}
        return {SCRIPT: spec.runtime, **plugins, **spec.files, "slurm.conf": spec.conf}

    before, after = contents(old), contents(new)
    script = new.files.get(SCRIPT, new.runtime)
    return {
        "files": [name for name in {**before, **after} if before.get(name) != after.get(name)],
        "digest": None if script is None else digest(script),
    }
