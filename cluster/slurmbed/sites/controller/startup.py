"""Slurm's complaints: pick them from its output, and say how much each matters."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.report.finding import Effect, Severity
from slurmbed.slurm_text.messages import Phrase

_MAX_ALIKE = 50


@dataclass(frozen=True)
class Message:
    level: str
    text: str
    # It tells of a crash, in slurmbed's words.
    crash: bool = False

    @property
    def severity(self) -> Severity:
        """An error is what stops Slurm, or a setting that it does not carry out."""
        ignored = self.level == "error" and self.effect and not Phrase.OVERRIDDEN.search(self.text)
        return "error" if self.level == "fatal" or ignored else "warning"

    @property
    def effect(self) -> Effect:
        """What became of the setting, given that the daemon carried on."""
        return "ignores" if Phrase.NOT_CARRIED_OUT.search(self.text) else ""


@dataclass(frozen=True)
class Startup:
    """How one start of a program ended. `crashed` is the name of the signal that killed it."""

    accepted: bool
    messages: tuple[Message, ...] = ()
    crashed: str = ""
    hung: bool = False

    @classmethod
    def crash(cls, program: str, signal: str, said: Sequence[Message] = ()) -> "Startup":
        last = Message("fatal", f"{program} crashed with {signal}", crash=True)
        return cls(False, (*said, last), crashed=signal)

    @classmethod
    def hang(cls, program: str, said: Sequence[Message] = ()) -> "Startup":
        last = Message("fatal", f"{program} did not finish starting in two minutes")
        return cls(False, (*said, last), hung=True)


def read_messages(output: str) -> tuple[Message, ...]:
    """Return each complaint in a program's output once, but for what any first start logs."""
    found: dict[Message, None] = {}
    alike: Counter[str] = Counter()
    lines = (line for line in output.splitlines() if not _is_a_scripts(line))
    for match in filter(None, map(Phrase.COMPLAINT.search, lines)):
        message = Message(match[1], match[2])
        if message not in found and (match[1] == "fatal" or not Phrase.NOISE.search(match[2])):
            alike[form := re.sub(r"\d+", "", match[2])] += 1
            if alike[form] <= _MAX_ALIKE:
                found[message] = None
    return tuple(found)


def _is_a_scripts(line: str) -> bool:
    """Say whether a line has a Lua script's words. An error that it caught and logged is Lua's."""
    return bool(Phrase.OF_SCRIPT.search(line)) and not Phrase.LUA_ERROR.search(line)


def joined(messages: Sequence[Message]) -> str:
    """Return them as one text, without C functions or lines of a file that the site never saw."""
    return "; ".join(Phrase.INTERNALS.remove(message.text) for message in messages)
