"""Read the Standard Workload Format: comments after `;`, and 18 numbers for each job."""

import math
import re
from collections.abc import Iterator

from slurmbed.sites.workload.reading import CANCELLED, REPEATED, Tally, Unreadable, quoted
from slurmbed.sites.workload.records import RecordedJob, Submission

_FIELDS = 18
_NUMBER = re.compile(r"-?\d{1,10}(?:\.\d*)?")
_START = re.compile(r"\s*;\s*UnixStartTime\s*:\s*(\d{1,10})\s*", re.IGNORECASE)
# A Monday: 2024-01-01T00:00:00 in UTC.
_DEFAULT_START = 1_704_067_200
_CANCELLED = 5
# Besides a line for the whole job, a file can have one for each time that it was swapped in.
_PARTS = (2, 3, 4)


def begins(line: str) -> bool:
    return line.startswith(";") or all(map(_NUMBER.fullmatch, line.split()))


def read(lines: list[str], tally: Tally) -> Iterator[Submission]:
    tally.notes.append(
        "The Standard Workload Format names no partition, QOS or account, so jobs get the site's "
        "defaults. User 7 is u7"
    )
    origin = next((int(match[1]) for match in map(_START.fullmatch, lines) if match), 0)
    if not origin:
        tally.notes.append("The file has no UnixStartTime, so it begins on 2024-01-01")
    seen: dict[str, Submission] = {}
    for number, line in enumerate(lines, 1):
        if not (words := line.partition(";")[0].split()):
            continue
        try:
            found = _submission(_numbers(words), origin or _DEFAULT_START, tally)
        except Unreadable as cause:
            raise tally.refusal(number, cause) from None
        if isinstance(found, str):
            tally.left_out[found] += 1
        elif (first := seen.setdefault(found.jobs[0].id, found)) is found:
            yield found
        elif first == found:
            tally.left_out[REPEATED] += 1
        else:
            raise tally.refusal(number, f"an earlier job has the number {words[0]} too")


def _numbers(words: list[str]) -> list[int]:
    if len(words) != _FIELDS:
        raise Unreadable(
            f"a job in the Standard Workload Format has {_FIELDS} fields, this one {len(words)}"
        )
    for field, word in enumerate(words, 1):
        if not _NUMBER.fullmatch(word):
            raise Unreadable(f"field {field} is {quoted(word)}, not a number of up to ten digits")
    return [round(float(word)) for word in words]


def _submission(fields: list[int], origin: int, tally: Tally) -> Submission | str:
    """-1 stands for what is unknown."""
    number, submit, wait, duration, got, _, _, asked, limit, kilobytes, status, user = fields[:12]
    cpus = got if got > 0 else asked
    if status in _PARTS:
        return "a part of a job that was swapped out"
    if status == _CANCELLED and duration <= 0:
        return CANCELLED
    for what, missing in {"submit time": submit, "run time": duration, "CPUs": cpus - 1}.items():
        if missing < 0:
            return f"has no {what}"
    options = [f"--ntasks={cpus}"]
    if kilobytes > 0:
        options.append(f"--mem-per-cpu={math.ceil(kilobytes / 1024)}M")
    if limit > 0:
        options.append(f"--time={math.ceil(limit / 60)}")
    else:
        tally.remarks["had no requested time, and got the partition's limit"] += 1
    if fields[16] > 0:
        tally.remarks["followed another job. The replay keeps the recorded submit time"] += 1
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
        start=submit + wait if wait >= 0 else None,
        duration=duration,
        cpus=cpus,
    )
    return Submission((tuple(options),), (job,))
