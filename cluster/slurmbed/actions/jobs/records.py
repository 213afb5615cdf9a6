"""What Slurm says about jobs, from its JSON or its completion log, and what follows from that."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import hostlist

ACTIVE = ("RUNNING", "SUSPENDED", "PENDING")
FINAL = (
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL"),
    *("PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"),
)
FLAGS = ("COMPLETING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "STOPPED")

# Slurm has given up on the job.
_NEVER = re.compile(r"DependencyNeverSatisfied|BadConstraints|.*requeued[ _]held|JobHoldMaxRequeue")
# The job asks for more than a limit allows, however idle the cluster becomes.
_OVER_LIMIT = re.compile(
    r"Partition(Config|NodeLimit|TimeLimit)|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|MaxMemPerLimit|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
# What stands for %a in the file names of tasks that have no record of their own yet.
_NO_TASK = "4294967294"
_COMPLETION = re.compile(
    r"JobId=(?P<id>\d+) UserId=(?P<user>\S*?)\(\d+\) GroupId=\S+ Name=(?P<name>.*?) "
    r"JobState=(?P<state>\w+) Partition=.*? NodeList=(?P<nodes>\S*) .*?"
    r"(?: ArrayJobId=(?P<array>\d+) ArrayTaskId=(?P<task>\d+))?"
    r"(?: HetJobId=(?P<het>\d+) HetJobOffset=(?P<component>\d+))?"
    r" DerivedExitCode=\S+ ExitCode=(?P<status>\d+):(?P<signal>\d+) *$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Record:
    """A plain job, an array task or a het component. `job` is the id that sbatch printed."""

    job: int
    task: int | None
    component: int | None
    name: str
    user: str
    state: str
    flags: frozenset[str] = frozenset()
    reason: str = ""
    status: int = 0
    nodes: str = ""
    restarts: int = 0
    raw_id: int = 0
    batch_host: str = ""
    # None when Slurm never said.
    stdout: str | None = None
    stderr: str | None = None
    info: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def key(self) -> tuple[int, int, int]:
        return self.job, -1 if self.task is None else self.task, self.component or 0

    @property
    def id(self) -> str:
        return spell(self.job, self.task, self.component)

    @property
    def ended(self) -> bool:
        # A job that is still completing holds its nodes, and may yet be requeued.
        return self.state in FINAL and "COMPLETING" not in self.flags

    @property
    def abandoned(self) -> bool:
        return self.state == "PENDING" and bool(_NEVER.fullmatch(self.reason))

    @property
    def over_limit(self) -> bool:
        return self.state == "PENDING" and bool(_OVER_LIMIT.fullmatch(self.reason))

    def __str__(self) -> str:
        described = "" if self.ended else self.info.get("state_description", "")
        details = [
            self.reason,
            described,
            f"exit code {self.status}" if self.ended and self.status else "",
        ]
        why = ", ".join(dict.fromkeys(filter(None, details)))
        state = "+".join([self.state, *sorted(self.flags)])
        return f"{self.id} is {state}" + (f" ({why})" if why else "")


@dataclass(frozen=True)
class Step:
    """A running step. `id` is what follows the job's id and a dot: `0`, `batch`, `1+0`."""

    id: str
    name: str
    state: str
    nodes: list[str]
    tasks: int


def spell(job: int, task: int | None, component: int | None) -> str:
    if task is not None:
        return f"{job}_{task}"
    return str(job) if component is None else f"{job}+{component}"


