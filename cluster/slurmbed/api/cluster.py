"""`Cluster`, the way in to all that slurmbed does."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, Self, Unpack

from slurmbed.actions import bundle, censoring, faults, jobs, publish, upgrade, wrappers
from slurmbed.actions.faults import Fault, on_host
from slurmbed.actions.jobs import Job
from slurmbed.actions.node import Node
from slurmbed.actions.publish import Published, add_node, copies, edits, switch
from slurmbed.actions.subscriber import Subscriber
from slurmbed.actions.trace import Call, Event, Trace, saving
from slurmbed.actions.trace.filters import Jobs, Names
from slurmbed.api.handle import Handle
from slurmbed.api.host import Host
from slurmbed.api.options import (
    ClusterKeywords,
    Conf,
    Content,
    Edit,
    Nodes,
    NodeShape,
    Plugins,
    RunKeywords,
    TraceFilters,
)
from slurmbed.engine.command import Command
from slurmbed.engine.forward import Forward
from slurmbed.engine.terminal import Terminal
from slurmbed.feed.watcher import INTERVAL, Feed
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import USER
from slurmbed.model.spec.options import PathLike


class Cluster:
    """A real Slurm cluster in containers. It boots on `with`, `start()` or first use.

    The options are the keys of slurmbed.toml, and override those in `file`. They are checked
    here, before anything starts. With `keep`, the cluster stays up after this process, even if
    its boot fails. `engine` is the address of an engine. With `engines`, the cluster spans
    several, and its homes lie in the folder `shared_on` if that is given.
    """

    def __init__(self, nodes: Nodes | None = None, **options: Unpack[ClusterKeywords]) -> None:
        self._handle = Handle.of({"nodes": nodes, **options})
        self.name = self._handle.name

    @classmethod
    def attach(cls, name: str | None = None, *, engine: str | None = None) -> Self:
        """Take up a running cluster. Leaving a `with` block leaves it running."""
        return cls._over(Handle.attach(name, engine))

    @classmethod
    def _over(cls, handle: Handle) -> Self:
        self = cls.__new__(cls)
        self._handle, self.name = handle, handle.name
        return self

    def __repr__(self) -> str:
        return f"<Cluster {self.name}>"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self._handle.close()

    def start(self) -> Self:
        """Boot, and return once every node is idle."""
        self._handle.start()
        return self

    def stop(self) -> None:
        """Remove the cluster, with its network, homes and logs."""
        self._handle.stop()

    def keep(self) -> None:
        """Leave the cluster up after the `with` block and after this process."""
        self._handle.keep()

    def reset(self) -> None:
        """Make the cluster as good as new. If something cannot be undone, this boots anew."""
        self._handle.reset()

    @property
    def slurm(self) -> str:
        """The Slurm release, such as `24.11`."""
        return str(self._handle.release)

    @property
    def versions(self) -> dict[str, str]:
        """The Slurm release of each host."""
        hosts = self._handle.current_plan().hosts
        return {name: str(host.build.release) for name, host in hosts.items()}

    @property
    def hosts(self) -> list[str]:
        """The names of all hosts."""
        return list(self._handle.current_plan().hosts)

    @property
    def nodes(self) -> list[str]:
        """The names of the compute nodes."""
        return list(self._handle.current_plan().nodes)

    def host(self, name: str) -> Host:
        return Host(self._deployment, self._trace, name)

    def run(
        self, command: Command, *, on: str = "submit", **options: Unpack[RunKeywords]
    ) -> CompletedProcess[Any]:
        """Run a command on a host. The options are those of `Host.run`."""
        return self.host(on).run(command, **options)

    def terminal(
        self, command: Command | None = None, *, on: str = "submit", user: str = USER
    ) -> Terminal:
        """Run a command, or else a login shell, on a pty."""
        return self.host(on).terminal(command, user=user)

    def put(self, local: PathLike, remote: str = ".", *, user: str = USER) -> None:
        """Copy a file or folder to the submit host, by default into the shared home."""
        self.host("submit").put(local, remote, user=user)

    def get(self, remote: str, local: PathLike = ".", *, user: str = USER) -> None:
        """Copy a file or folder from the submit host."""
        self.host("submit").get(remote, local, user=user)

    def forward(self, host: str, port: int, *, local_port: int = 0) -> Forward:
        """Make a host's port reachable on this machine's loopback."""
        shell, target = self._deployment.shell, (self._deployment.plan.resolve(host), port)
        return self._handle.hold(Forward(lambda: shell.connection(host, USER), target, local_port))

    def wrappers(self, *, user: str | None = None) -> Path:
        """Return a folder for PATH, whose `sbatch`, `squeue` and so on run on the submit host."""
        return wrappers.write(self._deployment, user)

    def sbatch(self, script: str, *options: str, on: str = "submit", user: str = USER) -> Job:
        """Submit a batch script's text with sbatch's options."""
        return jobs.sbatch(self._deployment, script, options, on, user)

    def jobs(self) -> list[Job]:
        """Return the jobs since the boot or the last reset, ended ones too, oldest first."""
        return jobs.listing(self._deployment)

    def job(self, job_id: int | str) -> Job:
        """Return the job, array task (`7_2`) or het component (`7+1`) with an id."""
        return jobs.find(self._deployment, job_id)

    def watch(self, interval: float = INTERVAL) -> Feed:
        """Start a feed of the changes to jobs, nodes and partitions, polled in the background."""
        return self._handle.hold(Feed(self._deployment, interval))

    def node(self, name: str) -> Node:
        """Return a compute node as Slurm sees it."""
        return Node(self._deployment, name)

    def publish(
        self,
        path: PathLike | None = None,
        *,
        files: Mapping[str, Content | None] | None = None,
        plugins: Plugins | None = None,
        conf: Conf | None = None,
        timeout: float = switch.TIMEOUT,
    ) -> Published:
        """Install a new runtime.lua or other files, and return once every reachable host has them.

        The result names the hosts that do not. With no arguments, it sends what is there again.
        """
        edit = edits.read(path, files=files, plugins=plugins, conf=conf)
        with censoring.publishing(self._deployment, edit):
            return publish.publish(self._deployment, edit, timeout)

    def stage(self, path: PathLike | None = None, **changes: Unpack[Edit]) -> None:
        """Make `publish`'s edit on the controller, without reconfiguring."""
        publish.stage(self._deployment, edits.read(path, **changes))

    def upgrade(self, host: str, to: str) -> None:
        """Install a host anew with a built-in release or an image, on the state that it saved."""
        upgrade.upgrade(self._deployment, host, to)

    def split(self, *sides: str | Sequence[str]) -> Fault:
        """Split the network: each side reaches only itself, as do the hosts on no side."""
        return on_host.split(self._deployment, sides)

    def faults(self) -> list[Fault]:
        """Return the faults in force, oldest first, whichever process caused them."""
        return faults.active(self._deployment)

    def heal(self, host: str | None = None) -> None:
        """Undo every fault, or those of one host, and wait for the hosts to serve again."""
        faults.heal(self._deployment, host)

    def which(self, name: str = "runtime.lua") -> dict[str, copies.Copy]:
        """Return, by host, the version of a file that Slurm would use there right now."""
        return copies.which(self._deployment, name)

    def add_node(
        self, name: str | None = None, *, partitions: Sequence[str] = (), **shape: Unpack[NodeShape]
    ) -> Host:
        """Add a node like the last one, but for the keys of a node group in `shape`."""
        return self.host(add_node.add_node(self._deployment, name, partitions, shape))

    def remove_node(self, name: str) -> None:
        """Delete a dynamic node from Slurm, and remove its host."""
        add_node.remove_node(self._deployment, name)

    def calls(self, *, job: Jobs = None, host: Names = None, hook: Names = None) -> list[Call]:
        """Return the hook calls on every host, in order. The filters are those of `trace`."""
        return self._trace.calls(self._trace.filter(job, host, None, hook))

    def trace(
        self, *, job: Jobs = None, host: Names = None, kind: Names = None, hook: Names = None
    ) -> list[Event]:
        """Return the calls, log lines and other events, as `slurmbed trace --json` has them.

        Each filter takes one value or a list. `job` is a `Job`, or the id of a job or a step.
        """
        return self._trace.events(self._trace.filter(job, host, kind, hook))

    def follow(self, **filters: Unpack[TraceFilters]) -> Iterator[Event]:
        """Yield what `trace` returns, and then each new event, until the cluster is removed."""
        return self._trace.follow(self._trace.filter(**filters))

    def save_timeline(self, path: PathLike, **filters: Unpack[TraceFilters]) -> None:
        """Write the trace as one HTML page with a lane for each host."""
        wanted, censor = self._trace.filter(**filters), censoring.censor_of(self._deployment)
        saving.save(self._deployment, self._trace, wanted, censor, path)

    def subscriber(self, host: str | None = None, port: int | None = None) -> Subscriber:
        """Return the notifier's built-in subscriber. If it has several, say which."""
        return Subscriber(self._deployment, self._trace, host, port)

    def save_bundle(self, path: PathLike) -> None:
        """Write the spec, configuration, logs and trace as one .tar.gz, which `file=` can boot."""
        bundle.write(self._deployment, self._trace, path)

    def logs(self, host: str | None = None, daemon: str | None = None) -> str:
        """Return the daemons' logs, each line led by its host and daemon."""
        return logs.read(self._deployment.containers, host, daemon)

    @property
    def _deployment(self) -> Deployment:
        return self._handle.deployment

    @property
    def _trace(self) -> Trace:
        return self._handle.trace


def over(handle: Handle) -> Cluster:
    """Return the `Cluster` that users see of a handle."""
    return Cluster._over(handle)  # noqa: SLF001
