"""The job step whose tasks run the workers."""

from __future__ import annotations

import argparse
import contextlib
import json
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

_HERE = Path(__file__).parent
_USABLE = {"idle", "mixed", "allocated", "completing", "planned"}


def usable_nodes(options: Sequence[str]) -> int:
    """Count the nodes that can take a job in the partition that srun's options choose."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-p", "--partition")
    wanted = parser.parse_known_args(options)[0].partition
    argv = ["sinfo", "--noheader", "--Node", "--format=%N %P %T"]
    rows = subprocess.run(argv, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    nodes = {
        node
        for node, partition, state in map(str.split, rows)
        if (partition.rstrip("*") in wanted.split(",") if wanted else partition.endswith("*"))
        if state.rstrip("-") in _USABLE
    }
    # With none, srun is the one to say why.
    return len(nodes) or 1


class Step:
    def __init__(self, tasks: int, folder: Path, options: Sequence[str]) -> None:
        self._places = [folder / str(task) for task in range(tasks)]
        self._job: str | None = None
        folder.mkdir()
        argv = [
            "srun",
            "--job-name=pytest",
            f"--nodes={min(tasks, usable_nodes(options))}",
            f"--ntasks={tasks}",
            "--distribution=cyclic",
            # Leave room for the jobs and steps that the tests start.
            "--overcommit",
            "--overlap",
            # No worker's crash ends a task, so this only reports a launch that failed.
            "--kill-on-bad-exit",
            "--immediate=60",
            *options,
            *(sys.executable, str(_HERE / "task.py"), str(folder)),
        ]
        # In a session of its own, since Ctrl-C would make srun kill the workers.
        self._srun = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=sys.stderr, start_new_session=True
        )

    def workers(self) -> list[tuple[str, str]]:
        """Wait for the tasks. Return each one's node, and the command that is a Python there."""
        while not all(place.exists() for place in self._places):
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = self._srun.wait(0.02)
                reason = f"the workers did not start: srun exited with {status}"
                pytest.exit(reason, pytest.ExitCode.INTERNAL_ERROR)
        relay = [sys.executable, "-IS", str(_HERE / "relay.py")]
        tasks = [json.loads(place.read_text()) for place in self._places]
        self._job = tasks[0]["job"]
        return [(each["node"], shlex.join([*relay, each["host"], each["port"]])) for each in tasks]

    def interrupt(self) -> None:
        """Pass Ctrl-C on to the workers, as a terminal does to local ones."""
        if self._job:
            subprocess.run(["scancel", "--quiet", "--signal=INT", self._job])
        else:
            self._srun.terminate()

    def end(self) -> None:
        try:
            self._srun.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self._srun.terminate()
