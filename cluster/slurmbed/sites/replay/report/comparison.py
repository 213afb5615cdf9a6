"""Take the figures of each group of jobs, on each side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache

from slurmbed.sites.replay.figures import COUNTS, GROUPINGS, SIZES, Figures, size, summary
from slurmbed.sites.replay.records import Schedule, UnknownRequests
from slurmbed.sites.replay.report.noise import Noise
from slurmbed.sites.replay.report.outcomes import Outcomes, Waits, cpus_held, length
from slurmbed.sites.replay.report.results import Group, Result
from slurmbed.sites.workload.records import Workload

# A group's `by` and `name`.
Key = tuple[str, str]
ALL: Key = ("", "")
_NAMELESS = tuple((by, "(none)") for by in GROUPINGS[:3])
# A record cannot have these, or does not tell them as a replay does.
_UNRECORDED = ("refused", "preempted", "timed_out")


class _Columns:
    """What the figures need of a side: a list of each by job, and the CPU seconds by group."""

    def __init__(self, side: Outcomes, keys: Sequence[tuple[Key, ...]], window: tuple[int, int]):
        self.schedule = side.schedule
        self.waits = [result.wait for result in side.results]
        self.slowdowns = [result.slowdown for result in side.results]
        self.fates = [*map(_fate, side.results)]
        first, last = window
        self.busy: dict[Key, float] = defaultdict(float)
        for result, own in zip(side.results, keys, strict=True):
            for run in result.history:
                used = cpus_held(run) * max(min(run.end, last) - max(run.start, first), 0)
                for key in _moved(own[:3], result.partition, result.qos, result.account) + own[3:]:
                    self.busy[key] += used


class Comparison:
    """The sides of a replay, and the groups that its jobs fall into.

    A job is in the same groups on every side, so that their waits are of the same jobs. Its CPUs
    count where it ran on that side, or a partition could be more than full.
    """

    def __init__(
        self,
        workload: Workload,
        new: Schedule,
        old: Schedule | None,
        controls: Sequence[Schedule],
    ) -> None:
        self.workload = workload
        self.jobs = jobs = workload.jobs
        first, last = workload.period
        self.window = first, max(last, first + 1)
        waits = Waits(workload, [new, old] if old else [new])
        self.new = waits.replayed(new)
        self.old = waits.replayed(old) if old else None
        known = any(job.start is not None for job in jobs)
        self.recorded = waits.recorded(old or new) if known else None
        named = {"recorded": self.recorded, "old": self.old, "new": self.new}
        self.sides = {name: side for name, side in named.items() if side}
        # A new side with slower timers must not excuse its own delays.
        self.interval = (old or new).site.interval

        keys = [self._keys_of(at) for at in range(len(jobs))]
        self.members: dict[Key, list[int]] = defaultdict(list)
        for at, own in enumerate(keys):
            for key in own:
                self.members[key].append(at)
        self._columns = {
            name: _Columns(side, keys, self.window) for name, side in self.sides.items()
        }
        self.controls = [_Columns(waits.replayed(one), keys, self.window) for one in controls]
        self.unknown = tuple(dict.fromkeys((*new.unknown, *(old.unknown if old else ()))))
        self._depending = {unknown: self._jobs_in(unknown.partitions) for unknown in self.unknown}
        self._noise = None
        if self.old and controls:
            old_side, results = self._columns["old"], zip(jobs, self.old.results, strict=True)
            self._noise = Noise(
                [side.waits for side in (old_side, *self.controls)],
                old_side.slowdowns,
                [length(job, one.history[-1] if one.start else None) for job, one in results],
                [own[0] for own in keys],
                self.interval,
                self.window[1] - self.window[0],
            )

    def groups(self) -> Iterator[Group]:
        """All jobs first. Sizes are in their order, and other groups from the largest down."""
        keys = {key for side in self._columns.values() for key in side.busy} | set(self.members)

        def place(key: Key) -> tuple[int, int, str]:
            by, name = key
            rank = list(SIZES).index(name) if by == "size" else -len(self.members.get(key, ()))
            return ("", *GROUPINGS).index(by), rank, name

        return map(self._group, sorted(keys, key=place))

    def unknown_of(self, members: Sequence[int]) -> list[UnknownRequests]:
        """Return what the record does not tell, of all that these jobs depend on."""
        return [
            unknown for unknown, jobs in self._depending.items() if not jobs.isdisjoint(members)
        ]

    def unknown_in(self, key: Key) -> list[UnknownRequests]:
        """A group's figures depend on its own jobs, and on those whose CPUs count for it."""
        own = self.unknown_of(self.members.get(key, ()))
        by, name = key
        return [
            one
            for one in self.unknown
            if one in own or (by == "partition" and name in one.partitions)
        ]

    def _jobs_in(self, partitions: Iterable[str]) -> set[int]:
        named = set(partitions)
        touches = cache(lambda names: not named.isdisjoint(names.split(",")))
        sides = zip(self.jobs, self.new.results, (self.old or self.new).results, strict=True)
        return {at for at, each in enumerate(sides) if any(touches(one.partition) for one in each)}

    def _group(self, key: Key) -> Group:
        members, columns = self.members.get(key, []), self._columns
        new, old = columns["new"].waits, columns.get("old", columns["new"]).waits
        compared = [at for at in members if new[at] is not None and old[at] is not None]
        sides = {name: self._figures(of, key, members, compared) for name, of in columns.items()}
        bounds = None
        if (before := sides.get("old")) and self._noise:
            draws = [before, *(self._figures(of, key, members, compared) for of in self.controls)]
            bounds = self._noise.bounds(draws, compared)
        recorded = sides["recorded"] | dict.fromkeys(_UNRECORDED) if self.recorded else None
        unknown = tuple(dict.fromkeys(one.kind for one in self.unknown_in(key)))
        counts = len(members), len(compared)
        return Group(*key, *counts, sides["new"], before, recorded, bounds, unknown)

    def _figures(
        self, side: _Columns, key: Key, members: list[int], compared: list[int]
    ) -> Figures:
        schedule = side.schedule
        cpus = schedule.partition_cpus.get(key[1]) if key[0] == "partition" else schedule.site.cpus
        seconds = self.window[1] - self.window[0]
        fates = Counter(map(side.fates.__getitem__, members))
        return {
            **summary("wait", map(side.waits.__getitem__, compared)),
            **summary("slowdown", map(side.slowdowns.__getitem__, compared)),
            "utilisation": side.busy.get(key, 0) / (cpus * seconds) if cpus else None,
            **{name: fates[name.replace("_", " ")] for name in COUNTS},
        }

    def _keys_of(self, at: int) -> tuple[Key, ...]:
        job, old, new = self.jobs[at], (self.old or self.new).results[at], self.new.results[at]
        named = _moved(
            _NAMELESS,
            job.partition or old.partition or new.partition,
            job.qos or old.qos or new.qos,
            job.account or old.account or new.account,
        )
        return (*named, ALL, ("size", size(job.cpus)), ("user", job.user))


@lru_cache(maxsize=1 << 16)
def _moved(keys: tuple[Key, ...], partition: str, qos: str, account: str) -> tuple[Key, ...]:
    """Return the `keys` of a partition, a QOS and an account, with those names that are given."""
    # Slurm ignores the case of an account and of a QOS.
    given = zip(keys, (partition, qos.lower(), account.lower()), strict=True)
    return tuple((by, name or other) for (by, other), name in given)


def _fate(result: Result) -> str:
    """A job that was requeued or suspended was preempted too, though it went on to complete."""
    runs = result.history
    interrupted = result.fate == "completed" and runs and (len(runs) > 1 or runs[0].suspended)
    return "preempted" if interrupted else result.fate
