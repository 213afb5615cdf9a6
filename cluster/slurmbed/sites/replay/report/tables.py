"""The tables that the text and the page share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slurmbed.base.text import cut
from slurmbed.report.units import counted
from slurmbed.sites.replay.figures import COUNTS, NAMES, Figures, shown, signed
from slurmbed.sites.replay.report.results import Group, Results

MOVED_BY = "wait.mean"
_COLUMNS = {
    "wait.median": "Median wait",
    "wait.p95": "95th pct",
    "wait.max": "Worst",
    "slowdown.mean": "Mean slowdown",
    "utilisation": "Utilisation",
}
_STATISTICS = {"p95": "95th percentile", "max": "worst"}
_GROUPINGS = {"partition": "partition", "qos": "QOS", "account": "account", "size": "size in CPUs"}

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    """Each of the `blocks` has the rows of one thing. So many `more` things were left off."""

    title: str
    heads: Row
    blocks: Sequence[Sequence[Row]]
    more: int = 0

    @property
    def rest(self) -> str:
        return f"and {self.more:,} more, which the JSON has" if self.more else ""


def side_name(report: Results, side: str) -> str:
    return "replayed" if side == "new" and not report.against else side


def label(group: Group) -> str:
    name = cut(group.name, 40)
    return f"{name} CPU{'s' * (name != '1')}" if group.by == "size" else f"{group.by} {name}"


def gates(report: Results) -> Table:
    rows = [("passed" if e.passed else "failed", e.gate, e.detail) for e in report.gates]
    return _flat("Gates", ("Verdict", "Fail if", "Because"), rows, len(rows))


def overall(report: Results) -> Table:
    group = report.overall
    sides = _sides(report, group)
    rows = []
    for figure in NAMES:
        if figure in COUNTS and not any(each[figure] for each in sides.values()):
            continue
        measure, _, statistic = figure.replace("_", " ").capitalize().partition(".")
        name = ", ".join(filter(None, [measure, _STATISTICS.get(statistic, statistic)]))
        row = [name, *(shown(figure, each[figure]) for each in sides.values())]
        rows.append(row + [_change(group, figure), _noise(group, figure)] * bool(report.against))
    heads = ["", *map(str.capitalize, sides), *["Change", "Noise"] * bool(report.against)]
    return _flat("All jobs", heads, rows, len(rows))


def by_group(report: Results, most: int) -> Iterator[Table]:
    for by, name in _GROUPINGS.items():
        groups = [each for each in report.groups if each.by == by]
        heads = ("", "Jobs", "Side", *_COLUMNS.values(), "Not started")
        blocks = [_block(report, group) for group in groups[:most]]
        yield Table(f"By {name}", heads, blocks, len(groups) - len(blocks))


def movers(report: Results, sign: int) -> list[Group]:
    """Return the groups whose mean wait rose, or for -1 fell, beyond noise: the furthest first."""

    def moved(group: Group) -> float:
        return 0 if group.is_noise(MOVED_BY) else sign * (group.change(MOVED_BY) or 0)

    return sorted((each for each in report.groups if moved(each) > 0), key=moved, reverse=True)


def some_of_each_kind(groups: Sequence[Group], most: int) -> list[Group]:
    """A site has many more users than partitions, who would fill any one list."""
    kinds = (*_GROUPINGS, "user")
    return [e for by in kinds for e in [each for each in groups if each.by == by][:most]]


def who_waits(report: Results, most: int) -> Iterator[Table]:
    heads = ("", "Jobs", "Old mean", "New mean", "Change", "Noise", "In median", "In 95th pct")
    for title, sign in (("Who waits longer", 1), ("Who waits less", -1)):
        groups = movers(report, sign)
        blocks = [[_mover(each)] for each in some_of_each_kind(groups, most)]
        yield Table(title, heads, blocks, len(groups) - len(blocks))


def nobody_moved(report: Results) -> str:
    if not report.against or movers(report, 1) or movers(report, -1):
        return ""
    beyond = " by more than noise" * bool(report.controls)
    return f"No user, account, partition, QOS or size has a mean wait that changed{beyond}."


def not_started(report: Results, most: int) -> Iterator[Table]:
    for side in ("new", "old"):
        rows = [
            (f"{e.jobs:,}", e.fate, cut(" ".join(e.reason.split()), 300), ", ".join(e.examples))
            for e in report.not_started
            if e.side == side
        ]
        title = "Not started" + f" on the {side} side" * bool(report.against)
        yield _flat(title, ("Jobs", "Fate", "Reason", "Such as"), rows, most)


def left_out(report: Results) -> Table:
    rows = [(counted(count, "row"), reason) for reason, count in report.left_out.items()]
    return _flat("Left out of the workload", (), rows, len(rows))


def _flat(title: str, heads: Row, rows: Sequence[Row], most: int) -> Table:
    return Table(title, heads, [[row] for row in rows[:most]], len(rows[most:]))


def _sides(report: Results, group: Group) -> dict[str, Figures]:
    sides = {"recorded": group.recorded, "old": group.old, "new": group.new}
    return {side_name(report, name): figures for name, figures in sides.items() if figures}


def _block(report: Results, group: Group) -> list[Row]:
    rows = []
    for name, figures in _sides(report, group).items():
        lost = (figures["refused"] or 0) + (figures["never_started"] or 0)
        cells = (shown(figure, figures[figure]) for figure in _COLUMNS)
        rows.append(["", "", name, *cells, f"{lost:,}" if lost else ""])
    if report.against:
        rows.append(["", "", "change", *(_change(group, figure) for figure in _COLUMNS), ""])
    rows[0][:2] = cut(group.name, 40), f"{group.jobs:,}"
    return list(rows)


def _mover(group: Group) -> Row:
    jobs = f"{group.compared:,}" + f" of {group.jobs:,}" * (group.compared < group.jobs)
    means = (shown(MOVED_BY, side[MOVED_BY]) for side in (group.old or {}, group.new))
    others = (_change(group, figure) for figure in ("wait.median", "wait.p95"))
    return (label(group), jobs, *means, _change(group, MOVED_BY), _noise(group, MOVED_BY), *others)


def _change(group: Group, figure: str) -> str:
    return "~" * bool(group.is_noise(figure)) + signed(figure, group.change(figure))


def _noise(group: Group, figure: str) -> str:
    return shown(figure, (group.noise or {}).get(figure))
