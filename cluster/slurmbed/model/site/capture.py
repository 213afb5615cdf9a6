"""Read the folder that `slurmbed capture` writes. docs/capture.md describes each file.

Where a file is missing its reader returns None, which means "not known" and never "none".
"""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, get_args

from slurmbed.base import text
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.spec.state import RawUsage
from slurmbed.slurm_text import records
from slurmbed.slurm_text.records import Fields

VERSION = 1
HEAD, CONF = "capture.toml", "slurm"
# In CONF: the files from outside the site's folder, and the nodes' own gres.conf.
ELSEWHERE, OF_NODES = "elsewhere", "gres.d"
_OF_CONTROLLER = (
    *("modes.txt", "config.txt", "nodes.txt", "partitions.txt", "queue.txt", "reservations.txt"),
    *("licenses.txt", "groups.txt", "users.txt"),
)
_OF_DATABASE = ("accounts.cfg", "qos.txt", "resources.txt", "shares.txt", "usage.txt")
_OF_HISTORY = ("jobs.txt", "events.txt", "past_reservations.txt")
FILES = (HEAD, "unread.txt", *_OF_CONTROLLER, *_OF_DATABASE, *_OF_HISTORY)
MAX_BYTES = 256 << 20

# failed: a command failed, or a file or node could not be read. hidden: PrivateData may have kept
# rows back. absent: named, but not on that host. secret: a key. private: no setting names it, and
# it may be a key. masked: taken without its passwords. large: over the limit.
Cause = Literal["failed", "hidden", "absent", "secret", "private", "masked", "large"]

_HEAD_TYPES = {
    **dict.fromkeys(("cluster", "release", "user", "folder", "timezone"), str),
    **dict.fromkeys(("time", "days", "utc_offset", "boot_time"), int),
}
_AGAIN = "Capture the site again, into a new folder."
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Unread:
    """What a capture lacks, wholly or in part. `name` is the path that it would have there."""

    cause: Cause
    name: str
    detail: str


@dataclass(frozen=True)
class CapturedGroup:
    """`members` has also those whose primary group it is."""

    gid: int
    members: tuple[str, ...]


@dataclass(frozen=True)
class CapturedUser:
    uid: int
    gid: int


class NodeEvent(NamedTuple):
    """`end` is None if it had not ended. `state` is in Slurm's short form, such as `DOWN*`."""

    node: str
    start: int
    end: int | None
    state: str


class PastReservation(NamedTuple):
    name: str
    id: int
    start: int
    end: int
    nodes: str
    flags: tuple[str, ...]
    tres: str


@dataclass(frozen=True)
class Capture:
    """`time` is in seconds since the epoch, as is every time in the files.

    `folder` is where slurm.conf lay. `timezone` is a name such as Europe/Oslo, or empty.
    slurmctld last started at `boot_time`, which is 0 if that is not known.
    """

    path: Path
    cluster: str
    release: str
    user: str
    folder: str
    timezone: str
    time: int
    days: int
    utc_offset: int
    boot_time: int

    @property
    def conf(self) -> Path:
        """The configuration folder."""
        return self.path / CONF

    @property
    def series(self) -> str:
        """The release without its last part, such as 24.11."""
        return ".".join(self.release.split(".")[:2])

    def file(self, name: str) -> Path | None:
        """Return the path of a file such as accounts.cfg, qos.txt, queue.txt or jobs.txt."""
        return self.path / name if (self.path / name).is_file() else None

    @cached_property
    def unread(self) -> list[Unread]:
        if (found := self._rows("unread.txt", _unread)) is None:
            raise UnusableSite.at(str(self.path), None, "the capture has no unread.txt", _AGAIN)
        return found

    def lost(self) -> list[Unread]:
        """Return the tables that were captured, and have since gone from the folder."""
        names = [*_OF_CONTROLLER]
        if "slurmdbd" in (self.config() or {}).get("AccountingStorageType", ""):
            names += [*_OF_DATABASE, *(_OF_HISTORY if self.days else ())]
        told = {part.name for part in self.unread}
        gone = (name for name in names if name not in told and not self.file(name))
        return [Unread("failed", name, "the file is gone from its folder") for name in gone]

    def is_whole(self, name: str) -> bool:
        """Say whether a file is there, with nothing kept back from the user who captured it."""
        lacking = (part.name for part in self.unread if part.cause in ("failed", "hidden"))
        return self.file(name) is not None and name not in lacking

    def modes(self) -> dict[str, int]:
        """Return the mode that each file in `conf` has at the site."""
        return dict(self._rows("modes.txt", lambda row: (row["Name"], int(row["Mode"], 8))) or ())

    def config(self) -> Fields | None:
        """Return the settings of the running controller, as `scontrol show config` has them."""
        shown = self._text("config.txt")
        return None if shown is None else records.config(shown)

    def nodes(self) -> dict[str, Fields] | None:
        """Return `scontrol show node`. A `Reason` ends in `[USER@TIME]`."""
        return self._records("nodes.txt", "NodeName")

    def partitions(self) -> dict[str, Fields] | None:
        return self._records("partitions.txt", "PartitionName")

    def reservations(self) -> dict[str, Fields] | None:
        return self._records("reservations.txt", "ReservationName")

    def resources(self) -> list[Fields] | None:
        """Return the remote licences, with a row for each cluster that has a part of one."""
        return self._rows("resources.txt", dict)

    def usage(self) -> list[RawUsage] | None:
        return self._rows("usage.txt", _usage)

    def events(self) -> list[NodeEvent] | None:
        """Return the times for which nodes were out of service."""
        return self._rows("events.txt", _event)

    def past_reservations(self) -> list[PastReservation] | None:
        """Return the database's record of reservations, with a row for each change to one."""
        return self._rows("past_reservations.txt", _past_reservation)

    def groups(self) -> dict[str, CapturedGroup] | None:
        """Return the groups that the site names. One that its hosts do not know is not here."""
        rows = self._rows("groups.txt", _group)
        return None if rows is None else dict(rows)

    def groups_sought(self) -> set[str]:
        """Return the partitions' groups. One of them that `groups` lacks does not exist."""
        partitions = (self.partitions() or {}) if self.is_whole("groups.txt") else {}
        lists = (fields.get("AllowGroups", "") for fields in partitions.values())
        return {name for names in lists for name in names.split(",")} - {"", "ALL"}

    def users(self) -> dict[str, CapturedUser] | None:
        rows = self._rows("users.txt", _user)
        return None if rows is None else dict(rows)

    def _text(self, name: str) -> str | None:
        path = self.file(name)
        return None if path is None else _read(path)

    def _records(self, name: str, first: str) -> dict[str, Fields] | None:
        if (shown := self._text(name)) is None:
            return None
        if shown.strip() and not shown.lstrip().startswith(f"{first}="):
            message = "this is not what `scontrol show` prints"
            raise UnusableSite.at(str(self.path / name), 1, message, _AGAIN)
        return {record.pop(first): record for record in records.stored_blocks(shown, first)}

    def _rows(self, name: str, make: Callable[[Fields], _Row]) -> list[_Row] | None:
        """Read a table. Only its last column can have a `|` in it."""
        if (shown := self._text(name)) is None:
            return None
        lines = [(n, line) for n, line in enumerate(shown.split("\n"), 1) if line.strip()]
        if not lines:
            raise UnusableSite.at(str(self.path / name), None, "the file has no header", _AGAIN)
        header, rows = lines[0][1].split("|"), []
        for number, line in lines[1:]:
            cells = map(str.strip, line.split("|", len(header) - 1))
            try:
                rows.append(make(dict(zip(header, cells, strict=True))))
            except (KeyError, ValueError):
                message = f"this is no row of a capture's {name}"
                raise UnusableSite.at(str(self.path / name), number, message, _AGAIN) from None
        return rows


