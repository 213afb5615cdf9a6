"""Take the figures of each group of jobs, on each side."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from slurmbed.sites.replay.figures import COUNTS, GROUPINGS, NAMES, SIZES, Figures, size, summary
from slurmbed.sites.replay.records import RecordedJob, Run, Schedule
from slurmbed.sites.replay.report import noise, sides
from slurmbed.sites.replay.report.results import Group, Result
from slurmbed.sites.replay.report.sides import Side

# A group's `by` and `name`.
Key = tuple[str, str]
ALL: Key = ("", "")
_NAMELESS = "(none)"


class Study:
    """A job is in the same groups on every side, so that their waits are of the same jobs. Its
    CPUs count where it ran on that side, or a partition could be more than full."""

    def __init__(
        self,
        jobs: Sequence[RecordedJob],
        new: Schedule,
        old: Schedule | None,
        controls: Sequence[Schedule],
    ) -> None:
        self.jobs = jobs
        self.new = sides.replayed(jobs, new)
        self.old = sides.replayed(jobs, old) if old else None
        known = any(job.start is not None for job in jobs)
        self.recorded = sides.recorded(jobs, old or new) if known else None
        self._controls = [sides.replayed(jobs, each) for each in controls] if old else []
        # A new side with slower timers must not excuse its own delays.
        self._interval = (old or new).interval

        # After the last arrival the queue only drains, which no site's does.
        first, last = min(job.eligible for job in jobs), max(job.eligible for job in jobs)
        self.window = first, max(last, first + max(job.duration for job in jobs), first + 1)

        self._keys = [self._keys_of(at) for at in range(len(jobs))]
        self.members: dict[Key, list[int]] = defaultdict(list)
        for at, keys in enumerate(self._keys):
            for key in keys:
                self.members[key].append(at)
        every = filter(None, [self.new, self.old, self.recorded, *self._controls])
        self._busy = {id(side): self._cpu_seconds(side) for side in every}

    def named_sides(self) -> dict[str, Side]:
        named = {"recorded": self.recorded, "old": self.old, "new": self.new}
        return {name: side for name, side in named.items() if side}

    def groups(self) -> Iterator[Group]:
        """All jobs first. Sizes are in their order, and other groups from the largest down."""
        keys = {key for busy in self._busy.values() for key in busy} | set(self.members)

        def place(key: Key) -> tuple[int, int, str]:
            by, name = key
            rank = list(SIZES).index(name) if by == "size" else -len(self.members.get(key, ()))
            return ("", *GROUPINGS).index(by), rank, name

        return map(self._group, sorted(keys, key=place))

    def _group(self, key: Key) -> Group:
        members = self.members.get(key, [])
        new, old = self.new.results, (self.old or self.new).results
        compared = [at for at in members if new[at].wait is not None and old[at].wait is not None]

        def figures(side: Side) -> Figures:
            return self._figures(side, key, members, compared)

        before = figures(self.old) if self.old else None
        bounds = None
        if self.old and before and self._controls:
            draws = [before, *map(figures, self._controls)]
            floors = self._floors(self.old, before, compared)
            bounds = {
                n: noise.bound([each[n] for each in draws], floors.get(n) or 0) for n in NAMES
            }
        recorded = figures(self.recorded) if self.recorded else None
        return Group(*key, len(members), len(compared), figures(self.new), before, recorded, bounds)

    def _figures(self, side: Side, key: Key, members: list[int], compared: list[int]) -> Figures:
        results = [side.results[at] for at in compared]
        cpus = side.partition_cpus.get(key[1]) if key[0] == "partition" else side.cpus
        seconds = self.window[1] - self.window[0]
        figures = {
            **summary("wait", [each.wait for each in results if each.wait is not None]),
            **summary("slowdown", [each.slowdown for each in results if each.slowdown]),
            "utilisation": self._busy[id(side)].get(key, 0) / (cpus * seconds) if cpus else None,
        }
        if side is self.recorded:
            return figures | dict.fromkeys(COUNTS)
        fates = Counter(_fate(side.results[at], side.runs[at]) for at in members)
        return figures | {name: fates[name.replace("_", " ")] for name in COUNTS}

    def _floors(self, old: Side, before: Figures, compared: list[int]) -> Figures:
        """Return how far each figure would move if every job started one interval later."""
        later = [
            (old.runs[at][-1].end + self._interval - self.jobs[at].eligible)
            / sides.length(old.runs[at][-1])
            for at in compared
        ]
        floors: Figures = {name: self._interval for name in NAMES if name.startswith("wait")}
        for name, value in summary("slowdown", later).items():
            floors[name] = (value or 0) - (before[name] or 0)
        share = self._interval / (self.window[1] - self.window[0])
        return floors | {"utilisation": share}

    def _keys_of(self, at: int) -> tuple[Key, ...]:
        job = self.jobs[at]
        sources: list[RecordedJob | Result] = [
            job,
            (self.old or self.new).results[at],
            self.new.results[at],
        ]
        names = (
            _key(by, next(filter(None, (getattr(each, by) for each in sources)), _NAMELESS))
            for by in ("partition", "qos", "account")
        )
        return (*names, ALL, ("size", size(job.cpus)), ("user", job.user))

    def _cpu_seconds(self, side: Side) -> dict[Key, float]:
        first, last = self.window
        busy: dict[Key, float] = defaultdict(float)
        for result, runs, keys in zip(side.results, side.runs, self._keys, strict=True):
            used = sum(
                cpus_held(run) * max(min(run.end, last) - max(run.start, first), 0) for run in runs
            )
            if not runs:
                continue
            for (by, name), here in zip(
                keys, (result.partition, result.qos, result.account, "", "", ""), strict=True
            ):
                busy[_key(by, here) if here else (by, name)] += used
        return busy


def cpus_held(run: Run) -> float:
    """When a job was suspended is not known, so that time is spread over its run."""
    return run.cpus * (1 - run.suspended / (run.end - run.start)) if run.end > run.start else 0


def _key(by: str, name: str) -> Key:
    # Slurm ignores the case of an account and of a QOS.
    return by, name if by == "partition" else name.lower()


def _fate(result: Result, runs: tuple[Run, ...]) -> str:
    """A job that was requeued or suspended was preempted too, though it went on to complete."""
    interrupted = len(runs) > 1 or any(run.suspended for run in runs)
    return "preempted" if interrupted and result.fate == "completed" else result.fate
