"""What the report of a replay says. Its size does not depend on the number of jobs."""

from collections.abc import Iterator

from slurmbed.base.text import cut
from slurmbed.report.model import Cells, Document, Item, Section, Styled, listing
from slurmbed.report.units import counted, duration
from slurmbed.sites.replay.figures import COUNTS, NAMES, moment, shown, signed
from slurmbed.sites.replay.report import plots, trust
from slurmbed.sites.replay.report.outcomes import SHORTEST
from slurmbed.sites.replay.report.results import MOVED_BY, Group, Results

_COLUMNS = {
    "wait.median": "Median wait",
    "wait.p95": "95th pct",
    "wait.max": "Worst",
    "slowdown.mean": "Mean slowdown",
    "utilisation": "Utilisation",
}
_STATISTICS = {"p95": "95th percentile", "max": "worst"}
_GROUPINGS = {"partition": "partition", "qos": "QOS", "account": "account", "size": "size in CPUs"}
_ENDED_EARLY = ("preempted", "timed out", "node failed")


def describe(replay: Results, *, brief: bool = False) -> Document:
    """A `brief` report has fewer rows and no plots, and its definitions are among the notes."""
    most_rows, most_movers = (8, 3) if brief else (30, 8)
    title = f"Replay of {replay.workload} on {replay.site.path}"
    sites = {"": replay.site}
    if replay.against:
        title += f", against {replay.against.path}"
        sites = {"New: ": replay.site, "Old: ": replay.against}
    subtitles = [
        f"{side}Slurm {site.slurm}, {counted(site.nodes, 'node')}, {counted(site.cpus, 'CPU')}. "
        f"{duration(site.simulated_seconds)} replayed in {duration(site.real_seconds)}."
        for side, site in sites.items()
    ]
    overall, notes = [_overall(replay)], [*replay.notes]
    if brief:
        notes += _definitions(replay)
    else:
        definitions = Styled(" ".join(_definitions(replay)), "quiet")
        overall.append(Section(paragraphs=[definitions], plots=[*plots.of(replay)]))
    left_out = [Item([(counted(count, "row"), why)]) for why, count in replay.left_out.items()]
    parts = [
        [Section("Gates", [*_gates(replay)], ("Verdict", "Fail if", "Because"))],
        overall,
        [*_who_waits(replay, most_movers)],
        [*_not_started(replay, most_rows)],
        [*_by_group(replay, most_rows)],
        [Section("Left out of the workload", left_out), listing("Notes", notes)],
    ]
    # Text has the parts in reverse, and both it and the page open with the agreement.
    parts.insert(len(parts) if brief else 0, [trust.section(replay, most_rows)])
    warnings = [*trust.warnings(replay), *_warnings(replay)]
    return Document(title, subtitles, _verdict(replay), parts, warnings)


def _gates(replay: Results) -> Iterator[Item]:
    for gate in replay.gates:
        outcome = "passed" if gate.passed else "failed"
        verdict = Styled("cannot tell", "warning") if gate.unknown else Styled(outcome, outcome)
        yield Item([(verdict, gate.gate, gate.detail)])
    for failure in replay.failures:
        yield Item([(Styled("failed", "failed"), "(default rule)", failure.detail)])


def _overall(replay: Results) -> Section:
    group, items = replay.overall, []
    for figure in NAMES:
        values = [figures[figure] for figures in group.sides.values()]
        if figure in COUNTS and not any(values):
            continue
        measure, _, statistic = figure.replace("_", " ").capitalize().partition(".")
        name = ", ".join(filter(None, [measure, _STATISTICS.get(statistic, statistic)]))
        change = (_change(group, figure), _noise(group, figure)) if replay.against else ()
        items.append(
            Item([(name, *(_figure(group, side, figure) for side in group.sides), *change)])
        )
    heads = ["", *(replay.side_name(side).capitalize() for side in group.sides)]
    if replay.against:
        heads += ["Change", "Noise"]
    return Section(
        "All jobs (? marks an unknown figure)" if group.unknown else "All jobs",
        items,
        heads,
        "figures",
    )


def _who_waits(replay: Results, most: int) -> Iterator[Section]:
    if replay.against and not replay.movers(1) and not replay.movers(-1):
        beyond = " by more than noise" if replay.controls else ""
        known = "known " if replay.unknown else ""
        said = (
            f"No user, account, partition, QOS or size has a {known}mean wait that changed{beyond}."
        )
        yield Section(paragraphs=[said])
    heads = ("", "Jobs", "Old mean", "New mean", "Change", "Noise", "In median", "In 95th pct")
    for title, sign in (("Who waits longer", 1), ("Who waits less", -1)):
        items = [Item([_mover(group)]) for group in replay.movers(sign, most)]
        yield Section(title, items, heads, "figures", len(replay.movers(sign)) - len(items))


def _mover(group: Group) -> Cells:
    jobs = f"{group.compared:,}" + (f" of {group.jobs:,}" if group.compared < group.jobs else "")
    means = (shown(MOVED_BY, side[MOVED_BY]) for side in (group.old or {}, group.new))
    others = (_change(group, figure) for figure in ("wait.median", "wait.p95"))
    return (group.label, jobs, *means, _change(group, MOVED_BY), _noise(group, MOVED_BY), *others)


