"""Let a loop over an array's tasks share one answer from Slurm, and one reading of their files.

A burst is a run of reads with nothing in between that could have changed a job: no command, and
no wait long enough for another process to run one. Whatever a program did before a read, the
answer is from after that.
"""

import resource
import sys
import threading
import time

from slurmbed.actions.jobs.history import History
from slurmbed.actions.jobs.output import Output
from slurmbed.live.slurm.records import Record

# The longest wait between two reads, in seconds.
_PAUSE = 0.002
# A loop that polls and never waits still sees a change after so long.
_LIFE = 0.5


def _now() -> float:
    # A suite that freezes time would freeze time.monotonic, and never get a new answer.
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def _waits() -> tuple[int, int] | None:
    """Count this thread's waits, where the system does. Being preempted is none."""
    if sys.platform == "linux" and (count := resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw):
        return threading.get_ident(), count
    return None


class Burst:
    def __init__(self, history: History) -> None:
        self.history, self._deployment = history, history.deployment
        self._output = Output(history.deployment)
        self._lock = threading.RLock()
        self._tasks: dict[int | None, Record] = {}
        self._reader: int | None = None
        self._uses, self._last, self._asked, self._waits = 0, 0.0, 0.0, _waits()

    def records(self, task: int | None, detail: bool | None = None) -> list[Record]:
        """Return one task, or else all parts of the job, which is always a new question."""
        with self._lock:
            now, waits = _now(), _waits()
            busy = now - self._last < _PAUSE or (waits is not None and waits == self._waits)
            goes_on = busy and self._uses == self._deployment.shell.uses
            if task is None or not (goes_on and task in self._tasks and now - self._asked < _LIFE):
                # One task alone costs the same in an array of any size.
                return self._ask(task, detail, alone=not goes_on or task == self._reader)
            self._reader, self._last, self._waits = task, now, waits
            return [self._tasks[task]]

    def output(self, task: int | None, component: int | None, *, errors: bool) -> str:
        with self._lock:
            records = self.records(task, detail=False)
            own = [part for part in records if component in (None, part.component)]
            ahead = self._tasks.values() if task is not None else ()
            text = self._output.read(own, ahead, errors=errors)
            if self._uses != self._deployment.shell.uses:
                self._asked = _now()
                self.go_on()
            return text

    def go_on(self) -> None:
        """Count the time and the commands since the last read as part of it."""
        self._uses, self._last = self._deployment.shell.uses, _now()
        self._waits = _waits()

    def _ask(self, task: int | None, detail: bool | None, *, alone: bool) -> list[Record]:
        self._tasks = {}
        # A file must be no older than the state that says it is complete.
        self._output.forget()
        asked = task if alone else None
        found = self._deployment.slurm.patiently(lambda: self.history.probe(asked, detail=detail))
        if asked is None:
            self._tasks = {part.task: part for part in found}
        self._reader, self._asked = task, _now()
        self.go_on()
        return found if asked == task else [self._tasks[task]]
