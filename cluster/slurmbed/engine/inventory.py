"""The clusters on an engine, known by their labels alone: list, keep, remove and reap."""

import contextlib
import functools
import secrets
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from slurmbed.base.errors import SpecError, unknown
from slurmbed.engine import owner, removal
from slurmbed.engine.client import Engine, Resource
from slurmbed.engine.errors import Refused
from slurmbed.engine.fleet import SHORT_PATIENCE, Elsewhere, Fleet
from slurmbed.engine.labels import (
    CARRIES,
    ENGINES,
    HOST,
    ID,
    KEPT,
    NAME,
    OWNER,
    PART,
    REMOVED,
    ROLE,
    SLURM,
)
from slurmbed_images.protocol import Shared

DEFAULT_NAME = "default"


@dataclass(frozen=True)
class ListedCluster:
    """A cluster, or what is left of one. A kept cluster has no owner.

    One that is `spread` has other engines too. It may be `removed` from all but a silent one.
    """

    id: str
    name: str
    owner: str | None
    spread: bool = False
    removed: bool = False


def clusters(engine: Engine) -> list[ListedCluster]:
    # A volume is the first part of a cluster to be made, and the last to be removed.
    merged: dict[str, dict[str, str]] = defaultdict(dict)
    for volume in engine.volumes(ID):
        merged[volume.labels[ID]] |= volume.labels
    entries = []
    for labels in merged.values():
        owned_by = None if KEPT in labels else labels.get(OWNER)
        spread, removed = ENGINES in labels, REMOVED in labels
        entries.append(ListedCluster(labels[ID], labels[NAME], owned_by, spread, removed))
    return sorted(entries, key=lambda entry: entry.name)


def choose(engine: Engine | None, name: str | None) -> ListedCluster:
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


def fleet_of(engine: Engine, cluster_id: str) -> Fleet:
    """Return all engines of a cluster that is on this one."""
    for labels in (volume.labels for volume in engine.volumes(f"{ID}={cluster_id}")):
        if PART in labels:
            urls = labels[ENGINES].split()
            # On the machine that started the cluster, this engine's address meant another.
            engines = [Elsewhere(url) if url == engine.url else _peer(url) for url in urls]
            engines[int(labels[PART])] = engine
            return Fleet(engines)
    return Fleet([engine])


_peer = functools.cache(Engine)


def hosts_of(engine: Engine, cluster_id: str) -> dict[str, Resource]:
    """Return the containers of a cluster that are hosts or carriers, by their names."""
    found = engine.containers(f"{ID}={cluster_id}")
    return {host.labels[HOST]: host for host in found if HOST in host.labels}


def halted(engine: Engine, container: str) -> dict[str, str]:
    """Return the state of each light node that does not run. Any host's container knows them."""
    notes = engine.get_files(container, Shared.HALTED)
    return {name.partition("/")[2]: text.decode().strip() for name, text in notes.items()}


def new_labels(name: str) -> dict[str, str]:
    """Return the labels of a new cluster that this process owns."""
    return {ID: secrets.token_hex(6), NAME: name, OWNER: owner.identity()}


def keep(engine: Engine, cluster_id: str, name: str) -> None:
    """Let a cluster outlive its owner. Labels cannot change, so an empty volume marks it."""
    engine.create_volume(f"slurmbed.{cluster_id}.kept", {ID: cluster_id, NAME: name, KEPT: "1"})


def reap(engine: Engine) -> list[ListedCluster]:
    """Remove the clusters whose owner has died, and return the others."""
    networks, entries = engine.networks(ID), clusters(engine)
    for network in networks:
        if all(entry.id != network.labels[ID] for entry in entries):
            with contextlib.suppress(Refused):
                engine.remove_network(network.id)
    alive = []
    for entry in entries:
        if entry.spread:
            alive += _reap_spread(engine, entry)
        elif not (entry.owner and owner.is_gone(entry.owner)):
            alive.append(entry)
        # An owner may have kept the cluster and ended since it was listed.
        elif entry in clusters(engine):
            remove(engine, entry.id)
    return alive


def _reap_spread(engine: Engine, entry: ListedCluster) -> list[ListedCluster]:
    """Return a cluster over several engines, unless it is to go. This engine may have been away."""
    orphaned = bool(entry.owner and owner.is_gone(entry.owner))
    states = (container.state for container in engine.containers(f"{ID}={entry.id}"))
    if not (entry.removed or orphaned) and "running" in states:
        return [entry]
    fleet = fleet_of(engine, entry.id)
    answers = fleet.ask(clusters, SHORT_PATIENCE).values()
    views = [view for found in answers for view in found if view.id == entry.id]
    if any(view.removed for view in views) or (orphaned and all(view.owner for view in views)):
        if not entry.removed or len(answers) == len(fleet.engines):
            removal.remove(fleet, entry.id, SHORT_PATIENCE)
        return []
    return [replace(entry, owner=None) if orphaned else entry]


def remove(engine: Engine, cluster_id: str) -> None:
    """Remove all of a cluster, from all its engines. Other processes may be doing the same."""
    removal.remove(fleet_of(engine, cluster_id), cluster_id)


def describe(engine: Engine, entry: ListedCluster) -> dict[str, Any]:
    """Return a cluster's line in `slurmbed ls`. It cannot count the hosts of a silent engine."""

    def count(engine: Engine) -> tuple[list[Resource], int]:
        hosts = list(hosts_of(engine, entry.id).values())
        running = sum(_size(host) for host in hosts if host.state == "running")
        if carriers := [host.id for host in hosts if CARRIES in host.labels]:
            running = max(running - len(halted(engine, carriers[0])), 0)
        return hosts, running

    fleet = fleet_of(engine, entry.id) if entry.spread else Fleet([engine])
    counts = fleet.ask(count)
    hosts = [host for found, _ in counts.values() for host in found]
    row = {
        "name": entry.name,
        "slurm": sorted({host.labels[SLURM] for host in hosts}),
        "nodes": sum(_size(host) for host in hosts if host.labels[ROLE] in ("node", "carrier")),
        "hosts": sum(map(_size, hosts)),
        "running": sum(running for _, running in counts.values()),
        "owner": entry.owner and owner.pid(entry.owner),
    }
    if entry.spread:
        row["engines"] = [member.url for member in fleet.engines]
        row["silent"] = [fleet.engines[at].url for at in fleet.numbers if at not in counts]
    return row


def _size(host: Resource) -> int:
    return int(host.labels.get(CARRIES, 1))
