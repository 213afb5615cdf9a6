"""Run a script every way the checker knows, and keep what it did."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from slurmbed.check import sandbox
from slurmbed.check.plugins import Plugin
from slurmbed.check.protocol import Execution, HookCall, WorkOrder, WorkResult, World
from slurmbed.report.finding import LUA_VERSIONS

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


def _step(id: str, tasks: int) -> tuple[HookCall, ...]:
    each_task = (HookCall(hook, id, task) for task in range(tasks) for hook in ("task_init", "run"))
    return (HookCall("setup", id), *each_task, HookCall("cleanup", id))


# The calls of one command or one step, in order. Each sees the files that the last one left.
_SEQUENCES = (
    _step("1234.0", tasks=2),
    (
        HookCall("apply_job_desc"),
        HookCall("apply_step_req", "1234"),
        HookCall("apply_step_req", "1234.0"),
        HookCall("apply_step_req", "1234.0+1"),
        HookCall("apply_launch_params"),
        HookCall("apply_env"),
        HookCall("apply_interactive_step"),
    ),
    *(_step(id, tasks=0 if id.endswith("extern") else 1) for id in _STEP_IDS),
)


class KeptState(NamedTuple):
    """The same calls made in fresh states, and twice over in one state that is kept."""

    fresh: list[Execution]
    kept: list[Execution]


@dataclass
class Runner:
    """`loads` are the runs of the top level, and `calls` those of the hooks."""

    source: bytes
    plugin: Plugin
    loads: list[Execution] = field(default_factory=list)
    calls: list[Execution] = field(default_factory=list)
    kept_states: list[KeptState] = field(default_factory=list)
    complete: bool = True
    _spent: float = 0
    _runaways: set[tuple[str | None, str]] = field(default_factory=set)

    def load(self) -> None:
        """Run the top level alone."""
        for lua, world, seen in self._settings():
            if (None, world) not in self._runaways:
                order = WorkOrder(self.source, lua, WORLDS[world], plugin=self.plugin)
                seen += self._run(world, order).runs
                self.loads.append(seen[-1])

    def call_hooks(self) -> None:
        """Make each call in a fresh state, as runtime/lua does."""
        for calls in _SEQUENCES:
            compared = set()
            for lua, world, seen in self._settings():
                if world == "failing" and calls not in _SEQUENCES[:2]:
                    continue
                seen += (runs := self._call_afresh(calls, lua, world))
                if runs and calls in _SEQUENCES[:3] and world not in compared:
                    compared.add(world)
                    self._call_in_one_state(runs, lua, world)

    def send(self, sequences: Iterable[tuple[HookCall, ...]]) -> None:
        """Make each request's calls in one state, as job_submit/lua and cli_filter/lua do."""
        for sequence in sequences:
            for lua, world, seen in self._settings():
                calls = tuple(call for call in sequence if self._callable(call, lua, world))
                if not calls:
                    continue
                order = WorkOrder(self.source, lua, WORLDS[world], calls, plugin=self.plugin)
                seen += (runs := self._run(world, order).runs)
                for earlier, run in pairwise(runs):
                    _inherit(run, earlier)
                    self.calls.append(run)
                    # A refused job is not submitted, and later errors may only echo the first.
                    if run.outcome != "returned" or run.code:
                        break

    def _settings(self) -> Iterator[tuple[str, str, list[Execution]]]:
        """Yield each Lua and world that can matter, with that Lua's runs. Add new runs to those."""
        for lua in LUA_VERSIONS:
            seen = [run for run in self.loads if run.lua == lua]
            yield lua, "bare", seen
            if any(run.asked for run in seen):
                yield lua, "full", seen
            if any(effect.kind == "command" for run in seen for effect in run.effects):
                yield lua, "failing", seen

    def _callable(self, call: HookCall, lua: str, world: str) -> bool:
        loads = {run.world: run for run in self.loads if run.lua == lua}
        top = loads.get(world) or loads.get("full") or loads.get("bare")
        defined = top is not None and self.plugin.prefix + call.hook in top.functions
        return defined and (call.hook, world) not in self._runaways and self._affordable()

    def _call_afresh(self, calls: Iterable[HookCall], lua: str, world: str) -> list[Execution]:
        host, runs = WORLDS[world], []
        for call in calls:
            if not self._callable(call, lua, world):
                continue
            reply = self._run(world, WorkOrder(self.source, lua, host, (call,)))
            loaded, run = reply.runs[0], reply.runs[-1]
            if run.call is None:
                continue
            _inherit(run, loaded)
            if call.id is None and run.outcome == "error":
                order = WorkOrder(self.source, lua, host, (call._replace(id="1234"),))
                other = self._run(world, order).runs[-1]
                run.needs_id = other.outcome != "error" or (
                    other.line != run.line and run.line in other.lines
                )
            runs.append(run)
            host = reply.world
        self.calls += runs
        return runs

    def _call_in_one_state(self, runs: list[Execution], lua: str, world: str) -> None:
        fresh = [run for run in runs if run.outcome not in ("endless", "memory")]
        calls = [run.call for run in fresh if run.call]
        if self._affordable():
            order = WorkOrder(self.source, lua, WORLDS[world], (*calls, *calls), watch_state=True)
            self.kept_states.append(KeptState(fresh, self._run(world, order).runs[1:]))

    def _affordable(self) -> bool:
        self.complete = self._spent < _BUDGET
        return self.complete

    def _run(self, world: str, order: WorkOrder) -> WorkResult:
        reply = sandbox.run(order)
        for run in reply.runs:
            run.lua, run.world = order.lua, world
            in_c = run.cpu_seconds * _PER_SECOND if run.cpu_seconds > 0.02 else 0
            self._spent += max(run.instructions, in_c)
            if run.outcome in ("endless", "memory") and not order.watch_state:
                self._runaways.add((run.call and run.call.hook, world))
        return reply


def _inherit(run: Execution, earlier: Execution) -> None:
    """Mark a run with what an earlier one in the same state was told."""
    run.asked |= earlier.asked
    run.misled |= earlier.misled
    run.foreign |= earlier.foreign
    run.guessed |= earlier.guessed