def _not_started(replay: Results, most: int) -> Iterator[Section]:
    for side in ("new", "old"):
        causes, items = [cause for cause in replay.not_started if cause.side == side], []
        for cause in causes[:most]:
            reason = cut(" ".join(cause.reason.split()), 300)
            items.append(Item([(f"{cause.jobs:,}", cause.fate, reason, ", ".join(cause.examples))]))
        title = f"Not started on the {side} side" if replay.against else "Not started"
        yield Section(title, items, ("Jobs", "Fate", "Reason", "Such as"), more=len(causes[most:]))


def _by_group(replay: Results, most: int) -> Iterator[Section]:
    heads = ("", "Jobs", "Side", *_COLUMNS.values(), "Not started")
    for by, name in _GROUPINGS.items():
        groups = [group for group in replay.groups if group.by == by]
        items = [_group(replay, group) for group in groups[:most]]
        yield Section(f"By {name}", items, heads, "figures groups", len(groups[most:]))


def _group(replay: Results, group: Group) -> Item:
    rows: list[Cells] = []
    for side, figures in group.sides.items():
        first = ("", "") if rows else (cut(group.name, 40), f"{group.jobs:,}")
        lost = sum(figures[count] or 0 for count in ("refused", "never_started", "cancelled"))
        cells = (_figure(group, side, figure) for figure in _COLUMNS)
        rows.append([*first, replay.side_name(side), *cells, f"{lost:,}" if lost else ""])
    if replay.against:
        rows.append(["", "", "change", *(_change(group, figure) for figure in _COLUMNS), ""])
    return Item(rows)


def _figure(group: Group, side: str, figure: str) -> Styled:
    text = shown(figure, group.sides[side][figure])
    return Styled(f"{text}?", "quiet") if group.unknown and side != "recorded" else Styled(text, "")


def _change(group: Group, figure: str) -> Styled:
    change = group.change(figure)
    if group.unknown:
        return Styled(f"{signed(figure, change)}?", "quiet")
    if group.is_noise(figure):
        return Styled(f"~{signed(figure, change)}", "quiet")
    return Styled(signed(figure, change), "moved" if change else "")


def _noise(group: Group, figure: str) -> str:
    return shown(figure, (group.noise or {}).get(figure))


def _verdict(replay: Results) -> Styled:
    started = sum(
        job.start is not None and (job.old or job).start is not None for job in replay.jobs
    )
    said = [f"{started:,} of {counted(replay.overall.jobs, 'job')} started"]
    said[0] += " on both sides." if replay.against else "."
    gates = counted(len(replay.gates), "gate")
    unknown = sum(gate.unknown for gate in replay.gates)
    if failed := sum(not gate.passed for gate in replay.gates) - unknown:
        said.append(f"{failed} of {gates} FAILED.")
    if unknown:
        said.append(f"{unknown} of {gates} CANNOT TELL.")
    if replay.gates and not failed and not unknown:
        said.append(f"{gates} passed.")
    if replay.failures:
        said.append("The default rule FAILED.")
    style = {0: "passed" if replay.gates else "", 1: "failed", 3: "warning"}[replay.status]
    return Styled(" ".join(said), style)


def _warnings(replay: Results) -> Iterator[str]:
    """Yield what a reader must know before believing a wait."""
    sides = {"new": replay.jobs, "old": [job.old for job in replay.jobs if job.old]}
    for side, results in sides.items():
        if lost := [job.fate for job in results if job.lost]:
            refused = lost.count("refused")
            counts = {"refuses": refused, "strands": len(lost) - refused}
            does = (f"{verb} {counted(jobs, 'job')}" for verb, jobs in counts.items() if jobs)
            yield (
                f"{f'The {side} side' if replay.against else 'The replay'} {' and '.join(does)}. "
                "A job that does not run leaves more room for the others."
            )
    new = sum(job.fate in _ENDED_EARLY for job in replay.jobs)
    old = sum(job.old.fate in _ENDED_EARLY for job in replay.jobs if job.old)
    if replay.against and new != old:
        yield (
            f"Preemption, a time limit or an outage ended {counted(new, 'job')} on the new side, "
            f"and {old:,} on the old. A job that ends early leaves more room too."
        )


def _definitions(replay: Results) -> Iterator[str]:
    yield (
        "A wait is the time in the queue while eligible, until the job starts or is withdrawn, or "
        "else to the end. Held and refused jobs have none, nor those that ran at the start. "
        f"Slowdown is the wait and the run time, over the run time or {SHORTEST} s if that is more."
    )
    first, last = map(moment, replay.window)
    yield (
        f"The period is from {first} to {last} UTC. Utilisation is of the site's CPUs, or a "
        "partition's own."
    )
    if replay.controls:
        yield (
            f"~ marks a change that is noise, going by {counted(replay.controls, 'more replay')} "
            "of the old side with shifted timers and arrivals. Up to one figure in twenty passes "
            "that bound by chance."
        )
    elif replay.against:
        yield "Noise was not measured, so any change may be chance."
