"""Made-up records and schedules, from which to make a report without a cluster."""

from slurmbed.sites.replay.gates import parse_gate
from slurmbed.sites.replay.records import Outcome, ReplayedSite, Run, Schedule
from slurmbed.sites.replay.report import make_report
from slurmbed.sites.workload.records import RecordedJob, Submission, Workload

T = 1_767_225_600
REFUSED = Outcome("refused", reason="Invalid qos specification")
STARVED = Outcome("never started", reason="PartitionNodeLimit", partition="cpu")


def job(number, at=0, **fields):
    plain = RecordedJob(
        str(number), "j", "ann", "lab", "cpu", "normal", T + at, T + at, T + at, 100, 1
    )
    return plain._replace(**fields)


def workload(jobs, **fields):
    fields.setdefault("period", (T, max(T + 100, *(job.submit for job in jobs))))
    return Workload("jobs.txt", tuple(Submission(((),), (each,)) for each in jobs), **fields)


def ran(job, wait, nodes=""):
    start = job.eligible + wait
    run = Run(
        start, start + job.duration, job.cpus, eligible=job.eligible, nodes=nodes or job.nodes
    )
    return Outcome("completed", (run,), "", job.partition, job.qos, job.account)


def side(jobs, waits, path="site", interval=30, **fields):
    """Each of `waits` is seconds, or a whole outcome."""
    outcomes = {
        job.id: wait if isinstance(wait, Outcome) else ran(job, wait)
        for job, wait in zip(jobs, waits, strict=True)
    }
    site = ReplayedSite(path, "24.11", 2, 10, interval, 1000, 1.0)
    return Schedule(site, outcomes, {"cpu": 8, "gpu": 2}, **fields)


def report(jobs, new, old=None, controls=(), gates=(), **fields):
    return make_report(
        workload(jobs, **fields),
        side(jobs, new),
        old and side(jobs, old),
        [side(jobs, each) for each in controls],
        [parse_gate(each, against=bool(old)) for each in gates],
    )


def group(replay, by, name):
    return next(each for each in replay.groups if (each.by, each.name) == (by, name))
