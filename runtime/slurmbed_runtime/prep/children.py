"""Runs child processes as Slurm runs scripts: each in a process group that ends with it."""

import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_GRACE = 0.01
"""The seconds that Slurm leaves between SIGTERM and SIGKILL."""
_CANNOT_RUN = 127


@dataclass(frozen=True)
class Ended:
    """`code` is an exit status, or -N for signal N. `output` is stdout and stderr together."""

    code: int
    output: bytes = b""
    timed_out: bool = False

    def describe(self) -> str:
        if self.code >= 0:
            return f"exited with {self.code}"
        return "timed out" if self.timed_out else f"was killed by signal {-self.code}"


def run(
    actions: Sequence[Callable[[], object]], timeout: float | None, *, capture: bool = True
) -> list[Ended]:
    """Run each action in a child of its own, all at once.

    As under Slurm, a child is not over while anything that it started holds its output open.
    """
    deadline = time.monotonic() + timeout if timeout else None
    children = [_Child(action, capture) for action in actions]
    reading = {child.pipe: child for child in children if child.pipe is not None}
    while reading and (left := _left(deadline)) != 0:
        for pipe in select.select(list(reading), [], [], left)[0]:
            if data := os.read(pipe, 65536):
                reading[pipe].output += data
            else:
                del reading[pipe]
    return [child.finish(deadline) for child in children]


class _Child:
    def __init__(self, action: Callable[[], object], capture: bool) -> None:
        self.output = bytearray()
        self.pipe: int | None
        self.pipe, writer = os.pipe() if capture else (None, None)
        if (pid := os.fork()) == 0:
            try:
                os.setpgid(0, 0)
                if writer is not None:
                    os.dup2(writer, 1)
                    os.dup2(writer, 2)
                action()
                os._exit(0)
            finally:
                os._exit(_CANNOT_RUN)
        self._pid = pid
        if writer is not None:
            os.close(writer)
        try:
            os.setpgid(pid, pid)
        except (PermissionError, ProcessLookupError):
            pass  # It has done so itself, and gone on.
        self._guard, self._lifeline = _guard(pid)

    def finish(self, deadline: float | None) -> Ended:
        flags = os.WEXITED | os.WNOWAIT | (os.WNOHANG if deadline else 0)
        while not (exited := os.waitid(os.P_PID, self._pid, flags)) and _left(deadline):
            time.sleep(_GRACE)
        os.close(self._lifeline)
        os.waitpid(self._guard, 0)
        os.kill(self._pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        if self.pipe is not None:
            os.close(self.pipe)
        return Ended(code, bytes(self.output), timed_out=not exited)


def _guard(group: int) -> tuple[int, int]:
    """Start a process that ends `group` once the returned descriptor closes.

    Slurm cancels a prolog with a SIGKILL to our own group, which leaves us no time to do it.
    """
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            os.dup2(reader, 0)
            for descriptor in map(int, os.listdir("/dev/fd")):
                os.closerange(max(descriptor, 1), descriptor + 1)
            os.read(0, 1)
            os.killpg(group, signal.SIGTERM)
            time.sleep(_GRACE)
            os.killpg(group, signal.SIGKILL)
        finally:
            os._exit(0)
    os.close(reader)
    return pid, writer


def _left(deadline: float | None) -> float | None:
    return deadline and max(deadline - time.monotonic(), 0)
