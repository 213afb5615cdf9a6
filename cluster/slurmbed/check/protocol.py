"""What passes between the checker and its worker process."""

from dataclasses import dataclass, field
from typing import NamedTuple

from slurmbed.check.plugins import RUNTIME, Plugin
from slurmbed.check.results import Effect, Ending, LogLine

# What a field of a hook's argument holds.
Value = str | float | bool | tuple[str, ...] | None


class HookCall(NamedTuple):
    hook: str
    id: str | None = None
    task_id: int | None = None
    # For job_submit.lua and cli_filter.lua: what the user asked for, and the fields that it sets.
    request: str = ""
    given: tuple[tuple[str, Value], ...] = ()

    def __str__(self) -> str:
        if self.request:
            return f"{self.hook}, for {self.request},"
        id = "nil" if self.id is None else f'"{self.id}"'
        return f"{self.hook}({id}{'' if self.task_id is None else f', {self.task_id}'})"


class Use(NamedTuple):
    """A field of a hook's argument, read or set."""

    record: str
    name: str
    sets: bool
    line: int | None


@dataclass(frozen=True)
class World:
    """The host that a script believes it runs on.

    With `invent`, every other file, variable and module exists too, and every other command
    prints something, all made up. A file that maps to None has been removed.
    """

    now: int
    files: dict[str, str | None] = field(default_factory=dict)
    env: dict[str, str | None] = field(default_factory=dict)
    commands: dict[str, tuple[str, int]] = field(default_factory=dict)
    invent: bool = False
    command_status: int = 0
    cluster_name: str = "slurmbed"


@dataclass(frozen=True)
class WorkOrder:
    """Load `source` in one new state, then make each call in it."""

    source: bytes
    lua: str
    world: World
    calls: tuple[HookCall, ...] = ()
    watch_state: bool = False
    plugin: Plugin = RUNTIME


@dataclass
class Execution:
    """What the top level (`call` is None) or one call did."""

    call: HookCall | None
    outcome: Ending = "endless"
    line: int | None = None
    error: str = ""
    compiled: bool = True
    # The Lua type of the result ("unknown" if invented), and its value if C reads it as a number.
    type: str = "nil"
    number: float | None = None
    logs: list[LogLine] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    # The script's lines in the order they were first reached.
    lines: list[int] = field(default_factory=list)
    instructions: int = 0
    # A line in the midst of a long computation.
    busy_line: int | None = None
    cpu_seconds: float = 0
    slept_seconds: float = 0
    # Whether it asked about the host at all, was given invented data, or loaded unseen code.
    asked: bool = False
    misled: bool = False
    foreign: bool = False
    # Whether it saw a name, such as a partition's, that the site may not have.
    guessed: bool = False
    uses: list[Use] = field(default_factory=list)
    unknown_names: dict[str, int] = field(default_factory=dict)
    # The variables that differ from what the top level left, with the sum of their numbers.
    changed: dict[str, float] = field(default_factory=dict)
    # After the top level: the script's global functions; and in an order without calls, every
    # global, and every field of `slurm` and of Lua's libraries, such as `os.time`.
    functions: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    # Where it ran; and for a hook that failed with a nil id, whether it gets further with one.
    lua: str = ""
    world: str = ""
    needs_id: bool = False

    @property
    def code(self) -> int | None:
        """The returned number as C's int."""
        if self.number is None:
            return None
        return int(self.number) if abs(self.number) < 2**31 else -(2**31)


@dataclass
class WorkResult:
    """The top level's run, then the calls'. Calls are not made if the load failed."""

    runs: list[Execution]
    world: World
    worker_exits: bool = False
