"""Read what a site exports from its database: `sacctmgr dump`, and `sacctmgr show qos`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from slurmbed.base.text import of_file
from slurmbed.model.site.accounts import lineage
from slurmbed.model.site.folder import read_limited
from slurmbed.model.site.notes import UnusableSite
from slurmbed.slurm_text import times
from slurmbed_images.top.host.python.slurmbed_accounts import dump_entry

# Settings by their key in lower case.
Limits = Mapping[str, str]

DUMP_COMMAND, QOS_COMMAND = "sacctmgr dump CLUSTER", "sacctmgr -P show qos"

_KINDS = {"machine": "cluster", "project": "account"}
_QOS_NAME = r"[^,=|'\"]*\w[^,=|'\"]*"
# A limit of a QOS has one name in a dump, another in a list's header, and more in `format=`.
_ENDINGS = {"peruser": "pu", "per(account|acct)": "pa", "(duration)?perjob|pj": "", "pn": "pernode"}
_SPELLINGS = {
    "descr": "description",
    "grpsubmit": "grpsubmitjobs",
    "maxsubmitpa": "maxsubmitjobspa",
    "maxsubmitpu": "maxsubmitjobspu",
    "minpriothresh": "minpriothres",
    "minpriothreshold": "minpriothres",
    "usagethreshold": "usagethres",
}
_OF_ASSOCIATIONS = {"qoslevel": "qos", "coordinators": "coordinator", "wckey": "wckeys"}


@dataclass(frozen=True)
class Association:
    """A line of a dump. The cluster's line is the association of the account `root`."""

    account: str
    user: str
    limits: Limits
    line: int


@dataclass(frozen=True)
class Dump:
    """Each account comes before its users and the accounts below it."""

    associations: tuple[Association, ...] = ()
    parents: Mapping[str, str] = field(default_factory=dict)
    # Slurm 25.05 and later write the QOS too.
    qos: Mapping[str, Limits] = field(default_factory=dict)

    @cached_property
    def accounts(self) -> dict[str, Limits]:
        return {entry.account: entry.limits for entry in self.associations if not entry.user}

    @property
    def users(self) -> list[str]:
        return sorted({entry.user for entry in self.associations} - {""})

    @property
    def named_qos(self) -> dict[str, int]:
        """Each QOS that an association names, with the first line that does."""
        return {
            name.lstrip("+-"): entry.line
            for entry in reversed(self.associations)
            for key in ("qos", "defaultqos")
            for name in qos_items(entry.limits.get(key, ""))
        }

    def qos_of(self, account: str, key: str, of_user: Limits | None = None) -> list[str]:
        """Return the names in an account's `qos` or `defaultqos`, with what it inherits. With the
        limits of one of its users, return that user's."""
        accounts, names = self.accounts, ["normal"] if key == "qos" else []
        above = (accounts.get(name, {}) for name in reversed(lineage(account, self.parents)))
        for limits in (*above, of_user or {}):
            items = qos_items(limits.get(key, ""))
            names = [item for item in items if item[0] not in "+-"] or names
            names = [kept for kept in names if f"-{kept}" not in items]
            names += [item[1:] for item in items if item[0] == "+" and item[1:] not in names]
        return names


