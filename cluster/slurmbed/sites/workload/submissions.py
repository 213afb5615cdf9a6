"""Gather jobs into the calls of sbatch that made them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from slurmbed.sites.workload import arrays
from slurmbed.sites.workload.dependencies import Dependencies, Waiting, begin
from slurmbed.sites.workload.reading import Tally
from slurmbed.sites.workload.records import RecordedJob, Submission
from slurmbed.sites.workload.rows import JobRow

_JOB = attrgetter("job")
_NOTHING = Waiting()
_INFERRED = (
    "had a throttle (--array=...%N) that no column tells. It is taken from the tasks' Eligible "
    "and the most that ran at once"
)


def submissions(rows: Sequence[JobRow], start: int, tally: Tally) -> Iterator[Submission]:
    """Yield them in the order of `rows`, which is that of the ids. The period begins at `start`."""
    dependencies = Dependencies(rows)
    for _, numbered in groupby(rows, attrgetter("number")):
        for call in _calls([*numbered]):
            if call[0].job.task is not None:
                yield from _array(call, dependencies, start, tally)
                continue
            # Only a het job's first component has a dependency.
            first, *others = _at_once(call) if len(call) > 1 else call
            first, waiting = _waiting(first, dependencies)
            jobs = (first.job, *map(_JOB, others))
            options = (_options(first), *map(_options, others))
            yield _submission(options, jobs, begin(first, waiting), waiting)


def _calls(numbered: list[JobRow]) -> Iterable[list[JobRow]]:
    if len(numbered) == 1:
        return (numbered,)
    calls = defaultdict(list)
    for row in numbered:
        calls[_call(row.job)].append(row)
    return calls.values()


def _call(job: RecordedJob) -> object:
    """Return what the jobs of one call of sbatch have in common, besides their number."""
    if job.task is not None:
        return job.id if "@" in job.id else (job.user, job.submit)
    return (job.user, job.id.partition("@")[2]) if "+" in job.id else job.id


def _waiting(row: JobRow, dependencies: Dependencies) -> tuple[JobRow, Waiting]:
    """Return what a job waits for, and its row with the Eligible of that if the file has none."""
    job = row.job
    if not (row.timing.dependency or row.follows) or (job.held and not job.earlier):
        return row, _NOTHING
    waiting = dependencies.of(row)
    if job.eligible == job.submit < waiting.met:
        eligible = int(min(waiting.met, job.start or job.end))
        held = job.withdrawn is not None and waiting.met > job.withdrawn
        row = row._replace(job=job._replace(eligible=eligible, held=held))
    return row, waiting


def _submission(
    components: tuple[tuple[str, ...], ...],
    jobs: tuple[RecordedJob, ...],
    not_before: int | None,
    waiting: Waiting,
    throttle: int | None = None,
) -> Submission:
    return Submission(components, jobs, not_before, waiting.after, waiting.singleton, throttle)


def _array(
    call: list[JobRow], dependencies: Dependencies, start: int, tally: Tally
) -> Iterator[Submission]:
    """Yield an array with a throttle as one, and any other as one for each kind of its tasks."""
    tasks = [_waiting(row, dependencies) for row in call]
    if throttled := _throttled(tasks, start, tally):
        yield throttled
        taken = {job.task for job in throttled.jobs}
        tasks = [(row, waiting) for row, waiting in tasks if row.job.task not in taken]
    kinds = defaultdict(list)
    for row, waiting in tasks:
        options = _options(row)
        kinds[options, begin(row, waiting), waiting[:2], _is_held(row.job)].append(row.job)
    for (options, not_before, (after, singleton), _), jobs in kinds.items():
        yield Submission((options,), tuple(jobs), not_before, after, singleton)


def _throttled(tasks: list[tuple[JobRow, Waiting]], start: int, tally: Tally) -> Submission | None:
    """Return an array's tasks if it had a throttle, but for those that something else held."""
    free = [(row, waiting) for row, waiting in tasks if not _is_held(row.job)]
    if not free:
        return None
    first, waiting = min(free, key=lambda task: task[0].job.first_eligible)
    # Before the period, the tasks that made room are missing.
    since = max(first.job.first_eligible, start)
    late = {time for task in free if (time := begin(*task)) and time > since}
    stated = arrays.stated_throttle(row for row, _ in tasks)
    if not (late or stated):
        return None
    runs = arrays.Runs([row.job for row, _ in tasks])
    if not (throttle := arrays.throttle(runs, stated, late)):
        return None
    jobs = []
    for row, _ in tasks:
        job = row.job
        if job.withdrawn and runs.during(job.withdrawn - 1, job.withdrawn) >= throttle:
            jobs.append(job._replace(held=True, eligible=job.withdrawn))
        elif not _is_held(job):
            jobs.append(job)
    if throttle != stated:
        tally.remarks[_INFERRED] += len(jobs)
    options = _usual_options([row for row, _ in free])
    return _submission((options,), tuple(jobs), begin(first, waiting), waiting, throttle)


def _is_held(job: RecordedJob) -> bool:
    return job.held and not job.earlier


def _usual_options(rows: list[JobRow]) -> tuple[str, ...]:
    """Return the request of most tasks that ran. What tasks got differs with their nodes."""
    ran = [row for row in rows if row.job.withdrawn is None] or rows
    options = Counter(map(_options, ran)).most_common(1)[0][0]
    partitions = dict.fromkeys(name for row in rows for name in row.job.partition.split(","))
    listed = f"--partition={','.join(filter(None, partitions))}"
    return tuple(listed if o.startswith("--partition=") and "," not in o else o for o in options)


def _options(row: JobRow) -> tuple[str, ...]:
    return (f"--job-name={row.job.name}", *row.options) if row.job.name else row.options


def _at_once(components: list[JobRow]) -> list[JobRow]:
    """Slurm makes a het job's records one by one, so their times can differ."""
    jobs = [row.job for row in components]
    submit = min(job.submit for job in jobs)
    limits = filter(None, (job.start or job.withdrawn for job in jobs))
    eligible = min([max(job.eligible for job in jobs), *limits])
    held = any(job.held for job in jobs) and all(job.withdrawn for job in jobs)
    return [
        row._replace(job=row.job._replace(submit=submit, eligible=eligible, held=held))
        for row in components
    ]
