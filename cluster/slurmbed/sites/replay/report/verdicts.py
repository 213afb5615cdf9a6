"""Hold a replay's figures against its gates."""

import math
from collections.abc import Sequence

from slurmbed.base.errors import unknown
from slurmbed.report.units import counted
from slurmbed.sites.replay.figures import MEASURES, shown, summary
from slurmbed.sites.replay.gates import Gate, Verdict, judge
from slurmbed.sites.replay.report.results import Group, Result
from slurmbed.sites.replay.report.study import Study


def verdict(gate: Gate, study: Study, groups: Sequence[Group]) -> Verdict:
    named = {each.name: each for each in groups if each.by == gate.by}
    if not (group := named.get(gate.group)):
        return Verdict(gate.text, False, f"it has no job: {unknown(gate.by, gate.group, named)}")
    if gate.change and not study.old:
        return Verdict(gate.text, False, "there is no old side to compare with")
    new, old, remark = group.new[gate.figure], (group.old or {}).get(gate.figure), ""
    if gate.figure.startswith(MEASURES):
        new, old, remark = _with_endless_waits(gate, study)
    if new is None or (gate.change and old is None):
        cause = "a side has no such partition" if gate.figure == "utilisation" else "no job started"
        return Verdict(gate.text, False, f"there is no such figure, as {cause}")
    if gate.change and not remark and group.change(gate.figure) and group.is_noise(gate.figure):
        remark = f", within the noise of {shown(gate.figure, (group.noise or {})[gate.figure])}"
    return judge(gate, new, old or 0, group.jobs, remark)


def _with_endless_waits(gate: Gate, study: Study) -> tuple[float | None, float | None, str]:
    """A side must not pass by refusing or starving the jobs that would have waited longest."""
    members = study.members.get((gate.by, gate.group), [])
    before: list[Result] = []
    if gate.change and study.old:
        members = [at for at in members if study.old.results[at].wait is not None]
        before = [study.old.results[at] for at in members]
    after = [study.new.results[at] for at in members]
    measure = gate.figure.partition(".")[0]

    def figure(results: list[Result]) -> float | None:
        values = [math.inf if e.wait is None else getattr(e, measure) for e in results]
        return summary(measure, values)[gate.figure]

    lost = sum(each.wait is None for each in after)
    remark = f" ({counted(lost, 'job')} did not start, which is an endless wait)" if lost else ""
    return figure(after), figure(before), remark
