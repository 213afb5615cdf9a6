"""The clusters on an engine, known by their labels alone: list, keep, remove and reap."""

import contextlib
import secrets
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slurmbed.base import parallel
from slurmbed.base.errors import SpecError, unknown
from slurmbed.base.local_state import state_dir
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import owner
from slurmbed.engine.client import Engine, Refused, Resource
from slurmbed_images.protocol import Shared

ID, NAME, OWNER, KEPT, HOST, ROLE, SLURM = (
    f"slurmbed.{key}" for key in ("id", "name", "owner", "kept", "host", "role", "slurm")
)
# How many light nodes a carrier has.
CARRIES = "slurmbed.carries"
DEFAULT_NAME = "default"


@dataclass(frozen=True)
class Entry:
    """A cluster, or what is left of one. A kept cluster has no owner."""

    id: str
    name: str
    owner: str | None


def clusters(engine: Engine) -> list[Entry]:
    # A volume is the first part of a cluster to be made, and the last to be removed.
    labels = [each.labels for each in engine.volumes(ID)]
    kept = {each[ID] for each in labels if KEPT in each}
    entries = {
        each[ID]: Entry(each[ID], each[NAME], None if each[ID] in kept else each.get(OWNER))
        for each in labels
    }
    return sorted(entries.values(), key=lambda entry: entry.name)


def choose(engine: Engine | None, name: str | None) -> Entry:
    """Return the cluster with a name; without one, the default or the only cluster."""
    entries = {entry.name: entry for entry in reap(engine)} if engine else {}
    if not entries:
        named = f" named {name!r}" if name else ""
        raise SpecError(f"no cluster{named} is running; start one with `slurmbed up`")
    if name is None and DEFAULT_NAME not in entries:
        kept = [entry for entry in entries.values() if entry.owner is None]
        if len(candidates := kept or list(entries.values())) == 1:
            return candidates[0]
        raise SpecError(f"several clusters are running; --name one of {', '.join(entries)}")
    if (name := name or DEFAULT_NAME) not in entries:
        raise SpecError(unknown("cluster", name, entries))
    return entries[name]


def hosts_of(engine: Engine, cluster_id: str) -> dict[str, Resource]:
    """Return the containers of a cluster that are hosts or carriers, by their names."""
    found = engine.containers(f"{ID}={cluster_id}")
    return {each.labels[HOST]: each for each in found if HOST in each.labels}


def halted(engine: Engine, container: str) -> dict[str, str]:
    """Return the state of each light node that does not run. Any host's container knows them."""
    notes = engine.get_files(container, Shared.HALTED)
    return {name.partition("/")[2]: text.decode().strip() for name, text in notes.items()}


def new_labels(name: str) -> dict[str, str]:
    """Return the labels of a new cluster that this process owns."""
    return {ID: secrets.token_hex(6), NAME: name, OWNER: owner.identity()}


def local_folder(cluster_id: str) -> Path:
    """Return the folder for a cluster's files on the user's machine, which goes when it does."""
    return state_dir() / "clusters" / cluster_id


def keep(engine: Engine, cluster_id: str, name: str) -> None:
    """Let a cluster outlive its owner. Labels cannot change, so an empty volume marks it."""
    engine.create_volume(f"slurmbed.{cluster_id}.kept", {ID: cluster_id, NAME: name, KEPT: "1"})


def reap(engine: Engine) -> list[Entry]:
    """Remove the clusters whose owner has died, and return the others."""
    networks, entries = engine.networks(ID), clusters(engine)
    for network in networks:
        if all(entry.id != network.labels[ID] for entry in entries):
            with contextlib.suppress(Refused):
                engine.remove_network(network.id)
    alive = []
    for entry in entries:
        if not (entry.owner and owner.is_gone(entry.owner)):
            alive.append(entry)
        # An owner may have kept the cluster and ended since it was listed.
        elif entry in clusters(engine):
            remove(engine, entry.id)
    return alive


def remove(engine: Engine, cluster_id: str) -> None:
    """Remove all of a cluster. Other processes may be doing the same."""
    label = f"{ID}={cluster_id}"

    def attempt() -> NotYet | None:
        try:
            networks = [each.id for each in engine.networks(label)]
            _remove_containers(engine, engine.containers(label), networks)
            for network in networks:
                _remove_network(engine, network, label)
            for volume in engine.volumes(label):
                engine.remove_volume(volume.id)
        except Refused as error:
            return NotYet(str(error))
        return None

    wait_for("the cluster's removal", attempt, 120, "`slurmbed down` tries again.")
    shutil.rmtree(local_folder(cluster_id), ignore_errors=True)


def _remove_containers(engine: Engine, containers: list[Resource], networks: list[str]) -> None:
    # Docker can miscount a network's endpoints when several go at once (moby issue 42119).
    one_at_a_time = threading.Lock()

    def remove_one(container: Resource) -> None:
        for network in networks:
            with one_at_a_time, contextlib.suppress(Refused):
                engine.disconnect(container.id, network)
        engine.remove_container(container.id)

    parallel.each(remove_one, containers)


def _remove_network(engine: Engine, network: str, label: str) -> None:
    """A miscounted network can go only once the engine has restarted. `reap` sees to that."""
    try:
        engine.remove_network(network)
    except Refused as error:
        if "active endpoints" not in str(error) or engine.containers(label):
            raise


def describe(engine: Engine, entry: Entry) -> dict[str, Any]:
    """Return a cluster's line in `slurmbed ls`."""
    hosts = hosts_of(engine, entry.id).values()
    sizes = {host.id: int(host.labels.get(CARRIES, 1)) for host in hosts}
    carriers = [host.id for host in hosts if CARRIES in host.labels]
    running = sum(sizes[host.id] for host in hosts if host.state == "running")
    return {
        "name": entry.name,
        "slurm": sorted({host.labels[SLURM] for host in hosts}),
        "nodes": sum(sizes[host.id] for host in hosts if host.labels[ROLE] in ("node", "carrier")),
        "hosts": sum(sizes.values()),
        "running": max(running - len(halted(engine, carriers[0])), 0) if carriers else running,
        "owner": entry.owner and owner.pid(entry.owner),
    }
