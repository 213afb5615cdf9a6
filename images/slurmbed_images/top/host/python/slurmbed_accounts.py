"""Run sacctmgr commands, and read back the limits that they set.

sacctmgr drops a value that it cannot read and still succeeds, as it does when a QOS or an account
that is to be added with a limit is there already.

This runs in the image, with the standard library alone. `slurmbed` imports it too, for `Unloaded`
and the syntax of a dump.
"""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

PROGRAM = "/usr/lib/slurmbed/load-accounts"

Settings = dict[str, str]
# The cells by their owner's name, account and partition, and by its name alone.
_Column = defaultdict[tuple[str, ...], list[str]]

_ENTRY = re.compile(r"""\s*(\w+)\s*-\s+('[^']*'|"[^"]*"|[^:#\s]+)(.*)""")
# A dump escapes nothing: not a quote or `#` in a text, nor the colon of `gres/gpu:a100=2`.
_OPTION = re.compile(
    r"""\s*:+\s*(?P<key>\w+?)(?P<sign>[+-]?)=(?:
        (?P<quote>['"])(?P<text>.*?)(?P=quote)(?=\s*:+\s*\w+[+-]?=|[\s:]*(?:\#.*)?$)
        | (?P<bare>(?:\w+(?:/[^,=\#]+)?=[^:,\#]*,?)+ | (?:\\\#|[^:\#])*)
    )""",
    re.VERBOSE,
)
# sacctmgr calls it a failure when what is to be added is there already.
_THERE_ALREADY = re.compile(r"Nothing new added|lready exist|affect anything\s+Nothing added")
_LIMITS = ("max", "min", "grp", "fairshare", "share", "priority")
_OF_ASSOCIATIONS = (*_LIMITS, "defaultqos", "qos")
_OF_QOS = (*_LIMITS, "flags", "grace", "limitfactor", "preempt", "usage")
# What a column shows when nothing is set, and the values that ask for that.
_UNSET = ("", "00:00:00", "cluster")
_NOTHING = re.compile(r"(?i)|-\d.*|none|unlimited|infinite|cluster|off|[0:-]+|429496729[45]")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


class Unloaded(NamedTuple):
    """A setting that sacctmgr `refused`, or else skipped. Without a `key`, a refused `command`."""

    # "QOS", "account" or "user"
    kind: str = ""
    name: str = ""
    key: str = ""
    value: str = ""
    refused: bool = False
    said: str = ""
    command: Sequence[str] = ()

    def __str__(self) -> str:
        verb = "refused" if self.refused else "skipped"
        setting = f"{verb} {self.key}={self.value} of the {self.kind} {self.name}"
        what = f"sacctmgr {setting if self.key else ' '.join(self.command)[:200]}"
        return f"{what}: {self.said}" if self.said else what


class _Wanted(NamedTuple):
    """The settings that a QOS, an account or a user is to have. A user's may be `within` one
    account and partition."""

    kind: str
    name: str
    settings: Settings
    within: tuple[str, ...] = ()


def load(commands: Sequence[Sequence[str]]) -> list[Unloaded]:
    """Return what the database lacks. A refused command is the last: the rest may build on it."""
    losses: list[Unloaded] = []
    for command in commands:
        done, said = _sacctmgr(*command)
        refused = {}
        if not done and not _THERE_ALREADY.search(said):
            if [*command[:2], *command[3:4]] != ["modify", "qos", "set"] or not command[4:]:
                said = " ".join(said.split())
                return [*losses, Unloaded(refused=True, said=said, command=command)]
            refused = {loss.key.lower(): loss for loss in _set_one_by_one(command)}
        wanted = [*_wanted_by(command)]
        skipped = [*_read_back(wanted)]
        if skipped and command[0] == "load":
            # A load that changes a user, such as root's default account, undoes its earlier
            # changes. A second one has no user left to change.
            _sacctmgr(*command)
            skipped = [*_read_back(wanted)]
        losses += [*refused.values(), *(loss for loss in skipped if loss.key not in refused)]
    return losses


def dump_entry(line: str) -> tuple[str, str, Settings] | None:
    """Read `Kind - 'name':Key=value:...`. Return the three in lower case, but for the values."""
    if not (match := _ENTRY.fullmatch(line.rstrip())):
        return None
    settings, rest = Settings(), match[3]
    while option := _OPTION.match(rest):
        value = option["text"] if option["quote"] else option["bare"].strip()
        if sign := option["sign"]:
            value = sign + value.replace(",", f",{sign}")
        settings[option["key"].lower()], rest = _unescaped(value), rest[option.end() :]
    if rest.partition("#")[0].strip(": \t"):
        return None
    return match[1].lower(), _unescaped(match[2].strip("'\"")).lower(), settings


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\#])", r"\1", text)


