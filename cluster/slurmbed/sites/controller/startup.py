"""Slurm's complaints: pick them from its output, and say how much each matters."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.report.finding import Effect, Severity

_LEVEL = re.compile(r"\b(fatal|error|warning): +(.*\S)")
_MAX_ALIKE = 50

# What any first start in a container logs.
_NOISE = re.compile(
    r"state file|state save|No .* state to recover|will be lost|may be lost|High latency"
    r"|Could not open|Configured MailProg is invalid"
    r"|pam_slurm_adopt|core limit|Core limit"
    r"|default partition not set|mysql_real_connect|MPI: Cannot create context for mpi/pmix"
    r"|mpi/pmix|RLIMIT|rlimit|cgroup/v1 plugin is deprecated",
)
_IGNORED = re.compile(
    r"defunct|obsolete|removed|invalid|ignor|\bbad\b|not exist|unknown|reset|permitted"
    r"|can ?not (find|have)|\.lua:\d+",
    re.IGNORECASE,
)
_ADVICE = re.compile(r"ignored, since|Ignoring \w+ since|^Both |more than once|^WARNING")


@dataclass(frozen=True)
class Message:
    level: str
    text: str
    # It tells of a crash, in slurmbed's words.
    crash: bool = False

    @property
    def severity(self) -> Severity:
        """An error is what stops Slurm, or a setting that it does not carry out."""
        ignored = _IGNORED.search(self.text) and not _ADVICE.search(self.text)
        return (
            "error" if self.level == "fatal" or (self.level == "error" and ignored) else "warning"
        )

    @property
    def effect(self) -> Effect:
        """What became of the setting, given that the daemon carried on."""
        return "ignores" if _IGNORED.search(self.text) else ""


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


Verdict = Startup


def read_messages(output: str) -> tuple[Message, ...]:
    found: dict[Message, None] = {}
    alike: Counter[str] = Counter()
    for match in filter(None, map(_LEVEL.search, output.splitlines())):
        message = Message(match[1], match[2])
        if message not in found and (match[1] == "fatal" or not _NOISE.search(match[2])):
            alike[form := re.sub(r"\d+", "", match[2])] += 1
            if alike[form] <= _MAX_ALIKE:
                found[message] = None
    return tuple(found)