def is_capture(path: Path) -> bool:
    return (path / HEAD).is_file()


def read_capture(path: Path) -> Capture:
    """Return the capture in a folder, or raise UnusableSite. Its files are read when asked for."""
    name = str(path / HEAD)
    try:
        head = tomllib.loads(_read(path / HEAD))
    except tomllib.TOMLDecodeError as error:
        raise UnusableSite.at(name, None, f"it is not TOML: {error}", _AGAIN) from None
    version = head.get("version")
    if type(version) is int and version > VERSION:
        message = f"the capture has version {version}, and this slurmbed reads up to {VERSION}"
        raise UnusableSite.at(name, None, message, "Upgrade slurmbed.")
    head.setdefault("boot_time", 0)
    kinds = {"version": int, **_HEAD_TYPES}
    if wrong := [key for key, kind in kinds.items() if type(head.get(key)) is not kind]:
        raise UnusableSite.at(name, None, f"it has no valid {', '.join(wrong)}", _AGAIN)
    return Capture(path, **{key: head[key] for key in _HEAD_TYPES})


def _read(path: Path) -> str:
    try:
        return text.of_file(text.read_bytes(path, MAX_BYTES))
    except OSError as error:
        raise UnusableSite.at(str(path), None, f"cannot read it: {error.strerror}") from None


def _unread(row: Fields) -> Unread:
    causes: dict[str, Cause] = {cause: cause for cause in get_args(Cause)}
    return Unread(causes[row["Cause"]], row["Name"], row["Detail"])


def _usage(row: Fields) -> RawUsage:
    items = (item.rpartition("=") for item in row["TRESMins"].split(",") if item)
    return RawUsage(
        account=row["Account"],
        user=row["User"],
        partition=row["Partition"],
        qos=row["QOS"],
        seconds=float(row["UsageRaw"]),
        wall_minutes=float(row["WallMins"]),
        tres_minutes={name: int(amount) for name, _, amount in items},
    )


def _event(row: Fields) -> NodeEvent:
    end = int(row["TimeEnd"]) if row["TimeEnd"].isdecimal() else None
    return NodeEvent(row["NodeName"], int(row["TimeStart"]), end or None, row["State"])


def _past_reservation(row: Fields) -> PastReservation:
    id, start, end = (int(row[key]) for key in ("ID", "TimeStart", "TimeEnd"))
    flags = tuple(filter(None, row["Flags"].split(",")))
    return PastReservation(row["Name"], id, start, end, row["NodeName"], flags, row["TRES"])


def _group(row: Fields) -> tuple[str, CapturedGroup]:
    members = tuple(filter(None, row["Members"].split(",")))
    return row["Group"], CapturedGroup(int(row["GID"]), members)


def _user(row: Fields) -> tuple[str, CapturedUser]:
    return row["User"], CapturedUser(int(row["UID"]), int(row["GID"]))
