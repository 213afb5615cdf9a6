"""When the clock may leap, when nothing is left to wait for, and when a replay is stuck."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slurmbed.sites.controller.agent.processes import Failure
from slurmbed.sites.replay.inside.queue import Queued
from slurmbed.slurm_text.states import eases_with_time

HOUR, _DAY = 3600, 86400
# If nothing has happened for this long, the schedulers have done all that they can.
QUIET = 3 * HOUR
# The clock runs as usual for this long on either side of a moment that may change something.
_MARGIN = HOUR // 2
# Usage has decayed or been reset within this time, and a longer reservation is there to stay.
_PATIENCE = 31 * _DAY
# A begin time that the site's policy gives a job is waited for so long.
_LATEST_BEGIN = 366 * _DAY
# Slurm charges a leap less exactly, so while jobs run it takes this long a lull.
_LULL = 2 * _DAY
# So many turns without progress are no accident.
_TURNS = 20


@dataclass(frozen=True)
class Outlook:
    """What may yet happen after a quiet time: at `moments`, without the driver's doing.

    The clock may leap from `leaps_from` on. If it `is_empty`, no job waits or runs.
    """

    moments: Sequence[int]
    leaps_from: int
    is_empty: bool

    def next_moment(self, now: int) -> int | None:
        return next((moment for moment in self.moments if moment + _MARGIN > now), None)


def look_out(
    rows: Sequence[Queued], reservations: Iterable[int], now: int, last_begin: int, coming: bool
) -> Outlook:
    """Return the outlook for the jobs in the queue, given the starts and ends of `reservations`.

    Only their present times count, or one that recurs would be waited for without end.
    """
    waiting = [row for row in rows if row.waits]
    moments = {now, *(row.deadline for row in rows if not row.waits and row.deadline)}
    latest = max(last_begin, now + _LATEST_BEGIN)
    moments |= {row.eligible for row in waiting if row.eligible and row.eligible <= latest}
    if waiting:
        moments |= {time for time in reservations if time <= now + _PATIENCE}
    if any(eases_with_time(row.reason) for row in waiting):
        moments.add(now + _PATIENCE)
    matters = len(waiting) < len(rows) and (waiting or coming)
    ahead = sorted(time for time in moments if time >= now)
    return Outlook(ahead, now + _LULL if matters else now, not rows)


def leap(now: int, goal: int, quiet: int, boot: int) -> int | None:
    """Return the time to leap to on the way to a goal, or None if that is near.

    Leaps grow with the seconds of `quiet`. Each ends whole hours after the `boot`, which keeps the
    phase of Slurm's timers.
    """
    time = min(now + min(max(quiet // 24, 2 * HOUR - 1), _DAY), goal - _MARGIN)
    time -= (time - boot) % HOUR
    return time if time > now else None


class Watchdog:
    """Counts the turns of something that should lead to progress, and raises if none comes."""

    def __init__(self, what: str, seconds: int) -> None:
        self._what, self._seconds = what, seconds
        self._progress: object = None
        self._turns, self._since = 0, 0.0

    def turn(self, progress: object, time: float) -> None:
        """Take a turn at a real `time`. There was progress if that has another value than last."""
        if progress != self._progress:
            self._progress, self._turns, self._since = progress, 0, time
        self._turns += 1
        if self._turns > _TURNS and time > self._since + self._seconds:
            raise Failure(self._what)
