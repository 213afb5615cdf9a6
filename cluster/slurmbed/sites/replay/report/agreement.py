"""How near the replayed waits are to the recorded ones."""

from slurmbed.sites.replay.figures import summary
from slurmbed.sites.replay.report.causes import explain
from slurmbed.sites.replay.report.comparison import ALL, Comparison, Key
from slurmbed.sites.replay.report.results import Agreement, Closeness, Error

# A replayed wait is close to the recorded one if it is within either of these.
CLOSE_SECONDS, CLOSE_SHARE = 600, 0.1
# Agreement is poor if fewer jobs are close, or if the mean or the 95th percentile is off by more
# than that share and so many scheduling intervals.
ENOUGH = 0.9
_INTERVALS = 2


def agreement(comparison: Comparison) -> Agreement | None:
    """Return None if the file has no starts. Partitions are from the largest down."""
    if not comparison.recorded:
        return None
    then = [result.wait for result in comparison.recorded.results]
    now = [result.wait for result in (comparison.old or comparison.new).results]
    results = (comparison.old or comparison.new).results
    start = comparison.window[0]

    def is_close(at: int, recorded: int) -> bool:
        # What a job had waited before the period is copied, and so earns no tolerance.
        own = recorded - max(start - comparison.jobs[at].eligible, 0)
        wait = None if results[at].lost else now[at]
        return wait is not None and abs(wait - recorded) <= max(CLOSE_SECONDS, CLOSE_SHARE * own)

    far = {at for at, wait in enumerate(then) if wait is not None and not is_close(at, wait)}

    def closeness(key: Key) -> Closeness:
        members = [at for at in comparison.members[key] if then[at] is not None]
        both = [at for at in members if now[at] is not None]
        recorded, replayed = (summary("wait", [side[at] for at in both]) for side in (then, now))
        mean, p95 = (Error(recorded[name], replayed[name]) for name in ("wait.mean", "wait.p95"))
        differing = [at for at in members if at in far]
        close = 1 - len(differing) / len(members) if members else None
        slack = _INTERVALS * comparison.interval
        poor = (close is not None and close < ENOUGH) or _off(mean, slack) or _off(p95, slack)
        if poor and not differing:
            differing = [at for at in both if abs((now[at] or 0) - (then[at] or 0)) > slack]
        first = explain(comparison, differing, slack, skewed=_off(mean, slack)) if poor else None
        return Closeness(key[1], len(members), mean, p95, close, poor, first)

    partitions = [closeness(key) for key in comparison.members if key[0] == "partition"]
    partitions.sort(key=lambda partition: (-partition.jobs, partition.name))
    return Agreement("old" if comparison.old else "new", closeness(ALL), tuple(partitions))


def _off(error: Error, slack: int) -> bool:
    return abs(error.difference or 0) > max(slack, CLOSE_SHARE * (error.recorded or 0))
