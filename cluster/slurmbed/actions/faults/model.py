"""The kinds of fault, as the cluster's record holds them."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str = Field(default_factory=lambda: secrets.token_hex(3))
    host: str
    # Undone while its host was down, and to be taken off the host when that is back.
    over: bool = False

    @property
    def hosts(self) -> tuple[str, ...]:
        """The hosts on which something was changed."""
        return (self.host,)


class Kill(_Entry):
    kind: Literal["kill"] = "kill"

    def __str__(self) -> str:
        return f"{self.host} has no power"


class Pause(_Entry):
    kind: Literal["pause"] = "pause"

    def __str__(self) -> str:
        return f"{self.host} is paused"


class Asleep(_Entry):
    """No fault, as Slurm has asked for it. But to the faults the host is as good as killed."""

    kind: Literal["power"] = "power"

    def __str__(self) -> str:
        return f"{self.host} is powered down"


class NoResume(_Entry):
    kind: Literal["fail-resume"] = "fail-resume"

    def __str__(self) -> str:
        return f"{self.host} does not start when Slurm resumes it"


class Daemon(_Entry):
    kind: Literal["stop-daemon", "kill-daemon"]
    daemon: str

    def __str__(self) -> str:
        how = "stopped" if self.kind == "stop-daemon" else "killed"
        return f"{self.daemon} on {self.host} is {how}"


class Split(_Entry):
    """Each side reaches only itself. The hosts on no side are one more."""

    kind: Literal["cut-off", "split"]
    sides: tuple[tuple[str, ...], ...]

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(host for side in self.sides for host in side)

    def __str__(self) -> str:
        if self.kind == "cut-off":
            return f"{self.host} is cut off"
        return f"the network is split around {' | '.join(map(','.join, self.sides))}"


class Block(_Entry):
    kind: Literal["block-incoming", "block-outgoing"]
    peer: str | None
    port: int | None

    def __str__(self) -> str:
        peer, port = self.peer or "any host", f" on port {self.port}" if self.port else ""
        if self.kind == "block-outgoing":
            return f"{self.host} cannot connect to {peer}{port}"
        return f"{self.host} takes no connection from {peer}{port}"


class Loss(_Entry):
    kind: Literal["lose-packets"] = "lose-packets"
    share: float

    def __str__(self) -> str:
        return f"{self.host} loses {self.share * 100:g}% of the packets sent to it"


class Delay(_Entry):
    kind: Literal["delay"] = "delay"
    milliseconds: int
    jitter: int

    def __str__(self) -> str:
        spread = f", give or take {self.jitter}" if self.jitter else ""
        return f"{self.host} sends each packet {self.milliseconds} ms late{spread}"


class Hang(_Entry):
    kind: Literal["hang-files"] = "hang-files"

    def __str__(self) -> str:
        return f"the shared folders hang on {self.host}"


class Clock(_Entry):
    kind: Literal["skew-clock"] = "skew-clock"
    seconds: int
    restarted: tuple[str, ...] = ()

    def __str__(self) -> str:
        direction = "ahead" if self.seconds > 0 else "behind"
        return f"the clock of {self.host} is {abs(self.seconds)} s {direction}"


class Key(_Entry):
    kind: Literal["change-munge-key"] = "change-munge-key"

    def __str__(self) -> str:
        return f"{self.host} has a munge key of its own"


class Uid(_Entry):
    kind: Literal["change-uid"] = "change-uid"
    user: str
    uid: int
    usual: int
    # Daemons run as such an account, or trust it.
    system: bool = False
    restarted: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.user} has uid {self.uid} on {self.host}"


class Spool(_Entry):
    kind: Literal["fill-spool"] = "fill-spool"

    def __str__(self) -> str:
        return f"the spool folder of {self.host} is full"


class Restart(_Entry):
    """A reboot, or a daemon's restart. It is over at once, so the record never holds one."""

    kind: Literal["reboot", "restart-daemon"]
    daemon: str | None = None

    def __str__(self) -> str:
        return f"{self.daemon} on {self.host} restarts" if self.daemon else f"{self.host} reboots"


Off = Kill | Asleep
Power = Off | Pause
Network = Split | Block | Loss | Delay
# These change nothing within a host, which need not run.
Outside = Network | NoResume
Entry = Power | Outside | Daemon | Clock | Key | Uid | Spool | Hang

ENTRIES = TypeAdapter(list[Annotated[Entry, Field(discriminator="kind")]])


def same(one: Entry, other: Entry) -> bool:
    ignored = {"id", "restarted"}
    return one.model_dump(exclude=ignored) == other.model_dump(exclude=ignored)


def rival(new: Entry, entries: Sequence[Entry]) -> Entry | None:
    """Return a fault that has already changed the thing that `new` would, or is in its way."""

    def subject(entry: Entry) -> object:
        return type(entry), entry.host, getattr(entry, "daemon", getattr(entry, "user", None))

    if isinstance(new, Split | Block | Loss):
        return None
    if isinstance(new, Pause):
        # The kernel cannot freeze a process that waits for a file, and the engine would wait too.
        for entry in entries:
            if isinstance(entry, Hang) and entry.host == new.host:
                return entry
    return next((entry for entry in entries if subject(entry) == subject(new)), None)


def hinders(entry: Entry) -> bool:
    """Say whether a fault can get in the way of a host's work with the controller."""
    match entry:
        case Uid():
            return entry.system
        case Daemon():
            return entry.daemon not in ("sshd", "slurmrestd", "subscriber")
    return not isinstance(entry, NoResume)


def ends_slurmctld(entry: Entry, host: str) -> bool:
    """Say whether a fault ends the slurmctld of a host. A pause does not."""
    stops = isinstance(entry, Daemon) and entry.daemon == "slurmctld"
    return entry.host == host and (stops or isinstance(entry, Off))


def down(entries: Iterable[Entry]) -> set[str]:
    """Return the hosts on which nothing can be run."""
    return {entry.host for entry in entries if isinstance(entry, Power)}


def stopped(host: str, entries: Iterable[Entry]) -> set[str]:
    """Return the daemons of a host that a fault has ended."""
    return {entry.daemon for entry in entries if isinstance(entry, Daemon) and entry.host == host}
