"""Find all that Slurm objects to, though it stops at the first fatal line.

Each time it stops, the setting at fault is noted and set aside, and Slurm is asked again. A setting
is at fault only if Slurm names its line, or no longer says the same without it.
"""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from slurmbed.model.site import ranges
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import BOM, Line, Pair, added, render
from slurmbed.report.finding import Effect, Finding, Severity
from slurmbed.sites.controller.startup import Message, Verdict
from slurmbed.sites.rehearse import blame, remedies

Trial = Callable[[Site], Verdict]

MAX_ROUNDS = 100

_NEEDED = {
    "ClusterName needs": ("ClusterName", "cluster"),
    "No SlurmctldHost": ("SlurmctldHost", "controller"),
}
_FRAME = ("clustername", "slurmctldhost", "controlmachine", "nodename", "partitionname")
_REFUSED_WORD = re.compile(r"(?i)(?:bad|invalid|unrecognized).*: (\w+)$")
_SUMMARY = re.compile(
    r"Unable to process|^cannot (create|find) .* (context|plugin)|[Ff]ailed to initialize"
    r"|initialization failed|Could not open/read/parse|error opening/reading|Unable to establish"
    r"|something wrong with"
)


@dataclass(frozen=True)
class _Round:
    """What was done to get past one stop."""

    edits: dict[Pair, Pair | None] = field(default_factory=dict)
    supplied: Line = ()
    # Findings whose message went with their setting, but may not be why Slurm stopped.
    doubts: dict[Finding, Message] = field(default_factory=dict)

    def applied(self, site: Site) -> Site:
        return site.extended(MAIN, self.supplied) if self.supplied else site.edited(self.edits)


