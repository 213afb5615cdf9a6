"""Find all that Slurm objects to, though it stops at the first fatal line.

Each time it stops, the setting at fault is noted and set aside, and Slurm is started again.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from slurmbed.model.site import ranges
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import BOM, Line, Pair, added
from slurmbed.report.finding import Effect, Finding, Severity
from slurmbed.sites.controller.startup import Message, Startup, joined
from slurmbed.sites.rehearse.diagnosis import blame, culprits
from slurmbed.sites.rehearse.diagnosis.blame import Accused
from slurmbed.sites.rehearse.diagnosis.culprits import Edits, Starter
from slurmbed.sites.rehearse.diagnosis.remedies import KnownNames, remedy
from slurmbed.slurm_text.messages import Phrase

MAX_ROUNDS = 100

_NEEDED = {
    Phrase.NO_CLUSTER_NAME: ("ClusterName", "cluster"),
    Phrase.NO_CONTROLLER: ("SlurmctldHost", "controller"),
}


@dataclass(frozen=True)
class _Round:
    """What was done to get past one stop."""

    edits: Edits = field(default_factory=dict)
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
        # The partitions whose lists of accounts Slurm does not apply.
        self.open_to_all: set[str] = set()
        self._known = KnownNames()
        # Settings under a key that the site did not write, whose faults are not the site's.
        self._stopgaps: set[Pair] = set()
        # What has been set aside, and may be missed.
        self._lost_nodes: set[str] = set()
        self._lost_keys: set[str] = set()
        self._findings: dict[object, Finding] = {}

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def add(self, *notes: Finding | Change) -> None:
        for note in notes:
            if isinstance(note, Change):
                self.changes.append(note)
            else:
                self._findings.setdefault(note, note)

    def explain(self, pair: Pair, finding: Finding) -> None:
        """Add a finding that stands for what Slurm may later say of a setting, and survive."""
        if self._findings.setdefault((pair.file, pair.line, pair.name), finding) != finding:
            self.add(finding)

    def learn_names(self, words: Sequence[str], plugins: Sequence[str]) -> None:
        """Take the names in this Slurm's library and its plugins as candidates for corrections."""
        self._known = KnownNames(words, plugins)

    def amend(self, finding: Finding, effect: Effect, severity: Severity = "error") -> None:
        for key in [key for key, known in self._findings.items() if known == finding]:
            self._findings[key] = replace(finding, effect=effect, severity=severity)

    def set_aside(self, pair: Pair, new: Pair | None = None) -> None:
        self.site = self.site.edited({pair: new})
        self.add(_change(pair, new))

    def settle(self, start: Callable[[Site], Startup], confs: Sequence[str]) -> bool:
        """Start a program that reads `confs` until it accepts what is left. Say whether it did."""
        starter, first, rounds = Starter(start, confs), self.site, list[_Round]()
        for _ in range(MAX_ROUNDS):
            if starter.start(self.site).accepted:
                self._resolve_doubts(starter, first, rounds)
                first, rounds = self.site, []
            # A start can leave a cluster up, which must be that of the site as it is now.
            if (startup := starter.start(self.site)).accepted:
                self.hear(startup.messages, confs, starter)
                return True
            # To search for the cause of a hang would take minutes a try.
            if startup.hung or not (done := self._get_past(startup, starter)):
                break
            rounds.append(done)
            self.site = done.applied(self.site)
        said = "; ".join(message.text for message in startup.messages[-3:]) or "it gave no reason"
        fix = "No one setting could be shown to cause this; Slurm's words are all there is."
        message = f"Slurm does not start: {said}"
        self.add(Finding("error", confs[0], None, message, fix, "" if startup.hung else "dies"))
        return False

    def hear(
        self, messages: Sequence[Message], confs: Sequence[str], starter: Starter | None = None
    ) -> None:
        """Note the complaints of a Slurm that carried on.

        With no `starter` to test a suspect, only those that plainly name a setting count.
        """
        least = blame.WEAK if starter else blame.STRONG
        suspects = {
            message: blame.last_alike(blame.suspects(message.text, self.site, confs, least))
            for message in messages
            if not self._record_in_script(message)
        }
        shown = culprits.confirmed(starter, self.site, suspects) if starter else suspects
        for message, pairs in shown.items():
            for pair in pairs:
                self._record(pair, [message], message.effect)
            if starter and not pairs:
                severity = message.severity if suspects[message] else "warning"
                self.add(Finding(severity, confs[0], None, message.text, "", message.effect))

    def _resolve_doubts(self, starter: Starter, first: Site, rounds: list[_Round]) -> None:
        """Put each doubted setting back alone: Slurm also complains of much that it survives."""
        for doubted in (done for done in rounds if done.doubts):
            site = first
            for done in rounds:
                site = site if done is doubted else done.applied(site)
            again = starter.start(site)
            for finding, message in doubted.doubts.items():
                if again.accepted and message in again.messages:
                    self.amend(finding, message.effect, message.severity)
                    self.stops -= 1

    def _get_past(self, startup: Startup, starter: Starter) -> _Round | None:
        """Record why Slurm stopped, and return what to do about it, if a cause is found."""
        errors = [message for message in startup.messages if message.level != "warning"]
        unparsed = blame.parse_errors(errors, self.site, starter.confs)
        if not unparsed and (supplied := self._supply_missing(errors)):
            return supplied
        accused = unparsed or culprits.named(starter, self.site, errors, self._corrections)
        if not accused and starter.start(self.site, afresh=True).accepted:
            if startup.crashed:
                message = f"{errors[-1].text} in one start of two"
                self.add(Finding("error", starter.confs[0], None, message))
            return _Round()
        if not (accused := accused or culprits.unnamed(starter, self.site, errors)):
            return None
        self._drop_bad_guesses(accused, starter)
        edits, doubts = self._corrections(accused), {}
        self.stops += sum(not self._follows(pair, said) for pair, said in accused.items())
        for pair, messages in accused.items():
            if not any(self._record_in_script(message, "dies") for message in messages):
                finding = self._record(pair, messages, "dies")
                if finding and not unparsed and messages and messages[-1].level != "fatal":
                    doubts[finding] = messages[-1]
            self.add(_change(pair, edits[pair]))
            if pair.name == "nodename":
                self._lost_nodes.update(ranges.expand(pair.value))
            elif pair.key and not edits[pair] and self.site.setting(pair.name) is pair:
                self._lost_keys.add(pair.name)
        self._stopgaps.update(new for old, new in edits.items() if new and new.key != old.key)
        return _Round(edits, doubts=doubts)

    def _corrections(self, accused: Accused) -> Edits:
        return {
            pair: remedy(self.site, pair, messages, self._known).stopgap
            for pair, messages in accused.items()
        } | dict.fromkeys(self._stopgaps & accused.keys())

    def _drop_bad_guesses(self, accused: Accused, starter: Starter) -> None:
        """Try each correction that rests on spelling alone before it can reach the report."""
        remedies = (remedy(self.site, pair, said, self._known) for pair, said in accused.items())
        if guesses := {word for found in remedies for word in found.guesses}:
            startup = starter.start(self.site.edited(self._corrections(accused)))
            matches = (Phrase.REFUSED_WORD.search(message.text) for message in startup.messages)
            if refused := guesses & {match[1] for match in matches if match}:
                words = [word for word in self._known.words if word not in refused]
                self.learn_names(words, self._known.plugins)
                self._drop_bad_guesses(accused, starter)

    def _supply_missing(self, errors: list[Message]) -> _Round | None:
        for error in errors:
            for phrase, (key, value) in _NEEDED.items():
                if phrase.search(error.text) and not self.site.setting(key.lower()):
                    if key.lower() not in self._lost_keys:
                        self.add(Finding("error", MAIN, None, error.text, f"Set {key}."))
                    return _Round(supplied=added(key, value))
        return None

    def _record(self, pair: Pair, messages: list[Message], effect: Effect) -> Finding | None:
        if self._follows(pair, messages):
            return None
        text = joined(messages) or "Slurm stops and gives no reason"
        quoted = all(part.lower() in text.lower() for part in (pair.key, pair.value))
        if pair.raw == BOM or not quoted:
            text = f"{_quoted(pair)}: {text}"
        severity = "error" if effect == "dies" else messages[0].severity
        advice = remedy(self.site, pair, messages, self._known).advice
        finding = Finding.at(pair, severity, text, advice, effect)
        # A setting that several programs complain of gets one finding, the gravest.
        earlier = self._findings.get(key := (pair.file, pair.line, pair.name))
        if earlier and effect == earlier.effect == "dies":
            self.add(finding)
        elif not earlier or effect == "dies" or severity == "error" != earlier.severity:
            self._findings[key] = finding
        return finding

    def _follows(self, pair: Pair, messages: list[Message]) -> bool:
        """Say whether a complaint is only of what was done about an earlier one."""
        said = {word for message in messages for word in re.findall(r"\w+", message.text.lower())}
        if pair.name in said and said & self._lost_keys - {pair.name}:
            return True
        names = {*ranges.expand(pair.value)} if pair.name == "nodes" else set()
        missing = names - {*self.site.layout.nodes} if names & self._lost_nodes else set()
        return pair in self._stopgaps or bool(missing and missing <= self._lost_nodes)

    def _record_in_script(self, message: Message, effect: Effect = "") -> bool:
        if finding := blame.in_script(self.site, message.text):
            key = finding.file, finding.line or finding.message
            self._findings.setdefault(key, replace(finding, effect=effect))
        return finding is not None


def _change(pair: Pair, new: Pair | None) -> Change:
    what = f"became {new.value if new.key == pair.key else new.raw}" if new else "is left out"
    message = f"{_quoted(pair)} {what}, to find what else is wrong"
    return Change(pair.file, pair.line, message, "the corrected setting")


def _quoted(pair: Pair) -> str:
    return "a byte order mark" if pair.raw == BOM else pair.raw.strip()[:100]
