"""The requests whose fate differs between two sides."""

import re
from collections.abc import Collection, Mapping

from slurmbed.sites.rehearse.differences import OUTCOMES, Behaviour, Fate, grouped
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest

MESSAGE = "message"


def compare(
    old: Mapping[JobRequest, Answer],
    new: Mapping[JobRequest, Answer],
    unsteady: Collection[str] = (),
) -> dict[JobRequest, Behaviour]:
    """Return the rows by groups, the worst for users first. The `unsteady` fields do not count."""
    rows = {}
    for request in (request for request in new if request in old):
        before, after = old[request].fate, new[request].fate
        keys = [key for key in differing(before, after) if key not in unsteady]
        if MESSAGE in unsteady and _wording(before) != _wording(after):
            keys.append(MESSAGE)
        if keys or (before.outcome, before.reason) != (after.outcome, after.reason):
            rewritten = tuple(key for key in keys if key != MESSAGE)
            kind = "modification " if request.update else ""
            summary = kind + _summary(before, after, rewritten)
            rows[request] = Behaviour(summary, request.user, str(request), before, after, rewritten)
    sizes = {summary: len(group) for summary, group in grouped(rows.values()).items()}

    def rank(item: tuple[JobRequest, Behaviour]) -> tuple[object, ...]:
        row = item[1]
        worse = OUTCOMES.index(row.new.outcome) - OUTCOMES.index(row.old.outcome)
        words = [(len(word), word) for word in item[0].argv]
        return worse <= 0, worse == 0, -worse, -sizes[row.summary], row.summary, len(words), words

    return dict(sorted(rows.items(), key=rank))


def differing(one: Fate, other: Fate) -> list[str]:
    """Return the job's fields that differ, and MESSAGE if that does."""
    keys = [*dict.fromkeys([*one.job, *other.job])] if one.job and other.job else []
    if ("Exclusive" in one.job) != ("Exclusive" in other.job) and _sharing(one) == _sharing(other):
        keys = [key for key in keys if key not in ("OverSubscribe", "Exclusive")]
    if ("Billing" in one.job) != ("Billing" in other.job):
        # Only some releases show it for a job that waits.
        keys = [key for key in keys if key != "Billing"]
    if not one.outcome == other.outcome == "accepted":
        # Slurm works these out as a job starts.
        keys = [key for key in keys if key not in ("NumNodes", "NumCPUs", "NumTasks", "Billing")]
    found = [key for key in keys if one.job.get(key) != other.job.get(key)]
    return found if one.message == other.message else [*found, MESSAGE]


def _sharing(fate: Fate) -> str | None:
    """Return OverSubscribe as the releases show it that have no field Exclusive."""
    shared, whole = fate.job.get("OverSubscribe"), fate.job.get("Exclusive")
    if whole == "NO":
        return "YES" if shared == "YES" else "OK"
    return "NO" if whole == "NODE" else whole or shared


def _wording(fate: Fate) -> str:
    return re.sub(r"\d+", "N", fate.message)


def without_numbers(text: str) -> str:
    """Return a text with N for each number that is no part of a name."""
    return re.sub(r"(?<![A-Za-z\d])\d+(?![A-Za-z\d])", "N", text)


def _summary(old: Fate, new: Fate, rewritten: Collection[str]) -> str:
    before, after = (without_numbers(str(fate)) for fate in (old, new))
    if before != after:
        return f"was {before}, now {after}"
    if rewritten:
        return f"rewritten, with another {', '.join(rewritten)}"
    return f"{after}, with another message"
