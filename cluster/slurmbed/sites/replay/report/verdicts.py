"""Hold a replay's figures against its gates."""

import math
from collections.abc import Iterable, Sequence

from slurmbed.base.errors import unknown
from slurmbed.report.units import counted
from slurmbed.sites.replay.figures import MEASURES, shown, signed, summary
from slurmbed.sites.replay.gates import Gate
from slurmbed.sites.replay.report.comparison import Comparison
from slurmbed.sites.replay.report.results import GateResult, Group, Result


def judge(gate: Gate, comparison: Comparison, groups: Sequence[Group]) -> GateResult:
    named = {group.name: group for group in groups if group.by == gate.by}
    if not (group := named.get(gate.group)):
        return GateResult(gate.text, False, f"it has no job: {unknown(gate.by, gate.group, named)}")
    if untold := comparison.unknown_in((group.by, group.name)):
        why = " ".join(dict.fromkeys(one.why for one in untold))
        return GateResult(gate.text, False, f"the figure is unknown. {why}", unknown=True)
    new, old, remark = group.new[gate.figure], (group.old or {}).get(gate.figure), ""
    if gate.figure.startswith(MEASURES):
        new, old, remark = _with_endless_waits(gate, comparison)
    if new is None or (gate.change and old is None):
        measure = gate.figure.partition(".")[0]
        no_jobs = measure in MEASURES
        cause = f"no job has a {measure}" if no_jobs else "a side has no such partition"
        return GateResult(gate.text, False, f"there is no such figure, as {cause}", unknown=no_jobs)
    if gate.change and not remark and group.change(gate.figure) and group.is_noise(gate.figure):
        remark = f", within the noise of {shown(gate.figure, (group.noise or {})[gate.figure])}"
    holds, detail = _evaluate(gate, new, old or 0, group.jobs)
    return GateResult(gate.text, not holds, detail + remark)


def _evaluate(gate: Gate, new: float, old: float, jobs: int) -> tuple[bool, str]:
    """Return whether the condition holds, and the figures in words. `jobs` are the group's."""
    value, whole = (new - old, old) if gate.change else (new, jobs)
    detail = f"it is {shown(gate.figure, new)}"
    if gate.change:
        detail = f"it went from {shown(gate.figure, old)} to {shown(gate.figure, new)}"
        detail += f" ({signed(gate.figure, value)})" if value < math.inf else ""
    if gate.relative:
        value = value / whole if whole else math.inf if value else 0
        if value < math.inf:
            detail += f", {value:+.1%}" if gate.change else f", {value:.1%} of the jobs"
    # 0.7 - 0.6 is less than 0.1 in floating point.
    return gate.compare(round(value, 9), round(gate.limit, 9)), detail


def _with_endless_waits(
    gate: Gate, comparison: Comparison
) -> tuple[float | None, float | None, str]:
    """Return the new and the old figure and a remark, counting a lost job's wait as endless.

    Otherwise a side could pass by refusing or stranding the jobs that would have waited longest.
    A change leaves out the jobs that the old side loses.
    """
    members, jobs = comparison.members.get((gate.by, gate.group), []), comparison.jobs
    measure = gate.figure.partition(".")[0]

    def values(results: list[Result], members: Iterable[int]) -> list[float | None]:
        return [
            math.inf
            if results[at].lost and jobs[at].withdrawn is None
            else getattr(results[at], measure)
            for at in members
        ]

    before: list[float | None] = []
    if gate.change and (old := comparison.old):
        members = [at for at in members if not old.results[at].lost]
        before = values(old.results, members)
    after = values(comparison.new.results, members)
    lost = after.count(math.inf)
    remark = f" ({counted(lost, 'job')} cannot start, which is an endless wait)" if lost else ""
    return summary(measure, after)[gate.figure], summary(measure, before)[gate.figure], remark
