"""Time limits that an operator raised. sacct has only the last, which Slurm might not admit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from slurmbed.model.site.accounts import lineage
from slurmbed.model.site.dumps import Limits
from slurmbed.model.site.exported import Exports
from slurmbed.sites.workload.asked import by_name
from slurmbed.sites.workload.records import Submission
from slurmbed.slurm_text import times
from slurmbed.slurm_text.records import Fields

# Gives the most minutes that a job could ask for, by its partition, QOS, account and user.
Longest = Callable[[str, str, str, str], float]


def longest_at(partitions: dict[str, Fields], exports: Exports | None) -> Longest:
    """`partitions` are as scontrol showed them. Give `exports` only if the site enforces them."""
    all_qos = (exports.qos if exports else None) or {}
    entries = exports.dump.associations if exports else ()
    associations = {(entry.account, entry.user): entry.limits for entry in entries}
    parents = exports.dump.parents if exports else {}

    def in_order(partition: Fields, own: Limits, account: str, user: str) -> Iterator[Limits]:
        both = all_qos.get(partition.get("QoS", "").lower(), {}), own
        yield from reversed(both) if "overpartqos" in own.get("flags", "").lower() else both
        yield associations.get((account, user), {})
        yield from (associations.get((name, ""), {}) for name in lineage(account, parents))

    @cache
    def longest(partition: str, qos: str, account: str, user: str) -> float:
        fields, own = partitions.get(partition, {}), all_qos.get(qos.lower(), {})
        ranked = in_order(fields, own, account.lower(), user.lower())
        walls = (text for one in ranked for key, text in one.items() if key.startswith("maxwall"))
        most = _minutes(next(walls, ""))
        if "partitiontimelimit" in own.get("flags", "").lower():
            return most
        return min(most, _minutes(fields.get("MaxTime", "")))

    return longest


def as_submitted(submission: Submission, longest: Longest) -> Submission:
    """Return it with the limit that it first had, if it ran and that was `raised` later.

    That is the limit on its command line, or else the longest that the site admitted.
    """
    job, options = submission.jobs[0], submission.components[0]
    if len(submission.components) > 1 or job.withdrawn is not None:
        return submission
    first = job.typed_limit or longest(job.partition, job.qos, job.account, job.user)
    if first == math.inf or not (last := by_name(options).get("time")) or first >= _minutes(last):
        return submission
    kept = (option for option in options if not option.startswith("--time="))
    return replace(submission, components=((*kept, f"--time={first}"),), raised=last)


def _minutes(text: str) -> float:
    minutes = int(text) if text.isdecimal() else times.minutes(text)
    return minutes or math.inf
