"""The grounds of a request's fate on one side: all about it that can decide that fate.

Requests with equal grounds fare alike, so one of them is sent for all. A number is in the grounds
only as the limits that it breaks, unless it is not certain how Slurm or the site's Lua counts it.
"""

import itertools
import math
from collections.abc import Hashable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from slurmbed.sites.rehearse.requests.captured import room
from slurmbed.sites.rehearse.requests.captured.room import ANY, Span
from slurmbed.sites.rehearse.requests.captured.rules import Bound, Rulebook, Rules
from slurmbed.sites.rehearse.requests.captured.scripts import SIZES, ScriptUse
from slurmbed.sites.rehearse.requests.captured.spans import is_broken, limit_spans
from slurmbed.sites.workload.asked import TEXTS, Asked, by_name

_MOST_FINITE = 1 << 62
# With one of these, it matters which nodes a partition has, and not only how many.
_BY_NAME = ("--nodelist=", "--exclude=", "--contiguous")
# These can concern a user by name, or lift a limit.
_PERSONAL = ("reservation", "wckey", "time-min")


class Grounds(NamedTuple):
    """Equal grounds have the same `number`, on either side. If `barred`, they break a rule."""

    number: int
    barred: bool


class Numbering(dict[Hashable, int]):
    """Gives equal things one number, which is cheaper to compare and to hash than they are."""

    def __missing__(self, thing: Hashable) -> int:
        self[thing] = len(self)
        return self[thing]


class _OfSize(NamedTuple):
    """`timed` has each limit that depends on time too, with what it counts for each minute."""

    grounds: Grounds
    timed: tuple[tuple[Bound, Span], ...]
    fits: bool
    breaks: bool
    exact: int


