"""What a site exports from its database: `sacctmgr dump`, and `sacctmgr show qos`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from slurmbed.base.text import of_file
from slurmbed.model.site.accounts import lineage
from slurmbed.model.site.folder import read_limited
from slurmbed.model.site.notes import UnusableSite
from slurmbed.slurm_text import times
from slurmbed_images.top.host.python.slurmbed_accounts import dump_entry

Limits = dict[str, str]

_KINDS = ("qos", "cluster", "machine", "parent", "user", "account", "project")
_TYPED_LIMIT = re.compile(r",?\b((?:gres|license|bb|ic|fs)/[\w.:@-]+?)=[\w.]+")
# A dump writes `gres/gpu:a100=2` without quotes, and a load would end the setting at that colon.
_BARE_TRES = re.compile(r"(?i)(:\w*tres\w*=)((?:\w+(?:/[\w.:@-]+)?=[\w.-]+,?)+)")
_QOS_NAME = r"[\w.+-]*\w"
_COLUMNS = {"maxsubmitpu": "maxsubmitjobspu", "maxsubmitpa": "maxsubmitjobspa"}
_DEFAULTS = {"priority": "0", "gracetime": "0", "preemptmode": "cluster", "usagefactor": "1.000000"}


@dataclass
class Dump:
    """A dump. In `text` the QOS lines are blank: not every release loads them."""

    text: str = ""
    # Each account's own limits. The cluster's are under `root`.
    accounts: dict[str, Limits] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)
    users: set[str] = field(default_factory=set)
    with_users: set[str] = field(default_factory=set)
    defined_qos: dict[str, Limits] = field(default_factory=dict)
    named_qos: set[str] = field(default_factory=set)

    def qos_of(self, account: str, key: str) -> list[str]:
        """Return the names in an account's `qos` or `defaultqos`, which it may inherit."""
        values = (self.accounts.get(name, {}).get(key) for name in lineage(account, self.parents))
        return _qos_names(next(filter(None, values), ""))


def read_dump(path: Path, cluster: str) -> Dump:
    dump, parent, kept = Dump(), "root", []
    for number, line in enumerate(_lines(path), 1):
        line = _BARE_TRES.sub(r"\1'\2'", line)
        kept.append(line)
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (entry := dump_entry(line)) or entry[0] not in _KINDS:
            raise _refusal(path, number, "this is no line of a dump", "sacctmgr dump CLUSTER")
        kind, name, limits, rest = entry
        dump.named_qos.update(_qos_names(f"{limits.get('qos', '')},{limits.get('defaultqos', '')}"))
        if kind == "qos":
            dump.defined_qos[name], kept[-1] = _settable(limits), ""
        elif kind in ("cluster", "machine"):
            dump.accounts["root"], kept[-1] = limits, f"Cluster - '{cluster}'{rest}"
        elif kind == "parent":
            if name not in dump.accounts:
                message = f"the parent {name!r} is not defined above"
                raise _refusal(path, number, message, "sacctmgr dump CLUSTER")
            parent = name
        elif kind == "user":
            dump.users.add(name)
            dump.with_users.add(parent)
        else:
            dump.accounts[name], dump.parents[name] = limits, parent
    if "root" not in dump.accounts:
        raise _refusal(path, None, "it has no `Cluster - NAME` line", "sacctmgr dump CLUSTER")
    dump.text = "\n".join([*kept, ""])
    return dump


def read_qos(path: Path) -> dict[str, Limits]:
    """Read sacctmgr's output with `|` between the columns, or else one name on each line."""
    rows = [(n, line.split("|")) for n, line in enumerate(_lines(path), 1) if line.strip()]
    rows = [(number, row) for number, row in rows if not row[0].startswith("#")]
    header = ["name"]
    if rows and "name" in (first := [cell.strip().lower() for cell in rows[0][1]]):
        header = [_COLUMNS.get(cell, cell) for cell in first]
        del rows[0]
    found = {}
    for number, row in rows:
        limits = dict(zip(header, map(str.strip, row), strict=False))
        name = limits.pop("name", "").lower()
        if len(row) != len(header) or not re.fullmatch(_QOS_NAME, name):
            raise _refusal(path, number, "this is no row of a QOS list", "sacctmgr -P show qos")
        found[name] = _settable(limits)
    return found


def without_untracked(text: str, tracked: Sequence[str]) -> tuple[str, list[str]]:
    """Return limits without those on other resources than the tracked ones, and those resources."""
    known = {"fs/disk", *map(str.lower, tracked)}
    gone: dict[str, None] = {}

    def keep(match: re.Match[str]) -> str:
        if match[1].lower() in known:
            return match[0]
        gone[match[1]] = None
        return ""

    text = re.sub(r"(='?),", r"\1", _TYPED_LIMIT.sub(keep, text))
    return re.sub(r"(?im)(:|^)\w*tres\w*=(''|(?=:|$))", "", text), [*gone]


def _qos_names(text: str) -> list[str]:
    return [name.strip().lstrip("+-").lower() for name in text.split(",") if name.strip()]


def _settable(limits: Limits) -> Limits:
    """Return what differs from a new QOS, in the form that sacctmgr takes."""
    # It prints this one as a time, and skips in silence what is not a number of seconds.
    if (grace := times.seconds(limits.get("gracetime", ""))) is not None:
        limits = {**limits, "gracetime": str(grace)}
    return {
        key: value
        for key, value in limits.items()
        if key not in ("", "id") and value not in ("", _DEFAULTS.get(key))
    }


def _lines(path: Path) -> list[str]:
    return of_file(read_limited(path, str(path))).split("\n")


def _refusal(path: Path, line: int | None, message: str, command: str) -> UnusableSite:
    fix = f"Make it with `{command}`, and keep it as UTF-8."
    return UnusableSite.at(str(path), line, message, fix)
