"""The figures of a replay, under the names that the JSON and the gates use, and their units."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cache

from slurmbed.report.units import duration

# A figure is None where there is no job, or no CPU, to take it from.
Figures = dict[str, float | None]

STATISTICS: dict[str, Callable[[Sequence[float]], float]] = {
    "median": statistics.median,
    "p95": lambda ordered: ordered[-(-95 * len(ordered) // 100) - 1],
    "max": lambda ordered: ordered[-1],
    "mean": statistics.fmean,
}
MEASURES = ("wait", "slowdown")
COUNTS = ("refused", "never_started", "cancelled", "preempted", "timed_out")
NAMES = (*(f"{of}.{name}" for of in MEASURES for name in STATISTICS), "utilisation", *COUNTS)

GROUPINGS = ("partition", "qos", "account", "size", "user")
# The most CPUs of a job in each size.
SIZES = {"1": 1, "2-8": 8, "9-64": 64, "65-512": 512, "513-4096": 4096, "4097+": math.inf}


def summary(measure: str, values: Iterable[float | None]) -> Figures:
    ordered = sorted([value for value in values if value is not None])
    return {
        f"{measure}.{name}": of(ordered) if ordered else None for name, of in STATISTICS.items()
    }


@cache
def size(cpus: int) -> str:
    return next(name for name, most in SIZES.items() if cpus <= most)


def shown(figure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if value == math.inf:
        return "endless"
    if figure.startswith("wait"):
        return duration(value)
    if figure == "utilisation":
        return f"{_decimal(100 * value, 1)}%"
    return f"{value:,.0f}" if figure in COUNTS or value >= 100 else _decimal(value, 2)


def _decimal(value: float, places: int) -> str:
    """Round to `places`, or to two more where that would read as zero."""
    return f"{value:.{places if round(value, places) or not value else places + 2}f}"


def signed(figure: str, change: float | None) -> str:
    amount = shown(figure, change and abs(change))
    if not change or not amount.strip("0.s%"):
        return amount
    return ("+" if change > 0 else "-") + amount


def moment(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(form)