def from_json(info: Mapping[str, Any]) -> list[Record]:
    """Read one item of `scontrol show job --json`, which may stand for many pending tasks."""
    array, het = _number(info["array_job_id"]), _number(info["het_job_id"])
    tasks = _task_ids(info["array_task_string"]) or [_number(info["array_task_id"])]
    signal = _number(info["exit_code"]["signal"]["id"])
    reason = info["state_reason"]
    if reason == "None" or _NEVER.fullmatch(info["state_description"]):
        reason = info["state_description"]
    return [
        Record(
            job=array or het or info["job_id"],
            task=task if array else None,
            component=_number(info["het_job_offset"]) if het else None,
            name=info["name"],
            user=info["user_name"],
            state=info["job_state"][0],
            flags=frozenset(info["job_state"][1:]),
            reason=reason,
            status=128 + signal if signal else _number(info["exit_code"]["return_code"]) or 0,
            nodes=info["nodes"],
            restarts=info["restart_cnt"],
            raw_id=info["job_id"],
            batch_host=info["batch_host"],
            stdout=_path(info, "stdout_expanded", "standard_output", task),
            stderr=_path(info, "stderr_expanded", "standard_error", task),
            info=info,
        )
        for task in tasks
    ]


def from_completion_log(text: str) -> list[Record]:
    """Read the log of jobcomp/filetxt. A job that was requeued has a line for each run."""
    return [
        Record(
            job=int(line["array"] or line["het"] or line["id"]),
            task=int(line["task"]) if line["task"] else None,
            component=int(line["component"]) if line["component"] else None,
            name=line["name"],
            user=line["user"],
            state=line["state"],
            status=128 + int(line["signal"]) if int(line["signal"]) else int(line["status"]),
            nodes=line["nodes"].replace("(null)", ""),
            raw_id=int(line["id"]),
        )
        for line in _COMPLETION.finditer(text)
    ]


def steps_of(items: Sequence[Mapping[str, Any]], records: Sequence[Record]) -> list[Step]:
    """Pick a job's steps out of `scontrol show step --json`."""
    owners = {str(record.raw_id) for record in records if record.state != "PENDING"}
    return [
        Step(
            id=item["id"].partition(".")[2],
            name=item["name"],
            state=item["state"][0],
            nodes=hostlist.expand_hostlist(item["nodes"]),
            tasks=item["number_tasks"],
        )
        for item in items
        if item["id"].partition(".")[0] in owners
    ]


def representative(records: Sequence[Record]) -> Record:
    """Return the part that speaks for a whole job: the most active, else the first to go wrong."""

    def rank(record: Record) -> tuple[int, bool, bool]:
        activity = ACTIVE.index(record.state) if record.state in ACTIVE else len(ACTIVE)
        return activity, record.ended, record.state == "COMPLETED"

    return min(records, key=rank)


def reached(records: Sequence[Record], state: str | None) -> bool:
    """Say whether a job is in a state; None stands for any end."""
    if state in FLAGS:
        return any(state in record.flags for record in records)
    speaker = representative(records)
    if state in ACTIVE:
        return speaker.state == state
    return speaker.ended and state in (None, speaker.state)


def summary(records: Sequence[Record]) -> str:
    """Describe a job in a line, its most telling parts first."""
    ordered = sorted(records, key=lambda record: record.state == "COMPLETED")
    more = f"; and {len(records) - 5} more" if len(records) > 5 else ""
    return "; ".join(map(str, ordered[:5])) + more


def _number(value: Mapping[str, Any]) -> int | None:
    return int(value["number"]) if value["set"] else None


def _task_ids(text: str) -> list[int | None]:
    spans = re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", text.partition("%")[0])
    return [
        task
        for first, last, step in spans
        for task in range(int(first), int(last or first) + 1, int(step or 1))
    ]


def _path(info: Mapping[str, Any], key: str, older_key: str, task: int | None) -> str | None:
    path = str(info.get(key) or info[older_key])
    if key not in info:
        # 24.11 leaves these patterns as they are.
        values = {"x": info["name"], "N": info["batch_host"] or "(null)", "s": "batch"}
        values |= {"J": str(info["job_id"]), "n": "0", "t": "0", "%": "%"}
        path = re.sub(
            r"%(\d*)([xNsJnt%])",
            lambda match: values[match[2]].zfill(int(match[1] or 0) * (match[2] in "Jnt")),
            path,
        )
    if info["array_task_string"]:
        if _NO_TASK not in path:
            return None
        path = path.replace(_NO_TASK, str(task))
    return None if "(null)" in path else path
