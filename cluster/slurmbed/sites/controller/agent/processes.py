"""Run programs, wait for them, and read their logs."""

import contextlib
import json
import os
import pwd
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any

from slurmbed.sites.controller.agent.places import CLIENT_CONF, DATABASE_RUN

ENV = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "SLURM_CONF": str(CLIENT_CONF),
    "TZ": "UTC0",
    "MYSQL_UNIX_PORT": f"{DATABASE_RUN}/mysqld.sock",
}
TIMEOUT = 120


class Failure(Exception):
    """A step cannot go on, for a reason that the user is told."""


class SiteFault(Failure):
    """The site's scripts or settings made one of Slurm's programs crash or hang."""


class StartRefused(Failure):
    """A daemon ended by itself before it served. It was not killed, as for lack of memory."""


class LoggedProcess(subprocess.Popen[bytes]):
    """A program whose output goes to a file."""

    def __init__(self, argv: Sequence[str], log: Path, **options: Any) -> None:
        self.log = log
        options.setdefault("stdin", subprocess.DEVNULL)
        with log.open("wb") as output:
            super().__init__(argv, stdout=output, stderr=output, **options)

    def ended(self) -> bool:
        return self.poll() is not None

    def kill_all(self) -> None:
        """Kill the session that it leads. After SIGTERM, a young slurmctld may never end."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class LogSearch:
    """Looks for a pattern in the lines that a log gets after `offset`, by default from now on."""

    def __init__(self, log: Path, pattern: str, offset: int | None = None) -> None:
        self._log, self._pattern = log, re.compile(pattern)
        self._match: re.Match[str] | None = None
        self.offset = log.stat().st_size if offset is None else offset

    def match(self) -> re.Match[str] | None:
        """Return the first match, if it has come. `offset` is then the end of its line."""
        with self._log.open("rb") as file:
            file.seek(self.offset)
            while not self._match and (line := file.readline()).endswith(b"\n"):
                self.offset += len(line)
                self._match = self._pattern.search(line.decode(errors="replace"))
        return self._match


def reply(**message: object) -> None:
    """Send a step's `progress`, or at its end its `result` or `failure`."""
    print(json.dumps(message), flush=True)


def wait(what: str, holds: Callable[[], object], pause: float, timeout: int = TIMEOUT) -> None:
    deadline = time.monotonic() + timeout
    while not holds():
        if time.monotonic() > deadline:
            raise Failure(f"waited {timeout} s for {what}")
        time.sleep(pause)


def tail(log: Path) -> str:
    return "; ".join(log.read_text(errors="replace").splitlines()[-3:])


def run(*argv: str, stdin: str = "") -> str:
    """Return a command's output, or raise Failure with its last words."""
    done = subprocess.run(
        argv, env=ENV, input=stdin, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).split())
        raise Failure(f"{' '.join(argv)[:200]}: {said[-300:]}")
    return done.stdout


def succeeds(*argv: str, env: Mapping[str, str] = ENV) -> bool:
    return subprocess.run(argv, env=env, input=b"", capture_output=True).returncode == 0


def start_as(
    user: str,
    argv: Sequence[str],
    output: int | IO[bytes],
    stdin: int | IO[bytes] = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    """Start a command as a user. Its errors go to `output` too."""
    # If Popen changed the user, it would copy this whole process first, however large that is.
    uid, gid, groups = identity(user)
    os.setgroups(groups)
    os.setresgid(gid, gid, 0)
    os.setresuid(uid, uid, 0)
    try:
        return subprocess.Popen(
            argv,
            env={**ENV, "USER": user, "LOGNAME": user, "HOME": "/tmp", "SHELL": "/bin/sh"},
            cwd="/tmp",
            stdin=stdin,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


@cache
def identity(user: str) -> tuple[int, int, list[int]]:
    account = pwd.getpwnam(user)
    return account.pw_uid, account.pw_gid, os.getgrouplist(user, account.pw_gid)
