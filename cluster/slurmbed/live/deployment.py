"""A cluster as it exists on an engine: its containers, and the ways into them.

All else that slurmbed does to a running cluster is built on this class.
"""

import io
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from subprocess import CompletedProcess
from typing import Any

import paramiko

from slurmbed.base.errors import CommandError, CommandTimeout, SlurmbedError, SpecError, unknown
from slurmbed.base.text import decode, encode
from slurmbed.engine import inventory, ssh
from slurmbed.engine.client import Engine, Refused
from slurmbed.engine.command import Command, Process, as_line
from slurmbed.model.plan.make import MANIFEST_VERSION, make_plan
from slurmbed.model.plan.model import LIB, MANIFEST, Plan
from slurmbed.model.spec.model import Spec


@dataclass(frozen=True)
class Reply:
    """One host's answer to `Deployment.everywhere`."""

    status: int
    output: str


def read_replies(printed: bytes) -> dict[str, Reply]:
    """Read what the image's `everywhere` prints: host, status and output, each ended by a NUL."""
    fields = decode(printed).split("\0")[:-1]
    return {
        host: Reply(int(status), output)
        for host, status, output in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    }


class Deployment:
    def __init__(self, engine: Engine, cluster_id: str, name: str, spec: Spec, plan: Plan) -> None:
        self.engine, self.id, self.name = engine, cluster_id, name
        self.spec, self.plan = spec, plan
        self.containers: dict[str, str] = {}
        self._connections: dict[tuple[str, str], paramiko.Transport] = {}
        self._locks: dict[tuple[str, str], threading.Lock] = {}

    @classmethod
    def attach(cls, engine: Engine, entry: inventory.Entry) -> "Deployment":
        """Take up a cluster that any process made, from what the engine holds."""
        found = engine.containers(f"{inventory.ID}={entry.id}")
        manifests = (
            content
            for each in found
            if each.labels[inventory.ROLE] == "controller"
            for content in engine.get_files(each.id, MANIFEST).values()
        )
        if not (content := next(manifests, None)):
            raise SlurmbedError(
                f"the cluster {entry.name!r} has no controller; if it is not still starting, "
                f"remove it with `slurmbed down --name {entry.name}`"
            )
        manifest = json.loads(content)
        if manifest["version"] != MANIFEST_VERSION:
            raise SlurmbedError(f"the cluster {entry.name!r} was made by a newer slurmbed")
        spec = Spec.model_validate_json(json.dumps(manifest["spec"]))
        self = cls(engine, entry.id, entry.name, spec, make_plan(spec, manifest["subnet"]))
        self.containers = {each.labels[inventory.HOST]: each.id for each in found}
        return self

    def resolve(self, host: str) -> str:
        """Return a host's real name. `controller` and `submit` always name the first such."""
        if host in self.plan.hosts:
            return host
        if host in ("controller", "submit"):
            return self.plan.named(host)[0]
        raise SpecError(unknown("host", host, self.plan.hosts))

    def container(self, host: str) -> str:
        return self.containers[self.resolve(host)]

    def states(self) -> dict[str, str]:
        """Return each host's container state, such as `running`, `paused` or `exited`."""
        found = self.engine.containers(f"{inventory.ID}={self.id}")
        states = {each.labels[inventory.HOST]: each.state for each in found}
        return {host: states.get(host, "removed") for host in self.plan.hosts}

    def running(self) -> list[str]:
        return [host for host, state in self.states().items() if state == "running"]

    def is_gone(self) -> bool:
        """Say whether the cluster has been removed, by any process."""
        return set(self.states().values()) == {"removed"}

    def connection(self, host: str, user: str) -> paramiko.Transport:
        """Return an open ssh connection, which later calls share."""
        key = (host := self.resolve(host), user)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._connections or not self._connections[key].is_active():
                try:
                    transport = ssh.connect(self.engine, self.containers[host], host, user)
                except Refused:
                    if (state := self.states()[host]) == "running":
                        raise
                    raise ssh.Disconnected(f"{host} is not running: it is {state}") from None
                self._connections[key] = transport
            return self._connections[key]

    def disconnect(self, host: str | None = None) -> None:
        """Close the connections to one host, or to all. Do so before pausing or killing it."""
        for key in list(self._connections):
            if host in (None, key[0]):
                self._connections.pop(key).close()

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
        status = Process(self.connection(host, user), host, line, input, out, err).finish(timeout)
        if status is None:
            raise CommandTimeout(line, timeout or 0, out.getvalue(), err.getvalue())
        if check and status:
            raise CommandError(status, line, out.getvalue(), err.getvalue())
        return CompletedProcess(line, status, out.getvalue(), err.getvalue())

    def query(self, *argv: str) -> Any:
        """Return the parsed output of a Slurm command with `--json`, run on a controller."""
        return json.loads(decode(self.run(self.live_host(), [*argv, "--json"]).stdout))

    def live_host(self) -> str:
        """Return a host that runs, the controller if it does. Any one sees the shared volume."""
        if not (running := self.running()):
            raise ssh.Disconnected(f"no host of the cluster {self.name!r} is running")
        return running[0]

    def everywhere(
        self, command: Command, hosts: Sequence[str] | None = None, patience: float = 30
    ) -> dict[str, Reply]:
        """Run a command as root on many hosts at once, whatever the state of the network.

        Hosts that do not run, or stay silent for `patience` seconds, are left out of the answer.
        """
        running = self.running()
        if not (targets := [host for host in running if hosts is None or host in hosts]):
            return {}
        argv = [f"{LIB}/everywhere", f"{patience:.3f}", *targets]
        done = self.run(running[0], argv, input=encode(as_line(command)), timeout=None)
        replies = read_replies(done.stdout)
        return {host: replies[host] for host in targets if host in replies}

    def read_shared(self, path: str, offset: int = 0) -> bytes:
        """Read a file on a shared volume, even when every host is dead. A missing one is empty."""
        if running := self.running():
            argv = ["tail", "-c", f"+{offset + 1}", "--", path]
            try:
                return self.run(running[0], argv, check=False, timeout=None).stdout
            except ssh.Disconnected:
                pass
        files = self.engine.get_files(self.container("controller"), path)
        return b"".join(files.values())[offset:]
