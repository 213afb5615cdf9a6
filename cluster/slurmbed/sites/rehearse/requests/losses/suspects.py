"""Where to look for the cause of a fate that no harm explains."""

from dataclasses import replace

from slurmbed.base.text import encode
from slurmbed.model.site.reader import DATABASE, MAIN
from slurmbed.sites.rehearse.requests import lua
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Place
from slurmbed.slurm_text.messages import Phrase


def changed(old: ComparedSide, new: ComparedSide) -> list[str]:
    """Return the files that decide a request's fate and differ, the scripts last."""

    def settings(side: ComparedSide, conf: str) -> list[list[str]]:
        return [[pair.raw.strip() for pair in ln] for ln in side.site.confs.get(conf, ()) if ln]

    confs = sorted({*old.site.confs, *new.site.confs} - {DATABASE}, key=lambda e: (e != MAIN, e))
    names = [conf for conf in confs if settings(old, conf) != settings(new, conf)]
    for was, now in ((old.accounts, new.accounts), (old.qos, new.qos)):
        if now and (not was or replace(was, name=now.name) != now):
            names.append(now.name)
    return names + [name for name in {**new.scripts, **old.scripts} if _edits(old, new, name)]


def place(old: ComparedSide, new: ComparedSide, said: str) -> Place:
    """Return the line of Lua that has what a user was told, or else the one place that changed.

    Where several did, it is slurm.conf with no line.
    """
    for name, text in new.scripts.items():
        if line := _line_that_says(text, said):
            return name, line
    names = changed(old, new)
    scripts = [name for name in names if name in new.scripts]
    if scripts and (scripts == names or Phrase.NO_REASON.search(said)):
        name = scripts[0]
        edits = _edits(old, new, name)
        return name, edits[0].start if len(edits) == 1 and name in old.scripts else None
    if not names and old.release != new.release:
        return next(iter(new.scripts), MAIN), None
    return names[0] if len(names) == 1 else MAIN, None


def _edits(old: ComparedSide, new: ComparedSide, script: str) -> list[range]:
    return lua.edits(old.scripts.get(script, b""), new.scripts.get(script, b""))


def _line_that_says(source: bytes, said: str) -> int | None:
    """Return the line of a script that has the longest part of what a user was told."""
    told = [said.partition("; ")[0], *(words for words in lua.phrases(source) if words in said)]
    written = (words for words in map(encode, told) if words and words in source)
    longest = max(written, key=len, default=None)
    return source[: source.index(longest)].count(b"\n") + 1 if longest else None
