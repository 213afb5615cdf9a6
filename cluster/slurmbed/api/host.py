"""One host of a running cluster."""

import contextlib
import io
import os
import posixpath
from collections.abc import Mapping
from subprocess import CompletedProcess
from typing import IO, Any

from slurmbed.actions.faults.on_host import HostFaults
from slurmbed.actions.trace import Trace
from slurmbed.base.copying import Copier
from slurmbed.base.disk import LOCAL
from slurmbed.base.errors import CommandError, CommandTimeout, SlurmbedError, SpecError
from slurmbed.base.text import decode, encode
from slurmbed.base.writing import naming
from slurmbed.engine import sftp
from slurmbed.engine.command import Command, Process, as_line
from slurmbed.engine.terminal import Terminal, open_pty
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import project
from slurmbed.model.plan.model import USER


class Host(HostFaults):
    """Get one from `Cluster.host`. A relative path starts in the user's home."""

    def __init__(self, deployment: Deployment, trace: Trace, name: str) -> None:
        self._deployment, self._trace = deployment, trace
        self.name = deployment.plan.resolve(name)

    def __repr__(self) -> str:
        return f"<Host {self.name} of {self._deployment.name}>"

    @property
    def address(self) -> str:
        """The host's IP address on the cluster's network."""
        return self._deployment.containers.address(self.name)

    def run(
        self,
        command: Command,
        *,
        user: str = USER,
        timeout: float | None = 60,
        check: bool = False,
        input: str | bytes | IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        text: bool = True,
        stdout: IO[bytes] | None = None,
        stderr: IO[bytes] | None = None,
    ) -> CompletedProcess[Any]:
        """Run a line of bash, or a list of arguments, and return when it has ended.

        Output goes to the binary files `stdout` and `stderr` as it comes, or else is returned.
        A command that a signal ends has the status 128 + the signal's number, as in a shell.
        """
        if isinstance(stdout, io.TextIOBase) or isinstance(stderr, io.TextIOBase):
            raise SpecError("stdout and stderr take binary files, such as sys.stdout.buffer")
        out, err = io.BytesIO(), io.BytesIO()
        source = encode(input) if isinstance(input, str) else input
        line = as_line(command, env, cwd)
        transport = self._deployment.shell.connection(self.name, user)
        called = self._deployment.shell.called(self.name)
        process = Process(transport, called, line, source, stdout or out, stderr or err)
        stuck: list[str] = []
        status = process.finish(timeout, lambda: stuck.append(self._stuck_hooks()))
        output, errors = (
            decode(sink.getvalue()) if text else sink.getvalue() for sink in (out, err)
        )
        if status is None:
            error = CommandTimeout(as_line(command), timeout or 0, output, errors)
            error.detail = f" on {self.name}{stuck[0]}"
            raise error
        if check and status:
            raise CommandError(status, as_line(command), output, errors)
        return CompletedProcess(command, status, output, errors)

    def terminal(self, command: Command | None = None, *, user: str = USER) -> Terminal:
        """Run a command, or else a login shell, on a pty."""
        line = None if command is None else as_line(command)
        transport = self._deployment.shell.connection(self.name, user)
        return Terminal(open_pty(transport, self.name, line, "dumb", (200, 50)))

    def read(self, path: str, *, user: str = USER) -> str:
        """Return a file's text."""
        with self._sftp(user) as disk, disk.read(path) as chunks, naming(path):
            return decode(b"".join(chunks))

    def write(self, path: str, content: str | bytes, *, user: str = USER) -> None:
        """Create or replace a file. One that starts with `#!` is made executable."""
        with self._sftp(user) as disk:
            disk.save(path, encode(content))

    def put(self, local: str | os.PathLike[str], remote: str = ".", *, user: str = USER) -> None:
        """Copy a file or folder to the host: into `remote` if that is a folder, as `cp -r` does."""
        name = os.path.basename(os.path.abspath(local))
        with self._sftp(user) as disk:
            Copier(LOCAL, disk).run(os.fspath(local), remote, name)

    def get(self, remote: str, local: str | os.PathLike[str] = ".", *, user: str = USER) -> None:
        """Copy a file or folder from the host."""
        name = posixpath.basename(remote.rstrip("/"))
        with self._sftp(user) as disk:
            Copier(disk, LOCAL).run(remote, os.fspath(local) or ".", name)

    def logs(self, daemon: str | None = None) -> str:
        """Return the log of one daemon, or of all. It can be read after the host has died."""
        return logs.read(self._deployment.containers, self.name, daemon)

    def _sftp(self, user: str) -> contextlib.AbstractContextManager[sftp.HostDisk]:
        mounts = {
            mount.target: mount.source for mount in project.mounts(self._deployment.plan.spec)
        }
        return sftp.session(self._deployment.shell.connection(self.name, user), self.name, mounts)

    def _stuck_hooks(self) -> str:
        try:
            running = self._deployment.containers.running()
            calls = [call for call in self._trace.unfinished() if call["host"] in running]
        except SlurmbedError:
            return ""
        return "".join(
            f"\nThe {call['hook']} hook of {call['runtime']} had not returned, in "
            f"{call['program']} on {call['host']}" + (f" for {call['id']}" if call["id"] else "")
            for call in calls[-5:]
        )
