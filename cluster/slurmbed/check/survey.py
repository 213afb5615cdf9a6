"""Run a script every way the checker knows, and keep what it did."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from slurmbed.check import sandbox
from slurmbed.check.plugins import RUNTIME, Plugin
from slurmbed.check.protocol import Call, Reply, Request, Run, World
from slurmbed.check.results import LUA_VERSIONS
from slurmbed_runtime.lua import hooks

# A fixed clock gives the same verdict at any hour.
_NOW = 1_800_000_000
_LOGIN: dict[str, str | None] = {"PATH": "/usr/bin:/bin"}
WORLDS = {
    "bare": World(_NOW, env=_LOGIN),
    "full": World(_NOW, env=_LOGIN, invent=True),
    "failing": World(_NOW, env=_LOGIN, invent=True, command_status=1),
}

# Slurm documents these for the node's hooks, though slurmstepd always has a step to add.
JOB_IDS = ("1234", "1234_5")
_STEP_IDS = (
    *("1234.batch", "1234_5.batch", "1234_5.0", "1234+1.0", "1234.0+1", "1234.interactive"),
    *("1234.extern", "1234+0.extern", *JOB_IDS),
)

# In Lua instructions, over all runs; and what a second in a C function counts for.
_BUDGET, _PER_SECOND = 45_000_000, 70_000_000


def _step(id: str, tasks: int) -> tuple[Call, ...]:
    each_task = (Call(hook, id, task) for task in range(tasks) for hook in ("task_init", "run"))
    return (Call("setup", id), *each_task, Call("cleanup", id))


# The calls of one command or one step, in order. Each sees the files that the last one left.
_LIVES = (
    _step("1234.0", tasks=2),
    (
        Call("apply_job_desc"),
        Call("apply_step_req", "1234"),
        Call("apply_step_req", "1234.0"),
        Call("apply_step_req", "1234.0+1"),
        Call("apply_launch_params"),
        Call("apply_env"),
        Call("apply_interactive_step"),
    ),
    *(_step(id, tasks=0 if id.endswith("extern") else 1) for id in _STEP_IDS),
)


@dataclass
class Trial:
    """One run of the top level or of a hook, in a fresh state."""

    lua: str
    world: str
    run: Run
    # For a hook that failed with a nil id: whether it gets further when given one.
    needs_id: bool = False


class Replay(NamedTuple):
    """The same calls made in fresh states, and twice over in one state that is kept."""

    fresh: list[Run]
    kept: list[Run]


@dataclass
class Survey:
    source: bytes
    plugin: Plugin = RUNTIME
    loads: list[Trial] = field(default_factory=list)
    calls: list[Trial] = field(default_factory=list)
    replays: list[Replay] = field(default_factory=list)
    complete: bool = True
    _spent: float = 0
    _runaways: set[tuple[str | None, str]] = field(default_factory=set)

    def load(self, names: tuple[str, ...]) -> None:
        for lua in LUA_VERSIONS:
            runs: list[Run] = []
            for world in WORLDS:
                if _matters(world, runs) and (None, world) not in self._runaways:
                    request = Request(
                        self.source, lua, WORLDS[world], names=names, plugin=self.plugin
                    )
                    runs += self._run(world, request).runs
                    self.loads.append(Trial(lua, world, runs[-1]))

    def call_hooks(self) -> None:
        for life in _LIVES:
            replayed = set()
            for lua in LUA_VERSIONS:
                seen = [each.run for each in self.loads if each.lua == lua]
                for world in WORLDS:
                    if not _matters(world, seen) or (world == "failing" and life not in _LIVES[:2]):
                        continue
                    runs = self._live(life, lua, world)
                    seen += runs
                    if runs and life in _LIVES[:3] and world not in replayed:
                        replayed.add(world)
                        self._replay(runs, lua, world)

    def send(self, lives: Iterable[tuple[Call, ...]]) -> None:
        """Make each request's calls in one state, as job_submit/lua and cli_filter/lua do."""
        for life in lives:
            for lua in LUA_VERSIONS:
                seen = [each.run for each in self.loads if each.lua == lua]
                for world in WORLDS:
                    if _matters(world, seen):
                        seen += self._send(life, lua, world)

    def _send(self, life: tuple[Call, ...], lua: str, world: str) -> list[Run]:
        top = self._top(lua, world)
        calls = tuple(
            call
            for call in life
            if top and self.plugin.prefix + call.hook in top.functions
            if (call.hook, world) not in self._runaways
        )
        if not calls or not self._affordable():
            return []
        request = Request(self.source, lua, WORLDS[world], calls, plugin=self.plugin)
        runs = self._run(world, request).runs
        for earlier, run in pairwise(runs):
            _inherit(run, earlier)
            self.calls.append(Trial(lua, world, run))
            # A refused job is not submitted, and after an error later ones may only be its echo.
            if run.outcome != "returned" or run.code:
                break
        return runs

    def _top(self, lua: str, world: str) -> Run | None:
        loads = {each.world: each.run for each in self.loads if each.lua == lua}
        return loads.get(world) or loads.get("full") or loads.get("bare")

    def _live(self, life: tuple[Call, ...], lua: str, world: str) -> list[Run]:
        top = self._top(lua, world)
        host, runs = WORLDS[world], []
        for call in life:
            if not top or hooks.PREFIX + call.hook not in top.functions:
                continue
            if (call.hook, world) in self._runaways or not self._affordable():
                continue
            reply = self._run(world, Request(self.source, lua, host, (call,)))
            loaded, run = reply.runs[0], reply.runs[-1]
            if run.call is None:
                continue
            _inherit(run, loaded)
            trial = Trial(lua, world, run)
            if call.id is None and run.outcome == "error":
                request = Request(self.source, lua, host, (call._replace(id="1234"),))
                other = self._run(world, request).runs[-1]
                trial.needs_id = other.outcome != "error" or (
                    other.line != run.line and run.line in other.lines
                )
            self.calls.append(trial)
            runs.append(run)
            host = reply.world
        return runs

    def _replay(self, runs: list[Run], lua: str, world: str) -> None:
        fresh = [run for run in runs if run.outcome not in ("endless", "memory")]
        calls = [run.call for run in fresh if run.call]
        if self._affordable():
            request = Request(self.source, lua, WORLDS[world], (*calls, *calls), watch_state=True)
            self.replays.append(Replay(fresh, self._run(world, request).runs[1:]))

    def _affordable(self) -> bool:
        self.complete = self._spent < _BUDGET
        return self.complete

    def _run(self, world: str, request: Request) -> Reply:
        reply = sandbox.run(request)
        for run in reply.runs:
            in_c = run.cpu_seconds * _PER_SECOND if run.cpu_seconds > 0.02 else 0
            self._spent += max(run.instructions, in_c)
            if run.outcome in ("endless", "memory") and not request.watch_state:
                self._runaways.add((run.call and run.call.hook, world))
        return reply


def _inherit(run: Run, earlier: Run) -> None:
    """What an earlier run in the same state was told may have reached this one."""
    run.asked |= earlier.asked
    run.misled |= earlier.misled
    run.foreign |= earlier.foreign
    run.guessed |= earlier.guessed


def _matters(world: str, runs: list[Run]) -> bool:
    """Whether a script that made these runs could tell this world from the ones before it."""
    if world == "failing":
        return any(effect.kind == "command" for run in runs for effect in run.effects)
    return world == "bare" or any(run.asked for run in runs)
