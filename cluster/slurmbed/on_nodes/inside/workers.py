"""Choose a task for each of xdist's workers, also for one that replaces a lost one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .room import watch_queue
from .step import NotStarted, TaskConnection, WorkerStep, usable_nodes

# A key in the input of a worker that runs on the submit host, only to report the tests as not run.
NO_NODE = "slurmbed_no_node"


class Workers:
    """`why_no_node` is set once no task is left, and no new ones can be had."""

    def __init__(self, folder: Path, options: Sequence[str]) -> None:
        self.why_no_node = ""
        self._folder, self._options = folder, options
        self._count = 0
        self._steps: list[WorkerStep] = []
        self._ended = threading.Event()

    def start(self, count: int) -> None:
        self._count = count
        self._add_step()
        threading.Thread(target=watch_queue, args=(self._steps, self._ended), daemon=True).start()

    def set_up(self, setup_node: Callable[..., Any], group: Any, spec: Any, *more: Any) -> Any:
        """Call xdist's `setup_node` for the task with the fewest workers, or else for the next."""
        steps = len(self._steps)
        while task := self._choose(may_add_step=len(self._steps) == steps):
            spec.python, spec.task = task.python, task
            try:
                worker = setup_node(spec, *more)
            except (EOFError, OSError):
                task.lose(f"no worker could be started on {task.node}")
                spec.id = None
                group.allocate_id(spec)
            else:
                task.workers.add(spec.id)
                return worker
        spec.python = spec.task = None
        return setup_node(spec, *more)

    def interrupt(self) -> None:
        """Pass Ctrl-C on to the workers, as a terminal does to local ones."""
        for task in self._tasks():
            task.interrupt()

    def end(self) -> None:
        self._ended.set()
        for step in self._steps:
            step.end()

    def _tasks(self) -> list[TaskConnection]:
        return [task for step in self._steps for task in step.tasks]

    def _choose(self, may_add_step: bool) -> TaskConnection | None:
        if all(task.lost for task in self._tasks()) and not self.why_no_node:
            self.why_no_node = self._replace_step() if may_add_step else self._tasks()[-1].lost
        left = [task for task in self._tasks() if not task.lost]
        return min(left, key=lambda task: len(task.workers), default=None)

    def _replace_step(self) -> str:
        """Start a new job, or say why none can be."""
        self._steps[-1].end()
        if not usable_nodes(self._options) - self._silent_nodes():
            return "no node is left"
        try:
            self._add_step()
        except NotStarted as error:
            return f"a new {error}"
        return ""

    def _silent_nodes(self) -> set[str]:
        """Return those that Slurm may not yet know to be dead."""
        return {task.node for task in self._tasks() if task.is_silent}

    def _add_step(self) -> None:
        folder = self._folder / str(len(self._steps))
        step = WorkerStep(self._count, folder, self._options, sorted(self._silent_nodes()))
        self._steps.append(step)
        try:
            step.wait()
        except BaseException:
            step.end()
            raise