def _sacctmgr(*words: str) -> tuple[bool, str]:
    done = subprocess.run(
        ["sacctmgr", "--immediate", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    return done.returncode == 0, done.stdout


def _set_one_by_one(command: Sequence[str]) -> Iterator[Unloaded]:
    """Yield the refused settings of `modify qos NAME set ...`, each of which stops all others."""
    for setting in command[4:]:
        done, said = _sacctmgr(*command[:4], setting)
        if not done:
            key, _, value = setting.partition("=")
            why = said.strip().partition("\n")[0]
            yield Unloaded("QOS", command[2], key, value, True, why)


def _wanted_by(command: Sequence[str]) -> Iterator[_Wanted]:
    """Yield what a command sets, if it loads a dump, or adds or modifies what it names."""
    verb, *words = command
    if verb.lower() == "load":
        for word in words:
            key, _, path = word.rpartition("=")
            if key.lower() in ("", "file"):
                yield from _wanted_in(path)
        return
    words = [word.lower() for word in words]
    kind = {"qos": "QOS", "account": "account", "user": "user"}.get("".join(words[:1]))
    if not kind or verb.lower() not in ("add", "create", "modify", "update"):
        return
    names, settings, setting = list[str](), Settings(), verb.lower() in ("add", "create")
    for word in words[1:]:
        key, equals, value = word.replace('"', "").replace("'", "").partition("=")
        if word in ("set", "where"):
            setting = word == "set"
        elif not equals or key in ("name", "names"):
            names += (value or key).split(",")
        elif setting and key.isalpha():
            settings[key] = value
    for name in filter(None, names):
        yield _Wanted(kind, name, settings)


def _wanted_in(path: str) -> Iterator[_Wanted]:
    try:
        with open(path, errors="replace") as file:
            lines = file.read().split("\n")
    except OSError:
        # The word was an option of `load`, or else sacctmgr says what is wrong with the file.
        return
    parent = "root"
    for kind, name, settings in filter(None, map(dump_entry, lines)):
        if kind == "parent":
            parent = name
        elif kind in ("cluster", "machine"):
            yield _Wanted("account", "root", settings)
        elif kind == "user":
            within = parent, settings.get("partition", "").lower()
            yield _Wanted(kind, name, {**settings, "account": parent}, within)
        else:
            yield _Wanted("QOS" if kind == "qos" else "account", name, settings)


def _read_back(wanted: Sequence[_Wanted]) -> Iterator[Unloaded]:
    """Yield each limit that the database does not show, and each association of a dump's user."""
    of_users = (*_OF_ASSOCIATIONS, "account")
    for kind, limits in (("QOS", _OF_QOS), ("account", _OF_ASSOCIATIONS), ("user", of_users)):
        owners = [owner for owner in wanted if owner.kind == kind]
        keys = {key for owner in owners for key in owner.settings if key.startswith(limits)}
        for key, column in _show(kind, sorted(keys)).items() if keys else ():
            for _, name, settings, within in owners:
                value, cells = settings.get(key), column[(name, *within)]
                if value is None or (key == "account" and not within):
                    continue
                if not any(_agrees(key, value, cell) for cell in cells):
                    yield Unloaded(kind, name, key, value)


def _show(kind: str, keys: Sequence[str]) -> dict[str, _Column]:
    """Return those of these columns that sacctmgr can show."""
    table = ["qos"] if kind == "QOS" else ["associations", "woplimits"]
    owner = ["name"] if kind == "QOS" else ["user", "partition", "account"]
    columns = [*dict.fromkeys([*owner, *keys])]
    done, text = _sacctmgr("-nP", "show", *table, f"format={','.join(columns)}")
    if not done:
        parts = [_show(kind, [key]) for key in keys] if len(keys) > 1 else []
        return {key: column for part in parts for key, column in part.items()}
    shown = {key: _Column(list) for key in keys}
    for row in (line.split("|") for line in text.lower().splitlines()):
        match kind, row[: len(owner)]:
            case ("QOS", [name]) | ("account", ["", "", name]):
                owners: list[tuple[str, ...]] = [(name,)]
            case "user", [name, partition, account]:
                owners = [(name,), (name, account, partition)]
            case _:
                continue
        for (key, cell), place in product(zip(columns, row, strict=False), owners):
            if key in shown:
                shown[key][place].append(cell)
    return shown


def _agrees(key: str, given: str, shown: str) -> bool:
    """Say whether a column shows a value. Times and sizes have many forms, so any will do."""
    if key == "account" or "qos" in key:
        names = {name.lstrip("+") for name in given.lower().split(",") if name[:1] not in "-"}
        return names <= {name.lstrip("+") for name in shown.split(",")}
    if given.lower() == "parent" or shown == "parent":
        return {given.lower(), shown} <= {"parent", "2147483647"}
    if "=" in given:
        amounts = (item.lower().partition("=") for item in given.split(","))
        names = {name for name, _, amount in amounts if not amount.startswith("-")}
        missing = names - {item.partition("=")[0] for item in shown.split(",")}
        # A resource can also be given by its number.
        return not any(name and not name.isdecimal() for name in missing)
    if _NOTHING.fullmatch(given):
        return True
    if _NUMBER.fullmatch(shown):
        return bool(_NUMBER.fullmatch(given)) and abs(float(given) - float(shown)) < 1e-4
    return shown not in _UNSET
