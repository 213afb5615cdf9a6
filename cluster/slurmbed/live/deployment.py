"""A running cluster, as the parts that each do one job on it."""

import json
from dataclasses import replace
from typing import Self

from slurmbed.engine import discovery, inventory
from slurmbed.live import creation, power_daemon
from slurmbed.live.containers import Action, Containers
from slurmbed.live.lock import Lock
from slurmbed.live.shell import Shell
from slurmbed.live.slurm import Slurm
from slurmbed.live.volume import Volume
from slurmbed.model.build import Build
from slurmbed.model.plan.model import Plan
from slurmbed_images.protocol import FACTS, Script, daemon_file


class Deployment:
    def __init__(self, containers: Containers) -> None:
        self.name, self.containers = containers.name, containers
        self.shell = Shell(containers)
        self.volume = Volume(containers, self.shell)
        self.slurm = Slurm(containers, self.shell, self.volume)
        self.lock = Lock(containers, self.shell)

    @classmethod
    def attach(cls, name: str | None = None, engine_url: str | None = None) -> Self:
        """Take up the cluster with a name; without one, the default or the only cluster."""
        engine = discovery.find(engine_url)
        entry = inventory.choose(engine, name)
        assert engine is not None
        containers = Containers.attach(inventory.fleet_of(engine, entry.id), entry.id, entry.name)
        power_daemon.ensure(containers)
        return cls(containers)

    @property
    def plan(self) -> Plan:
        return self.containers.plan

    def builds(self) -> str:
        """Name each build of Slurm that the hosts run."""
        samples = {host.slurm: name for name, host in self.plan.hosts.items()}
        return " and ".join(str(self.build_of(name)) for name in samples.values())

    def build_of(self, host: str) -> Build:
        """Return exactly the Slurm that a host has, whether it runs or not."""
        facts = self.containers.get_files(host, FACTS) if self.containers.can_read(host) else {}
        return replace(self.plan.hosts[host].build, **json.loads(next(iter(facts.values()), b"{}")))

    def control(self, action: Action, host: str) -> None:
        """Switch a host: the engine does it to a container, and a carrier to a light node."""
        if carrier := self.plan.hosts[host].carrier:
            self.shell.act(carrier, Script.SWITCH, action, host)
        elif action == "start":
            creation.start(self.containers, self.plan.hosts[host])
        else:
            self.containers.control(action, host)

    def uninstall(self, host: str) -> None:
        """Remove a host's container, and what would pass for its daemons' state."""
        names = self.plan.hosts[host].daemons
        marks = [daemon_file(host, name, kind) for name in names for kind in ("exit", "pid")]
        self.shell.at_volume(self.plan.engine_of(host), ["rm", "-f", *marks])
        self.shell.disconnect(host)
        self.containers.discard(host)

    def close(self) -> None:
        """Hang up. The next use connects again."""
        self.shell.disconnect()
        self.lock.close()
