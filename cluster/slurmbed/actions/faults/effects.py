"""What each fault does to a host, and what takes it off again."""

from collections.abc import Collection, Sequence

from slurmbed.actions.faults import daemons, model, network, recovery, repairs
from slurmbed.actions.faults.model import (
    Clock,
    Daemon,
    Entry,
    Hang,
    Key,
    Kill,
    NoResume,
    Pause,
    Spool,
    Uid,
)
from slurmbed.base import parallel
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live.beside import Beside
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import project
from slurmbed_images.files import File
from slurmbed_images.protocol import SPOOL, Script, firewall_file

# Read the offset at every call, and share no memory between processes of different users.
_FAKETIME = {"FAKETIME_NO_CACHE": "1", "FAKETIME_DISABLE_SHM": "1"}
# The capabilities to enter a host's mounts and change them. No host has SYS_ADMIN for this.
_MOUNTING = ("SYS_ADMIN", "SYS_PTRACE")
_FUSE = "/dev/fuse"
# In this order, no daemon starts under a fault that is about to end.
_UNDO_ORDER = (Hang, Spool, Key, Clock, Uid, Daemon)


def apply(deployment: Deployment, entry: Entry, others: Sequence[Entry]) -> None:
    host = entry.host
    match entry:
        case Kill():
            power_off(deployment, host)
        case Pause():
            deployment.shell.disconnect(host)
            deployment.control("pause", host)
        case Daemon():
            grace = daemons.GRACE if entry.kind == "stop-daemon" else 0
            daemons.stop(deployment, host, [entry.daemon], grace)
        case Clock():
            # A daemon must start under libfaketime to obey it. The clock jumps only once they are
            # up, since with a wrong one they could not fetch their configuration.
            deployment.shell.act(host, Script.CLOCK, "+0")
            daemons.restart(deployment, host, entry.restarted, _FAKETIME)
            recovery.await_daemons(deployment, host, others)
            deployment.shell.act(host, Script.CLOCK, f"{entry.seconds:+d}")
        case Key():
            _set_key(deployment, host, "own", others)
        case Uid():
            _set_uid(deployment, entry, entry.uid, others)
            if entry.system and deployment.plan.hosts[host].role == "node":
                recovery.await_daemons(deployment, host, others)
        case Hang():
            paths = project.common_folders(deployment.plan.spec)
            deployment.shell.act(host, Script.HANG_FILES, "hold", *paths)
            argv = [Script.HANG_FILES, "mount", *paths]
            Beside(deployment.containers, host).run(argv, _MOUNTING, devices=(_FUSE,))
        case Spool():
            deployment.shell.act(host, Script.SPOOL, "fill", SPOOL)
        case NoResume():
            pass
        case _:
            load_firewalls(deployment, entry.hosts, [*others, entry])


def revert(deployment: Deployment, entries: Sequence[Entry], others: Sequence[Entry]) -> None:
    """Take faults off a host that runs. Power and the network are restored elsewhere."""
    stopped = [entry for entry in entries if isinstance(entry, Daemon)]
    ordered = [entry for kind in _UNDO_ORDER for entry in entries if isinstance(entry, kind)]
    for entry in ordered:
        if names := _revert(deployment, entry, [*others, *stopped]):
            message = f"{' and '.join(names)} on {entry.host} restarted, to undo {entry.kind}"
            repairs.note(deployment, entry.host, message)


def _revert(deployment: Deployment, entry: Entry, others: Sequence[Entry]) -> list[str]:
    """Return the daemons that had to restart for it."""
    host = entry.host
    match entry:
        case Daemon():
            daemons.start(deployment, host, [entry.daemon])
        case Clock():
            deployment.shell.act(host, Script.CLOCK, "true")
            daemons.restart(deployment, host, names := not_stopped(deployment, host, others))
            return names
        case Key():
            return _set_key(deployment, host, "shared", others)
        case Uid():
            return _set_uid(deployment, entry, entry.usual, others)
        case Hang():
            Beside(deployment.containers, host).run([Script.HANG_FILES, "unmount"], _MOUNTING)
        case Spool():
            deployment.shell.act(host, Script.SPOOL, "empty", SPOOL)
    return []


def power_off(deployment: Deployment, host: str) -> None:
    state = deployment.containers.states()[host]
    if state == "running" and not deployment.plan.hosts[host].carrier:
        # A dying process closes its connections; a machine that loses power tells nobody.
        deployment.shell.act(host, "ip", "link", "set", "eth0", "down")
    deployment.shell.disconnect(host)
    if state in ("running", "paused"):
        deployment.control("kill", host)

    def stopped() -> NotYet | None:
        state = deployment.containers.states()[host]
        return NotYet(state) if state in ("running", "paused") else None

    wait_for(f"{host} to stop", stopped, PATIENCE)


def power_on(deployment: Deployment, host: str) -> None:
    match deployment.containers.states()[host]:
        case "paused":
            deployment.control("unpause", host)
            deployment.shell.act(host, Script.WAKE)
        case "removed":
            raise SlurmbedError(f"the container of {host} was removed, so it cannot start again")
        case state if state != "running":
            deployment.control("start", host)


def load_firewalls(
    deployment: Deployment, hosts: Collection[str], entries: Sequence[Entry]
) -> None:
    """Give hosts the rules of these faults: now, or else when they are next up."""
    if not hosts:
        return
    plan = deployment.plan
    addresses = {host: deployment.containers.address(host) for host in plan.hosts}
    running = deployment.containers.running()

    def load(host: str) -> None:
        rules = network.ruleset(host, entries, addresses, light=bool(plan.hosts[host].carrier))
        deployment.volume.write(firewall_file(host), File(rules.encode()))
        if host in running:
            deployment.shell.act(host, Script.FIREWALL)

    parallel.each(load, hosts)


def not_stopped(deployment: Deployment, host: str, entries: Sequence[Entry]) -> list[str]:
    stopped = model.stopped(host, entries)
    return [name for name in deployment.plan.hosts[host].daemons if name not in stopped]


def _set_key(deployment: Deployment, host: str, which: str, entries: Sequence[Entry]) -> list[str]:
    """Return the daemons that were restarted."""
    deployment.shell.act(host, Script.MUNGE_KEY, which)
    if names := [name for name in not_stopped(deployment, host, entries) if name == "munged"]:
        daemons.restart(deployment, host, names)
        daemons.wait(deployment, host, names)
    return names


def _set_uid(deployment: Deployment, entry: Uid, uid: int, others: Sequence[Entry]) -> list[str]:
    """Return the daemons that were restarted."""
    # A daemon looks its accounts up as it starts.
    names = not_stopped(deployment, entry.host, others) if entry.system else []
    daemons.stop(deployment, entry.host, names)
    scope = "own-files" if entry.system else ""
    deployment.shell.act(entry.host, Script.UID, entry.user, str(uid), scope)
    daemons.start(deployment, entry.host, names)
    # A login keeps the uid that it began with.
    deployment.shell.disconnect(entry.host)
    return names
