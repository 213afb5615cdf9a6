"""Show which setting causes a message, by starting Slurm without the suspects.

A setting is at fault only if Slurm no longer says the same without it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Pair, render
from slurmbed.sites.controller.startup import Message, Startup
from slurmbed.sites.rehearse.diagnosis import blame
from slurmbed.sites.rehearse.diagnosis.blame import Accused
from slurmbed.slurm_text.messages import Phrase

Edits = Mapping[Pair, Pair | None]


class Starter:
    """Starts a program that reads the files `confs`. It remembers only the last start, as that
    may have left a cluster up."""

    def __init__(self, start: Callable[[Site], Startup], confs: Sequence[str]) -> None:
        self._start, self.confs = start, confs
        self._last: tuple[dict[str, bytes], Startup] | None = None

    def start(self, site: Site, *, afresh: bool = False) -> Startup:
        files = {name: render(lines) for name, lines in site.confs.items()}
        if afresh or not self._last or self._last[0] != files:
            self._last = files, self._start(site)
        return self._last[1]

    def without(self, site: Site, pairs: Iterable[Pair]) -> Startup:
        return self.start(site.edited(dict.fromkeys(pairs)), afresh=True)


def named(
    starter: Starter, site: Site, errors: list[Message], correct: Callable[[Accused], Edits]
) -> Accused:
    """Return the setting that one of the last errors names, if to `correct` it ends that error."""
    telling = _telling(errors)
    for message in dict.fromkeys([*telling[-1:], *reversed(errors[-3:])]):
        pairs = [] if message.crash else blame.suspects(message.text, site, starter.confs)
        if several := len(blame.last_alike(pairs)) < len(pairs):
            pairs = _bisect(starter, site, pairs, message)
        accused = {pair: [message] for pair in pairs}
        for earlier in telling[-4:] if pairs else ():
            for pair in blame.suspects(earlier.text, site, starter.confs):
                if earlier != message and accused.get(pair) == [message]:
                    accused[pair] = [earlier, message]
        if pairs and (several or _ends(starter.start(site.edited(correct(accused))), [message])):
            return accused
    return {}


def unnamed(starter: Starter, site: Site, errors: list[Message]) -> Accused:
    """Search all settings for the one that stops Slurm. It has no message if Slurm gave none."""
    said = (_telling(errors) or errors)[-1:]
    pairs = [p for conf in starter.confs for p in site.pairs(conf) if p.name not in blame.STRUCTURE]
    return dict.fromkeys(_bisect(starter, site, pairs, *said), said)


def confirmed(
    starter: Starter, site: Site, suspects: Mapping[Message, list[Pair]]
) -> dict[Message, list[Pair]]:
    """Narrow down the suspects of each complaint of a Slurm that started."""
    suspects = {said: _by_level(starter, site, pairs, said) for said, pairs in suspects.items()}
    unsure = {p for said, ps in suspects.items() for p in ps if p.name not in said.text.lower()}
    # One start does for all: a message that outlasts its suspect is about something else.
    still = starter.without(site, unsure).messages if unsure else ()
    return {
        said: [pair for pair in pairs if pair not in unsure or said not in still]
        for said, pairs in suspects.items()
    }


def _by_level(starter: Starter, site: Site, pairs: list[Pair], message: Message) -> list[Pair]:
    """Where the cluster and its partitions both set the suspect's key, find whose is at fault."""
    general = site.setting(pairs[0].name) if pairs else None
    lines = site.lines("partitionname") if general else []
    own = [pair for line in lines for pair in line[1:] if pair.name == pairs[0].name]
    if not general or not own:
        return pairs
    if message in starter.without(site, own).messages:
        return [general]
    others = {pair.value: [other for other in own if other.value != pair.value] for pair in own}
    guilty = {v for v, rest in others.items() if message in starter.without(site, rest).messages}
    return [pair for pair in own if pair.value in guilty]


def _bisect(starter: Starter, site: Site, pairs: list[Pair], *said: Message) -> list[Pair]:
    """Return the one pair without which Slurm starts or no longer says `said`, or none."""

    def cured(kept: int) -> bool:
        return _ends(starter.without(site, pairs[kept:]), said)

    if not pairs or not cured(0):
        return []
    low, high = 0, len(pairs)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if cured(middle) else (low, middle)
    # A failure that comes and goes leads the halving to any setting at all.
    turns = (1, 0, 0, 1, 1, 0) if all(message.crash for message in said) else (1, 0)
    return [pairs[low]] if all(cured(low + kept) != kept for kept in turns) else []


def _ends(startup: Startup, said: Sequence[Message]) -> bool:
    return startup.accepted or any(message not in startup.messages for message in said)


def _telling(errors: list[Message]) -> list[Message]:
    return [error for error in errors if not Phrase.SUMMARY.search(error.text)]
