"""Read the output of `sacct -P` or `sacct -p`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from slurmbed.sites.workload import history
from slurmbed.sites.workload.columns import Cells, Header, is_header, why_no_header
from slurmbed.sites.workload.reading import Tally, Unreadable, quoted
from slurmbed.sites.workload.records import RecordedJob, Submission
from slurmbed.sites.workload.rows import JobRow, read_row
from slurmbed.sites.workload.users import stand_ins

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
    for row in _rows(lines, tally):
        by_id[row.job.id].append(row)
    rows = [row for same in by_id.values() for row in history.jobs(same, tally)]
    users = stand_ins(row.job.user for row in rows)
    if renamed := [f"{quoted(old)} is {new}" for old, new in users.items() if old]:
        more = f", and {len(renamed) - 5:,} more" if len(renamed) > 5 else ""
        tally.notes.append(f"Not every user has a Unix name: {', '.join(renamed[:5])}{more}")
    # The file is at least as late as everything in it.
    now = max(((row.job.start or row.job.submit) + row.job.duration for row in rows), default=0)

    together: dict[object, list[JobRow]] = defaultdict(list)
    for row in rows:
        job = row.job
        tally.remarks.update(row.remarks)
        if row.running:
            tally.remarks[_RUNNING] += 1
        if not job.user:
            tally.remarks[f"had no user, and went to {users['']}"] += 1
        if row.open:
            job = replace(job, duration=max(now - (job.start or now) - job.suspended, 0))
        if job.user in users:
            job = replace(job, user=users[job.user])
        row = row if job is row.job else replace(row, job=job)
        together[_call(row)].append(row)
    # Jobs of the same second reach Slurm in the order of their ids, as they once did.
    groups = [sorted(group, key=_numbers) for group in together.values()]
    return map(_submission, sorted(groups, key=lambda group: _numbers(group[0])))


def table(lines: list[str], tally: Tally, *, strict: bool = True) -> Iterator[tuple[int, Cells]]:
    """Yield each row's line and cells. Raise SpecError at one that cannot be read.

    Unless `strict`, the tally notes such a row instead, and the cells include the job's texts.
    """
    header, at = None, 0
    while at < len(lines):
        line, at = lines[at], at + 1
        number = at
        if not line.strip("| \t") or line.startswith("sacct: "):
            continue
        try:
            if is_header(line):
                header = Header(line, texts=not strict)
                for columns, effect in _WITHOUT.items():
                    note = f"The file has no column {' or '.join(columns)}, so {effect}"
                    if not header.has(*columns) and note not in tally.notes:
                        tally.notes.append(note)
                continue
            if header is None:
                raise Unreadable(why_no_header(line))
            last = min(len(lines), at + _MOST_LINES_OF_A_ROW)
            while at < last and header.continues(line, lines[at]):
                line, at = f"{line}\n{lines[at]}", at + 1
            yield number, header.cells(line)
        except Unreadable as cause:
            if strict:
                raise tally.refusal(number, cause) from None
            tally.unreadable.append(f"line {number}: {cause}")


def _rows(lines: list[str], tally: Tally) -> Iterator[JobRow]:
    clusters: set[str] = set()
    has_no_zone = False
    for number, cells in table(lines, tally):
        try:
            clusters.update(filter(None, [cells.get("Cluster")]))
            if len(clusters) > 1:
                both = " and ".join(map(quoted, sorted(clusters)))
                raise Unreadable(f"the file has jobs of the clusters {both}. Choose with sacct -M")
            found = read_row(cells)
        except Unreadable as cause:
            raise tally.refusal(number, cause) from None
        if isinstance(found, str):
            tally.left_out[found] += 1
            continue
        has_no_zone = has_no_zone or bool(_NO_ZONE.fullmatch(cells["Submit"]))
        yield found
    if has_no_zone:
        tally.notes.append("The file's times have no zone, and are read as UTC")


def _numbers(row: JobRow) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", row.job.id)]


def _call(row: JobRow) -> object:
    """Return what the rows of one call of sbatch have in common."""
    job = row.job
    if job.task is not None:
        return job.id.partition("_")[0], job.user, job.submit, job.eligible, _options(row)
    if "+" in job.id:
        return job.id.partition("+")[0], job.user, job.id.partition("@")[2]
    return job.id, job.user


def _options(row: JobRow) -> tuple[str, ...]:
    job = row.job
    names = {"job-name": job.name, "partition": job.partition, "account": job.account}
    names["qos"] = job.qos
    return (*(f"--{option}={name}" for option, name in names.items() if name), *row.options)


def _submission(rows: list[JobRow]) -> Submission:
    jobs = tuple(row.job for row in rows)
    if len(jobs) == 1 or jobs[0].task is not None:
        return Submission((_options(rows[0]),), jobs)
    return Submission(tuple(map(_options, rows)), _at_once(jobs))


def _at_once(components: tuple[RecordedJob, ...]) -> tuple[RecordedJob, ...]:
    """Slurm makes a het job's records one by one, so their times can differ."""
    submit = min(job.submit for job in components)
    starts = [job.start for job in components if job.start]
    eligible = min([max(job.eligible for job in components), *starts])
    return tuple(replace(job, submit=submit, eligible=eligible) for job in components)
