"""One of sacct's rows, as a job."""

import re
from functools import lru_cache
from sys import intern
from typing import Literal, NamedTuple

from slurmbed.sites.workload import values
from slurmbed.sites.workload.columns import Cells
from slurmbed.sites.workload.kinds import LONGEST_NAME, Timing, kind_of
from slurmbed.sites.workload.reading import LeftOut, Unreadable, quoted
from slurmbed.sites.workload.records import RecordedJob

_ID = re.compile(r"(\d{1,10})(?:_(\d{1,10})|\+(\d{1,4})|_\[([^.]*(?:\.\.\.[^.]*)?))?")
_STEP = re.compile(r"[\d_+]+\.[\w+]+")
_STATES = {"PD": "PENDING", "CA": "CANCELLED", "R": "RUNNING", "S": "SUSPENDED"}
_STATES |= {"PR": "PREEMPTED", "NF": "NODE_FAIL", "RQ": "REQUEUED", "RS": "RESIZING"}
_STATES |= {"DL": "DEADLINE", "RV": "REVOKED"}
_BACKWARDS = (
    "started before being submitted, as when the clocks go back, and so lack a recorded wait"
)
_RUNAWAY = "a runaway job, which the database has as running far beyond its limit"
_YEAR_2100 = 4_102_444_800
_DAY = 86400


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
    timing: Timing
    tasks: str | None
    follows: str = ""

    @property
    def running(self) -> bool:
        return self.end is None and self.job.withdrawn is None

    @property
    def waiting(self) -> bool:
        return self.end is None and self.job.withdrawn is not None


def read_row(cells: Cells) -> JobRow:
    """Return a row as the file has it. Raise LeftOut if it is no job that can be replayed.

    A job that still waited is withdrawn at its submission, until the period's end is known.
    """
    cell = cells.get
    name = cell("JobID") or cell("JobIDRaw", "")
    if not (parts := _ID.fullmatch(name)):
        if _STEP.fullmatch(name):
            raise LeftOut("a job's step")
        raise Unreadable(f"JobID is {quoted(name)}, which is not like 12, 12_3 or 12+0")
    number, task, offset, tasks = parts.groups()
    state = _state(cell("State", ""))
    if state == "REVOKED":
        raise LeftOut("ran on another cluster of the federation")
    submit, since, start, end = _moments(cells)
    eligible = since if since and since > submit else submit
    suspended = values.span(cell("Suspended", ""), "Suspended") or 0
    column = "ElapsedRaw" if cell("ElapsedRaw") else "Elapsed"
    # Elapsed is without the time for which a job was suspended.
    duration = values.span(cell(column, ""), column)
    if duration is None and start and end:
        if end < start:
            raise LeftOut("ended before it started, as when the clocks go back, and has no Elapsed")
        duration = max(end - start - suspended, 0)

    remarks: tuple[str, ...] = ()
    withdrawn, held, is_open = None, False, False
    if tasks is not None or not _has_started(cells, state, start, duration):
        end = _withdrawal(state, submit, end or start)
        withdrawn, held = end or submit, since is None and "Eligible" in cells
        start, duration, suspended = None, 0, 0
    else:
        running = state in ("RUNNING", "SUSPENDED") or ("End" in cells and not (end or state))
        is_open = duration is None
        duration = _checked_duration(cells, duration, start, running)
        if start and start < submit:
            start, remarks = None, (_BACKWARDS,)
        if start and start < eligible:
            eligible = start
        end = None if running else (start or eligible) + duration + suspended

    kind = kind_of(cells, offset)
    wanted = kind.wanted
    job = RecordedJob(
        id=name,
        name=intern(cell("JobName", "")[:LONGEST_NAME].replace("\0", "")),
        user=intern(cell("User") or cell("UID", "")),
        account=kind.account,
        partition=kind.partition,
        qos=kind.qos,
        submit=submit,
        eligible=eligible,
        start=start,
        duration=duration,
        cpus=wanted.cpus,
        task=int(task) if task else None,
        suspended=suspended,
        withdrawn=withdrawn,
        held=held,
        group=kind.group,
        nodes="" if withdrawn else _nodes(cell("NodeList", "")),
        reservation=kind.reservation,
        tres=kind.tres,
        scheduler="" if withdrawn else _scheduler(cell("Flags", "")),
        untold=wanted.untold,
    )
    part, remarks = int(task or offset or 0), remarks + wanted.remarks
    return JobRow(
        job, wanted.options, int(number), part, state, end, is_open, remarks, kind.timing, tasks
    )


def _moments(cells: Cells) -> tuple[int, int | None, int | None, int | None]:
    """Return Submit, Eligible, Start and End."""
    submit = values.moment(cells["Submit"], "Submit")
    start = values.moment(cells.get("Start", ""), "Start")
    end = values.moment(cells.get("End", ""), "End")
    if submit is None:
        raise LeftOut("has no Submit time")
    if max(submit, start or 0, end or 0) > _YEAR_2100:
        raise LeftOut("has a time after the year 2100")
    return submit, values.moment(cells.get("Eligible", ""), "Eligible"), start, end


def _has_started(cells: Cells, state: str, start: int | None, duration: int | None) -> bool:
    if state == "PENDING" or (not start and "Start" in cells):
        return False
    if duration or state in ("COMPLETED", "RUNNING", "SUSPENDED"):
        return True
    # In older releases, a job that was cancelled in the queue started when it ended.
    nodes, got = cells.get("NodeList"), cells.get("AllocTRES")
    if nodes == "None assigned" or got == "":
        return False
    return bool(nodes) or (state not in ("CANCELLED", "DEADLINE") and bool(state or start))


def _withdrawal(state: str, submit: int, end: int | None) -> int | None:
    """Return when a job that never started left the queue, or None if it is still there."""
    if state == "PENDING" or not (state or end):
        return None
    if end is None:
        raise LeftOut("never started, and has no End that tells until when it waited")
    return max(submit, end)


def _checked_duration(cells: Cells, duration: int | None, start: int | None, running: bool) -> int:
    if duration is None:
        if running and start:
            return 0
        raise LeftOut("ran, but neither Elapsed nor End says for how long")
    if running:
        column = "Timelimit" if cells.get("Timelimit") else "TimelimitRaw"
        minutes = values.limit(cells.get(column, ""), column) or values.UNLIMITED
        # Slurm ends a job at its limit, but for OverTimeLimit.
        if minutes != values.UNLIMITED and duration > 2 * 60 * minutes + _DAY:
            raise LeftOut(_RUNAWAY)
    if duration > values.TEN_YEARS:
        raise LeftOut("ran for more than ten years, by its Elapsed")
    return duration


@lru_cache(maxsize=1024)
def _state(text: str) -> str:
    state = text.upper().partition(" ")[0].removesuffix("+")
    return _STATES.get(state, state)


def _nodes(text: str) -> str:
    return "" if text in ("None assigned", "(null)") else intern(text)


@lru_cache(maxsize=64)
def _scheduler(flags: str) -> Literal["", "main", "backfill", "submit"]:
    if "SchedBackfill" in flags:
        return "backfill"
    if "SchedMain" in flags:
        return "main"
    return "submit" if "SchedSubmit" in flags else ""
