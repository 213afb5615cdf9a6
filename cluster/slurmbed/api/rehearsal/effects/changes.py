"""All that two sides have otherwise: in Slurm's reading of them, and in their other files."""

import difflib
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from slurmbed.api.rehearsal.differences import Difference
from slurmbed.api.rehearsal.effects.controller import Side
from slurmbed.api.rehearsal.effects.reading import Fields, Key, Reading
from slurmbed.base import secrets
from slurmbed.base.text import cut
from slurmbed.model.site import ranges
from slurmbed.model.site.layout import Layout, Record
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import Pair

_MOST_DIFFED = 256 << 10
_WRITTEN_AS = {"cputot": "cpus", "availablefeatures": "features", "totalnodes": "nodes"}
# They follow from a partition's nodes.
_DERIVED = ("TRES", "NodeIndices")


def of_readings(old: Reading, new: Reading, site: Site, exports: Sequence[str]) -> list[Difference]:
    """`exports` names the database's tables that are the site's own: `qos`, `accounts`."""
    layout, found = Layout(site), []
    for key, before, after in _fields(old.settings, new.settings):
        difference = Difference("setting", key, "", before, after)
        found.append(_placed(difference, site.setting(key.lower())))
    found += _records("node", old.nodes, new.nodes, ranges.collect, layout.nodes)
    partitions = _records("partition", old.partitions, new.partitions, ",".join, layout.partitions)
    found += (each for each in partitions if each.key not in _DERIVED)
    if "qos" in exports:
        found += _records("qos", old.qos, new.qos, ",".join, {})
    if "accounts" in exports:
        own = ({_name(key): fields for key, fields in each.own.items()} for each in (old, new))
        found += _records("association", next(own), next(own), ", ".join, {})
        found += _records("user", old.users, new.users, ",".join, {})
    return found


def of_files(old: Side, new: Side) -> Iterator[Difference]:
    """Compare the configuration files that no command shows, and all the other files."""
    before, after = _files(old), _files(new)
    for name in sorted({*before, *after}):
        was, now = before.get(name), after.get(name)
        if was == now:
            continue
        content = (now or was or (b"", False))[0]
        is_script = name.endswith(".lua") or content.startswith((b"#!", b"\x7fELF"))
        texts = [each[0] if each else b"" for each in (was, now)]
        closed = any(secrets.holds_secret(name, text) for text in texts)
        yield Difference(
            "script" if is_script else "file",
            name,
            "",
            _described(was, closed),
            _described(now, closed),
            name if now else None,
            diff="" if closed else _diff(name, *texts),
        )


def _fields(old: Fields, new: Fields) -> Iterator[tuple[str, str | None, str | None]]:
    spelt = {key.lower(): key for key in (*old, *new)}
    before, after = ({key.lower(): e for key, e in each.items()} for each in (old, new))
    for name, key in sorted(spelt.items()):
        if _plain(before.get(name, "")) != _plain(after.get(name, "")):
            yield key, before.get(name) or None, after.get(name) or None


def _plain(value: str) -> list[str]:
    """Releases differ in the case of their words, and a list of flags has no order."""
    if value.lower() in ("yes", "no", "none", "unlimited"):
        return [value.lower()]
    return [value] if "/" in value or "lua" in value else sorted(value.split(","))


def _records(
    kind: Any,
    old: Mapping[str, Fields],
    new: Mapping[str, Fields],
    join: Callable[[list[str]], str],
    written: Mapping[str, Record],
) -> Iterator[Difference]:
    """Records that change alike share a row."""
    alike: dict[tuple[str, str | None, str | None], list[str]] = {}
    for name in dict.fromkeys([*new, *old]):
        if name not in old or name not in new:
            whole = " ".join(f"{k}={v}" for k, v in (new.get(name) or old[name]).items() if v)
            rows = [("", whole if name in old else None, whole if name in new else None)]
        else:
            rows = [*_fields(old[name], new[name])] if old[name] != new[name] else []
        for row in rows:
            alike.setdefault(row, []).append(name)
    for (key, before, after), names in alike.items():
        record = written.get(names[0])
        pair = record and record.pairs.get(_WRITTEN_AS.get(key.lower(), key.lower()), record.head)
        yield _placed(Difference(kind, join(names), key, before, after), pair)


def _placed(difference: Difference, pair: Pair | None) -> Difference:
    return replace(difference, file=pair.file, line=pair.line) if pair else difference


def _name(key: Key) -> str:
    account, user, partition = key
    return f"{user}@" * bool(user) + account + f"/{partition}" * bool(partition)


def _files(side: Side) -> dict[str, tuple[bytes, bool]]:
    """Return each file's content, and whether it can be run."""
    site, options = side.written, side.wishes.site
    folder = site.folder
    exports = {each.resolve() for each in (options.accounts, options.qos) if each}
    found = {
        name: (folder.read(name), folder.is_executable(name))
        for name in folder.names
        if name not in folder.included and (folder.path / name).resolve() not in exports
        if not folder.is_private(name)
    }
    for name, lines in site.confs.items():
        settings = (" ".join(" ".join(pair.raw for pair in line).split()) for line in lines)
        found[name] = "".join(f"{each}\n" for each in settings).encode(errors="replace"), False
    del found[MAIN]
    return found


def _described(file: tuple[bytes, bool] | None, closed: bool) -> str | None:
    if file is None:
        return None
    digest = "secret" if closed else f"sha256:{hashlib.sha256(file[0]).hexdigest()[:12]}"
    return digest + ", executable" * file[1]


def _diff(name: str, old: bytes, new: bytes) -> str:
    if b"\0" in old + new or len(old + new) > _MOST_DIFFED:
        return ""
    before, after = (each.decode(errors="replace").splitlines() for each in (old, new))
    lines = difflib.unified_diff(before, after, f"old/{name}", f"new/{name}", lineterm="", n=2)
    return secrets.redact("\n".join(cut(line, 300) for line in lines))
