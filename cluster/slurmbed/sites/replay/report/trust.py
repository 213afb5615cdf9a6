"""The section that opens a report: how far to trust it."""

from collections.abc import Iterator

from slurmbed.base.text import cut
from slurmbed.report.model import Cells, Item, Section, Styled
from slurmbed.sites.replay.figures import moment, shown, signed
from slurmbed.sites.replay.report.agreement import CLOSE_SECONDS, CLOSE_SHARE
from slurmbed.sites.replay.report.results import Closeness, Difference, Error, Results

_CLOSE = f"{CLOSE_SECONDS // 60} min or {CLOSE_SHARE:.0%}"
_MOST_FIRSTS = 3
_HEADS = (
    *("", "Jobs", "Recorded mean", "Replayed", "Error"),
    *("Recorded 95th pct", "Replayed", "Error", f"Within {_CLOSE}", ""),
)


def section(replay: Results, most: int) -> Section:
    if not (agreement := replay.agreement):
        return Section(paragraphs=["The file has no starts, so there is no agreement to measure."])
    # A lone partition would say the same again. The poor ones must not be the ones left off.
    partitions = [partition for partition in agreement.partitions if partition.jobs]
    ranked = sorted(partitions, key=lambda one: not one.poor) if len(partitions) > 1 else []
    rows = {"all jobs": agreement.overall}
    rows |= {f"partition {cut(row.name, 40)}": row for row in ranked[:most]}
    firsts: dict[Difference, str] = {}
    for label, row in rows.items():
        if row.first_difference:
            firsts.setdefault(row.first_difference, label)
    return Section(
        f"Agreement of the {'old side' if replay.against else 'replay'}'s waits with the record",
        [Item([_row(label, row)]) for label, row in rows.items()],
        _HEADS,
        "figures",
        len(ranked[most:]),
        [_first(label, first) for first, label in [*firsts.items()][:_MOST_FIRSTS]],
    )


def warnings(replay: Results) -> Iterator[str]:
    if replay.agreement and (overall := replay.agreement.overall).poor:
        yield (
            f"The {'old side' if replay.against else 'replay'} agrees poorly with the record: "
            f"{_share(overall.close)} of the waits are within {_CLOSE}, and the error of the mean "
            f"is {_error(overall.mean)}."
        )
    for unknown in replay.unknown:
        yield (
            f"Figures with a job of the partitions {cut(', '.join(unknown.partitions), 200)} "
            f"are unknown, and marked ?. {unknown.why}"
        )


def _row(label: str, row: Closeness) -> Cells:
    errors = (
        cell
        for error in (row.mean, row.p95)
        for cell in (shown("wait", error.recorded), shown("wait", error.replayed), _error(error))
    )
    verdict = Styled("poor", "warning") if row.poor else ""
    return (label, f"{row.jobs:,}", *errors, _share(row.close), verdict)


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _error(error: Error) -> str:
    """A share of a few seconds says nothing, so those are given as they are."""
    if error.error is None or (error.recorded or 0) < 60:
        return signed("wait", error.difference)
    return f"{error.error:+.1%}"


def _first(label: str, first: Difference) -> str:
    waits = f"it waited {shown('wait', first.recorded_wait)} in the record"
    if first.cause not in ("refused", "stranded") or first.other:
        waits += f" and {shown('wait', first.wait)} in the replay"
    seen = f" {first.seen.rstrip('.')}." if first.seen else ""
    return (
        f"Of {label}, job {first.job} is the first to differ, at {moment(first.at)} UTC: "
        f"{waits}.{seen} Likely cause: {first.likely}."
    )