def read_dump(path: Path) -> Dump:
    """Return a dump, or raise UnusableSite if the file is none or has nobody in it."""
    associations, parents, qos = list[Association](), dict[str, str](), dict[str, Limits]()
    parent, has_cluster = "root", False
    for number, line in _lines(path):
        kind, name, settings = dump_entry(line) or ("", "", {})
        # A dump writes `(null)` for a text or a list of resources that is empty.
        settings = {key: value for key, value in settings.items() if value not in ("", "(null)")}
        limits = {_OF_ASSOCIATIONS.get(key, key): value for key, value in settings.items()}
        match _KINDS.get(kind, kind):
            case "qos":
                qos[name] = _of_dumped_qos(settings)
            case "cluster" if has_cluster:
                raise _refusal(path, number, "this is a second cluster", DUMP_COMMAND)
            case "cluster":
                associations.insert(0, Association("root", "", limits, number))
                has_cluster = True
            case "parent" if name != "root" and name not in parents:
                message = f"the parent {name!r} is not defined above"
                raise _refusal(path, number, message, DUMP_COMMAND)
            case "parent":
                parent = name
            case "account":
                associations.append(Association(name, "", limits, number))
                parents[name] = parent
            case "user":
                associations.append(Association(parent, name, limits, number))
            case _:
                raise _refusal(path, number, "this is no line of a dump", DUMP_COMMAND)
    if not has_cluster:
        raise _refusal(path, None, "it has no `Cluster - NAME` line", DUMP_COMMAND)
    if len(associations) == 1:
        raise _refusal(path, None, "it has no account and no user, not even root", DUMP_COMMAND)
    return Dump(tuple(associations), parents, qos)


def read_qos(path: Path) -> dict[str, Limits]:
    """Read sacctmgr's output with `|` between the columns, or else one name on each line.

    Each QOS has every column of the file, with an empty value where nothing is set.
    """
    rows = [(number, line.split("|")) for number, line in _lines(path)]
    header = ["name"]
    if rows and "name" in (first := [_qos_key(cell) for cell in rows[0][1]]):
        header = first
        del rows[0]
    found: dict[str, Limits] = {}
    for number, row in rows:
        if "description" in header and (surplus := len(row) - len(header)) > 0:
            text = slice(at := header.index("description"), at + surplus + 1)
            row[text] = ["|".join(row[text])]
        limits = dict(zip(header, map(str.strip, row), strict=False))
        name = limits.pop("name", "").lower()
        # Without -P, sacctmgr sets its columns apart with spaces.
        unparted = len(header) == 1 and len(name.split()) > 1
        if len(row) != len(header) or unparted or not re.fullmatch(_QOS_NAME, name):
            raise _refusal(path, number, "this is no row of a QOS list", QOS_COMMAND)
        # It prints this one as a time, and skips in silence what is not a number of seconds.
        if ":" in (text_of_grace := limits.get("gracetime", "")):
            grace = times.seconds(text_of_grace)
            limits["gracetime"] = text_of_grace if grace is None else str(grace)
        found[name] = {key: value for key, value in limits.items() if key not in ("", "id")}
    if not found:
        raise _refusal(path, None, "it lists no QOS, and every database has one", QOS_COMMAND)
    return found


def qos_items(text: str) -> list[str]:
    """Return a list's names. One with `+` or `-` before it changes what is inherited."""
    return [item for item in map(str.strip, text.lower().split(",")) if item.strip("+-")]


def _of_dumped_qos(settings: Limits) -> Limits:
    limits = {_qos_key(key): value for key, value in settings.items()}
    # A dump writes seconds, and `modify` takes a bare number for minutes.
    if limits.get("preemptexempttime", "").isdecimal():
        limits["preemptexempttime"] = f"0:{limits['preemptexempttime']}"
    return limits


def _qos_key(text: str) -> str:
    key = text.strip().lower()
    for ending, short in _ENDINGS.items():
        key = re.sub(f"({ending})$", short, key)
    return _SPELLINGS.get(key, key)


def _lines(path: Path) -> list[tuple[int, str]]:
    """Return the lines that are neither blank nor comments, with their numbers."""
    lines = enumerate(of_file(read_limited(path, str(path))).split("\n"), 1)
    return [(number, line) for number, line in lines if line.strip(" \t\r|")[:1] not in ("", "#")]


def _refusal(path: Path, line: int | None, message: str, command: str) -> UnusableSite:
    fix = f"Make it with `{command}`, and keep it as UTF-8."
    return UnusableSite.at(str(path), line, message, fix)
