"""Turn the harms and the setbacks into findings, one for each cause."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from slurmbed.base.text import encode
from slurmbed.model.site import privacy
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.differences import Behaviour, Fate
from slurmbed.sites.rehearse.requests.behaviour import without_numbers
from slurmbed.sites.rehearse.requests.losses import access, conf_limits, database, lapses, nodes
from slurmbed.sites.rehearse.requests.losses.harm import Harm, arrow, brief, digest, listing
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback, setbacks
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Place
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest

# More findings than this about one key, or about requests that nothing explains, become one.
_MOST_ALIKE = 8
_ACCEPT = "If it is meant, accept it with --accept FILE --update-accept."
_EXPORTS = "Give --accounts and --qos, so that the limits are known."


@dataclass(frozen=True)
class _Cause:
    """The harms that make one finding. `summary` is its subject."""

    summary: str
    harms: Sequence[Harm]

    def explained(self, found: Sequence[Setback]) -> set[Setback]:
        """Return those of the setbacks that it explains."""
        by_user: dict[str, list[Setback]] = {}
        for setback in found:
            by_user.setdefault(setback.row.user, []).append(setback)
        explained: set[Setback] = set()
        for user, tests in {(harm.user, harm.tests) for harm in self.harms if harm.tests}:
            left = [e for e in (by_user.get(user, []) if user else found) if e not in explained]
            for test in tests:
                left = [*filter(test, left)]
            explained.update(left)
        return explained


def losses(
    old: ComparedSide,
    new: ComparedSide,
    rows: Mapping[JobRequest, Behaviour],
    answers: tuple[Mapping[JobRequest, Answer], Mapping[JobRequest, Answer]],
) -> list[Finding]:
    """Return a finding for each thing that the new side takes away.

    `rows` are the requests with two fates, and `answers` has what each side said to them.
    """
    # A script's error has its own finding. So has a refused job that was only to be modified.
    rows = {
        request: row
        for request, row in rows.items()
        if answers[0][request].updated == answers[1][request].updated
        and (answers[0][request].errors or not answers[1][request].errors)
    }
    findings = [*by_cause(old, new, rows)]
    if old.release != new.release and old.scripts == new.scripts:
        findings += _of_requests(_let_through(old, new, rows), old, new, gained=True)
    return findings


def by_cause(
    old: ComparedSide, new: ComparedSide, rows: Mapping[JobRequest, Behaviour]
) -> dict[Finding, list[JobRequest]]:
    """Return a finding for each harm and each other setback, with the requests that it explains."""
    worse, findings = [*setbacks(rows, old, new)], {}
    causes = [(cause, cause.explained(worse)) for cause in _causes(harms(old, new), old, new)]
    reasons = Counter(setback for _, explained in causes for setback in explained)
    for cause, explained in causes:
        every = [setback for setback in worse if setback in explained]
        # A request that several causes stop is a poor example of any.
        own = [setback for setback in every if reasons[setback] == 1]
        own = own or [setback for setback in every if setback.row.old.outcome == "accepted"]
        findings[_finding(cause, own)] = _requests(every)
    rest = [setback for setback in worse if not reasons[setback]]
    return findings | _of_requests(rest, old, new, gained=False)


def removals(old: ComparedSide, new: ComparedSide) -> dict[tuple[str, str], str]:
    """Return the subject of the finding for each thing that is lost whole, by its kind and name."""
    causes = _causes(harms(old, new), old, new)
    whole = ((harm, cause) for cause in causes for harm in cause.harms if not harm.key)
    return {(harm.kind, harm.name): cause.summary for harm, cause in whole}


def _requests(found: Iterable[Setback]) -> list[JobRequest]:
    return [*dict.fromkeys(setback.request for setback in found)]


def harms(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield all that the states of the two sides show to be taken away."""
    before = old.state.partitions
    shared = [
        e for e in new.state.partitions if before.get(e, {}).get("State", "INACTIVE") != "INACTIVE"
    ]
    for whole in (access.removed, conf_limits.of_cluster, lapses.of_enforcement, lapses.of_cluster):
        yield from whole(old, new)
    for name in shared:
        yield from access.of_partition(name, old, new)
        yield from conf_limits.of_partition(name, old, new)
        yield from database.of_partition_qos(name, old, new)
        yield from lapses.of_partition(name, old, new)
    yield from nodes.of_nodes(old, new, shared)
    if old.site.has_accounting and new.site.has_accounting:
        yield from database.of_qos(old, new)
        yield from database.of_associations(old, new)