class Diagnosis:
    """`site` is the site so far, without what has been set aside."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.changes: list[Change] = []
        # How many settings had to go before Slurm would start.
        self.stops = 0
        self.vocabulary = remedies.Vocabulary()
        # Settings under a key that the site did not write, whose faults are not the site's.
        self._stopgaps: set[Pair] = set()
        # What has been set aside, and may be missed.
        self._lost_nodes: set[str] = set()
        self._lost_keys: set[str] = set()
        self._findings: dict[object, Finding] = {}
        self._stopped: set[object] = set()
        # The corrections of the last round that Slurm has yet to confirm.
        self._guesses: list[str] = []
        self._rounds: list[_Round] = []

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def add(self, *notes: Finding | Change) -> None:
        for note in notes:
            if isinstance(note, Change):
                self.changes.append(note)
            else:
                self._findings.setdefault(note, note)

    def learn_names(self, words: Sequence[str], plugins: Sequence[str]) -> None:
        """Take the names in this Slurm's library and its plugins as candidates for corrections."""
        self.vocabulary = remedies.Vocabulary(words, plugins)

    def amend(self, finding: Finding, effect: Effect, severity: Severity = "error") -> None:
        for key in [key for key, each in self._findings.items() if each == finding]:
            self._findings[key] = replace(finding, effect=effect, severity=severity)

    def settle(self, trial: Trial, confs: Sequence[str], least: int = 2) -> bool:
        """Repeat a trial until Slurm accepts what is left. Return False if it never does."""
        self._rounds = []
        ask, first, before = _Asker(trial), self.site, self._state()
        for _ in range(MAX_ROUNDS):
            verdict = ask(self.site)
            if refuted := self._refuted(verdict):
                # Neither the advice nor Slurm's complaint of it may reach the report.
                vars(self).update(before)
                self.vocabulary = replace(
                    self.vocabulary, refuted=self.vocabulary.refuted | refuted
                )
                verdict = ask(self.site)
            self._guesses = []
            before = self._state()
            if verdict.accepted:
                # A trial can leave a cluster up, which must be that of the site as it is now.
                verdict = ask(self.site) if self._acquit(first, ask) else verdict
            if verdict.accepted:
                self.hear(verdict.messages, confs, least, trial)
                return True
            # To search for the cause of a hang would take minutes a try.
            hung = verdict.hung or any(
                "did not finish starting" in each.text for each in verdict.messages
            )
            if hung or not self._get_past(verdict, ask, confs):
                break
        said = "; ".join(message.text for message in verdict.messages[-3:]) or "it gave no reason"
        fix = "No one setting could be shown to cause this; Slurm's words are all there is."
        message = f"Slurm does not start: {said}"
        self.add(Finding("error", confs[0], None, message, fix, "" if hung else "dies"))
        return False

    def hear(
        self,
        messages: Sequence[Message],
        confs: Sequence[str],
        least: int,
        trial: Trial | None = None,
    ) -> None:
        """Note the complaints of a Slurm that carried on."""
        accused = {
            message: _alike(blame.suspects(message.text, self.site, confs, least))
            for message in messages
            if not self._record_in_script(message)
        }
        if trial:
            accused = {each: self._by_level(pairs, each, trial) for each, pairs in accused.items()}
        guesses = [
            pair
            for message, pairs in accused.items()
            for pair in pairs
            if pair.name not in message.text.lower()
        ]
        # One trial does for all: a message that outlasts its suspect is about something else.
        still = (
            trial(self.site.edited(dict.fromkeys(guesses))).messages if trial and guesses else ()
        )
        for message, pairs in accused.items():
            shown = [pair for pair in pairs if pair not in guesses or message not in still]
            for pair in shown:
                self._record(pair, [message], message.effect)
            if not shown and least < blame.STRONG:
                severity = message.severity if pairs else "warning"
                self.add(Finding(severity, confs[0], None, message.text, "", message.effect))

    def _by_level(self, pairs: list[Pair], message: Message, trial: Trial) -> list[Pair]:
        """Where the cluster and its partitions both set the accused key, find whose it is."""
        general = self.site.setting(pairs[0].name) if pairs else None
        lines = self.site.lines("partitionname") if general else []
        own = [pair for line in lines for pair in line[1:] if pair.name == pairs[0].name]
        if not general or not own:
            return pairs

        def said_without(gone: list[Pair]) -> bool:
            return message in trial(self.site.edited(dict.fromkeys(gone))).messages

        if said_without(own):
            return [general]
        values = {pair.value for pair in own}
        guilty = {value for value in values if said_without([p for p in own if p.value != value])}
        return [pair for pair in own if pair.value in guilty]

    def set_aside(self, pair: Pair, new: Pair | None = None) -> None:
        self.site = self.site.edited({pair: new})
        self._note(pair, new)

    def _acquit(self, first: Site, ask: Trial) -> bool:
        """Put each doubted setting back alone: Slurm also complains of much that it survives.

        Return whether there was any.
        """
        doubted = [each for each in self._rounds if each.doubts]
        for suspect in doubted:
            site = first
            for each in self._rounds:
                site = site if each is suspect else each.applied(site)
            again = ask(site)
            for finding, message in suspect.doubts.items():
                if again.accepted and message in again.messages:
                    self.amend(finding, message.effect, message.severity)
                    self.stops -= 1
        self._rounds = []
        return bool(doubted)

    def _apply(self, done: _Round) -> None:
        self._rounds.append(done)
        self.site = done.applied(self.site)

    def _state(self) -> dict[str, object]:
        return {name: copy.copy(value) for name, value in vars(self).items()}

    def _refuted(self, verdict: Verdict) -> set[str]:
        found = (_REFUSED_WORD.search(each.text) for each in verdict.messages)
        return {match[1] for match in found if match} & {*self._guesses}

    def _note(self, pair: Pair, new: Pair | None) -> None:
        what = f"became {new.value if new.key == pair.key else new.raw}" if new else "is left out"
        message = f"{_quoted(pair)} {what}, to find what else is wrong"
        self.changes.append(Change(pair.file, pair.line, message, "the corrected setting"))

    def _get_past(self, verdict: Verdict, ask: "_Asker", confs: Sequence[str]) -> bool:
        errors = [each for each in verdict.messages if each.level != "warning"]
        accused = self._unreadable(errors, confs)
        if not accused and self._supply_missing(errors):
            return True
        unreadable, doubts = bool(accused), {}
        accused = accused or self._refused(errors, ask, confs)
        if not accused:
            said = [each for each in errors if not _SUMMARY.search(each.text)][-1:] or errors[-1:]
            if ask.anew(self.site).accepted:
                for crash in (each.text for each in said if "crashed" in each.text):
                    self.add(Finding("error", confs[0], None, f"{crash} in one start of two"))
                return True
            lines = (line for conf in confs for line in self.site.confs.get(conf, ()))
            everyone = [pair for line in lines for pair in line if pair.name not in _FRAME]
            if pair := self._search(everyone, ask, said[0] if said else None):
                accused = {pair: said or [Message("fatal", "Slurm stops and gives no reason")]}
        edits = self._edits(accused)
        self.stops += sum(not self._follows(*each) for each in accused.items())
        for pair, messages in accused.items():
            if not any(map(self._record_in_script, messages)):
                finding = self._record(pair, messages, "dies")
                if finding and not unreadable and messages[-1].level != "fatal":
                    doubts[finding] = messages[-1]
            self._note(pair, edits[pair])
            self._guesses += self._remedy(pair, messages).guesses
            if pair.name == "nodename":
                self._lost_nodes.update(ranges.expand(pair.value))
            elif pair.key and not edits[pair] and self.site.setting(pair.name) is pair:
                self._lost_keys.add(pair.name)
        self._apply(_Round(edits, doubts=doubts))
        self._stopgaps.update(new for old, new in edits.items() if new and new.key != old.key)
        return bool(accused)

    def _edits(self, accused: dict[Pair, list[Message]]) -> dict[Pair, Pair | None]:
        return {
            pair: None if pair in self._stopgaps else self._remedy(pair, messages).stopgap
            for pair, messages in accused.items()
        }

    def _remedy(self, pair: Pair, messages: list[Message]) -> remedies.Remedy:
        text = "; ".join(_own_words(message.text) for message in messages)
        return remedies.remedy(self.site, pair, text, self.vocabulary)

    def _unreadable(self, errors: list[Message], confs: Sequence[str]) -> dict[Pair, list[Message]]:
        """Return the parse errors. What Slurm says after those follows from them."""
        accused: dict[Pair, list[Message]] = {}
        for before, message in zip([None, *errors], errors, strict=False):
            if blame.PARSE_ERROR.search(message.text) or blame.UNKNOWN_KEY.search(message.text):
                for pair in blame.suspects(message.text, self.site, confs):
                    accused.setdefault(pair, [message])
                    # The reason comes just before the line's number, and once for equal lines.
                    reasons = [e for e in errors if _is_reason(e, pair, e is before)]
                    accused[pair] = reasons[:1] or accused[pair]
        return accused

    def _supply_missing(self, errors: list[Message]) -> bool:
        for message in errors:
            for start, (key, value) in _NEEDED.items():
                if start in message.text and not self.site.setting(key.lower()):
                    if not any(each.message.startswith(f"{key}=") for each in self.changes):
                        self.add(Finding("error", MAIN, None, message.text, f"Set {key}."))
                    self._apply(_Round(supplied=added(key, value)))
                    return True
        return False

    def _refused(
        self, errors: list[Message], ask: "_Asker", confs: Sequence[str]
    ) -> dict[Pair, list[Message]]:
        """Return the setting behind the last message that is more than a summary."""
        telling = [each for each in errors if not _SUMMARY.search(each.text)]
        for message in dict.fromkeys([*telling[-1:], *reversed(errors[-3:])]):
            pairs = blame.suspects(message.text, self.site, confs)
            if searched := len(_alike(pairs)) < len(pairs):
                pairs = [*filter(None, [self._search(pairs, ask, message)])]
            earlier = [each for each in telling[-4:] if each != message]
            accused = {pair: [*self._about(pair, earlier, confs)[:1], message] for pair in pairs}
            if accused and (
                searched or _cured(ask(self.site.edited(self._edits(accused))), message)
            ):
                return accused
        return {}

    def _about(self, pair: Pair, messages: list[Message], confs: Sequence[str]) -> list[Message]:
        return [each for each in messages if pair in blame.suspects(each.text, self.site, confs)]

    def _search(self, pairs: list[Pair], ask: "_Asker", message: Message | None) -> Pair | None:
        """Halve the suspects until one is left without which Slurm no longer says `message`."""

        def cured(first: int) -> bool:
            return _cured(ask.anew(self.site.edited(dict.fromkeys(pairs[first:]))), message)

        if not pairs or not cured(0):
            return None
        low, high = 0, len(pairs)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if cured(middle) else (low, middle)
        # A failure that comes and goes leads the halving to any setting at all.
        silent = message is None or "crashed" in message.text
        turns = (1, 0, 0, 1, 1, 0) if silent else (1, 0)
        return pairs[low] if all(cured(low + kept) != kept for kept in turns) else None

    def _record(self, pair: Pair, messages: list[Message], effect: Effect) -> Finding | None:
        if self._follows(pair, messages):
            return None
        stopped = effect == "dies"
        text = "; ".join(_own_words(message.text) for message in messages)
        said = text.lower()
        if pair.raw == BOM or not all(part.lower() in said for part in (pair.key, pair.value)):
            text = f"{_quoted(pair)}: {text}"
        severity = "error" if stopped else messages[0].severity
        finding = Finding.at(pair, severity, text, self._remedy(pair, messages).advice, effect)
        # A setting that several programs complain of gets one finding, the gravest.
        key = (pair.file, pair.line, pair.name)
        if (earlier := self._findings.get(key)) and stopped and key in self._stopped:
            self.add(finding)
        elif not earlier or stopped or finding.severity == "error" != earlier.severity:
            self._findings[key] = finding
        if stopped:
            self._stopped.add(key)
        return finding

    def _follows(self, pair: Pair, messages: list[Message]) -> bool:
        """Say whether a complaint is only of what was done about an earlier one."""
        said = {word for each in messages for word in re.findall(r"\w+", each.text.lower())}
        if pair.name in said and said & self._lost_keys - {pair.name}:
            return True
        names = {*ranges.expand(pair.value)} if pair.name == "nodes" else set()
        missing = names - {*Layout(self.site).nodes} if names & self._lost_nodes else set()
        return pair in self._stopgaps or bool(missing and missing <= self._lost_nodes)

    def _record_in_script(self, message: Message) -> bool:
        if finding := blame.in_script(self.site, message.text):
            self._findings.setdefault((finding.file, finding.line), finding)
        return finding is not None


