"""One of sacct's rows, as a job or as the reason why it is none."""

import re
from dataclasses import dataclass
from sys import intern

from slurmbed.sites.workload import values
from slurmbed.sites.workload.columns import COMMAND, Cells
from slurmbed.sites.workload.reading import CANCELLED, Unreadable, quoted
from slurmbed.sites.workload.records import RecordedJob
from slurmbed.sites.workload.request import COLUMNS, request

_ID = re.compile(r"\d{1,10}(?:_(?P<task>\d{1,10})|\+\d{1,4}|(?P<range>_\[[^.]*(?:\.\.\.\]?)?))?")
_STEP = re.compile(r"[\d_+]+\.[\w+]+")
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,127}"
_NAMES = {"Account": _NAME, "QOS": _NAME, "Partition": r"[^\s=]{1,1024}"}
_STATES = {"PD": "PENDING", "CA": "CANCELLED", "R": "RUNNING", "S": "SUSPENDED"}
# A job in one of these states with no time to its name never had nodes.
_UNSTARTED = {
    "PENDING": "still pending",
    "CANCELLED": CANCELLED,
    "DEADLINE": "missed its deadline before it started",
    "REVOKED": "ran on another cluster of the federation",
}
_RESERVED = "ran in a reservation. The replay has none, so such jobs wait with the others"
_BACKWARDS = (
    "started before being submitted, as when the clocks go back, and so lack a recorded wait"
)
_LONGEST_NAME = 1024


@dataclass(frozen=True, slots=True)
class JobRow:
    """A job that is `running` has no end yet. If `open`, the row does not say how long it ran."""

    job: RecordedJob
    options: tuple[str, ...]
    state: str
    running: bool
    open: bool
    remarks: tuple[str, ...]


def read_row(cells: Cells) -> JobRow | str:
    """Return a row whose user is still as the file has it, or why it is left out."""
    name = cells.get("JobID") or cells.get("JobIDRaw", "")
    if _STEP.fullmatch(name):
        return "a job's step"
    _refuse_cut_values(cells)
    if not (parts := _ID.fullmatch(name)):
        raise Unreadable(f"JobID is {quoted(name)}, which is not like 12, 12_3 or 12+0")
    submit, eligible, start, end = (
        values.moment(cells.get(column, ""), column)
        for column in ("Submit", "Eligible", "Start", "End")
    )
    if submit is None:
        raise Unreadable(f"the job {name} has no Submit time")
    state = cells.get("State", "").upper().partition(" ")[0].removesuffix("+")
    state = _STATES.get(state, state)
    suspended = values.span(cells.get("Suspended", ""), "Suspended") or 0
    column = "ElapsedRaw" if cells.get("ElapsedRaw") else "Elapsed"
    # Elapsed is without the time for which a job was suspended.
    duration = values.span(cells.get(column, ""), column)
    if duration is None and start is not None and end is not None:
        if end < start:
            raise Unreadable("End is before Start, as when the clocks go back. Export Elapsed too")
        duration = max(end - start - suspended, 0)

    # In older releases, a job that was cancelled in the queue started when it ended.
    no_nodes = cells.get("NodeList") == "None assigned" or cells.get("AllocTRES") == ""
    idle = not duration and (state in _UNSTARTED or no_nodes or not (state or start))
    if (
        parts["range"]
        or state in ("PENDING", "REVOKED")
        or idle
        or ("Start" in cells and not start)
    ):
        return _UNSTARTED.get(state, "never started")
    running = state in ("RUNNING", "SUSPENDED") or ("End" in cells and not (end or state))
    if duration is None and not (running and start):
        raise Unreadable(f"the job {name} ran, but neither Elapsed nor End says for how long")

    wanted = request(tuple(cells.get(column, "") for column in COLUMNS))
    remarks = wanted.remarks
    if values.known(cells.get("Reservation", "")):
        remarks += (_RESERVED,)
    if start is not None and start < submit:
        start, remarks = None, (*remarks, _BACKWARDS)
    eligible = max(submit, eligible or submit)
    job = RecordedJob(
        id=name,
        name=intern(cells.get("JobName", "")[:_LONGEST_NAME]),
        user=intern(cells.get("User") or cells.get("UID", "")),
        account=_name(cells, "Account"),
        partition=_name(cells, "Partition"),
        qos=_name(cells, "QOS"),
        submit=submit,
        eligible=min(eligible, start or eligible),
        start=start,
        duration=duration or 0,
        cpus=wanted.cpus,
        task=int(parts["task"]) if parts["task"] else None,
        suspended=suspended,
    )
    return JobRow(job, wanted.options, intern(state), running, duration is None, remarks)


def _refuse_cut_values(cells: Cells) -> None:
    for column, text in cells.items():
        if text.endswith("+") and column not in ("JobName", "State", "NodeList", "Reservation"):
            raise Unreadable(
                f"{column} is {quoted(text)}, which sacct has cut short, as it does without -P. "
                f"Write the file with: {COMMAND}"
            )


def _name(cells: Cells, column: str) -> str:
    # A site may well have an account called `none` or `unknown`.
    if (text := cells.get(column, "")) in ("", "(null)", "Unknown"):
        return ""
    if not re.fullmatch(_NAMES[column], text) or not text.isprintable():
        raise Unreadable(
            f"{column} is {quoted(text)}, but such a name may have only letters, digits and _.@+-"
        )
    return intern(text)
