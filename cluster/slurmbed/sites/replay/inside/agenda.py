"""What the driver has yet to do, in order of time."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Literal, get_args

# Within a second, things happen in this order. A record's last jobs all end in its last second,
# which must make no room for those that were left waiting.
Kind = Literal["withdrawal", "end", "command", "submission"]
_RANKS = {kind: rank for rank, kind in enumerate(get_args(Kind))}


class Agenda:
    def __init__(self) -> None:
        self._heap: list[tuple[int, int, int, Callable[[], None]]] = []
        self._serials = count()

    @property
    def next_time(self) -> int | None:
        return self._heap[0][0] if self._heap else None

    def add(self, time: int, kind: Kind, action: Callable[[], None]) -> None:
        heapq.heappush(self._heap, (time, _RANKS[kind], next(self._serials), action))

    def do_next(self, now: int) -> bool:
        """Do the first thing that is due, and return whether there was one."""
        if not self._heap or self._heap[0][0] > now:
            return False
        heapq.heappop(self._heap)[-1]()
        return True
