"""Derive the requests from the configurations: one that each partition takes, then the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from slurmbed.sites.controller.people import STRANGER, People, Person, listed
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.job_options import without_batch
from slurmbed.sites.rehearse.requests import limits
from slurmbed.sites.rehearse.requests.limits import Limit
from slurmbed.sites.rehearse.requests.policy import COMMAND, TEXT, UPDATES, USER, Case, Options
from slurmbed.sites.rehearse.requests.requests import SCRIPT, JobRequest
from slurmbed.sites.rehearse.requests.ways_in import spelt, ways_in
from slurmbed.slurm_text.records import Fields

# Sends requests to every side, and says for each request which sides would start it.
Send = Callable[[Sequence[JobRequest]], list[tuple[bool, ...]]]
# Yields further ways into a partition, given the first and how to make a way's request.
Further = Callable[[str, Options, Callable[[Options], JobRequest]], Iterator[Options]]

# Stands for the partition of a job that names none.
_DEFAULT = ""
_COMMON: tuple[Options, ...] = (
    {"nodes": "2"},
    {"exclusive": ""},
    {"oversubscribe": ""},
    {"mem": "0"},
    {"time": "UNLIMITED"},
    {COMMAND: "salloc"},
)


@dataclass(frozen=True)
class Baseline:
    """Who sends a request that a partition takes, and its options. Other requests vary it."""

    person: Person
    options: Options


class Deriver:
    def __init__(
        self, states: Sequence[SiteState], people: People, job_options: Sequence[str]
    ) -> None:
        self._states, self._people, self._job_options = states, people, job_options
        self._names = [*dict.fromkeys(name for state in states for name in state.partitions)]
        self._limits = {
            name: [limits.of_partition(state, _named(state, name)) for state in states]
            for name in (_DEFAULT, *self._names)
        }
        self._bases: dict[str, list[Baseline]] = {}

    def find_ways(self, send: Send, cases: Sequence[Case], further: Further) -> None:
        """Find for each partition a request that each side starts, and at best one for both."""
        usual = {name: self._candidates(name, cases) for name in self._limits}
        self._bases = {name: bases[:1] for name, bases in usual.items()}

        def derived(name: str, base: Baseline) -> Iterator[Baseline]:
            vary = partial(Baseline, base.person)
            return map(vary, further(name, base.options, lambda way: self._request(vary(way), {})))

        untried = {name: chain(bases, derived(name, bases[0])) for name, bases in usual.items()}
        found: dict[str, dict[int, Baseline]] = {name: {} for name in untried}
        while batch := {
            name: base for name, bases in untried.items() if (base := next(bases, None))
        }:
            started = send([self._request(base, {}) for base in batch.values()])
            for (name, base), sides in zip(batch.items(), started, strict=True):
                works = {side: base for side, started_there in enumerate(sides) if started_there}
                found[name] = works if all(sides) else works | found[name]
                if all(sides):
                    del untried[name]
        for name, by_side in found.items():
            if distinct := {id(base): base for base in by_side.values()}:
                self._bases[name] = [*distinct.values()]

    def requests(self, cases: Sequence[Case]) -> list[JobRequest]:
        """Return all requests: first those for the Lua's cases, then those at limits that moved."""
        marked = [*self._of_partitions(), *self._of_qos(), *self._of_people()]
        moved = (request for request, differs in marked if differs)
        named = [name for name in self._names if any(name in c.options.values() for c in cases)]
        ordered = [
            *(request for case in cases for request in self._of_case(case, _DEFAULT)),
            *moved,
            *(request for request, _ in marked),
            *(r for name in named for case in cases for r in self._of_case(case, name)),
        ]
        return [*dict.fromkeys(ordered)]

    def _candidates(self, name: str, cases: Sequence[Case]) -> list[Baseline]:
        """Return the requests that may get into a partition, in the order to try them."""
        candidates, people = [], self._people.all
        gpus = any(limit.of.startswith("gres/gpu") for limit in self._all(name))
        # A script may demand some text in these, and a size.
        texts = [key for key in ("comment", "job-name") if _is_demanded(key, cases)]
        demanded = {**dict.fromkeys(texts, "other"), "mem": "100", "ntasks": "1"}
        for partition in reversed(self._records(name)):
            fit = (p for p in people if p.partition in ("", partition["name"]))
            fit = (p for p in fit if p.may_use(partition) and (p.qos_in(partition) or not p.qos))
            person = next(fit, people[0])
            ways = _ways_in(person, name, partition, gpus)
            if cases:
                ways.append({**ways[1], **demanded})
            candidates += [new for way in ways if (new := Baseline(person, way)) not in candidates]
        return candidates or [Baseline(people[0], {})]

    def _of_partitions(self) -> Iterator[tuple[JobRequest, bool]]:
        cluster = [limits.of_cluster(state) for state in self._states]
        for name, bases in self._bases.items():
            own = self._limits[name]
            if name == _DEFAULT:
                # The default partition's limits are tried under its name.
                same = len({_named(state, name) for state in self._states}) == 1
                own = cluster if same else [a | b for a, b in zip(own, cluster, strict=True)]
            shapes = [node for state in self._states for node in limits.shapes(state, name)]
            features = {e for node in shapes for e in listed(node, "AvailableFeatures")}
            users = ["root", STRANGER, *self._people.variants]
            for base in bases:
                yield from self._at_limits(base, name, own)
                probes = [*_COMMON, *({"constraint": feature} for feature in sorted(features))]
                probes += [{USER: user} for user in users]
                yield from ((self._request(base, probe), False) for probe in probes)
                timed = {"time": "1", **{k: v for k, v in base.options.items() if v}}
                updates: list[Options] = [{"time": "2"}, {"comment": "changed"}]
                updates += [{"partition": e} for e in self._names if name == _DEFAULT]
                updates += [{"qos": e} for e in base.person.qos if name == _DEFAULT]
                yield from ((self._request(base, timed, update), False) for update in updates)

    def _of_qos(self) -> Iterator[tuple[JobRequest, bool]]:
        for qos in self._people.qos:
            holder = next((p for p in self._people.all if qos in p.qos), None)
            for name in self._names:
                for base in self._bases[name]:
                    if holder and qos not in base.person.qos and self._restricts(name, "Qos"):
                        yield self._request(self._as(holder, name, base), {"qos": qos}), False
                    yield self._request(base, {"qos": qos}), False
            if holder:
                own = [limits.of_database(state.qos.get(qos, {})) for state in self._states]
                yield from self._wherever(replace(holder, qos=(qos,)), own, {"qos": qos})

    def _of_people(self) -> Iterator[tuple[JobRequest, bool]]:
        """Each kind of user meets its own limits, and each partition that chooses its users."""
        tried: set[object] = set()
        for person in self._people.all:
            differs = any(side != person.limits[0] for side in person.limits)
            names = [name for name in self._names if self._restricts(name, "Accounts")]
            if person.groups is not None and (person.groups, person.qos) not in tried:
                tried.add((person.groups, person.qos))
                names += [name for name in self._names if self._restricts(name, "Groups")]
            for name in dict.fromkeys([person.partition, self._best(person, None), *names]):
                for base in self._bases.get(name, []):
                    yield self._request(self._as(person, name, base), {}), differs
            own = [limits.of_database(side or {}) for side in person.limits]
            own = [{e for e in side if differs or e not in tried} for side in own]
            tried.update(*own)
            yield from self._wherever(person, own, {})
            for qos in person.qos if differs or person.qos not in tried else ():
                name = self._best(replace(person, qos=(qos,)), None)
                base = self._as(person, name, self._bases[name][0])
                yield self._request(base, {"qos": qos}), differs
            tried.add(person.qos)

    def _of_case(self, case: Case, otherwise: str) -> Iterator[JobRequest]:
        name = case.options.get("partition") or otherwise
        for base in self._bases.get(name) or self._bases[_DEFAULT]:
            account, qos = case.options.get("account"), case.options.get("qos")
            fit = (p for p in (base.person, *self._people.all) if account in (None, p.account))
            person = next((p for p in fit if qos in (None, *p.qos)), base.person)
            probe = {**case.options, **({"partition": name} if name else {})}
            yield self._request(self._as(person, name, base), probe, case.update)

    def _wherever(
        self, person: Person, sides: Sequence[set[Limit]], options: Options
    ) -> Iterator[tuple[JobRequest, bool]]:
        """Try each limit in the partition that is least likely to refuse the job itself."""
        for limit in sorted(set().union(*sides)):
            name = self._best(person, limit)
            for base in self._bases[name]:
                base = self._as(person, name, base)
                base = replace(base, options={**base.options, **options})
                yield from self._at_limits(base, name, [side & {limit} for side in sides])

    def _at_limits(
        self, base: Baseline, name: str, sides: Sequence[set[Limit]]
    ) -> Iterator[tuple[JobRequest, bool]]:
        memory = max((own.value for own in self._all(name) if own.of == "mem each"), default=0)
        for limit in sorted(set().union(*sides)):
            for probe in limit.probes(memory):
                yield self._request(base, probe), not all(limit in side for side in sides)

    def _best(self, person: Person, limit: Limit | None) -> str:
        """Return the partition that gives a user the most room to reach a limit."""

        def room(name: str) -> tuple[bool, bool, float]:
            records, own = self._records(name), self._all(name)
            admits = all(e["State"] == "UP" and person.may_use(e) for e in records)
            admits = admits and all(person.qos_in(e) or not person.qos for e in records)
            resource = limit.resource if limit else ""
            has = not resource.startswith("gres/") or any(resource in other.of for other in own)
            of = {"time": "time", "": ""}.get(resource, "node")
            return admits, has, min((e.value for e in own if e.of == of), default=float("inf"))

        if person.partition in self._names:
            return person.partition
        return max(self._limits, key=room)

    def _as(self, person: Person, name: str, base: Baseline) -> Baseline:
        """Return a partition's baseline as another user would send it."""
        if person == base.person or not (records := self._records(name)):
            return base
        own = _ways_in(person, name, records[-1], False)[0]
        account = person.account if base.options.get("account") else own["account"]
        return Baseline(person, {**base.options, "account": account, "qos": own["qos"]})

    def _request(self, base: Baseline, probe: Options, update: Options | None = None) -> JobRequest:
        options = {**base.options, **probe}
        user, command = options.pop(USER, None), options.pop(COMMAND, None) or "sbatch"
        text = options.pop(TEXT, None)
        if options.get("mem-per-cpu") or options.get("mem-per-gpu"):
            options["mem"] = None
        own = spelt((key, value) for key, value in options.items() if key not in probe)
        more = spelt((key, value) for key, value in options.items() if key in probe)
        last = {"sbatch": [], "salloc": ["--no-shell"], "srun": ["true"]}[command]
        usual = [*own, *self._job_options]
        return JobRequest(
            user or base.person.user,
            (command, *(usual if command == "sbatch" else without_batch(usual)), *more, *last),
            (*(f"{UPDATES[key]}={value}" for key, value in (update or {}).items()),),
            f"{SCRIPT}# {text}\n" if text else SCRIPT,
        )

    def _all(self, name: str) -> set[Limit]:
        return set().union(*self._limits[name])

    def _records(self, name: str) -> list[Fields]:
        named = ((state.partitions, _named(state, name)) for state in self._states)
        return [{**partitions[own], "name": own} for partitions, own in named if own in partitions]

    def _restricts(self, name: str, what: str) -> bool:
        records = self._records(name)
        return any(listed(record, how + what) for record in records for how in ("Allow", "Deny"))


def _named(state: SiteState, name: str) -> str:
    """Return the name, or for `_DEFAULT` that of the default partition."""
    default = (key for key, fields in state.partitions.items() if fields.get("Default") == "YES")
    return name or next(default, "")


def _ways_in(person: Person, name: str, partition: Fields, gpus: bool) -> list[Options]:
    usable, least = person.qos_in(partition), partition.get("MinNodes", "")
    qos = usable[0] if usable and usable[0] != person.qos[0] else None
    nodes = int(least) if least.isdecimal() else 1
    account, is_default = person.account, person.by_default
    return [*ways_in(name, account, qos, nodes, gpus=gpus, default_account=is_default)]


def _is_demanded(option: str, cases: Sequence[Case]) -> bool:
    return any(case.options.get(option) == "other" for case in cases)
