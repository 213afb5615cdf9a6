"""A cluster's containers. Whatever is asked of the engine about a running cluster goes here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import images, inventory, watchdog
from slurmbed.engine.client import Engine, Refused, Resource
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.live import provision
from slurmbed.model.build import Build, is_image
from slurmbed.model.plan import accounts, cloud
from slurmbed.model.plan.container import MANIFEST_VERSION, Container, Ground
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import HostPlan, Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import FACTS, MANIFEST, SHARED

Action = Literal["start", "kill", "pause", "unpause"]

_NOT_FOUND, _CONFLICT = 404, 409


class Containers:
    """`plan` is the one that the hosts were made from, and `ids` has each machine's container."""

    def __init__(
        self, engine: Engine, cluster_id: str, name: str, plan: Plan, ground: Ground
    ) -> None:
        self._engine, self.url = engine, engine.url
        self.id, self.name, self.plan, self.ground = cluster_id, name, plan, ground
        self.ids: dict[str, str] = {}

    @classmethod
    def attach(cls, engine: Engine, cluster_id: str, name: str) -> Self:
        """Take up a cluster that any process made, from what the engine holds."""
        found = inventory.hosts_of(engine, cluster_id)
        manifests = (
            content
            for each in found.values()
            if each.labels[inventory.ROLE] == "controller"
            for content in engine.get_files(each.id, MANIFEST).values()
        )
        if not (content := next(manifests, None)):
            raise SlurmbedError(
                f"the cluster {name!r} has no controller; if it is not still starting, "
                f"remove it with `slurmbed down --name {name}`"
            )
        manifest = json.loads(content)
        if manifest["version"] != MANIFEST_VERSION:
            raise SlurmbedError(f"the cluster {name!r} was made by a newer slurmbed")
        builds = {source: Build(**each) for source, each in manifest.get("found", {}).items()}
        plan = make_plan(Spec.model_validate_json(json.dumps(manifest["spec"])), builds)
        ground = provision.ground_of(cluster_id, manifest["subnet"])
        self = cls(engine, cluster_id, name, plan, ground)
        self.ids = {host: each.id for host, each in found.items()}
        return self

    def refresh(self) -> None:
        """Learn of the hosts that other processes have added or installed anew."""
        if {host: each.id for host, each in self._found().items()} != self.ids:
            now = self.attach(self._engine, self.id, self.name)
            self.plan, self.ids = now.plan, now.ids

    def id_of(self, host: str) -> str:
        """Return the container of a host or a carrier. That of a light node is its carrier's."""
        return self.ids[self.plan.machine_of(self.resolve(host))]

    def resolve(self, host: str) -> str:
        return host if host in self.plan.carriers else self.plan.resolve(host)

    def address(self, host: str) -> str:
        return self.ground.address(self.plan.hosts[host])

    def states(self) -> dict[str, str]:
        """Return each host's state, such as `running`, `paused`, `exited` or `powered down`."""
        found = self.machine_states()
        if carriers := [name for name in self.plan.carriers if name in found]:
            halted = inventory.halted(self._engine, self.ids[carriers[0]])
            for name in carriers:
                own = halted if found[name] == "running" else {}
                found |= {n: own.get(n, found[name]) for n in self.plan.carriers[name].carries}
        for host in cloud.switched(self.plan):
            if found.get(host) in ("created", "exited"):
                found[host] = "powered down"
        return {host: found.get(host, "removed") for host in self.plan.hosts}

    def machine_states(self) -> dict[str, str]:
        """Return the state of each container that is left, as the engine names it."""
        return {name: each.state for name, each in self._found().items()}

    def running(self) -> list[str]:
        return [host for host, state in self.states().items() if state == "running"]

    def up(self) -> list[str]:
        """Return the machines that run, the controller first. This is quicker than `running`."""
        found = self.machine_states()
        return [name for name in self.plan.machines if found.get(name) == "running"]

    def is_gone(self) -> bool:
        """Say whether the cluster has been removed, by any process."""
        return not self._found()

    def engine_version(self) -> str:
        return self._engine.version()

    def engine_kind(self) -> str:
        return self._engine.kind

    def learn(self, source: str, build: Build | None = None) -> None:
        """Make a further source known to this process's plan, by a look at it if need be."""
        if source not in self.plan.found and (build or is_image(source)):
            build = build or provision.look(self._engine, self.plan.spec, source)
            self.plan = replace(self.plan, found={**self.plan.found, source: build})

    def image(self, plan: Plan, source: str) -> str:
        """Return the image for one of a plan's sources, which the first use builds."""
        settled = provision.settle(self._engine, plan)
        return images.ensure(self._engine, provision.chain(settled, source))

    def build_of(self, host: str) -> Build:
        """Return exactly the Slurm that a host has, whether it runs or not."""
        planned = self.plan.hosts[host].build
        facts = self.get_files(host, FACTS) if self.plan.machine_of(host) in self.ids else {}
        return replace(planned, **json.loads(next(iter(facts.values()), b"{}")))

    def create(self, host: HostPlan, image: str, *, start: bool | None = None) -> None:
        """Create a machine's container, and by default start it unless it starts powered down."""
        founding = self.ground.founding_files(self.plan) if host.role == "controller" else {}
        own = {inventory.HOST: host.name, inventory.ROLE: host.role}
        own[inventory.SLURM] = str(host.build.release)
        if host.carries:
            own[inventory.CARRIES] = str(len(host.carries))
        if off := cloud.starts_off(host):
            # Files that came with the first start would replace those published before it.
            described = self.ground.container(self.plan, replace(host, files={}), image, {})
            described = replace(described, files=host.files)
        else:
            described = self.ground.container(self.plan, host, image, founding)
        described = replace(described, labels=self.labels | own)
        try:
            created = self._engine.create_container(f"slurmbed.{self.name}.{host.name}", described)
        except Refused as error:
            raise (name_taken(self.name) if error.status == _CONFLICT else error) from None
        self.ids[host.name] = created
        if not off if start is None else start:
            self.control("start", host.name)

    def control(self, action: Action, machine: str) -> None:
        self._engine.control(action, self.ids[machine])

    def discard(self, machine: str) -> None:
        self._engine.remove_container(self.ids[machine])

    def put_files(self, host: str, files: Mapping[str, File]) -> None:
        self._engine.put_files(self.id_of(host), files)

    def get_files(self, host: str, path: str) -> dict[str, bytes]:
        return self._engine.get_files(self.id_of(host), path)

    def output(self, host: str) -> str:
        return self._engine.output(self.id_of(host))

    def execute(self, host: str, argv: Sequence[str]) -> ExecSocket:
        try:
            return self._engine.exec_socket(self.id_of(host), argv)
        except Refused as error:
            # Another process may have installed the host anew.
            if error.status != _NOT_FOUND or not (now := self._found().get(host)):
                raise
            return self._engine.exec_socket(now.id, argv)

    def execute_aside(self, argv: Sequence[str]) -> ExecSocket:
        """Start a program that no fault or reset can end: in the keeper, which is no host."""
        if not (hosts := list(self._found().values())):
            raise SlurmbedError(f"the cluster {self.name!r} has been removed")
        name = f"{self.ground.prefix}keeper"
        keeper = Container(
            hosts[0].image,
            command=("sleep", "infinity"),
            volumes={f"{self.ground.prefix}shared": SHARED},
            labels=self.labels,
            you_are=accounts.mount_owner(self.plan.spec),
        )

        def start() -> ExecSocket | NotYet:
            try:
                self._engine.control("start", name)
            except Refused as error:
                if error.status != _NOT_FOUND:
                    raise
                try:
                    self._engine.create_container(name, keeper)
                except Refused as second:
                    # Unless another process is creating it.
                    if second.status != _CONFLICT:
                        raise
                return NotYet(str(error))
            return self._engine.exec_socket(name, argv)

        return wait_for("the keeper of the cluster's lock", start, 120)

    def run_beside(
        self,
        host: str,
        argv: Sequence[str],
        capabilities: tuple[str, ...],
        devices: tuple[str, ...] = (),
    ) -> None:
        """Run a program that may do more than a host, in a container that sees its processes."""
        own, name = self._found()[host], f"{self.ground.prefix}beside.{host}"
        described = Container(
            own.image,
            command=tuple(argv),
            labels=self.labels,
            capabilities=capabilities,
            devices=devices,
            processes_of=own.id,
            you_are=accounts.mount_owner(self.plan.spec),
        )
        # One that a killed process left. The caller holds the cluster's lock.
        self._engine.remove_container(name)
        self._engine.run(name, described)

    def keep(self) -> None:
        """Let the cluster run on after this process."""
        inventory.keep(self._engine, self.id, self.name)
        watchdog.release(self.id)

    def remove(self) -> None:
        inventory.remove(self._engine, self.id)
        watchdog.release(self.id)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Those that the whole cluster was made with."""
        for network in self._engine.networks(f"{inventory.ID}={self.id}"):
            return {
                key: each for key, each in network.labels.items() if key.startswith("slurmbed.")
            }
        raise SlurmbedError(f"the cluster {self.name!r} has been removed")

    def _found(self) -> dict[str, Resource]:
        return inventory.hosts_of(self._engine, self.id)


def name_taken(name: str) -> SpecError:
    return SpecError(
        f"a cluster named {name!r} exists. Choose another name, or remove it with "
        f"`slurmbed down --name {name}`."
    )
