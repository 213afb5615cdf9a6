"""One of sacct's rows, as a job."""

import re
from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import Literal, NamedTuple

from slurmbed.sites.workload import kinds, values
from slurmbed.sites.workload.columns import Header
from slurmbed.sites.workload.reading import LeftOut, Unreadable, quoted
from slurmbed.sites.workload.records import RecordedJob

_ID = re.compile(r"(\d{1,10})(?:_(\d{1,10})|\+(\d{1,4})|_\[([^.]*(?:\.\.\.[^.]*)?))?")
_STEP = re.compile(r"[\d_+]+\.[\w+]+")
_STATES = {"PD": "PENDING", "CA": "CANCELLED", "R": "RUNNING", "S": "SUSPENDED"}
_STATES |= {"PR": "PREEMPTED", "NF": "NODE_FAIL", "RQ": "REQUEUED", "RS": "RESIZING"}
_STATES |= {"DL": "DEADLINE", "RV": "REVOKED"}
_RUNNING = ("RUNNING", "SUSPENDED")
_BACKWARDS = (
    "started before being submitted, as when the clocks go back, and so lack a recorded wait"
)
RUNAWAY = "a runaway job, whose end the database has missed"
_YEAR_2100 = 4_102_444_800
_DAY = 86400
_NO_NODES = ("None assigned", "(null)")

# Submit, Eligible, Start and End, and the seconds for which a job ran and was suspended.
_Times = tuple[int, int | None, int | None, int | None, int | None, int]


class JobRow(NamedTuple):
    """`number` and `part` are those in an id such as 12_3 or 12+3. `end` is None for a job that
    had not ended. If `open`, the row does not say how long it has run. `tasks` has the range of a
    row that stands for an array's unstarted tasks. `follows` is the id of the job's run before."""

    job: RecordedJob
    options: tuple[str, ...]
    number: int
    part: int
    state: str
    end: int | None
    open: bool
    remarks: tuple[str, ...]
    timing: kinds.Timing
    tasks: str | None
    follows: str = ""

    @property
    def running(self) -> bool:
        return self.end is None and self.job.withdrawn is None

    @property
    def waiting(self) -> bool:
        return self.end is None and self.job.withdrawn is not None


