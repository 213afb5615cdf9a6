"""Read the Standard Workload Format: comments after `;`, and 18 numbers for each job."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from slurmbed.sites.workload import period
from slurmbed.sites.workload.reading import (
    ENDED_BEFORE,
    REPEATED,
    LeftOut,
    Tally,
    Unreadable,
    quoted,
)
from slurmbed.sites.workload.records import Dependency, RecordedJob, Submission, Untold, Workload

_UNTOLD: frozenset[Untold] = frozenset(["gres", "tres", "constraints"])
_FIELDS = 18
_NUMBER = re.compile(r"-?\d{1,10}(?:\.\d*)?")
_NUMBERS = re.compile(rf"(?:{_NUMBER.pattern} ){{17}}{_NUMBER.pattern}")
_START = re.compile(r"\s*;\s*UnixStartTime\s*:\s*(\d{1,10})\s*", re.IGNORECASE)
# A Monday: 2024-01-01T00:00:00 in UTC.
_DEFAULT_START = 1_704_067_200
_CANCELLED = 5
# A file can have a line for each time that a job was swapped in, with or without one for the whole.
_PARTS = (2, 3, 4)
# Where the fields are that tell of a part.
_SUBMIT, _DURATION, _STATUS = 1, 3, 10


def begins(line: str) -> bool:
    return line.startswith(";") or all(map(_NUMBER.fullmatch, line.split()))


def read(lines: Iterable[str], tally: Tally, given: period.Given) -> Workload:
    """Such a file has every job from its first on."""
    tally.notes.append(
        "The Standard Workload Format has no name of a partition, QOS or account, so jobs get the "
        "site's defaults. User 7 is u7"
    )
    origin, jobs = _jobs(lines, tally)
    if not origin:
        tally.notes.append("The file has no UnixStartTime, so it begins on 2024-01-01")
    found: dict[str, Submission] = {}
    for fields in sorted(jobs, key=lambda fields: fields[_SUBMIT]):
        try:
            submission = _submission(fields, origin or _DEFAULT_START, tally)
        except LeftOut as reason:
            tally.left_out[str(reason)] += 1
            continue
        if before := found.get(str(fields[16])):
            submission = _following(submission, before.jobs[0], max(fields[17], 0))
        found[submission.jobs[0].id] = submission
    if not found:
        raise tally.no_job()
    first = next(iter(found.values())).jobs[0].submit
    last = max(submission.jobs[0].end for submission in found.values())
    start, end = period.chosen((first, last), given.start)
    return tally.workload(_from(start, found, tally), (start, end))


def _jobs(lines: Iterable[str], tally: Tally) -> tuple[int, list[list[int]]]:
    """Return the file's start or 0, and the fields of each job."""
    origin = 0
    whole: dict[int, list[int]] = {}
    parts: dict[int, list[list[int]]] = defaultdict(list)
    for number, line in enumerate(lines, 1):
        if not (words := line.partition(";")[0].split()):
            if not origin and (match := _START.fullmatch(line)):
                origin = int(match[1])
            continue
        try:
            fields = _numbers(words)
        except Unreadable as cause:
            raise tally.refusal(number, cause) from None
        if fields[_STATUS] in _PARTS:
            parts[fields[0]].append(fields)
        elif (first := whole.setdefault(fields[0], fields)) != fields:
            raise tally.refusal(number, f"an earlier job has the number {words[0]} too")
        elif first is not fields:
            tally.left_out[REPEATED] += 1
    for job, own in parts.items():
        if job not in whole:
            duration = sum(max(fields[_DURATION], 0) for fields in own)
            whole[job] = own.pop(0)
            whole[job][_DURATION] = duration
        if own:
            tally.left_out["a part of a job that was swapped out"] += len(own)
    return origin, [*whole.values()]


def _numbers(words: list[str]) -> list[int]:
    if len(words) != _FIELDS:
        raise Unreadable(
            f"a job in the Standard Workload Format has {_FIELDS} fields, this one {len(words)}"
        )
    if not _NUMBERS.fullmatch(" ".join(words)):
        field, word = next(pair for pair in enumerate(words, 1) if not _NUMBER.fullmatch(pair[1]))
        raise Unreadable(f"field {field} is {quoted(word)}, not a number of up to ten digits")
    return [*map(round, map(float, words))]


def _submission(fields: list[int], origin: int, tally: Tally) -> Submission:
    """-1 stands for what is unknown."""
    number, submit, wait, duration, got, _, _, asked, limit, kilobytes, status, user = fields[:12]
    cpus = got if got > 0 else asked
    # The wait of a job that was cancelled in the queue is the time until then.
    unstarted = status == _CANCELLED and duration <= 0
    length = {"time of cancellation": wait} if unstarted else {"run time": duration}
    for what, missing in {"submit time": submit, **length, "CPUs": cpus - 1}.items():
        if missing < 0:
            raise LeftOut(f"has no {what}")
    options = [f"--ntasks={cpus}"]
    if kilobytes > 0:
        options.append(f"--mem-per-cpu={math.ceil(kilobytes / 1024)}M")
    if limit > 0:
        options.append(f"--time={math.ceil(limit / 60)}")
    else:
        tally.remarks["had no requested time, and got the partition's limit"] += 1
    submit += origin
    job = RecordedJob(
        id=str(number),
        name="",
        user=f"u{user}" if user >= 0 else "u_unknown",
        account="",
        partition="",
        qos="",
        submit=submit,
        eligible=submit,
        start=submit + wait if wait >= 0 and not unstarted else None,
        duration=max(duration, 0),
        cpus=cpus,
        withdrawn=submit + wait if unstarted else None,
        untold=_UNTOLD,
    )
    return Submission((tuple(options),), (job,))


def _following(submission: Submission, before: RecordedJob, thinking: int) -> Submission:
    """Make a job wait for the end of the one `before`, and for its user's time of `thinking`."""
    (job,) = submission.jobs
    eligible = max(job.submit, before.end + thinking)
    job = job._replace(eligible=min(eligible, job.start or job.withdrawn or eligible))
    return replace(submission, jobs=(job,), after=(Dependency("afterany", before.id, thinking),))


def _from(start: int, found: dict[str, Submission], tally: Tally) -> Iterator[Submission]:
    for submission in found.values():
        (job,) = submission.jobs
        if job.end < start:
            tally.left_out[ENDED_BEFORE] += 1
        elif submission.after and found[submission.after[0].on].jobs[0].end < start:
            yield replace(submission, after=(), begin=job.eligible)
        else:
            yield submission
