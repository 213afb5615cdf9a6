"""Find all that Slurm objects to, though it stops at the first fatal line.

Each time it stops, the setting at fault is noted and set aside, and Slurm is asked again.
"""

import re
from collections.abc import Callable, Sequence

from slurmbed.api.rehearsal import blame, remedies
from slurmbed.api.rehearsal.messages import Message, Verdict
from slurmbed.model.site.notes import Change, Finding
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import BOM, Pair, added

Trial = Callable[[Site], Verdict]

MAX_ROUNDS = 100

_NEEDED = {
    "ClusterName needs": ("ClusterName", "cluster"),
    "No SlurmctldHost": ("SlurmctldHost", "controller"),
}
_FRAME = ("clustername", "slurmctldhost", "controlmachine", "nodename", "partitionname")
_SUMMARY = re.compile(
    r"Unable to process|^cannot (create|find) .* (context|plugin)|[Ff]ailed to initialize"
    r"|initialization failed|Could not open/read/parse|error opening/reading|Unable to establish"
    r"|something wrong with"
)


class Inquiry:
    """`site` is the site so far, without what has been set aside."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.changes: list[Change] = []
        self._findings: dict[object, Finding] = {}
        self._stopped: set[object] = set()

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def add(self, *findings: Finding) -> None:
        for finding in findings:
            self._findings.setdefault(finding, finding)

    def settle(self, trial: Trial, confs: Sequence[str], least: int = 2) -> bool:
        """Repeat a trial until Slurm accepts what is left. Return False if it never does."""
        for _ in range(MAX_ROUNDS):
            verdict = trial(self.site)
            if verdict.accepted:
                self.hear(verdict.messages, confs, least)
                return True
            # To search for the cause of a hang would take minutes a try.
            hung = any("did not finish starting" in each.text for each in verdict.messages)
            if hung or not self._get_past(verdict, trial, confs):
                break
        said = "; ".join(message.text for message in verdict.messages[-3:]) or "it gave no reason"
        self.add(Finding("error", confs[0], None, f"Slurm does not start: {said}"))
        return False

    def hear(self, messages: Sequence[Message], confs: Sequence[str], least: int) -> None:
        """Note the complaints of a Slurm that carried on."""
        for message in messages:
            pairs = blame.suspects(message.text, self.site, confs, least)
            if self._record_in_script(message):
                continue
            for pair in _alike(pairs):
                self._record(pair, [message], stopped=False)
            if not pairs and least < blame.STRONG:
                self.add(Finding("warning", confs[0], None, message.text))

    def set_aside(self, pair: Pair, new: Pair | None = None) -> None:
        self.site = self.site.edited({pair: new})
        what = f"became {new.value}" if new else "is left out"
        message = f"{_quoted(pair)} {what}, to find what else is wrong"
        self.changes.append(Change(pair.file, pair.line, message, "the corrected setting"))

    def _get_past(self, verdict: Verdict, trial: Trial, confs: Sequence[str]) -> bool:
        errors = [each for each in verdict.messages if each.level != "warning"]
        accused = self._unreadable(errors, confs)
        if not accused and self._supply_missing(errors):
            return True
        accused = accused or self._refused(errors, trial, confs)
        if not accused:
            lines = (line for conf in confs for line in self.site.confs.get(conf, ()))
            everyone = [pair for line in lines for pair in line if pair.name not in _FRAME]
            said = [each for each in errors if not _SUMMARY.search(each.text)][-1:] or errors[-1:]
            if pair := self._search(everyone, trial, said[0] if said else None):
                accused = {pair: said or [Message("fatal", "Slurm stops and gives no reason")]}
        for pair, messages in accused.items():
            if not any(map(self._record_in_script, messages)):
                self._record(pair, messages, stopped=True)
            text = " ".join(message.text for message in messages)
            self.set_aside(pair, remedies.stopgap(self.site, pair, text))
        return bool(accused)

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
                    self.site = self.site.extended(MAIN, added(key, value))
                    return True
        return False

    def _refused(
        self, errors: list[Message], trial: Trial, confs: Sequence[str]
    ) -> dict[Pair, list[Message]]:
        """Return the setting behind the last message that is more than a summary."""
        telling = [each for each in errors if not _SUMMARY.search(each.text)]
        for message in [*telling[-1:], *reversed(errors[-3:])]:
            if not (pairs := blame.suspects(message.text, self.site, confs)):
                continue
            if len(_alike(pairs)) < len(pairs):
                cause = self._search(pairs, trial, message)
                pairs = [cause or pairs[-1]]
            earlier = [each for each in telling[-4:] if each != message]
            return {pair: [*self._about(pair, earlier, confs)[:1], message] for pair in pairs}
        return {}

    def _about(self, pair: Pair, messages: list[Message], confs: Sequence[str]) -> list[Message]:
        return [each for each in messages if pair in blame.suspects(each.text, self.site, confs)]

    def _search(self, pairs: list[Pair], trial: Trial, message: Message | None) -> Pair | None:
        """Halve the suspects until one is left without which Slurm no longer says `message`."""

        def cured(first: int) -> bool:
            again = trial(self.site.edited(dict.fromkeys(pairs[first:])))
            return again.accepted or (message is not None and message not in again.messages)

        if not pairs or not cured(0):
            return None
        low, high = 0, len(pairs)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if cured(middle) else (low, middle)
        return pairs[low]

    def _record(self, pair: Pair, messages: list[Message], *, stopped: bool) -> None:
        text = "; ".join(_own_words(message.text) for message in messages)
        fix = remedies.advice(pair, text)
        said = text.lower()
        if pair.raw == BOM or not all(part.lower() in said for part in (pair.key, pair.value)):
            text = f"{_quoted(pair)}: {text}"
        finding = Finding.at(pair, "error" if stopped else messages[0].severity, text, fix)
        # A setting that several programs complain of gets one finding, the gravest.
        key = (pair.file, pair.line, pair.name)
        if (earlier := self._findings.get(key)) and stopped and key in self._stopped:
            self.add(finding)
        elif not earlier or stopped or finding.severity == "error" != earlier.severity:
            self._findings[key] = finding
        if stopped:
            self._stopped.add(key)

    def _record_in_script(self, message: Message) -> bool:
        if finding := blame.in_script(self.site, message.text):
            self._findings.setdefault((finding.file, finding.line), finding)
        return finding is not None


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
