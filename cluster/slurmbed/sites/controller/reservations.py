"""A capture's reservations in a form that no clock changes, so that every run meets the same.

Slurm sees them as at the moment of the capture. One that was active does not end. One that was to
come stays as far off as it was, as a floating reservation does. No job may name one of those, so
the reservation itself is put years ahead, and a floating one keeps other jobs from its time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from slurmbed.model.site import ranges
from slurmbed.model.site.capture_state import cut_state
from slurmbed.model.site.layout import Layout
from slurmbed.model.spec.state import SavedReservation, SavedState

_DAY = 86400
# One that was active, and had so long left, is part of the site rather than of the moment.
_LASTING = 30 * _DAY
# Both are beyond a job without a time limit, which counts as a year long.
_END, _AHEAD = 3 * 365 * _DAY, 4 * 365 * _DAY
_OF_TIME = ("HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY", "PURGE_COMP")
_FLOATS = "TIME_FLOAT"
_FOLLOWS_NODES = {"ALL_NODES", "PART_NODES"}


@dataclass(frozen=True)
class Refusal:
    """Why a side cannot have a reservation as it was captured. It may have it in part."""

    what: str
    said: str = ""


def is_passing(reservation: SavedReservation) -> bool:
    """Say whether it holds jobs back only for a while, as all maintenance does."""
    if _FLOATS in reservation.flags:
        return False
    return reservation.start > 0 or reservation.end < _LASTING or "MAINT" in reservation.flags


def may_overlap(reservation: SavedReservation) -> bool:
    return "MAINT" in reservation.flags or "OVERLAP" in reservation.flags


def frozen(reservation: SavedReservation, *, passing: bool) -> Iterator[SavedReservation]:
    """Yield what stands for a reservation. Without `passing`, those hold no job back."""
    flags = tuple(flag for flag in reservation.flags if not flag.startswith(_OF_TIME))
    start, end = reservation.start, reservation.end
    if _FLOATS in flags:
        yield reservation
    elif start == 0 and (passing or not is_passing(reservation)):
        yield reservation.model_copy(update={"flags": flags, "end": _END})
    else:
        times = {"start": start + _AHEAD, "end": min(end, _END) + _AHEAD}
        yield reservation.model_copy(update={"flags": flags, **times})
        if passing and reservation.nodes:
            kept = [flag for flag in flags if flag in ("MAINT", "IGNORE_JOBS", *_FOLLOWS_NODES)]
            update = {
                "name": f"{reservation.name}-ahead",
                "flags": (*kept, _FLOATS, "OVERLAP"),
                "settings": {k: v for k, v in reservation.settings.items() if k != "Licenses"},
            }
            yield reservation.model_copy(update=update)


def on_site(
    reservation: SavedReservation, layout: Layout
) -> tuple[SavedReservation | None, Refusal | None]:
    """Return as much of a reservation as a site can have, and what keeps it from the rest."""
    partition = reservation.settings.get("PartitionName")
    if partition and partition not in layout.partitions:
        return None, Refusal(f"its partition {partition} is gone")
    if _FOLLOWS_NODES & {*reservation.flags}:
        return reservation, None
    if not (gone := [name for name in reservation.nodes if name not in layout.nodes]):
        return reservation, None
    left = cut_state(SavedState(reservations=(reservation,)), layout.nodes, layout.partitions)
    return next(iter(left.reservations), None), Refusal(f"it lacks {ranges.collect(gone)}")
