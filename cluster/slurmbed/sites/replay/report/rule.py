"""The default rule, by which a replay fails without any gate."""

from collections import Counter
from collections.abc import Iterator, Sequence

from slurmbed.base.text import cut
from slurmbed.report.units import counted
from slurmbed.sites.replay.gates import Gate
from slurmbed.sites.replay.report.comparison import Comparison
from slurmbed.sites.replay.report.results import EXAMPLES, Failure, FailureKind

# The figure on which a gate replaces each half of the rule, and the word for that half.
_HALVES: dict[FailureKind, tuple[str, str]] = {
    "refused": ("refused", "refuses"),
    "stranded": ("never_started", "never starts"),
}


def failures(comparison: Comparison, gates: Sequence[Gate]) -> Iterator[Failure]:
    gated = {gate.figure for gate in gates if not gate.by}
    for kind, (figure, _) in _HALVES.items():
        if figure not in gated and (failure := _lost(kind, comparison)):
            yield failure
    if not any(result.history for result in comparison.new.results):
        yield Failure("nothing started", len(comparison.jobs), 0, 0, (), "no job started")


def _lost(kind: FailureKind, comparison: Comparison) -> Failure | None:
    jobs, new, old = comparison.jobs, comparison.new.results, comparison.old
    lost = [
        at
        for at, result in enumerate(new)
        if result.lost and (result.fate == "refused") == (kind == "refused")
    ]
    # A file that has no starts still tells how long each job ran.
    recorded = {at for at in lost if jobs[at].withdrawn is None or jobs[at].earlier}
    before = {at for at in lost if old and old.results[at].history}
    if not (lost := sorted(recorded | before)):
        return None
    figure, verb = _HALVES[kind]
    ran = (("the old side", before), ("the record", recorded))
    who = " and ".join(f"{name} ran {len(some):,}" for name, some in ran if some)
    reasons = Counter(cut(" ".join(new[at].reason.split()), 120) for at in lost)
    why = [f"{reason} ({count:,})" for reason, count in reasons.most_common(EXAMPLES)]
    why += [counted(more, "more reason")] if (more := len(reasons) - len(why)) else []
    total = sum(result.fate == figure.replace("_", " ") for result in new)
    if also := sum(old.results[at].lost for at in lost) if old else 0:
        why[-1] += f". The old side loses {also:,} of them too, which the change does not explain"
    detail = (
        f"{'the new side' if old else 'the replay'} {verb} {counted(len(lost), 'job')}, of which "
        f"{who}: {'; '.join(why)}. To allow that, set your own limit, such as "
        f"--fail-if '{figure} > {total}'"
    )
    examples = tuple(jobs[at].id for at in lost[:EXAMPLES])
    return Failure(kind, len(lost), len(before), len(recorded), examples, detail)
