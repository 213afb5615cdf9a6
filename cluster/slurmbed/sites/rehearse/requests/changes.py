"""The differences between two sides: in how Slurm reads them, and in their other files."""

import difflib
import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from slurmbed.base import private, secrets
from slurmbed.base.text import cut, encode
from slurmbed.model.site import privacy, programs, ranges
from slurmbed.model.site.layout import Definition
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.model.site.syntax import Line, Pair
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState, name_of
from slurmbed.sites.rehearse.differences import Difference
from slurmbed.sites.rehearse.requests import lua
from slurmbed.sites.rehearse.requests.formatting import is_cosmetic
from slurmbed.slurm_text.records import Fields

_MOST_DIFFED = 256 << 10
_WRITTEN_AS = {"cputot": "cpus", "availablefeatures": "features", "totalnodes": "nodes"}
# They follow from a partition's nodes.
_DERIVED = ("TRES", "NodeIndices")


@dataclass(frozen=True)
class _Fingerprint:
    """What a file is compared by. A configuration file's `digest` is that of its settings."""

    digest: str
    # None where it must not be shown.
    text: bytes | None = field(compare=False)
    executable: bool = False
    # What a report shows in place of the digest.
    named: str = field(default="", compare=False)

    def __str__(self) -> str:
        name = self.named or f"sha256:{self.digest[:12]}"
        return f"{name}, executable" if self.executable else name


def of_states(
    old: SiteState, new: SiteState, sites: tuple[Site, Site], accounts: bool, qos: bool
) -> list[Difference]:
    """Compare two states. Accounts and QOS count only if those flags say they are not made up."""
    site, layout, found = sites[1], sites[1].layout, []
    releases_differ = old.version != new.version
    lines = (line for side in sites for line in side.confs[MAIN])
    written = {pair.name for line in lines for pair in line}

    def cosmetic(key: str, before: Fields, after: Fields) -> bool:
        return releases_differ and is_cosmetic(key, before, after, written)

    compare = partial(_records, cosmetic=cosmetic)
    for key, before, after in _fields(old.settings, new.settings):
        difference = Difference("setting", key, "", before, after)
        difference = replace(difference, cosmetic=cosmetic(key, old.settings, new.settings))
        found.append(_placed(difference, site.setting(key.lower())))
    found += compare("node", old.nodes, new.nodes, ranges.collect, layout.nodes)
    partitions = compare("partition", old.partitions, new.partitions, ",".join, layout.partitions)
    found += (row for row in partitions if row.key not in _DERIVED)
    if qos:
        found += compare("qos", old.qos, new.qos, ",".join, {})
    if accounts:
        own = ({name_of(key): fields for key, fields in side.own.items()} for side in (old, new))
        found += compare("association", next(own), next(own), ", ".join, {})
        found += compare("user", old.users, new.users, ",".join, {})
    return found


def of_files(old: SiteUnderTest, new: SiteUnderTest, *, main: bool) -> Iterator[Difference]:
    """Compare the configuration files that no command shows, and all the other files.

    With `main`, slurm.conf is among them.
    """
    options = old.run_options.site, new.run_options.site
    exports = {path.resolve() for site in options for path in (site.accounts, site.qos) if path}
    before, after = _files(old.written, exports), _files(new.written, exports)
    for name in sorted({*before, *after} - ({MAIN} if not main else set())):
        was, now = before.get(name), after.get(name)
        folders = old.written.folder, new.written.folder
        if was == now or any(folder.is_unseen(name) for folder in folders):
            continue
        texts = [file.text if file else b"" for file in (was, now)]
        # A capture's copy differs from the site's in its masked passwords.
        masked = any(name in folder.unseen for folder in folders) and None not in texts
        if masked and was and now and was.executable == now.executable and not _diff(name, *texts):
            continue
        is_script = name.endswith(".lua") or any(file and file.executable for file in (was, now))
        is_script = is_script or any(text and text.startswith(b"#!") for text in texts)
        kind: Literal["script", "file"] = "script" if is_script else "file"
        first, second = (str(file) if file else None for file in (was, now))
        place = name if now else None
        yield Difference(kind, name, "", first, second, place, None, _diff(name, *texts))


def digest(old: SiteUnderTest, new: SiteUnderTest) -> str:
    """Return a name for a change, made from all that differs and can decide a request's fate."""
    before, after = _deciding(old), _deciding(new)
    pairs = ((name, before.get(name), after.get(name)) for name in sorted({*before, *after}))
    return private.digest(encode(repr([row for row in pairs if row[1] != row[2]])))[:10]


