"""Read the output of `sacct -P` or `sacct -p`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from slurmbed.sites.replay.records import RecordedJob, Submission
from slurmbed.sites.replay.workload import history
from slurmbed.sites.replay.workload.columns import Header, is_header, why_no_header
from slurmbed.sites.replay.workload.reading import Tally, Unreadable, quoted
from slurmbed.sites.replay.workload.rows import JobRow, row
from slurmbed.sites.replay.workload.users import stand_ins

# What it means for the replay if a file has none of these columns.
_WITHOUT = {
    ("JobID",): "the tasks of arrays and the components of het jobs are jobs of their own",
    ("User", "UID"): "all jobs are one user's",
    ("Account",): "jobs go to their users' default accounts",
    ("Partition",): "jobs go to the default partition",
    ("QOS",): "jobs get their default QOS",
    ("Eligible",): "a job waits from its submission, even if it was held or had a dependency",
    ("Start",): "there are no recorded waits to compare with",
    ("Timelimit", "TimelimitRaw"): "jobs get their partition's limit, which hampers backfill",
    ("ReqTRES", "AllocTRES"): "no job asks for GPUs",
    ("ReqTRES", "AllocTRES", "ReqMem"): "jobs get the default memory",
}
_RUNNING = "had not ended. The replay runs such a job for as long as it had run"
_NO_ZONE = re.compile(r"[\d-]+[T ][\d:.]+")
_MOST_LINES_OF_A_ROW = 100


def read(lines: list[str], tally: Tally) -> Iterator[Submission]:
    by_id: dict[str, list[JobRow]] = defaultdict(list)
    for each in _rows(lines, tally):
        by_id[each.job.id].append(each)
    rows = [each for same in by_id.values() for each in history.jobs(same, tally)]
    users = stand_ins(each.job.user for each in rows)
    if renamed := [f"{quoted(old)} is {new}" for old, new in users.items() if old]:
        more = f", and {len(renamed) - 5:,} more" if len(renamed) > 5 else ""
        tally.notes.append(f"Not every user has a Unix name: {', '.join(renamed[:5])}{more}")
    # The file is at least as late as everything in it.
    now = max(((e.job.start or e.job.submit) + e.job.duration for e in rows), default=0)

    together: dict[object, list[JobRow]] = defaultdict(list)
    for each in rows:
        job = each.job
        tally.remarks.update(each.remarks + (_RUNNING,) * each.running)
        if not job.user:
            tally.remarks[f"had no user, and went to {users['']}"] += 1
        if each.open:
            job = replace(job, duration=max(now - (job.start or now) - job.suspended, 0))
        if job.user in users:
            job = replace(job, user=users[job.user])
        each = each if job is each.job else replace(each, job=job)
        together[_call(each)].append(each)
    # Jobs of the same second reach Slurm in the order of their ids, as they once did.
    groups = [sorted(group, key=_numbers) for group in together.values()]
    return map(_submission, sorted(groups, key=lambda group: _numbers(group[0])))


def _rows(lines: list[str], tally: Tally) -> Iterator[JobRow]:
    header, at = None, 0
    clusters: set[str] = set()
    notes: dict[str, None] = {}
    while at < len(lines):
        line, at = lines[at], at + 1
        number = at
        if not line.strip("| \t") or line.startswith("sacct: "):
            continue
        try:
            if is_header(line):
                header = Header(line)
                for columns, effect in _WITHOUT.items():
                    if not header.has(*columns):
                        notes[f"The file has no column {' or '.join(columns)}, so {effect}"] = None
                continue
            if header is None:
                raise Unreadable(why_no_header(line))
            last = min(len(lines), at + _MOST_LINES_OF_A_ROW)
            while at < last and header.continues(line, lines[at]):
                line, at = f"{line}\n{lines[at]}", at + 1
            cells = header.cells(line)
            clusters.update(filter(None, [cells.get("Cluster")]))
            if len(clusters) > 1:
                both = " and ".join(map(quoted, sorted(clusters)))
                raise Unreadable(f"the file has jobs of the clusters {both}. Choose with sacct -M")
            found = row(cells)
        except Unreadable as cause:
            raise tally.refusal(number, cause) from None
        if isinstance(found, str):
            tally.left_out[found] += 1
            continue
        if _NO_ZONE.fullmatch(cells["Submit"]):
            notes["The file's times have no zone, and are read as UTC"] = None
        yield found
    tally.notes.extend(notes)


def _numbers(each: JobRow) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", each.job.id)]


def _call(each: JobRow) -> object:
    """Return what the rows of one call of sbatch have in common."""
    job = each.job
    if job.task is not None:
        return job.id.partition("_")[0], job.user, job.submit, job.eligible, _options(each)
    if "+" in job.id:
        return job.id.partition("+")[0], job.user, job.id.partition("@")[2]
    return job.id, job.user


def _options(each: JobRow) -> tuple[str, ...]:
    job = each.job
    names = {"job-name": job.name, "partition": job.partition, "account": job.account}
    names["qos"] = job.qos
    return (*(f"--{option}={name}" for option, name in names.items() if name), *each.options)


def _submission(rows: list[JobRow]) -> Submission:
    jobs = tuple(each.job for each in rows)
    if len(jobs) == 1 or jobs[0].task is not None:
        return Submission((_options(rows[0]),), jobs)
    return Submission(tuple(map(_options, rows)), _at_once(jobs))


def _at_once(components: tuple[RecordedJob, ...]) -> tuple[RecordedJob, ...]:
    """Slurm makes a het job's records one by one, so their times can differ."""
    submit = min(job.submit for job in components)
    starts = [job.start for job in components if job.start]
    eligible = min([max(job.eligible for job in components), *starts])
    return tuple(replace(job, submit=submit, eligible=eligible) for job in components)
