"""Read the queue, as `scontrol show job` prints it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from slurmbed.sites.workload import values
from slurmbed.sites.workload.asked import TEXTS, Asked, checked, spelt
from slurmbed.sites.workload.reading import Tally, Unreadable, quoted
from slurmbed.slurm_text import records, states
from slurmbed.slurm_text.records import Fields

_OF_GPUS = {"TresPerJob": "gpus", "TresPerSocket": "gpus-per-socket"}
_OF_GPUS |= {"TresPerTask": "gpus-per-task"}
_ENDING = ("COMPLETING", "STAGE_OUT", "REVOKED")


@dataclass(frozen=True)
class JobInQueue:
    """A job, an array's waiting tasks or a het job's component. `id` is as squeue shows it.

    `asked` has no hold, dependency, start time or array. `nodes` is empty while the job waits.
    `ids` has all by which a dependency can name it, and `het` is its het job's.
    """

    id: str
    running: bool
    asked: Asked
    nodes: str = ""
    ids: tuple[str, ...] = ()
    dependency: str = ""
    het: str = ""


def read_queue(text: str, tally: Tally, texts: Collection[str] = ()) -> list[JobInQueue]:
    """Return the jobs that wait or run, with the options in `texts`. `tally` counts the others."""
    jobs = []
    for shown in records.stored_blocks(text, "JobId"):
        fields = {key: records.value(value.strip()) for key, value in shown.items()}
        state = fields.get("JobState", "")
        if state in (*states.FINAL, *_ENDING):
            tally.left_out["had just ended"] += 1
            continue
        try:
            jobs.append(_job(fields, texts))
        except Unreadable as cause:
            tally.unreadable.append(f"job {quoted(shown['JobId'])}: {cause}")
    if text.strip() not in ("", "No jobs in the system") and not re.search("(?m)^JobId=", text):
        tally.unreadable.append("it is not what `scontrol show job` prints")
    return jobs


def waiting_requests(text: str) -> dict[str, str]:
    """Return, by sacct's JobID, the options for the size of each job that waits, as on one line."""
    jobs = read_queue(text, Tally(""))
    return {job.id: " ".join(job.asked.size) for job in jobs if not (job.running or job.het)}


def _job(fields: Fields, texts: Collection[str]) -> JobInQueue:
    if missing := [k for k in ("UserId", "JobState", "Partition", "NumNodes") if not fields.get(k)]:
        raise Unreadable(f"it has no {missing[0]}")
    name, array, het = (fields.get(key, "") for key in ("JobId", "ArrayJobId", "HetJobId"))
    ids = [name]
    if array:
        tasks = fields.get("ArrayTaskId", "")
        name = f"{array}_{tasks}" if tasks.isdecimal() else f"{array}_[{tasks}]"
        ids += [array, name]
    elif het:
        name = f"{het}+{fields.get('HetJobOffset', '0')}"
    running = states.job_state(fields["JobState"]) != "PENDING"
    more = {"licenses": fields.get("Licenses", ""), "reservation": fields.get("Reservation", "")}
    more["time-min"] = values.time_option(fields.get("TimeMin", ""), "TimeMin")
    more["wckey"] = values.chosen_wckey(fields.get("WCKey", ""))
    more |= {option: fields.get(TEXTS[option], "") for option in texts}
    asked = Asked(
        fields["UserId"].partition("(")[0],
        fields.get("Account", ""),
        fields["Partition"],
        fields.get("QOS", ""),
        values.time_option(fields.get("TimeLimit", ""), "TimeLimit"),
        _size(fields, running),
        spelt(more),
    )
    nodes = fields.get("NodeList", "") if running else ""
    return JobInQueue(
        name, running, checked(asked), nodes, (*ids,), fields.get("Dependency", ""), het
    )


def _size(fields: Fields, running: bool) -> tuple[str, ...]:
    def number(key: str, resource: str = "") -> int:
        return values.count(fields.get(key, ""), key, resource) or 0

    # For a job that waits, a single number is only Slurm's estimate.
    least, _, most = fields["NumNodes"].partition("-")
    nodes = least if running or least == most else f"{least}-{most}" if most else ""
    each = fields.get("NtasksPerN:B:S:C", "").partition(":")[0].strip("*").lstrip("0")
    tasks, width = number("NumTasks"), number("CPUs/Task")
    least_of_all = fields.get("NumCPUs", "").partition("-")[0]
    least_cpus = number("MinCPUsNode")
    implied = max(width, 1) * (values.count(each, "NtasksPerN") or 1)
    # Without a count of its own, a job has one task for each node that it gets.
    # The releases with the field Exclusive show a range of nodes for a job that asks for one task.
    single = tasks == 1 and not nodes and "Exclusive" in fields and not fields.get("TresPerTask")
    uncounted = single or ("-" in nodes and str(tasks) == least)
    options = {
        "nodes": nodes,
        "ntasks": "" if not tasks or uncounted else str(tasks),
        "ntasks-per-node": each,
        "cpus-per-task": str(width) if width > 1 else "",
        "mincpus": str(least_cpus) if least_cpus > implied else "",
    }
    for option, key in (("mem", "MinMemoryNode"), ("mem-per-cpu", "MinMemoryCPU")):
        options[option] = f"{amount}M" if (amount := number(key, "mem")) else ""
    options["tmp"] = f"{amount}M" if (amount := number("MinTmpDiskNode", "mem")) else ""
    options["gres"] = ",".join(_gres(fields.get("TresPerNode", "")))
    for key, option in _OF_GPUS.items():
        gpus = (item for item in _gres(fields.get(key, "")) if item.partition(":")[0] == "gpu")
        options[option] = ",".join(item.partition(":")[2] or "1" for item in gpus)
    if options["gpus-per-socket"]:
        options["sockets-per-node"] = fields.get("Socks/Node", "").strip("*")
    if for_each_gpu := _gres(fields.get("CpusPerTres", "")):
        options |= {"cpus-per-gpu": for_each_gpu[0].rpartition(":")[2], "cpus-per-task": ""}
    if for_each_gpu := _gres(fields.get("MemPerTres", "")):
        options |= {"mem-per-gpu": for_each_gpu[0].rpartition(":")[2], "mem": "", "mem-per-cpu": ""}
    for option, key in (("constraint", "Features"), ("exclude", "ExcNodeList")):
        options[option] = fields.get(key, "")
    options["nodelist"] = fields.get("ReqNodeList", "")
    # Only the releases without the field Exclusive tell of it in OverSubscribe.
    if "Exclusive" in fields:
        whole = fields["Exclusive"] == "NODE"
    else:
        whole = fields.get("OverSubscribe") == "NO"
    switches = {"--exclusive": whole, "--contiguous": fields.get("Contiguous") == "1"}
    # No field tells of it, but only then does a job have fewer CPUs than tasks.
    if 0 < (values.count(least_of_all, "NumCPUs") or 0) < tasks:
        switches["--overcommit"] = True
        # NumNodes then shows what its tasks would need without that.
        asked = values.tres(fields.get("ReqTRES") or fields.get("TRES", ""), "ReqTRES")
        options["nodes"] = str(asked.get("node", "")) if nodes else ""
    return (*spelt(options), *(switch for switch, given in switches.items() if given))


def _gres(text: str) -> list[str]:
    """Return items as --gres takes them. Releases write gres:gpu:2, gres/gpu:2 or gres/gpu=2."""
    items = (re.sub(r"^gres[:/]", "", item).replace("=", ":") for item in text.split(","))
    return [item for item in items if item and not item.startswith(("cpu:", "license/"))]
