"""The files and commands with which sacctmgr loads a dump whole, as it cannot load its own."""

import re
from collections.abc import Callable, Iterator, Mapping

from slurmbed.base.text import encode
from slurmbed.model.site.accounts import DUMP, Commands
from slurmbed.model.site.dumps import Association, Dump, Limits

# A load sets these for a user who is there already, and fails on them for a new one. A default
# must be one of the user's keys by then.
_LATER_LOADS = (("wckeys", "coordinator"), ("defaultwckey",))
_OF_USER = tuple(key for keys in _LATER_LOADS for key in keys)
_QOS = ("qos", "defaultqos")
# sacctmgr reads 4,096 bytes of a line. A longer list than this gets a command of its own.
_LONGEST_LIST = 1500


def plan(dump: Dump, cluster: str) -> tuple[dict[str, bytes], Commands]:
    """Return files by their paths, and the commands that load them into an empty cluster."""
    apart = {entry.line: _set_apart(entry) for entry in dump.associations}

    def first(entry: Association) -> Limits:
        later = {*apart[entry.line], *_OF_USER}
        return {key: value for key, value in entry.limits.items() if key not in later}

    files = {DUMP: _render(dump, cluster, first)}
    for keys in _LATER_LOADS:
        of_users = {
            entry.user: (entry.line, limits)
            for entry in dump.associations
            if (limits := _of_user(entry, keys, apart[entry.line]))
        }
        if of_users:
            files[f"{DUMP}.{keys[0]}"] = _render(dump, cluster, _only(dict(of_users.values())))
    loads = [["load", f"file={path}"] for path in files]
    of_cluster, *others = (
        [*_commands(entry, apart[entry.line], cluster)] for entry in dump.associations
    )
    # sacctmgr changes an account only if all below it have their default QOS by then.
    rest = dict.fromkeys(tuple(command) for commands in reversed(others) for command in commands)
    return files, [*of_cluster, *loads[:1], *map(list, rest), *loads[1:]]


def _set_apart(entry: Association) -> Limits:
    """Return the settings that a load would lose."""
    keys = {key for key, value in entry.limits.items() if len(value.encode()) > _LONGEST_LIST}
    keys &= {"qos", "wckeys", "coordinator"}
    # To an association that is there already, it only adds QOS, and gives no default.
    if entry.account == "root" and entry.user in ("", "root"):
        keys.update(_QOS)
    return {key: value for key, value in entry.limits.items() if key in keys}


def _of_user(entry: Association, keys: tuple[str, ...], apart: Limits) -> Limits:
    """Return these settings of a user with what names the association, or none if it has none."""
    limits = dict(entry.limits)
    if default := limits.get("defaultwckey"):
        limits.setdefault("wckeys", default)
    found = {key: limits[key] for key in keys if key in limits and key not in apart}
    return found and {key: limits[key] for key in ("partition",) if key in limits} | found


def _only(by_line: Mapping[int, Limits]) -> Callable[[Association], Limits | None]:
    return lambda entry: by_line.get(entry.line)


def _commands(entry: Association, apart: Limits, cluster: str) -> Iterator[list[str]]:
    if settings := [f"{key}={apart[key]}" for key in _QOS if key in apart]:
        if entry.user:
            partition = entry.limits.get("partition", '""')
            where = ["user", entry.user, f"account={entry.account}", f"partition={partition}"]
        elif entry.account == "root":
            where = ["cluster", cluster]
        else:
            where = ["account", entry.account]
        # A new cluster has this much.
        if where[0] != "cluster" or settings != ["qos=normal"]:
            yield ["modify", *where, "set", *settings]
    if "coordinator" in apart:
        yield ["add", "coordinator", f"names={entry.user}", f"account={apart['coordinator']}"]
    if "wckeys" in apart:
        yield ["add", "user", entry.user, f"wckey={apart['wckeys']}"]


def _render(dump: Dump, cluster: str, settings: Callable[[Association], Limits | None]) -> bytes:
    """Write a dump of the associations that have `settings`."""
    root, *others = dump.associations
    lines, parent = [_line("Cluster", cluster, settings(root) or {})], ""
    for entry in others:
        if (limits := settings(entry)) is not None:
            if (above := entry.account if entry.user else dump.parents[entry.account]) != parent:
                lines.append(_line("Parent", parent := above, {}))
            lines.append(
                _line("User" if entry.user else "Account", entry.user or entry.account, limits)
            )
    return encode("".join(lines))


def _line(kind: str, name: str, limits: Limits) -> str:
    settings = "".join(f":{key}={_quoted(value)}" for key, value in limits.items())
    return f"{kind} - {_quoted(name)}{settings}\n"


def _quoted(text: str) -> str:
    # sacctmgr itself stores a backtick for each quote within a text.
    return "'" + re.sub(r"[\\#]", r"\\\g<0>", re.sub("['\"]", "`", text)) + "'"
