"""Read the output of `sacct -P` or `sacct -p`."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from slurmbed.sites.workload import arrays, history, period
from slurmbed.sites.workload.columns import Cells, Header, is_header, why_no_header
from slurmbed.sites.workload.queue import waiting_requests
from slurmbed.sites.workload.reading import ENDED_BEFORE, LeftOut, Tally, Unreadable, quoted
from slurmbed.sites.workload.records import Workload
from slurmbed.sites.workload.rows import RUNAWAY, JobRow, RowReader
from slurmbed.sites.workload.submissions import submissions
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
    ("ReqTRES", "AllocTRES", "ReqGRES", "AllocGRES"): "only a command line can tell of GPUs",
    ("ReqTRES", "AllocTRES", "ReqMem"): "jobs get the default memory",
}
_RUNNING = "had not ended. The replay runs such a job for as long as it had run"
_NO_ZONE = re.compile(r"[\d-]+[T ][\d:.]+")
_NUMBER_IN_QUEUE = re.compile(r"JobId=(\d{1,10})")
_MOST_LINES_OF_A_ROW = 10_000


def read(
    lines: Iterable[str],
    tally: Tally,
    given: period.Given,
    outages_known: bool,
    queue: str,
) -> Workload:
    rows = history.distinct(
        arrays.expanded(_rows(lines, tally, waiting_requests(queue)), tally), tally
    )
    if given.period:
        rows = _without_runaways(rows, queue, given.period[0], tally)
    if not rows:
        raise tally.no_job()
    # The file is at least as late as everything in it.
    now = max([row.end or row.job.end for row in rows])
    if given.period and any(row.running and not row.open for row in rows):
        # The time for which a job has run tells better when the export was made.
        given = given._replace(period=(given.period[0], now))
    start, end = period.find([*map(_life, rows)], now, given, tally)

    users = _users(rows, tally)
    kept = []
    for row in rows:
        if row.end is not None and row.end < start:
            tally.left_out[ENDED_BEFORE] += 1
            continue
        if row.end is None or row.job.withdrawn is not None:
            row = _closed(row, now, end)
        if row.job.user in users:
            row = row._replace(job=row.job._replace(user=users[row.job.user]))
        kept.append(row)
    jobs = history.jobs(kept, tally, outages_known)
    tally.remarks.update(chain.from_iterable(row.remarks for row in jobs))
    return tally.workload(submissions(jobs, start, tally), (start, end))


def table(lines: Iterable[str], tally: Tally) -> Iterator[Cells]:
    """Yield each row's cells. The tally notes a row that cannot be read."""
    return (header.cells(parts) for _, header, parts in _split(lines, tally, strict=False))


def _split(
    lines: Iterable[str], tally: Tally, *, strict: bool
) -> Iterator[tuple[int, Header, list[str]]]:
    """Yield each row's line, header and parts. If `strict`, raise SpecError at a damaged one."""
    header, rest = None, (pair for pair in enumerate(lines, 1) if pair[1].strip("| \t"))
    following = next(rest, None)
    while following:
        (number, line), following = following, next(rest, None)
        if line.startswith("sacct: "):
            continue
        try:
            if is_header(line):
                header = Header(line)
                _note_missing(header, tally)
                continue
            if header is None:
                raise Unreadable(why_no_header(line))
            last = number + _MOST_LINES_OF_A_ROW
            while following and following[0] < last and header.continues(line, following[1]):
                line, following = f"{line}\n{following[1]}", next(rest, None)
            yield number, header, header.parts(line)
        except Unreadable as cause:
            if not strict:
                tally.unreadable.append(f"line {number}: {cause}")
            elif isinstance(cause, LeftOut):
                tally.left_out[str(cause)] += 1
            else:
                raise tally.refusal(number, cause) from None


def _note_missing(header: Header, tally: Tally) -> None:
    tally.has_eligible = tally.has_eligible or header.has("Eligible")
    for columns, effect in _WITHOUT.items():
        note = f"The file has no column {' or '.join(columns)}, so {effect}"
        if not header.has(*columns) and note not in tally.notes:
            tally.notes.append(note)


def _rows(lines: Iterable[str], tally: Tally, queued: Mapping[str, str]) -> Iterator[JobRow]:
    clusters: set[str] = set()
    reader, has_no_zone = None, False
    for number, header, parts in _split(lines, tally, strict=True):
        if reader is None or reader.header is not header:
            reader, pick = RowReader(header, queued), header.picker("Cluster", "Submit")
        try:
            cluster, submit = pick(parts)
            if cluster not in clusters:
                clusters.add(cluster)
                _check_one(clusters)
            yield reader.read(parts)
            if not has_no_zone and ":" in submit:
                has_no_zone = bool(_NO_ZONE.fullmatch(submit.strip()))
        except LeftOut as reason:
            tally.left_out[str(reason)] += 1
        except Unreadable as cause:
            raise tally.refusal(number, cause) from None
    if has_no_zone:
        tally.notes.append("The file's times have no zone, and are read as UTC")


def _check_one(clusters: set[str]) -> None:
    if len(names := sorted({*map(str.strip, clusters)} - {""})) > 1:
        both = " and ".join(map(quoted, names))
        raise Unreadable(f"the file has jobs of the clusters {both}. Choose with sacct -M")


def _without_runaways(rows: list[JobRow], queue: str, start: int, tally: Tally) -> list[JobRow]:
    """Leave out the unended jobs from before `start` that the controller's queue does not have."""
    known = {*map(int, _NUMBER_IN_QUEUE.findall(queue))}
    unended = [row for row in rows if row.end is None]
    recent = [row.number in known for row in unended if row.job.submit >= start]
    # A queue that lacks the others too is of another time, or PrivateData hid a part of it.
    if sum(recent) < 0.9 * len(recent) or not any(row.number in known for row in unended):
        return rows
    kept = [row for row in rows if row.end or row.job.submit >= start or row.number in known]
    if len(kept) < len(rows):
        tally.left_out[RUNAWAY] += len(rows) - len(kept)
    return kept


def _life(row: JobRow) -> period.Life:
    job = row.job
    start = math.inf if job.withdrawn else job.start or job.eligible
    return period.Life(row.number, job.submit, job.user, start, row.end)


def _users(rows: list[JobRow], tally: Tally) -> dict[str, str]:
    """Return a name for each user who needs another, and note that."""
    users = stand_ins(row.job.user for row in rows)
    if renamed := [f"{quoted(old)} is {new}" for old, new in users.items() if old]:
        more = f", and {len(renamed) - 5:,} more" if len(renamed) > 5 else ""
        tally.notes.append(f"Not every user has a Unix name: {', '.join(renamed[:5])}{more}")
    if "" in users:
        tally.remarks[f"had no user, and went to {users['']}"] += sum(not r.job.user for r in rows)
    return users


def _closed(row: JobRow, now: int, end: int) -> JobRow:
    """Give a job that still ran its time until `now`, and withdraw one that still waited."""
    job = row.job
    if job.withdrawn is not None:
        withdrawn = max(now, end) if row.waiting else job.withdrawn
        held = job.held or job.eligible > withdrawn
        eligible = withdrawn if held else job.eligible
        if (withdrawn, eligible) == (job.withdrawn, job.eligible) and held == job.held:
            return row
        return row._replace(job=job._replace(withdrawn=withdrawn, held=held, eligible=eligible))
    if row.open:
        job = job._replace(duration=max(now - (job.start or now) - job.suspended, 0))
    return row._replace(job=job, remarks=(*row.remarks, _RUNNING))
