"""Derive the requests from the configurations: first a way into each partition, then the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from slurmbed.sites.controller.people import STRANGER, People, Person, listed
from slurmbed.sites.controller.state import SlurmState
from slurmbed.sites.rehearse.requests import limits
from slurmbed.sites.rehearse.requests.limits import Limit
from slurmbed.sites.rehearse.requests.policy import COMMAND, TEXT, UPDATES, USER, Case, Options
from slurmbed.sites.rehearse.requests.requests import SCRIPT, JobRequest
from slurmbed.slurm_text.records import Fields

# Sends requests to every side, and says for each request which sides would start it.
Trial = Callable[[Sequence[JobRequest]], list[tuple[bool, ...]]]

# Stands for the partition of a job that names none.
_DEFAULT = ""
_TIMED = {"time": "1"}
_COMMON: tuple[Options, ...] = (
    {"nodes": "2"},
    {"exclusive": ""},
    {"oversubscribe": ""},
    {"mem": "0"},
    {"time": "UNLIMITED"},
    {COMMAND: "salloc"},
)


@dataclass(frozen=True)
class Way:
    """Who asks, and with which options."""

    person: Person
    options: Options


class Deriver:
    def __init__(
        self, readings: Sequence[SlurmState], people: People, job_options: Sequence[str]
    ) -> None:
        self._readings, self._people, self._job_options = readings, people, job_options
        self._names = [*dict.fromkeys(name for each in readings for name in each.partitions)]
        self._limits = {
            name: [limits.of_partition(each, self._named(each, name)) for each in readings]
            for name in (_DEFAULT, *self._names)
        }
        self._ways: dict[str, list[Way]] = {}

    def find_ways(self, trial: Trial, cases: Sequence[Case]) -> None:
        """Find for each partition a request that each side starts, and at best one for both."""
        untried = {name: self._candidates(name, cases) for name in self._limits}
        self._ways = {name: ways[:1] for name, ways in untried.items()}
        found: dict[str, dict[int, Way]] = {name: {} for name in untried}
        while turn := {name: ways.pop(0) for name, ways in untried.items() if ways}:
            started = trial([self._request(way, {}) for way in turn.values()])
            for (name, way), sides in zip(turn.items(), started, strict=True):
                works = {side: way for side, started_there in enumerate(sides) if started_there}
                found[name] = works if all(sides) else works | found[name]
                if all(sides):
                    untried[name].clear()
        for name, ways_of in found.items():
            self._ways[name] = [*{id(w): w for w in ways_of.values()}.values()] or self._ways[name]

    def requests(self, cases: Sequence[Case]) -> list[JobRequest]:
        """Return them with the most telling first: the Lua's, then those at limits that moved."""
        marked = [*self._of_partitions(), *self._of_qos(), *self._of_people()]
        moved = (request for request, differs in marked if differs)
        named = [name for name in self._names if any(name in c.options.values() for c in cases)]
        ordered = [
            *(request for case in cases for request in self._of_case(case, _DEFAULT)),
            *moved,
            *(request for request, _ in marked),
            *(each for name in named for case in cases for each in self._of_case(case, name)),
        ]
        return [*dict.fromkeys(ordered)]

    def _candidates(self, name: str, cases: Sequence[Case]) -> list[Way]:
        """Sites commonly refuse a job without a time limit, an account, or a GPU."""
        ways, people = [], self._people.all
        for partition in reversed(self._records(name)):
            fit = (p for p in people if p.partition in ("", partition["name"]))
            fit = (p for p in fit if p.may_use(partition) and (p.qos_in(partition) or not p.qos))
            way = self._way(next(fit, people[0]), name, partition)
            timed = {**way.options, **_TIMED, "account": way.person.account or None}
            more = [way.options, timed]
            if any(limit.of.startswith("gres/gpu") for limit in self._all(name)):
                more.append({**timed, "gres": "gpu:1"})
            demanded = {k: v for c in cases for k, v in c.options.items() if v == "other"}
            words: Options = {
                key: demanded[key] for key in ("comment", "job-name") if key in demanded
            }
            more += [{**timed, **words, "mem": "100", "ntasks": "1"}] if cases else []
            ways += [new for each in more if (new := Way(way.person, each)) not in ways]
        return ways or [Way(people[0], {})]

    def _way(self, person: Person, name: str, partition: Fields) -> Way:
        options = {"partition": name or None}
        options["account"] = None if person.by_default else person.account
        usable = person.qos_in(partition)
        options["qos"] = usable[0] if usable and usable[0] != person.qos[0] else None
        least = partition.get("MinNodes", "0")
        options["nodes"] = least if least.isdecimal() and int(least) > 1 else None
        return Way(person, options)

    def _of_partitions(self) -> Iterator[tuple[JobRequest, bool]]:
        cluster = [limits.of_cluster(each) for each in self._readings]
        for name, ways in self._ways.items():
            own = self._limits[name]
            if name == _DEFAULT:
                # The default partition's limits are tried under its name.
                same = len({self._named(each, name) for each in self._readings}) == 1
                own = cluster if same else [a | b for a, b in zip(own, cluster, strict=True)]
            shapes = [node for each in self._readings for node in limits.shapes(each, name)]
            features = {e for node in shapes for e in listed(node, "AvailableFeatures")}
            users = ["root", STRANGER, *self._people.variants]
            for way in ways:
                yield from self._at_limits(way, name, own)
                probes = [*_COMMON, *({"constraint": each} for each in sorted(features))]
                probes += [{USER: user} for user in users]
                yield from ((self._request(way, probe), False) for probe in probes)
                timed = {**_TIMED, **{k: v for k, v in way.options.items() if v}}
                updates: list[Options] = [{"time": "2"}, {"comment": "changed"}]
                updates += [{"partition": e} for e in self._names if name == _DEFAULT]
                updates += [{"qos": e} for e in way.person.qos if name == _DEFAULT]
                yield from ((self._request(way, timed, each), False) for each in updates)

    def _of_qos(self) -> Iterator[tuple[JobRequest, bool]]:
        for qos in self._people.qos:
            holder = next((p for p in self._people.all if qos in p.qos), None)
            for name in self._names:
                for way in self._ways[name]:
                    if holder and qos not in way.person.qos and self._restricts(name, "Qos"):
                        yield self._request(self._as(holder, name, way), {"qos": qos}), False
                    yield self._request(way, {"qos": qos}), False
            if holder:
                own = [limits.of_database(each.qos.get(qos, {})) for each in self._readings]
                yield from self._wherever(replace(holder, qos=(qos,)), own, {"qos": qos})

    def _of_people(self) -> Iterator[tuple[JobRequest, bool]]:
        """Each kind of user meets its own limits, and each partition that chooses its users."""
        tried: set[object] = set()
        for person in self._people.all:
            differs = any(each != person.limits[0] for each in person.limits)
            names = [name for name in self._names if self._restricts(name, "Accounts")]
            for name in dict.fromkeys([person.partition, self._best(person, None), *names]):
                for way in self._ways.get(name, []):
                    yield self._request(self._as(person, name, way), {}), differs
            own = [limits.of_database(each or {}) for each in person.limits]
            own = [{e for e in side if differs or e not in tried} for side in own]
            tried.update(*own)
            yield from self._wherever(person, own, {})
            for qos in person.qos if differs or person.qos not in tried else ():
                name = self._best(replace(person, qos=(qos,)), None)
                way = self._as(person, name, self._ways[name][0])
                yield self._request(way, {"qos": qos}), differs
            tried.add(person.qos)

    def _of_case(self, case: Case, otherwise: str) -> Iterator[JobRequest]:
        name = case.options.get("partition") or otherwise
        for way in self._ways.get(name) or self._ways[_DEFAULT]:
            account, qos = case.options.get("account"), case.options.get("qos")
            fit = (p for p in (way.person, *self._people.all) if account in (None, p.account))
            person = next((p for p in fit if qos in (None, *p.qos)), way.person)
            probe = {**case.options, **({"partition": name} if name else {})}
            yield self._request(self._as(person, name, way), probe, case.update)

    def _wherever(
        self, person: Person, sides: Sequence[set[Limit]], options: Options
    ) -> Iterator[tuple[JobRequest, bool]]:
        """Try each limit in the partition that is least likely to refuse the job itself."""
        for limit in sorted(set().union(*sides)):
            name = self._best(person, limit)
            for way in self._ways[name]:
                way = self._as(person, name, way)
                way = replace(way, options={**way.options, **options})
                yield from self._at_limits(way, name, [side & {limit} for side in sides])

    def _at_limits(
        self, way: Way, name: str, sides: Sequence[set[Limit]]
    ) -> Iterator[tuple[JobRequest, bool]]:
        memory = max((each.value for each in self._all(name) if each.of == "mem each"), default=0)
        for limit in sorted(set().union(*sides)):
            for probe in limit.probes(memory):
                yield self._request(way, probe), not all(limit in side for side in sides)

    def _best(self, person: Person, limit: Limit | None) -> str:
        def room(name: str) -> tuple[bool, bool, float]:
            records, own = self._records(name), self._all(name)
            admits = all(e["State"] == "UP" and person.may_use(e) for e in records)
            admits = admits and all(person.qos_in(e) or not person.qos for e in records)
            resource = limit.resource if limit else ""
            has = not resource.startswith("gres/") or any(resource in each.of for each in own)
            of = {"time": "time", "": ""}.get(resource, "node")
            return admits, has, min((e.value for e in own if e.of == of), default=float("inf"))

        if person.partition in self._names:
            return person.partition
        return max(self._limits, key=room)

    def _as(self, person: Person, name: str, way: Way) -> Way:
        """Return a way into a partition for another user."""
        if person == way.person or not (records := self._records(name)):
            return way
        own = self._way(person, name, records[-1]).options
        account = person.account if way.options.get("account") else own["account"]
        return Way(person, {**way.options, "account": account, "qos": own["qos"]})

    def _request(self, way: Way, probe: Options, update: Options | None = None) -> JobRequest:
        options = {**way.options, **probe}
        user, command = options.pop(USER, None), options.pop(COMMAND, None) or "sbatch"
        text = options.pop(TEXT, None)
        if options.get("mem-per-cpu") or options.get("mem-per-gpu"):
            options["mem"] = None
        own = _spelt((key, value) for key, value in options.items() if key not in probe)
        more = _spelt((key, value) for key, value in options.items() if key in probe)
        last = {"sbatch": [], "salloc": ["--no-shell"], "srun": ["true"]}[command]
        return JobRequest(
            user or way.person.user,
            (command, *own, *self._job_options, *more, *last),
            (*(f"{UPDATES[key]}={value}" for key, value in (update or {}).items()),),
            f"{SCRIPT}# {text}\n" if text else SCRIPT,
        )

    def _all(self, name: str) -> set[Limit]:
        return set().union(*self._limits[name])

    def _records(self, name: str) -> list[Fields]:
        named = ((each, self._named(each, name)) for each in self._readings)
        return [{**e.partitions[own], "name": own} for e, own in named if own in e.partitions]

    def _restricts(self, name: str, what: str) -> bool:
        records = self._records(name)
        return any(listed(each, how + what) for each in records for how in ("Allow", "Deny"))

    @staticmethod
    def _named(reading: SlurmState, name: str) -> str:
        default = (key for key, each in reading.partitions.items() if each.get("Default") == "YES")
        return name or next(default, "")


def _spelt(options: Iterable[tuple[str, str | None]]) -> list[str]:
    given = sorted((key != "partition", key, value) for key, value in options if value is not None)
    return [f"--{key}={value}" if value else f"--{key}" for _, key, value in given]