class _Asker:
    """A trial that is not repeated for the site that it has just tried."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._last: tuple[object, Verdict] | None = None

    def __call__(self, site: Site) -> Verdict:
        return self._last[1] if self._last and self._last[0] == _text(site) else self.anew(site)

    def anew(self, site: Site) -> Verdict:
        self._last = _text(site), self._trial(site)
        return self._last[1]


def _text(site: Site) -> object:
    return {name: render(lines) for name, lines in site.confs.items()}


def _cured(again: Verdict, message: Message | None) -> bool:
    return again.accepted or (message is not None and message not in again.messages)


def _is_reason(message: Message, pair: Pair, adjacent: bool) -> bool:
    if blame.PARSE_ERROR.search(message.text):
        return False
    if match := blame.UNKNOWN_KEY.search(message.text):
        return match[1] == pair.key
    if not pair.key:
        return adjacent and "glob" in message.text
    return pair.name in message.text.lower() and (adjacent or pair.value in message.text)


def _alike(pairs: list[Pair]) -> list[Pair]:
    """Return the last pair, and any that say the same."""
    if pairs and pairs[-1].name in _FRAME:
        return pairs[-1:]
    return [pair for pair in pairs if (pair.name, pair.value) == (pairs[-1].name, pairs[-1].value)]


def _own_words(text: str) -> str:
    """Drop the C function's name, and the line number in a file that the site never saw."""
    return re.sub(r" in file \S+ line \d+", "", re.sub(r"^_?[a-z]+(_[a-z0-9]+)+: ", "", text))


def _quoted(pair: Pair) -> str:
    return "a byte order mark" if pair.raw == BOM else pair.raw.strip()[:100]
