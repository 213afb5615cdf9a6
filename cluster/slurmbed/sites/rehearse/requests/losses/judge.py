"""Turn the harms and the setbacks into findings, one for each cause."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from slurmbed.model.site import privacy
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.differences import Behaviour
from slurmbed.sites.rehearse.requests.losses import (
    access,
    conf_limits,
    database,
    lapses,
    nodes,
    running,
)
from slurmbed.sites.rehearse.requests.losses.fates import (
    ACCEPT,
    MOST_ALIKE,
    evidence,
    of_requests,
    requests_in,
    turned_round,
)
from slurmbed.sites.rehearse.requests.losses.harm import Harm, digest, listing
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback, setbacks
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest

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
            left = [
                setback
                for setback in (by_user.get(user, []) if user else found)
                if setback not in explained
            ]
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
        findings += of_requests(_let_through(old, new, rows), old, new, gained=True)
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
        findings[_finding(cause, own)] = requests_in(every)
    rest = [setback for setback in worse if not reasons[setback]]
    return findings | of_requests(rest, old, new, gained=False)


def removals(old: ComparedSide, new: ComparedSide) -> dict[tuple[str, str], str]:
    """Return the subject of the finding for each thing that is lost whole, by its kind and name."""
    causes = _causes(harms(old, new), old, new)
    whole = ((harm, cause) for cause in causes for harm in cause.harms if not harm.key)
    return {(harm.kind, harm.name): cause.summary for harm, cause in whole}


def harms(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield all that the states of the two sides show to be taken away."""
    before = old.state.partitions
    shared = [
        name
        for name in new.state.partitions
        if before.get(name, {}).get("State", "INACTIVE") != "INACTIVE"
    ]
    for whole in (access.removed, conf_limits.of_cluster, lapses.of_enforcement, lapses.of_cluster):
        yield from whole(old, new)
    yield from running.of_cluster(old, new)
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
        if len(own) > MOST_ALIKE:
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
        message += f". {evidence(explained, 'worse')}"
    elif not harm.sure:
        message = f"{subject}: it is not known whom this affects ({harm.effect})"
        return Finding("warning", *harm.place, message, _EXPORTS, doubt="untried", subject=subject)
    fix = f"{harm.fix} {ACCEPT}"
    return Finding("error", *harm.place, message, fix, subject=subject, loss=True)


def _let_through(
    old: ComparedSide, new: ComparedSide, rows: Mapping[JobRequest, Behaviour]
) -> list[Setback]:
    """Return the requests that only the new release lets through, though nothing written gives it.

    They are the setbacks of the way back, less those that its harms explain.
    """
    back = {request: turned_round(row) for request, row in rows.items()}
    found = [
        setback
        for setback in setbacks(back, new, old)
        if setback.row.old.outcome == "accepted" and setback.fits(old)
    ]
    if not new.scripts:
        # Only a script restricts by rewriting: a release that gives a job more takes nothing.
        found = [setback for setback in found if not setback.less]
    elif old.site.layout.default_partition == new.site.layout.default_partition:
        for request, row in back.items():
            moved = tuple(key for key in ("Partition", "QOS") if key in row.rewritten)
            found += [Setback(request, row, "place", moved)] if moved else []
    causes = _causes(harms(new, old), new, old)
    explained = set[Setback]().union(*(cause.explained(found) for cause in causes))
    return [setback for setback in found if setback not in explained]
