"""Why a probe job did not run: the site's policy, which is no fault, or a cause to be named."""

import re
from collections.abc import Iterator, Sequence

from slurmbed.live.slurm.records import Record
from slurmbed.model.site import programs
from slurmbed.model.site.access import PartitionAccess
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import find
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Cause, Check
from slurmbed.sites.rehearse.requests import lua
from slurmbed.slurm_text.messages import ERROR_TEXTS, Phrase

_HELD = ("JobHeldUser", "JobHeldAdmin", "BeginTime")
_ON_THE_WAY = ("prologslurmctld", "prolog", "taskprolog", "srunprolog", "taskepilog", "epilog")


def cause(site: Site, said: str, jobs: Sequence[Record]) -> Cause:
    """Return why a job did not complete, from its records and from what Slurm `said` of it."""
    said = "\n".join([said, *(job.reason for job in jobs)])
    held = any(job.reason in _HELD for job in jobs) and programs.policies(site)
    if held or is_deliberate(site, said):
        return "policy"
    if Phrase.OVER_LIMIT.search(said):
        return "limit"
    if any(job.over_limit or job.reason == "BadConstraints" for job in jobs):
        return "refused"
    if any(job.state == "OUT_OF_MEMORY" for job in jobs):
        return "out of memory"
    return "ended" if any(job.ended and job.state != "COMPLETED" for job in jobs) else ""


def is_deliberate(site: Site, said: str) -> bool:
    """Say whether the site's Lua, or a QOS that asks for more, is what turned a job away."""
    if Phrase.LUA_ERROR.search(said):
        return False
    if Phrase.UNDER_QOS_MINIMUM.search(said):
        return True
    sources = map(site.folder.read, programs.policies(site)) if Phrase.REFUSED.search(said) else ()
    return any(Phrase.NO_REASON.search(said) or _says(source, said) for source in sources)


def _says(source: bytes, said: str) -> bool:
    """Say whether a refusal has a script's own words, or Slurm's for a code that it returns."""
    own = lua.phrases(source)
    own += [words for code, words in ERROR_TEXTS.items() if f"ESLURM_{code}".encode() in source]
    return any(words in said for words in own)


def explain(
    site: Site, layout: Layout, failed: Sequence[tuple[Check, PartitionAccess]]
) -> Iterator[Finding]:
    """Return one finding for each cause, however many checks it failed."""
    alike: dict[str, list[tuple[Check, PartitionAccess]]] = {}
    for check, access in failed:
        if finding := _killed(site, check) or _no_room(site, layout, check, access):
            yield finding
        else:
            alike.setdefault(re.sub(r"\d+", "", check.detail), []).append((check, access))
    for (check, access), *others in alike.values():
        verb = "can run nothing" if check.kind == "partition" else "failed"
        more = f" (as with {', '.join(other.name for other, _ in others)})" if others else ""
        message = f"{check.name} {verb}{more}: {check.detail}"
        yield Finding.at(access.partition.head, "error", message, _fix(site, check))


def _fix(site: Site, check: Check) -> str:
    if check.cause == "timeout":
        scripts = ", ".join(pair.raw for pair in map(site.setting, _ON_THE_WAY) if pair)
        suspects = f", such as {scripts}" if scripts else ""
        return f"The machine was not busy: mend what the job waits for{suspects}."
    if check.cause != "refused":
        return "Slurm accepted the job, which then failed on its node: mend what it says there."
    if Phrase.BAD_USAGE.search(check.said):
        return "Correct the option in --job-option."
    return "Mend what Slurm names, or if the site means that, give what it needs with --job-option."


def _killed(site: Site, check: Check) -> Finding | None:
    """Blame cgroup.conf, if it limits memory and a job was killed for its memory."""
    limits = [pair.raw for pair in site.pairs("cgroup.conf") if re.search("ram|swap", pair.name)]
    if not limits or check.cause != "out of memory":
        return None
    message = f"a job that stays well within its memory is killed, under {' '.join(limits)}"
    fix = "AllowedRAMSpace and MaxRAMPercent are percentages, and 100 unless set: raise them."
    return Finding("error", "cgroup.conf", None, message, fix)


def _no_room(site: Site, layout: Layout, check: Check, access: PartitionAccess) -> Finding | None:
    """Blame the default memory of a job, if that is more than any of the partition's nodes has."""
    keys = ("defmempercpu", "defmempernode")
    default = find(access.partition.pairs.values(), *keys) or site.setting(*keys)
    no_room = check.cause == "refused" and Phrase.NO_ROOM.search(check.said)
    if not (no_room and default and default.value.isdecimal()):
        return None
    largest = max((layout.nodes[n] for n in access.nodes), key=lambda n: n.number("realmemory", 1))
    if int(default.value) <= (memory := largest.number("realmemory", 1)):
        return None
    if "realmemory" not in largest.pairs:
        message = f"{largest.head.raw} has no RealMemory, and so 1 MB: no job fits {default.raw}"
        fix = "Set RealMemory, as `slurmd -C` gives it."
        return Finding.at(largest.head, "error", message, fix)
    message = f"{check.name} can run nothing: {default.raw} is more than RealMemory={memory}"
    return Finding.at(default, "error", message, f"Lower {default.key}, or raise RealMemory.")
