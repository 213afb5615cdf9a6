"""What Slurm's commands show of the data, as records that every release words alike."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slurmbed.sites.controller.state import ASSOCIATION_COLUMNS
from slurmbed.slurm_text import records
from slurmbed.slurm_text.records import Fields

Records = dict[str, Fields]

# No user can put this in a name by accident, as they can a `|`.
_SEPARATOR = "\x1f"
_OF_JOBS = (
    "JobIDRaw DBIndex JobID JobName UID GID User Account Partition QOS AssocID WCKey State "
    "ExitCode DerivedExitCode Submit Eligible Start End Suspended TimelimitRaw Priority ReqTRES "
    "AllocTRES NodeList NTasks Reservation Constraints Comment AdminComment WorkDir TotalCPU "
    "TRESUsageInTot TRESUsageInMax TRESUsageOutTot ConsumedEnergyRaw"
)
_OF_QUEUE = (
    "JobName UserId Account QOS Partition JobState TimeLimit SubmitTime NodeList NumNodes NumCPUs "
    "NumTasks Dependency ArrayJobId ArrayTaskId ArrayTaskThrottle HetJobId Features Licenses "
    "Reservation TresPerJob TresPerNode TresPerTask MinMemoryNode MinMemoryCPU Nice Requeue "
    "Restarts Deadline Comment WorkDir Command"
)
_OF_RESERVATIONS = "StartTime EndTime Nodes PartitionName Flags Users Groups Accounts Licenses"
_IN_EPOCH = "env", "SLURM_TIME_FORMAT=%s"
_SACCTMGR = "sacctmgr", "-P", "show"


@dataclass(frozen=True)
class View:
    """A command, and the reader of its output."""

    argv: Sequence[str]
    read: Callable[[str], Records]


def accounted_jobs(cluster: str, ids: Sequence[int]) -> View:
    """Return the view of each run and step of these jobs, which are in order."""
    keys = _OF_JOBS.split()
    # A row ends only once it has all its cells, as a user's text can start with a line end.
    rows = re.compile(rf"(?m)^(\d(?:[^{_SEPARATOR}]*{_SEPARATOR}){{{len(keys)},}}?)$")

    def read(shown: str) -> Records:
        found = {}
        for row in rows.findall(shown):
            job = dict(zip(keys, row.split(_SEPARATOR), strict=False))
            raw = job["JobIDRaw"]
            # sacct adds an array's other tasks, and a het job's other components.
            if ids[0] <= int(raw.partition(".")[0]) <= ids[-1]:
                # A job that was requeued, or whose id was used again, has several records.
                found[f"{cluster} {raw} (record {job.pop('DBIndex')})"] = job
        return found

    argv = [*_IN_EPOCH, "sacct", "-aDnp", "--noconvert", f"--delimiter={_SEPARATOR}"]
    jobs = ",".join(map(str, ids))
    return View([*argv, f"--clusters={cluster}", f"--jobs={jobs}", "-o", ",".join(keys)], read)


def _table(*keys: str) -> Callable[[str], Records]:
    """Return a reader of sacctmgr's or sshare's rows, which names each by these columns."""

    def read(shown: str) -> Records:
        rows = records.table(shown)
        return {"/".join(filter(None, (row.pop(key).strip() for key in keys))): row for row in rows}

    return read


def _queue(shown: str) -> Records:
    found = {}
    for job in records.blocks(shown, "JobId"):
        kept = {key: records.value(job.get(key, "").strip()) for key in _OF_QUEUE.split()}
        for key in ("TresPerJob", "TresPerNode", "TresPerTask"):
            kept[key] = kept[key].replace("gres:", "gres/")
        kept["NumNodes"] = re.sub(r"^(\d+)-\1$", r"\1", kept["NumNodes"])
        kept["Held"] = job["Reason"] if job["Priority"] == "0" else ""
        kept["Failed"] = job["Reason"] if job["JobState"] == "FAILED" else ""
        if job["JobState"] in ("RUNNING", "SUSPENDED"):
            kept["StartTime"] = job["StartTime"]
        found[job["JobId"]] = kept
    return found


def _reservations(shown: str) -> Records:
    return {
        name: {key: records.value(fields.get(key, "")) for key in _OF_RESERVATIONS.split()}
        for name, fields in records.by_name(shown, "ReservationName").items()
    }


def _nodes(shown: str) -> Records:
    """Return whether each node is out of service, and why. The rest needs its slurmd."""
    return {
        node["NodeName"]: {
            "State": "+".join(re.findall(r"\b(?:DOWN|DRAIN|FAIL)\b", node["State"])),
            "Reason": node.get("Reason", "").rpartition(" [")[0],
        }
        for node in records.blocks(shown, "NodeName")
    }


OF_DATABASE = {
    "association": View(
        [*_SACCTMGR, "associations", f"format=Cluster,ID,{ASSOCIATION_COLUMNS}"],
        _table("Cluster", "Account", "User", "Partition"),
    ),
    "user": View(
        [*_SACCTMGR, "users", "withcoord", "format=User,DefaultAccount,AdminLevel,Coordinators"],
        _table("User"),
    ),
    "QOS record": View([*_SACCTMGR, "qos"], _table("Name")),
}
# The queue comes first, before any timer of slurmctld's has run.
OF_STATE = {
    "queued job": View([*_IN_EPOCH, "scontrol", "-a", "show", "jobs"], _queue),
    "reservation": View([*_IN_EPOCH, "scontrol", "-o", "show", "reservations"], _reservations),
    "node state": View(["scontrol", "-a", "show", "nodes"], _nodes),
}
USAGE = View(
    ["sshare", "-aP", "--format=Account,User,Partition,RawUsage"],
    _table("Account", "User", "Partition"),
)
