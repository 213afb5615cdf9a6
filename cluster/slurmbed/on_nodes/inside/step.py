"""The job step whose tasks run the workers."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shlex
import socket
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from pathlib import Path

from .task import INTERRUPT, PING

_HERE = Path(__file__).parent
_USABLE = {"idle", "mixed", "allocated", "completing", "planned"}
# Seconds for which a node may be silent. A large step gets more, as all share one machine.
_PATIENCE = 15
_TO_ANSWER, _TO_END = 60, 30


class NotStarted(Exception):
    pass


def ask_slurm(*argv: str) -> str:
    """Return a command's output, or nothing if it fails."""
    try:
        return subprocess.run(argv, capture_output=True, text=True, timeout=_TO_ANSWER).stdout
    except subprocess.TimeoutExpired:
        return ""


def usable_nodes(options: Sequence[str]) -> set[str]:
    """Return the nodes that can take a job in the partition that srun's options choose."""
    wanted = _parse(options).partition
    rows = ask_slurm("sinfo", "--noheader", "--Node", "--format=%N %P %T").splitlines()
    return {
        node
        for node, partition, state in map(str.split, rows)
        if (partition.rstrip("*") in wanted.split(",") if wanted else partition.endswith("*"))
        if state.rstrip("-") in _USABLE
    }


def _parse(options: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-p", "--partition")
    parser.add_argument("-x", "--exclude", default="")
    parser.add_argument("--export", default="")
    return parser.parse_known_args(options)[0]


class TaskConnection:
    """The controller's connection to one task's server.

    `workers` has the ids of those that run there, and `lost` says why none can any more.
    """

    def __init__(self, place: Path, env: dict[str, str], patience: int) -> None:
        address = json.loads(place.read_text())
        self.node: str = address["node"]
        self.job: str = address["job"]
        self.python = shlex.join([sys.executable, "-IS", str(_HERE / "relay.py"), str(place)])
        self.workers: set[str] = set()
        self.lost = ""
        self.is_silent = False
        self._place, self._patience = place, patience
        self._socket = socket.socket()
        self._socket.settimeout(patience)
        try:
            self._socket.connect((address["host"], address["port"]))
            self._socket.sendall(json.dumps(env).encode() + b"\n")
        except OSError:
            self.lose(f"{self.node} cannot be reached", silent=True)
        else:
            threading.Thread(target=self._watch, daemon=True).start()

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.sendall(INTERRUPT)

    def lose(self, why: str, silent: bool = False) -> None:
        """End the server if it still runs, and the relays to it."""
        if not self.lost:
            self.lost, self.is_silent = why, silent
            self._place.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _watch(self) -> None:
        # Seconds are counted one by one, so that a machine that sleeps loses no node.
        self._socket.settimeout(1)
        silence = 0
        with self._socket, contextlib.suppress(OSError):
            while silence <= self._patience:
                try:
                    if not self._socket.recv(1 << 10):
                        break
                    silence = 0
                except socket.timeout:
                    silence += 1
                    self._socket.sendall(PING)
            else:
                self.lose(f"{self.node} gave no answer for {self._patience} s", silent=True)
        self.lose(f"the workers' task on {self.node} has ended")


class WorkerStep:
    """`tasks` is filled by `wait`. None of them goes to a node in `avoid`."""

    def __init__(
        self, count: int, folder: Path, options: Sequence[str], avoid: Collection[str] = ()
    ) -> None:
        self.tasks: list[TaskConnection] = []
        self._places = [folder / str(task) for task in range(count)]
        given = _parse(options)
        exported = (item.partition("=") for item in given.export.split(",") if "=" in item)
        self._env = {**os.environ, **{name: value for name, _, value in exported}}
        folder.mkdir(parents=True)
        nodes = len(usable_nodes(options).difference(avoid))
        argv = [
            "srun",
            "--job-name=pytest",
            f"--nodes={min(count, nodes) or 1}",
            f"--ntasks={count}",
            "--distribution=cyclic",
            # Take one CPU on each node, however many workers it has.
            "--overcommit",
            "--overlap",
            # No worker's crash ends a task, so this only reports a launch that failed.
            "--kill-on-bad-exit",
            # A node that fails takes only its own tasks along.
            "--no-kill",
            "--immediate=60",
            *options,
        ]
        if avoid:
            argv.append(f"--exclude={','.join(filter(None, [given.exclude, *avoid]))}")
        argv += [sys.executable, str(_HERE / "task.py"), str(folder)]
        # In a session of its own, since Ctrl-C would make srun kill the workers. And with
        # os.environ, which lacks the LINES that readline has put in this process's environment.
        self._srun = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=sys.stderr, env=os.environ, start_new_session=True
        )

    @property
    def has_job(self) -> bool:
        return bool(self.tasks) and self._srun.poll() is None

    def wait(self) -> None:
        """Wait for the tasks, and connect to each."""
        patience = _PATIENCE + len(self._places) // 4
        for place in self._places:
            while not place.exists():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    raise NotStarted(f"srun exited with {self._srun.wait(0.02)}")
            self.tasks.append(TaskConnection(place, self._env, patience))

    def end_job(self) -> None:
        """Give the job's resources back. The servers go on, unless Slurm can kill them."""
        starting = len(self.tasks) < len(self._places)
        # srun would wait for the tasks of a dead node.
        if not starting and not any(task.is_silent for task in self.tasks):
            assert self._srun.stdin
            self._srun.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._srun.wait(_TO_END)
        if self.has_job:
            self._srun.kill()
            ask_slurm("scancel", "--quiet", self.tasks[0].job)
        self._srun.terminate()

    def end(self) -> None:
        for task in self.tasks:
            task.lose("the run has ended")
        self.end_job()