def _causes(found: Iterable[Harm], old: ComparedSide, new: ComparedSide) -> Iterator[_Cause]:
    """Put together the harms that differ only in their name, and a flood about one key."""
    closed = privacy.withheld_confs(old.site) | privacy.withheld_confs(new.site)
    families: dict[tuple[str, str, bool], dict[str, list[Harm]]] = {}
    for harm in found:
        if harm.place[0] in closed:
            change = f"withheld {digest(harm.change)}"
            harm = replace(harm, change=change, effect="something is lost", fix="See that line.")
        family = families.setdefault((harm.kind, harm.key, harm.sure), {})
        family.setdefault(harm.change, []).append(harm)
    for family in families.values():
        own = [_Cause(_subject(alike, change), alike) for change, alike in sorted(family.items())]
        if len(own) > _MOST_ALIKE:
            every = [harm for cause in own for harm in cause.harms]
            whole = digest("\n".join(cause.summary for cause in own))
            example = f"{own[0].harms[0].change} and others {whole}"
            own = [_Cause(_subject(every, example), every)]
        yield from own


def _subject(alike: Sequence[Harm], change: str) -> str:
    first = alike[0]
    names = listing((harm.name for harm in alike), first.kind)
    return f"{' '.join(filter(None, (first.kind, names, first.key)))}: {change}"


def _finding(cause: _Cause, explained: Sequence[Setback]) -> Finding:
    harm, subject = cause.harms[0], cause.summary
    message = f"{subject}: {harm.effect}"
    if explained:
        message += f". {_evidence(explained, 'worse')}"
    elif not harm.sure:
        message = f"{subject}: it is not known whom this affects ({harm.effect})"
        return Finding("warning", *harm.place, message, _EXPORTS, doubt="untried", subject=subject)
    fix = f"{harm.fix} {_ACCEPT}"
    return Finding("error", *harm.place, message, fix, subject=subject, loss=True)


def _evidence(found: Sequence[Setback], how: str) -> str:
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
    changes = (f"{e} {arrow(old.job.get(e, ''), new.job.get(e, ''))}" for e in setback.fields)
    return ", ".join(changes) or f"{old} -> {new}"


def _of_requests(
    found: Sequence[Setback], old: ComparedSide, new: ComparedSide, *, gained: bool
) -> dict[Finding, list[JobRequest]]:
    """Return a finding for each way in which requests fare otherwise that no harm explains.

    Its subject has the users, the partitions and the simplest request, and so covers no others.
    """
    groups: dict[str, list[Setback]] = {}
    for setback in found:
        groups.setdefault(_way(setback, gained), []).append(setback)
    if len(groups) > _MOST_ALIKE:
        ways = sorted(groups)
        rest = ways[_MOST_ALIKE - 1 :]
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
            turned = [replace(setback, row=_turned(setback.row)) for setback in alike]
            effect = f"the new release drops a restriction. {_evidence(turned, 'otherwise')}"
            fix = "See in the release notes how that setting, or the job's fields in Lua, changed."
        else:
            effect = f"no lowered limit explains it. {_evidence(alike, 'worse')}"
            fix = "Find the cause among the changes, and undo it."
        message, fix = f"{whose}: {effect}", f"{fix} {_ACCEPT}"
        place = _in_scripts(old, new, example.row.new.message)
        finding = Finding("error", *place, message, fix, subject=subject, loss=True)
        findings[finding] = _requests(alike)
    return findings


def _way(setback: Setback, gained: bool) -> str:
    """Return how a request fares otherwise, in words that hold no number, user or account."""
    if setback.less:
        return f"{'another' if gained else 'less'} {','.join(setback.fields)}"
    fate: Fate = setback.row.new
    why = without_numbers(fate.message if fate.outcome == "refused" else fate.reason)
    for name, stand_in in ((setback.row.user, "USER"), (setback.account, "ACCOUNT")):
        why = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, why) if name else why
    kind = "modification " if setback.request.update else ""
    return f"{kind}{'no longer' if gained else 'now'} {fate.outcome} ({brief(why)})"


def _let_through(
    old: ComparedSide, new: ComparedSide, rows: Mapping[JobRequest, Behaviour]
) -> list[Setback]:
    """Return the requests that only the new release lets through, though nothing written gives it.

    They are the setbacks of the way back, less those that its harms explain.
    """
    back = {request: _turned(row) for request, row in rows.items()}
    found = [e for e in setbacks(back, new, old) if e.row.old.outcome == "accepted" and e.fits(old)]
    if new.scripts and old.site.layout.default_partition == new.site.layout.default_partition:
        for request, row in back.items():
            moved = tuple(key for key in ("Partition", "QOS") if key in row.rewritten)
            found += [Setback(request, row, "place", moved)] if moved else []
    causes = _causes(harms(new, old), new, old)
    explained = set[Setback]().union(*(cause.explained(found) for cause in causes))
    return [setback for setback in found if setback not in explained]


def _turned(row: Behaviour) -> Behaviour:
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
