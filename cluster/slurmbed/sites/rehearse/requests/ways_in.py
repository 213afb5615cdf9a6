"""The options that get a job into a partition, and the search for them."""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from slurmbed.sites.rehearse.requests.policy import Case, Options

MOST_WAYS = 300

# The options that leave a job free to start at once, each with the words by which a refusal may
# ask for it.
_ASKED_BY = {
    "time": "time|wall",
    "account": "account|project",
    "qos": "qos",
    "gres": "gres|gpu",
    "mem": "mem",
    "ntasks": "task|cpu|core",
    "nodes": "node",
    "comment": "comment",
    "job-name": "name",
    "constraint": "constraint|feature",
    "chdir": "/|dir",
    "licenses": "licen",
    "wckey": "wckey",
    "exclusive": "exclusive|whole",
    "cpus-per-task": "cpu|core",
    "ntasks-per-node": "task",
    "mem-per-cpu": "mem",
    "mem-per-gpu": "mem",
    "cpus-per-gpu": "cpu",
    "gpus": "gpu",
    "gpus-per-node": "gpu",
    "time-min": "time",
    "output": "output",
    "error": "stderr",
    "mail-user": "mail",
    "mail-type": "mail",
    "begin": "begin",
}
# sbatch takes only one of these.
_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
# With less memory the probe itself may be killed, and more tasks would swamp the machine.
_LEAST_MEMORY, _MOST_TASKS = 100, 256


def ways_in(
    partition: str,
    account: str | None,
    qos: str | None,
    nodes: int,
    *,
    gpus: bool,
    default_account: bool = False,
) -> list[dict[str, str | None]]:
    """Return the options to try in turn, the plainest first. An option that is None is not given.

    Sites commonly refuse a job without a time limit, an account, or a GPU where there are some.
    """
    plain = {
        "partition": partition or None,
        "account": None if default_account else account or None,
        "qos": qos,
        "nodes": str(nodes) if nodes > 1 else None,
    }
    timed = plain | {"account": account or None, "time": "1"}
    return [plain, timed, timed | {"gres": "gpu:1"}] if gpus else [plain, timed]


def demands(partition: str, cases: Sequence[Case], offers: Iterable[Options] = ()) -> list[Options]:
    """Return the changes to a job that a site may demand in a partition.

    They are the `offers`, which the site is known to have, a small size, and the values with which
    its Lua compares a job. The first is all that the Lua looks at together, since a script may
    give every refusal the same words.
    """
    own = (case.options for case in cases if not case.update)
    own = (options for options in own if options.get("partition") in (None, partition))
    joint = [dict(filter(_is_harmless, options.items())) for options in own]
    tested = {key for options in joint for key in options}
    known: list[Options] = [*offers, {"mem": str(_LEAST_MEMORY)}, {"ntasks": "1"}, {"time": "1"}]
    singly = [{key: value} for options in joint for key, value in options.items()]
    together: Options = {}
    for options in reversed([*known, *singly]):
        together = _changed(together, {k: v for k, v in options.items() if k in tested})
    every = [together, *known, *singly, *joint]
    return [*{frozenset(options.items()): options for options in every if options}.values()]


def in_folders(folders: Iterable[str]) -> Iterator[Options]:
    """Yield the options with which a job works or writes in one of these folders."""
    for folder in folders:
        yield {"chdir": folder}
        yield from ({key: f"{folder}/slurm-%j.out"} for key in ("output", "error"))


class WaySearch:
    """Iterates over ways to try: those given, then changes to each that met a new refusal.

    A script checks one thing after another, so new words mean that the job got further.
    """

    def __init__(self, ways: Sequence[Options]) -> None:
        self._numbers = count()
        self._queue: list[tuple[int, int, int, Options]] = []
        self._queued: set[tuple[str, ...]] = set()
        self._heard: set[str] = set()
        for way in ways:
            self._add(0, 0, way)

    def __iter__(self) -> Iterator[Options]:
        for _ in range(MOST_WAYS):
            if self._queue:
                yield heapq.heappop(self._queue)[-1]

    def refused(self, way: Options, said: str, changes: Sequence[Options]) -> None:
        """Queue a way with each of the `changes`. Those that the refusal asks for go first."""
        if (words := re.sub(r"\d+", "", said.lower())) in self._heard:
            return
        self._heard.add(words)
        quoted = re.findall(r"--([a-z-]+)=([\w:/.%-]*\w)", said)
        named: list[Options] = [dict([pair]) for pair in quoted if _is_harmless(pair)]
        for change in (*named, *changes):
            if all(re.search(_ASKED_BY.get(key, key), words) for key in change):
                self._add(1, -len(self._heard), _changed(way, change))
        for change in (*changes, *({key: None} for key in way if key in _ASKED_BY)):
            self._add(2, 0, _changed(way, change))

    def _add(self, rank: int, depth: int, way: Options) -> None:
        if (words := (*spelt(way.items()),)) not in self._queued:
            self._queued.add(words)
            heapq.heappush(self._queue, (rank, depth, next(self._numbers), way))


def spelt(options: Iterable[tuple[str, str | None]]) -> list[str]:
    """Return options as a command takes them, the partition first."""
    given = sorted((key != "partition", key, value) for key, value in options if value is not None)
    return [f"--{key}={value}" if value else f"--{key}" for _, key, value in given]


def _changed(way: Mapping[str, str | None], change: Options) -> Options:
    rivals = _MEMORY if any(key in change for key in _MEMORY) else ()
    return {key: value for key, value in way.items() if key not in rivals} | dict(change)


def _is_harmless(option: tuple[str, str | None]) -> bool:
    """Say whether a job with this option, if Slurm takes it, can be expected to complete."""
    key, value = option
    if key not in _ASKED_BY or key == "begin" or value is None:
        return False
    if key in ("chdir", "output", "error"):
        # A folder that the model has comes as an offer.
        return key != "chdir" and "/" not in value
    if value.isdecimal() and key in _MEMORY:
        return not 0 < int(value) < _LEAST_MEMORY
    return not (value.isdecimal() and key.startswith("ntasks") and int(value) > _MOST_TASKS)