class RowReader:
    """Reads the rows under one header. `queued` has, by id, what the queue tells of a request."""

    def __init__(self, header: Header, queued: Mapping[str, str]) -> None:
        self.header, self._queued = header, queued
        self._elapsed = "ElapsedRaw" if header.has("ElapsedRaw") else "Elapsed"
        self._limit = "Timelimit" if header.has("Timelimit") else "TimelimitRaw"
        self._has = frozenset(filter(header.has, ("Eligible", "Start", "End", "AllocTRES")))
        self._names = header.picker(
            "JobID" if header.has("JobID") else "JobIDRaw",
            *("JobName", "User", "UID", "State", "NodeList", "Flags", "Comment"),
        )
        moments = "Submit", "Eligible", "Start", "End"
        self._times = header.picker(*moments, self._elapsed, "Suspended")
        self._kind = header.picker(*kinds.COLUMNS)
        self._got_and_limit = header.picker("AllocTRES", self._limit)

    def read(self, parts: list[str]) -> JobRow:
        """Return a row as the file has it. Raise LeftOut if it is no job that can be replayed.

        A job that still waited is withdrawn at its submission, until the period's end is known.
        """
        id, name, user, uid, state, nodes, flags, comment = map(str.strip, self._names(parts))
        if not (numbers := _ID.fullmatch(id)):
            if _STEP.fullmatch(id):
                raise LeftOut("a job's step")
            raise Unreadable(f"JobID is {quoted(id)}, which is not like 12, 12_3 or 12+0")
        number, task, offset, tasks = numbers.groups()
        if (state := _state(state)) == "REVOKED":
            raise LeftOut("ran on another cluster of the federation")
        submit, since, start, end, duration, suspended = self._read_times(parts)
        eligible = since if since and since > submit else submit

        remarks: tuple[str, ...] = ()
        withdrawn, held, is_open = None, False, False
        if tasks is not None or not self._has_started(parts, state, nodes, start, duration):
            end = _withdrawal(state, submit, end or start)
            withdrawn, held = end or submit, since is None and "Eligible" in self._has
            start, duration, suspended, flags = None, 0, 0, ""
        else:
            running = state in _RUNNING or (not (end or state) and "End" in self._has)
            is_open = duration is None
            duration = self._checked(parts, duration, start, running)
            if start and start < submit:
                start, remarks = None, (_BACKWARDS,)
            if start and start < eligible:
                eligible = start
            end = None if running else (start or eligible) + duration + suspended

        texts = self._kind(parts)
        if id in self._queued:
            texts = kinds.with_options(texts, self._queued[id])
        kind = kinds.kind_of(texts, name, comment, offset, nodes)
        name, wanted = intern(name[: kinds.LONGEST_NAME].replace("\0", "")), kind.wanted
        nodes = "" if withdrawn or nodes in _NO_NODES else intern(nodes)
        # In the order of the fields, as so many keywords are slow.
        job = RecordedJob(
            id,
            name,
            intern(user or uid),
            kind.account,
            kind.partition,
            kind.qos,
            submit,
            eligible,
            start,
            duration,
            wanted.cpus,
            int(task) if task else None,
            suspended,
            (),
            withdrawn,
            held,
            kind.group,
            nodes,
            kind.reservation,
            kind.tres,
            _scheduler(flags),
            wanted.untold,
            wanted.typed_limit,
        )
        part, remarks = int(task or offset or 0), remarks + wanted.remarks
        return JobRow(
            job, kind.options, int(number), part, state, end, is_open, remarks, kind.timing, tasks
        )

    def _read_times(self, parts: list[str]) -> _Times:
        submitted, since, started, ended, elapsed, paused = map(str.strip, self._times(parts))
        submit = values.moment(submitted, "Submit")
        eligible = submit if since == submitted else values.moment(since, "Eligible")
        start, end = values.moment(started, "Start"), values.moment(ended, "End")
        if submit is None:
            raise LeftOut("has no Submit time")
        if submit > _YEAR_2100 or (start or 0) > _YEAR_2100 or (end or 0) > _YEAR_2100:
            raise LeftOut("has a time after the year 2100")
        suspended = values.span(paused, "Suspended") or 0
        # Elapsed is without the time for which a job was suspended.
        duration = values.span(elapsed, self._elapsed)
        if duration is None and start and end:
            if end < start:
                raise LeftOut("ended before it started, as when the clocks go back")
            duration = max(end - start - suspended, 0)
        return submit, eligible, start, end, duration, suspended

    def _has_started(
        self, parts: list[str], state: str, nodes: str, start: int | None, duration: int | None
    ) -> bool:
        if state == "PENDING" or (not start and "Start" in self._has):
            return False
        if duration or state in ("COMPLETED", *_RUNNING):
            return True
        # In older releases, a job that was cancelled in the queue started when it ended.
        got_nothing = "AllocTRES" in self._has and not self._got_and_limit(parts)[0].strip()
        if nodes in _NO_NODES or got_nothing:
            return False
        if nodes or state or start:
            return bool(nodes) or state not in ("CANCELLED", "DEADLINE")
        # Where nothing tells that a job of no length never started, it ran.
        return "End" not in self._has

    def _checked(
        self, parts: list[str], duration: int | None, start: int | None, running: bool
    ) -> int:
        """Return for how long a job ran, or 0 if it still runs and the row does not tell."""
        if duration is None:
            if running and start:
                return 0
            raise LeftOut("ran, but neither Elapsed nor End says for how long")
        if running:
            limit = self._got_and_limit(parts)[1].strip()
            minutes = values.limit(limit, self._limit) or values.UNLIMITED
            # Slurm ends a job at its limit, but for OverTimeLimit.
            if minutes != values.UNLIMITED and duration > 2 * 60 * minutes + _DAY:
                raise LeftOut(RUNAWAY)
        if duration > values.TEN_YEARS:
            raise LeftOut("ran for more than ten years, by its Elapsed")
        return duration


def _withdrawal(state: str, submit: int, end: int | None) -> int | None:
    """Return when a job that never started left the queue, or None if it is still there."""
    if state == "PENDING" or not (state or end):
        return None
    if end is None:
        raise LeftOut("never started, and has no End that tells until when it waited")
    return max(submit, end)


@lru_cache(maxsize=1024)
def _state(text: str) -> str:
    state = text.upper().partition(" ")[0].removesuffix("+")
    return _STATES.get(state, state)


@lru_cache(maxsize=64)
def _scheduler(flags: str) -> Literal["", "main", "backfill", "submit"]:
    if "SchedBackfill" in flags:
        return "backfill"
    if "SchedMain" in flags:
        return "main"
    return "submit" if "SchedSubmit" in flags else ""
