"""Requests as the evidence for a loss, and as a loss where nothing else explains them."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from slurmbed.base.text import encode
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.differences import Behaviour, Fate
from slurmbed.sites.rehearse.requests.behaviour import without_numbers
from slurmbed.sites.rehearse.requests.losses.harm import arrow, brief, digest, listing
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Place
from slurmbed.sites.rehearse.requests.requests import JobRequest

# More findings than this about one key, or about requests that nothing explains, become one.
MOST_ALIKE = 8
ACCEPT = "If it is meant, accept it with --accept FILE --update-accept."


def evidence(found: Sequence[Setback], how: str) -> str:
    """Return a sentence with the number of the requests, and the best example."""
    example = _simplest(found)
    number = len({setback.request for setback in found})
    lead = f"{counted(number, 'request')} fare {how}, such as" if number > 1 else "So"
    return f"{lead} `{example.row.request}` by {example.row.user}: {_fates(example)}"


def _simplest(found: Iterable[Setback]) -> Setback:
    """Return the best example: a job that ran and no longer does, with the fewest options."""

    def rank(setback: Setback) -> tuple[object, ...]:
        row, request = setback.row, setback.request
        words = [(len(word), word) for word in (*request.argv[1:], *request.update)]
        stopped = row.old.outcome == "accepted" and not setback.less
        other = request.argv[0] != "sbatch", row.user == "root"
        return not stopped, bool(request.update), other, len(words), words, row.user, request.argv

    return min(found, key=rank)


def _fates(setback: Setback) -> str:
    old, new = setback.row.old, setback.row.new
    changes = (
        f"{key} {arrow(old.job.get(key, ''), new.job.get(key, ''))}" for key in setback.fields
    )
    return ", ".join(changes) or f"{old} -> {new}"


def of_requests(
    found: Sequence[Setback], old: ComparedSide, new: ComparedSide, *, gained: bool
) -> dict[Finding, list[JobRequest]]:
    """Return a finding for each way in which requests fare otherwise that no harm explains.

    Its subject has the users, the partitions and the simplest request, and so covers no others.
    """
    groups: dict[str, list[Setback]] = {}
    for setback in found:
        groups.setdefault(_way(setback, gained), []).append(setback)
    if len(groups) > MOST_ALIKE:
        ways = sorted(groups)
        rest = ways[MOST_ALIKE - 1 :]
        merged = [setback for way in rest for setback in groups.pop(way)]
        groups[f"other fates {digest(repr(rest))}"] = merged
    findings = {}
    for way, alike in sorted(groups.items()):
        pairs = {(setback.row.user, name) for setback in alike for name in setback.partitions}
        users, partitions = ({pair[at] for pair in pairs} for at in (0, 1))
        whose = f"requests of {listing(users)} in partition {listing(partitions)}"
        if len(pairs) < len(users) * len(partitions):
            whose += f" {digest(repr(sorted(pairs)))}"
        example = _simplest(alike)
        values = f" ({_fates(example)})" if example.fields and not gained else ""
        subject = f"{whose}, such as `{brief(example.row.request)}`: {way}{values}"
        if gained:
            turned = [replace(setback, row=turned_round(setback.row)) for setback in alike]
            effect = f"the new release drops a restriction. {evidence(turned, 'otherwise')}"
            fix = "See in the release notes how that setting, or the job's fields in Lua, changed."
        else:
            effect = f"no lowered limit explains it. {evidence(alike, 'worse')}"
            fix = "Find the cause among the changes, and undo it."
        message, fix = f"{whose}: {effect}", f"{fix} {ACCEPT}"
        place = _in_scripts(old, new, example.row.new.message)
        finding = Finding("error", *place, message, fix, subject=subject, loss=True)
        findings[finding] = requests_in(alike)
    return findings


def _way(setback: Setback, gained: bool) -> str:
    """Return how a request fares otherwise, in words that hold no number, user or account."""
    if setback.less:
        return f"{'another' if gained else 'less'} {','.join(setback.fields)}"
    fate: Fate = setback.row.new
    why = without_numbers(fate.why)
    for name, stand_in in ((setback.row.user, "USER"), (setback.account, "ACCOUNT")):
        why = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, why) if name else why
    kind = "modification " if setback.request.update else ""
    return f"{kind}{'no longer' if gained else 'now'} {fate.outcome} ({brief(why)})"


def turned_round(row: Behaviour) -> Behaviour:
    """Return a row with its sides exchanged."""
    return replace(row, old=row.new, new=row.old)


def _in_scripts(old: ComparedSide, new: ComparedSide, said: str) -> Place:
    """Return the line of Lua that has what a user was told, or else the one place that changed.

    Failing that it is a script that changed or that has a new release, or else slurm.conf.
    """
    told = encode(said.partition("; ")[0])
    for name, text in new.scripts.items():
        if told and told in text:
            return name, text[: text.index(told)].count(b"\n") + 1
    for name, text in new.scripts.items():
        lines = difflib.SequenceMatcher(
            None, old.scripts.get(name, b"").splitlines(), text.splitlines()
        )
        if starts := [start for kind, _, _, start, _ in lines.get_opcodes() if kind != "equal"]:
            return name, starts[0] + 1 if len(starts) == 1 and name in old.scripts else None
    return next(iter(new.scripts), MAIN) if old.release != new.release else MAIN, None


def requests_in(found: Iterable[Setback]) -> list[JobRequest]:
    return [*dict.fromkeys(setback.request for setback in found)]
