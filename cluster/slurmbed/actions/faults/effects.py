"""What each fault does to a host, and what takes it off again."""

from collections.abc import Collection, Sequence

from slurmbed.actions.faults import daemons, model, network, recovery
from slurmbed.actions.faults.daemons import SCRIPTS, act
from slurmbed.actions.faults.model import Clock, Daemon, Entry, Key, Kill, Pause, Spool, Uid
from slurmbed.base import parallel
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import HOST_FOLDERS, LIB, SPOOL, File

# Read the offset at every call, and share no memory between processes of different users.
_FAKETIME = {"FAKETIME_NO_CACHE": "1", "FAKETIME_DISABLE_SHM": "1"}


def apply(deployment: Deployment, entry: Entry, others: Sequence[Entry]) -> None:
    host = entry.host
    match entry:
        case Kill():
            power_off(deployment, host)
        case Pause():
            deployment.disconnect(host)
            deployment.engine.control("pause", deployment.container(host))
        case Daemon():
            grace = daemons.GRACE if entry.kind == "stop-daemon" else 0
            daemons.stop(deployment, host, [entry.daemon], grace)
        case Clock():
            # A daemon must start under libfaketime to obey it. The clock jumps only once they are
            # up, since with a wrong one they could not fetch their configuration.
            act(deployment, host, f"{SCRIPTS}/clock", "+0")
            daemons.restart(deployment, host, _not_stopped(deployment, host, others), _FAKETIME)
            recovery.await_daemons(deployment, host, others)
            act(deployment, host, f"{SCRIPTS}/clock", f"{entry.seconds:+d}")
        case Key():
            _set_key(deployment, host, "own", others)
        case Uid():
            _set_uid(deployment, entry, entry.uid)
        case Spool():
            act(deployment, host, f"{SCRIPTS}/spool", "fill", SPOOL)
        case _:
            load_firewalls(deployment, entry.hosts, [*others, entry])


def revert(deployment: Deployment, entry: Entry, others: Sequence[Entry]) -> None:
    """Take a fault off a host that runs. Power and the network have their own ways back."""
    host = entry.host
    match entry:
        case Daemon():
            daemons.start(deployment, host, [entry.daemon])
        case Clock():
            act(deployment, host, f"{SCRIPTS}/clock", "true")
            daemons.restart(deployment, host, _not_stopped(deployment, host, others))
        case Key():
            _set_key(deployment, host, "shared", others)
        case Uid():
            _set_uid(deployment, entry, entry.usual)
        case Spool():
            act(deployment, host, f"{SCRIPTS}/spool", "empty", SPOOL)


def power_off(deployment: Deployment, host: str) -> None:
    if (state := deployment.states()[host]) == "running":
        # A dying process closes its connections; a machine that loses power tells nobody.
        act(deployment, host, "ip", "link", "set", "eth0", "down")
    deployment.disconnect(host)
    if state in ("running", "paused"):
        deployment.engine.control("kill", deployment.container(host))

    def stopped() -> NotYet | None:
        state = deployment.states()[host]
        return NotYet(state) if state in ("running", "paused") else None

    wait_for(f"{host} to stop", stopped, PATIENCE)


def power_on(deployment: Deployment, host: str) -> None:
    match deployment.states()[host]:
        case "paused":
            deployment.engine.control("unpause", deployment.container(host))
            act(deployment, host, f"{SCRIPTS}/firewall")
        case "removed":
            raise SlurmbedError(f"the container of {host} was removed, so it cannot start again")
        case state if state != "running":
            deployment.engine.control("start", deployment.container(host))


def load_firewalls(
    deployment: Deployment, hosts: Collection[str], entries: Sequence[Entry]
) -> None:
    """Give hosts the rules of these faults: now, or else when they are next up."""
    addresses = {host.name: host.address for host in deployment.plan.hosts.values()}
    running = deployment.running()

    def load(host: str) -> None:
        path = f"{HOST_FOLDERS}/{host}/firewall.nft"
        rules = network.ruleset(host, entries, addresses).encode()
        if running:
            deployment.run(running[0], [f"{LIB}/replace", path, "0644"], input=rules)
        else:
            deployment.engine.put_files(deployment.container(host), {path: File(rules)})
        if host in running:
            act(deployment, host, f"{SCRIPTS}/firewall")

    parallel.each(load, hosts)


def _not_stopped(deployment: Deployment, host: str, entries: Sequence[Entry]) -> list[str]:
    stopped = model.stopped(host, entries)
    return [name for name in deployment.plan.hosts[host].daemons if name not in stopped]


def _set_key(deployment: Deployment, host: str, which: str, entries: Sequence[Entry]) -> None:
    act(deployment, host, f"{SCRIPTS}/munge-key", which)
    if "munged" in _not_stopped(deployment, host, entries):
        daemons.restart(deployment, host, ["munged"])
        daemons.wait(deployment, host, ["munged"])


def _set_uid(deployment: Deployment, entry: Uid, uid: int) -> None:
    act(deployment, entry.host, f"{SCRIPTS}/uid", entry.user, str(uid))
    # A login keeps the uid that it began with.
    deployment.disconnect(entry.host)