class Weigher:
    """Finds the grounds on one side, for requests that pass through scripts with this `use`."""

    def __init__(self, book: Rulebook, use: ScriptUse, numbers: Numbering) -> None:
        self._book, self._use, self._numbers = book, use, numbers
        self._rules: dict[int, Rules] = {}
        self._numbers_of_rules: dict[int, int] = {}
        self._resized = any(part in use.writes for part in SIZES)
        settings = book.state.settings
        self._routes = settings.get("JobSubmitPlugins", "").replace("lua", "").strip(",")
        self._who, self._of_size = cache(self._find_who), cache(self._find_of_size)
        self._in, self._seen = cache(self._find_in), cache(self._find_seen)
        self._more = cache(self._find_more)
        self._site = 0
        if use.sees_site:
            self._site = numbers[repr(book.state.partitions)]

    @cached_property
    def _all_nodes(self) -> int:
        return self._numbers[repr(self._book.state.nodes)]

    def grounds(self, asked: Asked) -> Grounds:
        user, account, partition, qos, time, size, more, command = asked
        others, personal, counts = self._more(more)
        who, places = self._who(user, account, partition, qos, personal)
        found = [self._in(place, size, time, counts, personal) for place in places]
        seen = self._seen(size, time)
        number = self._numbers[who, seen, others, command, *found]
        return Grounds(number, found[0].barred)

    def _find_who(
        self, user: str, account: str, partition: str, qos: str, personal: bool
    ) -> tuple[int, tuple[int, ...]]:
        """Return what tells a user from others, and the rules of each place that the request may
        end in: first where it asks to be."""
        book, use = self._book, self._use
        state, own = book.state, book.associations.get(book.stored(user), [])
        everywhere = [*state.partitions] if self._routes and not partition else []
        partitions = [*(partition or book.default_partition).split(","), *everywhere]
        partitions += self._written("partition", [*state.partitions], partition)
        for name in partitions:
            record = state.partitions.get(name, {})
            if record.get("State") != "UP" and (record.get("Alternate") or name) not in partitions:
                partitions.append(record["Alternate"])
        accounts = [account, *self._written("account", [key[0] for key in own], account)]
        choices = itertools.product(
            accounts, partitions, [qos, *self._written("qos", [*state.qos], qos)]
        )
        places = [self._number(book.rules(user, *choice)) for choice in dict.fromkeys(choices)]
        who: list[Hashable] = [partition, qos, self._text("account", account), self._site]
        if personal or "user" in use.reads:
            rows = [(key, state.inherited[key]) for key in own]
            who += [user, account, repr((state.users.get(book.stored(user)), rows))]
        return self._numbers[tuple(who)], tuple(places)

    def _number(self, rules: Rules) -> int:
        # The rulebook keeps each of its rules, so their ids last.
        if (number := self._numbers_of_rules.get(id(rules))) is None:
            number = self._numbers_of_rules[id(rules)] = self._numbers[rules]
            self._rules[number] = rules
        return number

    def _written(self, part: str, every: list[str], given: str) -> list[str]:
        """Return the names that a script may put in a request. It may also take one out."""
        texts = self._use.settings(part, given=bool(given))
        if None in texts or "" in texts:
            return [*every, ""]
        return sorted(name for text in texts if text for name in text.split(","))

    def _text(self, part: str, text: str) -> Hashable:
        """Return what the scripts can learn of a text."""
        is_known = part in self._use.reads or text in self._use.marks.get(part, ())
        return text if is_known else bool(text)

    def _find_more(self, more: tuple[str, ...]) -> tuple[int, bool, tuple[tuple[str, int], ...]]:
        """Return the other options' grounds, whether they are personal, and what they count."""
        given = by_name(more)
        counts = {"jobs": 1, "queued": 1}
        if array := given.get("array"):
            first, last = map(int, array.partition("%")[0].split("-"))
            counts |= {"queued": last - first + 1, "index": last + 1}
        if not self._use.mentions("array"):
            given.pop("array", None)
        known = [(k, self._text(k, v) if k in (*TEXTS, "array") else v) for k, v in given.items()]
        is_personal = any(option in given for option in _PERSONAL)
        counts["licenses"] = "licenses" in given
        return self._numbers[tuple(known)], is_personal, tuple(counts.items())

    def _find_seen(self, options: tuple[str, ...], time: str) -> int:
        """Return what the scripts can learn of a request's size and time."""
        use, size = self._use, room.size_of(options)
        minutes = math.inf if time == "UNLIMITED" else int(time or 0)
        numbers: Mapping[str, tuple[float, ...]] = {
            "time": (minutes,),
            "nodes": (size.least_nodes, size.most_nodes),
            "cpus": (size.tasks, size.width, size.tasks * max(size.width, 1), size.packs),
            "mem": (size.mem, size.mem_per_cpu),
        }
        seen: list[Hashable] = []
        for part, values in numbers.items():
            if part in use.reads:
                seen.append(values)
            elif part in use.marks:
                marks = [0, _MOST_FINITE, *sorted(int(mark) for mark in use.marks[part])]
                seen.append(tuple(number > mark for number in values for mark in marks))
        if use.mentions("placing"):
            seen += [size.gres, size.constraint]
        if size.odd and any(map(use.mentions, SIZES)):
            seen.append(options)
        return self._numbers[tuple(seen)]

    def _find_in(
        self,
        place: int,
        options: tuple[str, ...],
        time: str,
        counts: tuple[tuple[str, int], ...],
        personal: bool,
    ) -> Grounds:
        """Return the grounds in one partition with one QOS."""
        rules, of_size = self._rules[place], self._of_size(place, options, counts, personal)
        minutes = math.inf if time == "UNLIMITED" else int(time or 0)
        is_sure = time and not personal and "time" not in self._use.writes
        found: list[Hashable] = []
        barred = of_size.grounds.barred
        for limit, (low, high) in of_size.timed:
            span = ANY
            if is_sure and not (rules.scaled and limit.in_database):
                span = low and low * minutes, high and high * minutes
            if (breaks := is_broken(limit, span)) is None:
                found.append((limit, time, limit.of == "time" or of_size.exact))
            elif breaks:
                found.append(limit)
                barred = True
        if not is_sure:
            found.append(rules.default_time)
        # A floating reservation lets short jobs have its nodes.
        if rules.pool and rules.pool.reserved and not of_size.fits:
            found.append(time)
        # A limit of a QOS can take the place of one that the request breaks.
        if found or of_size.breaks:
            found += [limit[:2] for limit in rules.limits]
        number = self._numbers[of_size.grounds.number, *found]
        return Grounds(number, barred)

    def _find_of_size(
        self,
        place: int,
        options: tuple[str, ...],
        counts: tuple[tuple[str, int], ...],
        personal: bool,
    ) -> _OfSize:
        rules, size = self._rules[place], room.size_of(options)
        pool, found = rules.pool, list[Hashable]([rules.facts])
        exact = self._numbers[options, rules.unbounded]
        is_filled = "mem" in self._use.fills and not (size.mem or size.mem_per_cpu)
        is_sure = pool and not (self._resized or is_filled or personal)
        is_counted = is_sure and "--overcommit" not in options
        lacks = room.too_large(size, pool) if pool and is_counted else ""
        spans = room.bounds(size, pool) if pool and is_sure else None
        if pool and spans:
            # Slurm is still asked about each kind of node and of resource.
            found += [frozenset(shape for shape, _ in pool.shapes), pool.most_cpus, pool.most_tasks]
            found += [not (size.mem or size.mem_per_cpu) and pool.default_mem]
            found += [size.constraint, *(name for name, _ in size.gres)]
            if self._book.switched and spans["node"][1] > 1:
                found += [rules.nodes, spans["node"]]
        elif pool:
            found.append(lacks or exact)
            if any(option.startswith(_BY_NAME) for option in options):
                found += [rules.nodes, self._all_nodes]
            elif self._book.switched or not is_sure:
                found.append(rules.nodes)
        timed, broken = [], list[Hashable]()
        barred = rules.barred or bool(lacks)
        for limit, span in limit_spans(rules, spans, dict(counts)) if pool and not lacks else ():
            if limit.of == "time" or limit.of.endswith(" minutes"):
                timed.append((limit, span))
            elif (breaks := is_broken(limit, span)) is None:
                broken.append((limit, exact))
            elif breaks:
                broken.append(limit)
                barred = True
        grounds = Grounds(self._numbers[*found, *broken], barred)
        return _OfSize(grounds, tuple(timed), bool(spans), bool(broken), exact)
