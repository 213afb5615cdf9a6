"""Run commands on a cluster's hosts, by ways that no network fault cuts."""

import io
import threading
from collections.abc import Iterable, Sequence
from subprocess import CompletedProcess
from typing import cast

import paramiko

from slurmbed.base import parallel
from slurmbed.base.errors import CommandError, CommandTimeout
from slurmbed.base.text import decode, encode
from slurmbed.engine import ssh
from slurmbed.engine.command import Command, Process, as_line, batches
from slurmbed.engine.errors import Refused
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.live import sidecar
from slurmbed.live.containers import Containers
from slurmbed_images.protocol import Reply, Script, read_replies


class Shell:
    def __init__(self, containers: Containers) -> None:
        self._containers = containers
        self._connections: dict[tuple[str, str], paramiko.Transport] = {}
        self._locks: dict[tuple[str, str], threading.Lock] = {}
        # It grows with each command, terminal and transfer.
        self.uses = 0

    def connection(self, host: str, user: str) -> paramiko.Transport:
        """Return an open ssh connection, which later calls share."""
        self.uses += 1
        key = (host := self._containers.resolve(host), user)
        with self._locks.setdefault(key, threading.Lock()):
            known = self._connections.get(key)
            if known and self._containers.plan.engine_of(host) in self._containers.silent:
                known.close()
            if not (known and known.is_active()):
                try:
                    stream = self._containers.execute(host, [Script.SSH_SERVER, host])
                    self._connections[key] = ssh.connect(stream, host, user)
                except (Refused, ssh.Disconnected):
                    if (state := self._containers.states().get(host, "running")) == "running":
                        raise
                    raise ssh.Disconnected(f"{host} is not running: it is {state}") from None
            return self._connections[key]

    def called(self, host: str) -> str:
        """Name a host for a message about its loss, which may be that of its engine."""
        containers = self._containers
        return f"{host} (on {containers.url_of(host)})" if containers.plan.spread else host

    def disconnect(self, host: str | None = None) -> None:
        """Close the connections to one host, or to all. Do so before pausing or killing it."""
        for key in list(self._connections):
            if host in (None, key[0]):
                self._connections.pop(key).close()

    def leave_to_parent(self) -> None:
        """Close a forked child's copies of the connections, which must end when its parent does."""
        for connection in self._connections.values():
            if connection.is_active():
                cast(ExecSocket, connection.sock).forget()
        self._connections, self._locks = {}, {}

    def run(
        self,
        host: str,
        command: Command,
        *,
        user: str = "root",
        input: bytes | None = None,
        timeout: float | None = 120,
        check: bool = True,
    ) -> CompletedProcess[bytes]:
        """Run one of slurmbed's own commands."""
        line, out, err = as_line(command), io.BytesIO(), io.BytesIO()
        status = Process(
            self.connection(host, user), self.called(host), line, input, out, err
        ).finish(timeout)
        if status is None:
            raise CommandTimeout(line, timeout or 0, out.getvalue(), err.getvalue())
        if check and status:
            raise CommandError(status, line, out.getvalue(), err.getvalue())
        return CompletedProcess(line, status, out.getvalue(), err.getvalue())

    def live_host(self, engine: int | None = None) -> str:
        """Return a machine that runs, the controller if it does. It sees its engine's volume."""
        if not (running := self._containers.up(engine)):
            raise ssh.Disconnected(f"no host of the cluster {self._containers.name!r} is running")
        return running[0]

    def at_volume(self, engine: int, argv: Sequence[str]) -> str:
        """Run a command as root where it sees one engine's shared volume, and return its output."""
        if engine and not self._containers.up(engine):
            return sidecar.run_at_volume(self._containers, engine, argv)
        return decode(self.run(self.live_host(engine), argv).stdout)

    def everywhere(
        self, command: Command, hosts: Iterable[str] | None = None, patience: float = 30
    ) -> dict[str, Reply]:
        """Run a command as root on many hosts at once, whatever the state of the network.

        Hosts that do not run, or stay silent for `patience` seconds, are left out of the answer.
        """
        plan, up = self._containers.plan, dict.fromkeys(self._containers.up())
        wanted = set(plan.hosts if hosts is None else hosts)
        known = {**plan.hosts, **plan.carriers}
        targets = [host for host in known if host in wanted and plan.machine_of(host) in up]
        replies: dict[str, Reply] = {}
        parts, entry_hosts = plan.by_engine(targets), plan.by_engine(up)

        def ask(engine: int) -> None:
            for batch in batches(parts[engine]):
                argv = [Script.EVERYWHERE, f"{patience:.3f}", *batch]
                done = self.run(
                    entry_hosts[engine][0], argv, input=encode(as_line(command)), timeout=None
                )
                replies.update(read_replies(decode(done.stdout)))

        parallel.each_if_many(ask, parts)
        return {host: replies[host] for host in targets if host in replies}

    def act(self, host: str, *argv: str) -> str:
        """Run a command as the host's start-up would: with its environment, outside any login."""
        reply = self.everywhere(argv, [host], ssh.PATIENCE).get(host)
        if reply is None:
            self._containers.require_engines([host])
            raise ssh.Disconnected(f"{host} did not finish `{' '.join(argv)}`")
        if reply.status:
            raise CommandError(reply.status, f"{' '.join(argv)} on {host}", reply.output)
        return reply.output
