"""Reconfigure Slurm, and see which hosts that reaches."""

import textwrap
import time
from collections.abc import Collection
from functools import partial

from slurmbed.actions.faults import ledger, model, recovery
from slurmbed.actions.publish.edits import ENVELOPE
from slurmbed.base import parallel
from slurmbed.base.errors import PublishError, WaitTimeout
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.command import batches
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import Plan
from slurmbed.slurm_text.messages import Phrase
from slurmbed_configless import envelope
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR, Reconfigured, Script, Shared, Variable, stale_file

_LATE = ("waiting", "fetching")
# The share of a publish's timeout after which a fault is held to be why a host is late.
_FAULT_SHARE = 0.25
_RESTART_SACKD = f"{Script.DAEMON} stop 5 sackd && {Script.DAEMON} start sackd"
_REASONS = {
    "stopped": "{} is not running",
    "shadowed": f"its own {CONF_DIR}/slurm.conf shadows configless mode",
    "distrusts": "its munge refuses the controller's credentials ({})",
    "unserved": "it cannot fetch ({})",
}


class Rejected(PublishError):
    """Slurm cannot use the new files. `died` has the daemons, by host, that exited over them."""

    def __init__(self, message: str, died: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.died = died or {}


def reconfigure(deployment: Deployment, running: list[str]) -> str:
    """Make slurmctld serve the files on its disk. Return the controller that ran the command."""
    controllers = [host for host in deployment.plan.named("controller") if host in running]
    status, output = int(Reconfigured.NO_CONTROLLER), ""
    if controllers:
        _mark_time(deployment, controllers[0], running)
        done = deployment.shell.run(controllers[0], [Script.RECONFIGURE, *controllers], check=False)
        status, output = done.returncode, decode(done.stdout or done.stderr).strip()
    if status == Reconfigured.CONTROLLER_DIED:
        raise deaths(deployment, {output.split()[0]: "slurmctld"})
    if Phrase.CONF_REFUSED.search(output):
        raise Rejected(f"Slurm refuses the new slurm.conf:\n{textwrap.indent(output, '  ')}")
    if status:
        _mark_stale(deployment, deployment.plan.named("submit", "node"))
        reason = "slurmctld is not running" if status == Reconfigured.NO_CONTROLLER else output
        raise PublishError(
            f"cannot reconfigure: {reason}. The files are on disk, but not in force."
        )
    return controllers[0]


def _mark_stale(deployment: Deployment, hosts: Collection[str]) -> None:
    """Leave a mark for the undo that frees each of these hosts, which then brings it up to date."""
    if not hosts:
        return
    awake = set(hosts) - set(ledger.asleep(deployment))
    for engine, own in deployment.plan.by_engine(awake).items():
        if engine not in deployment.containers.silent:
            for batch in batches(own):
                line = f"for host; do : >{stale_file('$host')}; done"
                deployment.shell.at_volume(engine, ["sh", "-c", line, "sh", *batch])


def _mark_time(deployment: Deployment, controller: str, running: list[str]) -> None:
    """Write this reconfigure's mark to each further engine's volume, dated by its own clock."""
    if others := [engine for engine in deployment.plan.by_engine(running) if engine]:
        mark = File(deployment.shell.run(controller, [Script.CREDENTIAL]).stdout)
        parallel.each(partial(deployment.volume.write, Shared.RECONFIGURED, mark), others)


def confirm(
    deployment: Deployment, plan: Plan, controller: str, running: list[str], timeout: float
) -> dict[str, str]:
    """Wait for each host that can get `plan`'s files, and return why the others cannot."""
    digest = envelope.digest(plan.hosts[controller].files[ENVELOPE].content)
    hosts = deployment.plan.named("submit", "node")
    # A node that is powered down starts with the files that are then in force.
    asleep, awake = set(ledger.asleep(deployment)), set(running)
    stale = {host: deployment.containers.absence(host) for host in set(hosts) - awake - asleep}
    pending = [host for host in hosts if host in awake]
    died: dict[str, str] = {}
    patience, overdue = 1, time.monotonic() + timeout * _FAULT_SHARE
    lossy = any(host.build.release.may_lose_push_to_sackd for host in plan.hosts.values())

    def probe() -> NotYet | None:
        nonlocal pending, patience
        argv = [Script.AWAIT_CONFIG, str(patience), digest]
        replies = deployment.shell.everywhere(argv, pending, timeout + patience)
        answers = {host: reply.output.partition(" ")[::2] for host, reply in replies.items()}
        died.update({host: detail for host, (word, detail) in answers.items() if word == "died"})
        for host in pending:
            word, detail = answers.get(host, ("stopped", "it"))
            if word not in ("current", "died", *_LATE):
                stale[host] = _REASONS.get(word, "{}").format(" ".join(detail.split()))
        late = {host: word for host, (word, _) in answers.items() if word in _LATE}
        for host in recovery.suspended(deployment, late):
            del late[host]
        stale.update(_cut_off(deployment, controller, late))
        if late and time.monotonic() > overdue:
            stale.update(_held_back(deployment, late.keys() - stale.keys()))
        pending, patience = [host for host in late if host not in stale], min(patience * 2, 8)
        missed = [host for host in pending if answers[host] == ("waiting", "sackd")]
        if lossy and missed:
            deployment.shell.everywhere(_RESTART_SACKD, missed)
        return NotYet(", ".join(pending)) if pending else None

    try:
        wait_for("the hosts", probe, timeout)
    except WaitTimeout:
        _mark_stale(deployment, [*stale, *pending])
        raise PublishError(
            f"the new files did not reach {', '.join(pending)} in {timeout:g} s, though the "
            f"network does. `slurmbed logs --on {pending[0]}` may say why."
        ) from None
    # A slurmd cannot take any files into a full spool, so its death says nothing about these.
    for entry in ledger.read(deployment) if died else ():
        if isinstance(entry, model.Spool) and entry.host in died:
            del died[entry.host]
            stale[entry.host] = str(entry)
    _mark_stale(deployment, stale)
    if died:
        raise deaths(deployment, died)
    return {host: stale[host] for host in hosts if host in stale}


def deaths(deployment: Deployment, died: dict[str, str]) -> Rejected:
    host, daemon = next(iter(died.items()))
    lines = logs.excerpt(deployment.volume, host, daemon, since="reconfigure")
    return Rejected(f"{daemon} on {host} exited on reading the new files:\n{lines}", died)


def _held_back(deployment: Deployment, late: Collection[str]) -> dict[str, str]:
    """Return those of the late hosts that a fault of their own, or of a controller, hinders."""
    faults = [entry for entry in ledger.read(deployment) if model.hinders(entry) and not entry.over]
    controllers = deployment.plan.named("controller")
    sound = recovery.sound(deployment.plan, faults)
    found = {}
    for host in late:
        causes = [entry for entry in faults if host in entry.hosts]
        if not causes and host not in sound:
            causes = [entry for entry in faults if {*entry.hosts} & {*controllers}]
        if causes:
            found[host] = ", and ".join(map(str, causes))
    return found


def _cut_off(deployment: Deployment, controller: str, late: dict[str, str]) -> dict[str, str]:
    """Return those of the late hosts that have no way to their files."""
    plan, address = deployment.plan, deployment.containers.address
    found: dict[str, str] = {}
    if pushed := [host for host, word in late.items() if word != "fetching"]:
        # sackd listens where slurmd would.
        port = next(iter(plan.nodes.values())).port
        for batch in batches([f"{host}:{port}" for host in pushed]):
            lost = decode(deployment.shell.run(controller, [Script.UNREACHABLE, *batch]).stdout)
            hosts = (target.partition(":")[0] for target in lost.split())
            found |= dict.fromkeys(hosts, "the controller cannot reach it")
    if fetching := [host for host, word in late.items() if word == "fetching"]:
        port = plan.hosts[plan.spec.controller].env[Variable.PORT]
        targets = [f"{host}:{port}" for host in plan.named("controller")]
        servers = [f"{address(host)}:53" for host in plan.named("dns")]
        replies = deployment.shell.everywhere([Script.UNREACHABLE, *targets, *servers], fetching)
        for host, reply in replies.items():
            if set(reply.output.split()) >= set(targets):
                found[host] = "it cannot reach the controller"
            elif (dns := plan.hosts[host].dns) and f"{address(dns)}:53" in reply.output.split():
                found[host] = "it cannot reach its name server"
    return found
