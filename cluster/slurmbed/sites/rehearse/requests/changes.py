"""All that two sides have otherwise: in Slurm's reading of them, and in their other files."""

import difflib
import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from slurmbed.base import private, secrets
from slurmbed.base.text import cut, encode
from slurmbed.model.site import privacy, ranges
from slurmbed.model.site.layout import Layout, Record
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import Pair
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import Key, SlurmState
from slurmbed.sites.rehearse.differences import Difference
from slurmbed.slurm_text.records import Fields

_MOST_DIFFED = 256 << 10
_WRITTEN_AS = {"cputot": "cpus", "availablefeatures": "features", "totalnodes": "nodes"}
# They follow from a partition's nodes.
_DERIVED = ("TRES", "NodeIndices")


@dataclass(frozen=True)
class _File:
    """`text` is None where it must not be shown.

    A configuration file is compared by the `digest` of its settings. If it is private, it is
    `named` by that of the file itself.
    """

    digest: str
    text: bytes | None = field(compare=False)
    executable: bool = False
    named: str = field(default="", compare=False)

    def __str__(self) -> str:
        return (self.named or f"sha256:{self.digest[:12]}") + ", executable" * self.executable


def of_readings(
    old: SlurmState, new: SlurmState, site: Site, accounts: bool, qos: bool
) -> list[Difference]:
    """`accounts` and `qos` say whether those are the site's own, and not made up."""
    layout, found = Layout(site), []
    for key, before, after in _fields(old.settings, new.settings):
        difference = Difference("setting", key, "", before, after)
        found.append(_placed(difference, site.setting(key.lower())))
    found += _records("node", old.nodes, new.nodes, ranges.collect, layout.nodes)
    partitions = _records("partition", old.partitions, new.partitions, ",".join, layout.partitions)
    found += (each for each in partitions if each.key not in _DERIVED)
    if qos:
        found += _records("qos", old.qos, new.qos, ",".join, {})
    if accounts:
        own = ({_name(key): fields for key, fields in each.own.items()} for each in (old, new))
        found += _records("association", next(own), next(own), ", ".join, {})
        found += _records("user", old.users, new.users, ",".join, {})
    return found


def of_files(old: SiteUnderTest, new: SiteUnderTest, *, main: bool) -> Iterator[Difference]:
    """Compare the configuration files that no command shows, and all the other files.

    With `main`, slurm.conf is among them.
    """
    exports = [
        path
        for each in (old, new)
        for path in (each.run_options.site.accounts, each.run_options.site.qos)
    ]
    before, after = (
        _files(each.written, {e.resolve() for e in exports if e}) for each in (old, new)
    )
    for name in sorted({*before, *after} - ({MAIN} if not main else set())):
        was, now = before.get(name), after.get(name)
        if was == now:
            continue
        texts = [each.text if each else b"" for each in (was, now)]
        is_script = name.endswith(".lua") or any(e and e.executable for e in (was, now))
        is_script = is_script or any(e and e.startswith(b"#!") for e in texts)
        kind: Literal["script", "file"] = "script" if is_script else "file"
        described = (str(each) if each else None for each in (was, now))
        yield Difference(
            kind,
            name,
            "",
            next(described),
            next(described),
            name if now else None,
            None,
            _diff(name, *texts),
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
        record, own = written.get(names[0]), _WRITTEN_AS.get(key.lower(), key.lower())
        pair = record.pairs.get(own, record.head) if record else None
        yield _placed(Difference(kind, join(names), key, before, after), pair)


def _placed(difference: Difference, pair: Pair | None) -> Difference:
    return replace(difference, file=pair.file, line=pair.line) if pair else difference


def _name(key: Key) -> str:
    account, user, partition = key
    return f"{user}@" * bool(user) + account + f"/{partition}" * bool(partition)


def _files(site: Site, exports: Collection[Path]) -> dict[str, _File]:
    folder, found = site.folder, {}
    for name in folder.names:
        path = folder.path / name
        if name in folder.included or path.resolve() in exports or folder.is_private(name):
            continue
        with path.open("rb") as file:
            start = file.read(_MOST_DIFFED)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        closed, secret = privacy.is_private(site, name), secrets.holds_secret(name, start)
        shown = len(start) < _MOST_DIFFED and b"\0" not in start and not (closed or secret)
        text = start if shown and not folder.leads_outside(name) else None
        named = _private(digest) if closed else "secret" * secret
        found[name] = _File(digest, text, bool(folder.mode(name) & 0o111), named)
    for name, lines in site.confs.items():
        settings = (" ".join(" ".join(pair.raw for pair in line).split()) for line in lines)
        text = encode("".join(f"{each}\n" for each in settings))
        found[name] = _File(private.digest(text), text)
        sources = sorted(filter(folder.has, privacy.sources(site, name)))
        if any(privacy.is_private(site, each) for each in sources):
            named = _private(private.digest(b"".join(map(folder.read, sources))))
            found[name] = replace(found[name], text=None, named=named)
    return found


def _private(digest: str) -> str:
    return f"sha256:{digest[:12]}, private"


def _diff(name: str, old: bytes | None, new: bytes | None) -> str:
    if old is None or new is None:
        return ""
    # A secret may span lines, so each text is masked whole.
    before, after = (secrets.redact(e.decode(errors="replace")).splitlines() for e in (old, new))
    lines = difflib.unified_diff(before, after, f"old/{name}", f"new/{name}", lineterm="", n=0)
    return "\n".join(cut(line, 300) for line in lines)
