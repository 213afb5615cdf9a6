"""Time something beside its reference, in alternating rounds."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

Timer = Callable[[], float]


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    reference: str = ""
    outcome: str = ""
    target: str = ""
    met: bool | None = None


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(rounds: int, *timers: Timer) -> list[float]:
    """Return each timer's median. They take turns, so that noise falls on all alike."""
    samples: list[list[float]] = [[] for _ in timers]
    for number in range(rounds):
        turns = list(zip(timers, samples, strict=True))
        for timer, own in turns[:: -1 if number % 2 else 1]:
            own.append(timer())
    return [statistics.median(own) for own in samples]


def ratio(measure: str, ours: float, reference: float, name: str, limit: float) -> Row:
    return Row(
        measure,
        duration(ours),
        f"{name} {duration(reference)}",
        f"{ours / reference:.2f} x",
        f"{limit:g} x",
        ours / reference <= limit,
    )


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
