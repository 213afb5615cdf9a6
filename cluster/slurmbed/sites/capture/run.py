"""`capture`: run the script where the site is, and store what it sends."""

import os
import subprocess
import tempfile
from importlib import resources
from pathlib import Path
from typing import IO

from slurmbed.api.cluster import Cluster
from slurmbed.base import text
from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.model.site.capture import Capture, read_capture
from slurmbed.model.spec.options import PathLike
from slurmbed.sites.capture import storing

MAX_DAYS = 9999
# The script asks about so many things, and once more for each day.
_COMMANDS = 30
_SSH = ("ssh", "-T", "-C", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=15", "--")


def capture(
    folder: PathLike,
    *,
    ssh: str | None = None,
    name: str | None = None,
    on: str | None = None,
    user: str | None = None,
    days: int = 30,
    timeout: int = 120,
) -> Capture:
    """Collect a site into `folder`, which is new, empty or an earlier capture, and return that.

    The site is this machine's, or that of the host `ssh`, or the running cluster `name`, which is
    read on the host `on` (its controller) as `user` (root). `timeout` is in seconds for each
    command. Raises SpecError if the arguments cannot be used, and SlurmbedError if the site cannot
    be read; `folder` then stays as it was.
    """
    if ssh is not None and name is not None:
        raise SpecError("ssh and name each say where the site is: give only one")
    if name is None and (on or user):
        raise SpecError("on and user need name, a slurmbed cluster. For ssh, write USER@HOST")
    if ssh is not None and (not ssh or ssh.startswith("-")):
        raise SpecError(f"ssh takes a host, not {ssh!r}. Put ssh's options in ~/.ssh/config")
    if type(days) is not int or not 0 <= days <= MAX_DAYS:
        raise SpecError(f"days must be a whole number from 0 to {MAX_DAYS}, not {days!r}")
    if type(timeout) is not int or not 0 < timeout <= 86400:
        raise SpecError(f"timeout must be a whole number of seconds up to a day, not {timeout!r}")
    path = Path(folder).expanduser()
    storing.check(path)
    command = ["sh", "-s", "--", "-", str(days), str(timeout)]
    limit = min(timeout * (_COMMANDS + days), 86400)
    with tempfile.TemporaryFile() as sent:
        if name is None:
            done = _run([*_SSH, ssh, *command] if ssh else command, sent, limit)
        else:
            with Cluster.attach(name) as cluster:
                host = cluster.host(on or "controller")
                done = host.run(
                    command, user=user or "root", input=script(), stdout=sent, timeout=limit
                )
        if done.returncode:
            said = "\n".join(map(text.plain, done.stderr.splitlines()[-10:]))
            where = ssh or name or "this machine"
            raise SlurmbedError(f"could not capture {where} (status {done.returncode}):\n{said}")
        sent.seek(0)
        storing.store(sent, path)
    return read_capture(path)


def script() -> str:
    """Return the shell script that collects a site."""
    parts = (resources.files(__package__) / "script").iterdir()
    return "\n".join(part.read_text() for part in sorted(parts, key=lambda part: part.name))


def _run(command: list[str], output: IO[bytes], limit: int) -> subprocess.CompletedProcess[str]:
    # A script that is killed cannot remove its own files.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return subprocess.run(
                command,
                input=script(),
                stdout=output,
                stderr=subprocess.PIPE,
                env={**os.environ, "TMPDIR": scratch},
                errors="replace",
                timeout=limit,
            )
        except FileNotFoundError:
            raise SpecError(f"there is no {command[0]} on the PATH") from None
        except subprocess.TimeoutExpired:
            raise SlurmbedError(f"the capture did not end in {limit} s") from None