def _deciding(side: SiteUnderTest) -> dict[str, bytes]:
    """Return a side's settings, Lua and exports, without comments and spacing."""
    site, options = side.written, side.run_options.site
    found = {name: _settings(lines) for name, lines in site.confs.items() if name != DATABASE}
    scripts = lua.scripts(site.folder, programs.policies(site))
    found |= {name: encode(" ".join(lua.code(script).values())) for name, script in scripts.items()}
    exports = {"--accounts": options.accounts, "--qos": options.qos}
    found |= {flag: path.read_bytes() for flag, path in exports.items() if path}
    return {name: b" ".join(text.split()) for name, text in found.items()}


def _settings(lines: Iterable[Line]) -> bytes:
    settings = (" ".join(" ".join(pair.raw for pair in line).split()) for line in lines)
    return encode("".join(f"{setting}\n" for setting in settings))


def _fields(old: Fields, new: Fields) -> Iterator[tuple[str, str | None, str | None]]:
    spelt = {key.lower(): key for key in (*old, *new)}
    before, after = ({key.lower(): v for key, v in fields.items()} for fields in (old, new))
    for name, key in sorted(spelt.items()):
        was, now = before.get(name, ""), after.get(name, "")
        # Slurm shows a list of those denied in the place of `AllowAccounts=ALL`, and so for QOS.
        if _plain(was) != _plain(now) and not (name.startswith("allow") and was + now == "ALL"):
            yield key, was or None, now or None


def _plain(value: str) -> list[str]:
    """Normalise a value: releases differ in the case of words, and flags have no order."""
    if value.lower() in ("yes", "no", "none", "unlimited"):
        return [value.lower()]
    return [value] if "/" in value or "lua" in value else sorted(value.split(","))


def _records(
    kind: Any,
    old: Mapping[str, Fields],
    new: Mapping[str, Fields],
    join: Callable[[list[str]], str],
    written: Mapping[str, Definition],
    cosmetic: Callable[[str, Fields, Fields], bool],
) -> Iterator[Difference]:
    """Yield the differences of nodes, partitions or the like, a row for all that change alike."""
    alike: dict[tuple[str, str | None, str | None, bool], list[str]] = {}
    for name in dict.fromkeys([*new, *old]):
        if name not in old or name not in new:
            whole = " ".join(f"{k}={v}" for k, v in (new.get(name) or old[name]).items() if v)
            rows = [("", whole if name in old else None, whole if name in new else None)]
        else:
            rows = [*_fields(old[name], new[name])] if old[name] != new[name] else []
        for row in rows:
            shown_otherwise = bool(row[0]) and cosmetic(row[0], old[name], new[name])
            alike.setdefault((*row, shown_otherwise), []).append(name)
    for (key, before, after, shown_otherwise), names in alike.items():
        record, own = written.get(names[0]), _WRITTEN_AS.get(key.lower(), key.lower())
        pair = record.pairs.get(own, record.head) if record else None
        found = Difference(kind, join(names), key, before, after, cosmetic=shown_otherwise)
        yield _placed(found, pair)


def _placed(difference: Difference, pair: Pair | None) -> Difference:
    return replace(difference, file=pair.file, line=pair.line) if pair else difference


def _files(site: Site, exports: Collection[Path]) -> dict[str, _Fingerprint]:
    folder, found = site.folder, {}
    for name in folder.names:
        path = folder.file(name)
        if name in folder.included or path.resolve() in exports or folder.is_private(name):
            continue
        with path.open("rb") as file:
            start = file.read(_MOST_DIFFED)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        closed, secret = privacy.is_private(site, name), secrets.holds_secret(name, start)
        shown = len(start) < _MOST_DIFFED and b"\0" not in start and not (closed or secret)
        text = start if shown and not folder.leads_outside(name) else None
        named = _private(digest) if closed else "secret" if secret else ""
        found[name] = _Fingerprint(digest, text, bool(folder.mode(name) & 0o111), named)
    for name, lines in site.confs.items():
        text = _settings(lines)
        found[name] = _Fingerprint(private.digest(text), text)
        sources = sorted(filter(folder.has, privacy.sources(site, name)))
        if any(privacy.is_private(site, source) for source in sources):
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
