"""A fault's life: recorded, applied, traced and undone."""

from collections.abc import Callable, Collection, Sequence
from typing import Self

from slurmbed.actions import trace
from slurmbed.actions.faults import daemons, effects, handover, ledger, model, recovery, repairs
from slurmbed.actions.faults.model import (
    Asleep,
    Clock,
    Daemon,
    Delay,
    Entry,
    Hang,
    Key,
    Kill,
    Network,
    Off,
    Outside,
    Pause,
    Power,
    Restart,
    Spool,
    Uid,
)
from slurmbed.base import parallel, progress
from slurmbed.base.errors import CommandError, SlurmbedError, SpecError
from slurmbed.engine.errors import Refused
from slurmbed.live.deployment import Deployment


class Fault:
    """Something broken on purpose. It lasts until `undo`, the end of its `with`, or a heal."""

    def __init__(self, deployment: Deployment, entry: Entry | Restart) -> None:
        self._deployment, self._entry = deployment, entry
        self.id, self.host = entry.id, entry.host
        self.kind: str = entry.kind

    def __repr__(self) -> str:
        return f"<Fault: {self}>"

    def __str__(self) -> str:
        return str(self._entry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()

    def undo(self) -> None:
        """End this fault, if it lasts, and wait for the hosts that no other fault holds back."""
        undo(self._deployment, lambda entry: entry.id == self.id)


def active(deployment: Deployment) -> list[Fault]:
    """Return the faults in force, oldest first."""
    entries = (entry for entry in ledger.read(deployment) if not isinstance(entry, Asleep))
    return [Fault(deployment, entry) for entry in entries if not entry.over]


def heal(deployment: Deployment, host: str | None = None) -> list[Fault]:
    """Undo every fault, or those of one host. Return them once the hosts serve again."""
    name = host and deployment.plan.resolve(host)
    return undo(
        deployment, lambda entry: not isinstance(entry, Asleep) and name in (None, *entry.hosts)
    )


def heal_quickly(deployment: Deployment) -> None:
    """Undo every fault for a reset. A backup can take half a minute to hand control back."""
    entries = ledger.read(deployment)
    if any(entry.host == deployment.plan.spec.controller for entry in entries):
        for host in set(handover.deputies(deployment)) - model.down(entries):
            if "slurmctld" not in model.stopped(host, entries):
                inject(deployment, Daemon(kind="stop-daemon", host=host, daemon="slurmctld"))
    heal(deployment)


def inject(deployment: Deployment, entry: Entry) -> Fault:
    with deployment.lock:
        before = ledger.read(deployment)
        for other in before:
            if model.same(other, entry):
                return Fault(deployment, other)
        deployment.containers.require_engines(entry.hosts)
        if not isinstance(entry, Kill | Outside):
            _require_running(deployment, entry.host)
        if rival := model.rival(entry, before):
            raise SpecError(f"{rival} already; undo that first")
        dead = []
        if isinstance(entry, Daemon | Clock | Key | Uid):
            hosts = {entry.host, *deployment.plan.named("controller")}
            dead = repairs.dead(deployment, hosts, before)
        if isinstance(entry, Daemon) and entry.daemon in model.stopped(entry.host, dead):
            raise SpecError(
                f"{entry.daemon} on {entry.host} does not run, though no fault has stopped it. "
                "restart_daemon starts it."
            )
        if isinstance(entry, Clock) or (isinstance(entry, Uid) and entry.system):
            names = effects.not_stopped(deployment, entry.host, [*before, *dead])
            entry = entry.model_copy(update={"restarted": tuple(names)})
        # Recorded first, so that a heal mends what an interrupted process left half done.
        ledger.write(deployment, [*before, entry])
        _trace(deployment, "fault", entry)
        try:
            effects.apply(deployment, entry, [*before, *dead])
        except (CommandError, Refused):
            # These need what an engine or its kernel may lack.
            if isinstance(entry, Delay | Hang | Pause):
                undo(deployment, lambda other: other.id == entry.id)
            raise
    return Fault(deployment, entry)


def undo(deployment: Deployment, chosen: Callable[[Entry], bool]) -> list[Fault]:
    if deployment.containers.is_gone():
        return []
    with deployment.lock:
        before = ledger.read(deployment)
        ending, after = _ending(before, chosen)
        if not ending:
            return []
        lasting = [entry for entry in after if not entry.over]
        rewired = {host for entry in ending if isinstance(entry, Network) for host in entry.hosts}
        effects.load_firewalls(deployment, rewired, lasting)
        dead = _dead_nearby(deployment, ending, lasting)
        failures = _mend_hosts(deployment, ending, after, dead)
        ledger.write(deployment, after)
        ended = [entry for entry in ending if not entry.over]
        for entry in ended:
            _trace(deployment, "heal", entry)
        for lost in dead:
            progress.say(f"{lost.daemon} on {lost.host} does not run, and no fault had stopped it")
        if failures:
            raise failures[0]
        recovery.await_service(deployment, ending, [*lasting, *dead])
    return [Fault(deployment, entry) for entry in ended]


def suspend(deployment: Deployment, hosts: Collection[str]) -> None:
    """Power hosts down for Slurm. The caller holds the lock."""
    before, asleep = ledger.read(deployment), ledger.asleep(deployment)
    if entries := [Asleep(host=host) for host in hosts if host not in asleep]:
        ledger.write(deployment, [*before, *entries])
        for entry in entries:
            _trace(deployment, "fault", entry)
        parallel.each(lambda entry: effects.power_off(deployment, entry.host), entries)


def reboot(deployment: Deployment, host: str) -> Fault:
    entry = Restart(kind="reboot", host=host)
    with deployment.lock:
        if host in ledger.asleep(deployment):
            _require_running(deployment, host)
        with inject(deployment, Kill(host=host)):
            _trace(deployment, "fault", entry)
    return Fault(deployment, entry)


def restart_daemon(deployment: Deployment, host: str, name: str) -> Fault:
    entry = Restart(kind="restart-daemon", host=host, daemon=name)

    def stopped(other: Entry) -> bool:
        return isinstance(other, Daemon) and (other.host, other.daemon) == (host, name)

    with deployment.lock:
        _require_running(deployment, host)
        if not undo(deployment, stopped):
            _trace(deployment, "fault", entry)
            entries = ledger.read(deployment)
            daemons.restart(deployment, host, [name])
            recovery.await_daemons(deployment, host, entries, [name])
            if name == "slurmctld":
                recovery.await_roll_call(deployment, entries)
    return Fault(deployment, entry)


def _ending(
    entries: Sequence[Entry], chosen: Callable[[Entry], bool]
) -> tuple[list[Entry], list[Entry]]:
    """Return the faults that end now, and the record as it will then be."""
    booting = {entry.host for entry in entries if isinstance(entry, Off) and chosen(entry)}
    ids = {
        entry.id
        for entry in entries
        # A host that boots is awake, starts all its daemons, and has its mounts and an empty spool.
        if chosen(entry)
        or (entry.host in booting and isinstance(entry, Pause | Daemon | Spool | Hang))
    }
    down = model.down(entry for entry in entries if entry.id not in ids)
    ending: list[Entry] = []
    after: list[Entry] = []
    for entry in entries:
        out_of_reach = entry.host in down and not isinstance(entry, Power | Outside)
        if entry.over:
            (after if out_of_reach else ending).append(entry)
        elif entry.id not in ids:
            after.append(entry)
        else:
            ending.append(entry)
            if out_of_reach:
                after.append(entry.model_copy(update={"over": True}))
    return ending, after


def _dead_nearby(
    deployment: Deployment, ending: Sequence[Entry], lasting: Sequence[Entry]
) -> list[Daemon]:
    """Return the daemons that no fault stopped, on the running hosts that an undo would touch."""
    hosts = {*deployment.plan.named("controller"), *(entry.host for entry in ending)}
    hosts.update(recovery.relieved(deployment.plan, ending, lasting))
    return repairs.dead(deployment, hosts, [*ending, *lasting])


def _mend_hosts(
    deployment: Deployment, ending: Sequence[Entry], after: Sequence[Entry], dead: list[Daemon]
) -> list[SlurmbedError]:
    """Take faults off their hosts. Return the errors of daemons that did not come back.

    The daemons in `dead` stay so. Those that are found on a host that was paused are added.
    """
    plan, down = deployment.plan, model.down(after)
    lasting = [entry for entry in after if not entry.over]
    failures = []

    def mend(host: str) -> None:
        effects.power_on(deployment, host)
        own = [entry for entry in ending if entry.host == host]
        power = {type(entry) for entry in own if isinstance(entry, Power)}
        if power == {Pause}:
            dead.extend(repairs.dead(deployment, [host], [*ending, *lasting]))
        held = [*lasting, *dead]
        effects.revert(deployment, own, held)
        try:
            if power <= {Pause} and host in recovery.relieved(plan, own, held):
                repairs.start_failed(deployment, host)
            recovery.await_daemons(deployment, host, held)
            if host == deployment.plan.spec.controller and host in recovery.sound(plan, held):
                recovery.await_answer(deployment, host)
        except SlurmbedError as error:
            failures.append(error)

    hosts = {entry.host for entry in ending if not isinstance(entry, Outside)} - down
    # A daemon that finds no controller sleeps ten seconds, and a controller needs its database.
    clients = {host for host in hosts if plan.hosts[host].role in ("node", "submit")}
    controllers = hosts & set(plan.named("controller"))
    parallel.each(mend, hosts - clients - controllers)
    handover.prepare(deployment, ending, [*lasting, *dead])
    for controller in plan.named("controller"):
        if controller in controllers:
            mend(controller)
    parallel.each(mend, clients)
    return failures


def _require_running(deployment: Deployment, host: str) -> None:
    if (state := deployment.containers.states()[host]) != "running":
        deployment.containers.require_engines([host])
        resume = f"Give it a job, or `scontrol update NodeName={host} State=POWER_UP`."
        advice = resume if host in ledger.asleep(deployment) else "Heal it first."
        raise SpecError(f"{host} is not running: it is {state}. {advice}")


def _trace(deployment: Deployment, kind: str, entry: Entry | Restart) -> None:
    if isinstance(entry, Asleep):
        message = str(entry) if kind == "fault" else f"{entry.host} is powered up"
        trace.append(deployment, "power", entry.host, message=message)
    else:
        message = str(entry) if kind == "fault" else f"undone: {entry}"
        trace.append(
            deployment, kind, entry.host, fault=entry.kind, fault_id=entry.id, message=message
        )
