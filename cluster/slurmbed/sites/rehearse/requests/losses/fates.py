"""Requests as the evidence for a loss, and as a loss where nothing else explains them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from slurmbed.report.finding import Finding
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.differences import Behaviour, Fate
from slurmbed.sites.rehearse.requests.behaviour import without_numbers
from slurmbed.sites.rehearse.requests.losses import suspects
from slurmbed.sites.rehearse.requests.losses.harm import arrow, brief, digest, listing
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide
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

    Its subject has the users, the partitions and the plainest requests, and so covers no others.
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
        if len(plainest := _plainest(alike)) > 1:
            subject += f" and others {digest(repr(plainest))}"
        if gained:
            turned = [replace(setback, row=turned_round(setback.row)) for setback in alike]
            effect = f"the new release drops a restriction. {evidence(turned, 'otherwise')}"
            fix = "See in the release notes how that setting, or the job's fields in Lua, changed."
        else:
            effect = f"no lowered limit explains it. {evidence(alike, 'worse')}"
            files = ", ".join(suspects.changed(old, new))
            fix = f"Find the cause among the changes to {files}, and undo it."
            if not files:
                fix = "No file that Slurm reads for it has changed: see the release notes."
        message, fix = f"{whose}: {effect}", f"{fix} {ACCEPT}"
        place = suspects.place(old, new, example.row.new.message)
        finding = Finding("error", *place, message, fix, subject=subject, loss=True)
        findings[finding] = requests_in(alike)
    return findings


def _plainest(found: Iterable[Setback]) -> list[tuple[object, ...]]:
    """Return the requests that need each of their options to fare worse, without their partition.

    Two rules with the same message, or one with another threshold, differ in these.
    """
    by_keys: dict[frozenset[str], set[tuple[object, ...]]] = {}
    for setback in found:
        request = setback.request
        words = [w for w in (*request.argv, *request.update) if not w.startswith("--partition=")]
        # Most requests are sbatch's, so its name tells nothing.
        keys = frozenset(word.partition("=")[0] for word in words) - {"sbatch"}
        given = _fates(setback) if setback.fields else ""
        by_keys.setdefault(keys, set()).add((*words, given))
    least = (keys for keys in by_keys if not any(other < keys for other in by_keys))
    return sorted(request for keys in least for request in by_keys[keys])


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


def requests_in(found: Iterable[Setback]) -> list[JobRequest]:
    return [*dict.fromkeys(setback.request for setback in found)]
