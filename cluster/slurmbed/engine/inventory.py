"""The clusters on an engine, known by their labels alone: list, keep, remove and reap."""

import contextlib
import functools
import secrets
import shutil
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from slurmbed.base import parallel, progress
from slurmbed.base.errors import CommandError, EngineError, SpecError, WaitTimeout, unknown
from slurmbed.base.local_state import state_dir
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import owner
from slurmbed.engine.client import Engine, Refused, Resource
from slurmbed.engine.fleet import PATIENCE, SHORT_PATIENCE, Fleet
from slurmbed.model.plan.container import Container
from slurmbed_images.protocol import Shared

ID, NAME, OWNER, KEPT, HOST, ROLE, SLURM = (
    f"slurmbed.{key}" for key in ("id", "name", "owner", "kept", "host", "role", "slurm")
)
# How many light nodes a carrier has.
CARRIES = "slurmbed.carries"
# Over several engines: all their addresses, and on a volume the number of the one that has it.
ENGINES, PART = "slurmbed.engines", "slurmbed.part"
# On an empty volume: the cluster has been removed, but for an engine that did not answer.
REMOVED = "slurmbed.removed"
# On the volume for the user's file system: an image with which to remove the cluster's folder.
CLEARS_WITH = "slurmbed.clears-with"
DEFAULT_NAME = "default"

_DETACHING = 15.0


@dataclass(frozen=True)
class Entry:
    """A cluster, or what is left of one. A kept cluster has no owner."""

    id: str
    name: str
    owner: str | None
    spread: bool = False
    removed: bool = False


def clusters(engine: Engine) -> list[Entry]:
    # A volume is the first part of a cluster to be made, and the last to be removed.
    labels = [each.labels for each in engine.volumes(ID)]
    kept = {each[ID] for each in labels if KEPT in each}
    spread, removed = ({each[ID] for each in labels if key in each} for key in (ENGINES, REMOVED))
    entries = {
        each[ID]: Entry(
            each[ID],
            each[NAME],
            None if each[ID] in kept else each.get(OWNER),
            each[ID] in spread,
            each[ID] in removed,
        )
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


def fleet_of(engine: Engine, cluster_id: str) -> Fleet:
    """Return all engines of a cluster that is on this one."""
    for labels in (each.labels for each in engine.volumes(f"{ID}={cluster_id}")):
        if PART in labels:
            urls = labels[ENGINES].split()
            own = int(labels[PART])
            if engine.url != urls[own] and engine.url in urls:
                raise EngineError(
                    f"the cluster {labels[NAME]!r} was started on another machine, where "
                    f"{engine.url} is another engine. Use it from there."
                )
            return Fleet([engine if at == own else _peer(url) for at, url in enumerate(urls)])
    return Fleet([engine])


_peer = functools.cache(Engine)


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
        if entry.spread:
            alive += _reap_spread(engine, entry)
        elif not (entry.owner and owner.is_gone(entry.owner)):
            alive.append(entry)
        # An owner may have kept the cluster and ended since it was listed.
        elif entry in clusters(engine):
            remove(engine, entry.id)
    return alive


def _reap_spread(engine: Engine, entry: Entry) -> list[Entry]:
    """Return a cluster over several engines, unless it is to go. This engine may have been away."""
    orphaned = bool(entry.owner and owner.is_gone(entry.owner))
    states = (each.state for each in engine.containers(f"{ID}={entry.id}"))
    if not (entry.removed or orphaned) and "running" in states:
        return [entry]
    try:
        fleet = fleet_of(engine, entry.id)
    except EngineError:
        return [entry]
    answers = fleet.ask(clusters, SHORT_PATIENCE).values()
    views = [each for found in answers for each in found if each.id == entry.id]
    if any(each.removed for each in views) or (orphaned and all(each.owner for each in views)):
        if not entry.removed or len(answers) == len(fleet.engines):
            remove_all(fleet, entry.id, SHORT_PATIENCE)
        return []
    return [replace(entry, owner=None) if orphaned else entry]


def remove(engine: Engine, cluster_id: str) -> None:
    """Remove all of a cluster, from all its engines. Other processes may be doing the same."""
    remove_all(fleet_of(engine, cluster_id), cluster_id)


def remove_all(fleet: Fleet, cluster_id: str, patience: float = PATIENCE) -> None:
    if len(fleet.engines) == 1:
        _remove_from(fleet.first, cluster_id)
    else:
        _remove_spread(fleet, cluster_id, patience)
    shutil.rmtree(local_folder(cluster_id), ignore_errors=True)


def _remove_spread(fleet: Fleet, cluster_id: str, patience: float) -> None:
    """Clear the engines that answer. Unless all do, leave a mark from which `reap` goes on."""
    label, mark = f"{ID}={cluster_id}", f"slurmbed.{cluster_id}.removed"

    def remove_containers(engine: Engine) -> None:
        _insist(lambda: _remove_containers(engine, engine.containers(label), []))

    silent = set(fleet.numbers) - fleet.ask(remove_containers, patience).keys()
    rest = Fleet(
        [each for at, each in enumerate(fleet.engines) if at not in silent] or fleet.engines
    )
    if 0 not in silent:
        _remove_overlay(fleet, label, 0 if silent else _DETACHING)
    _clear_site(rest.first, cluster_id)

    def remove_volumes(engine: Engine) -> None:
        parts = (each.labels for each in engine.volumes(label) if PART in each.labels)
        if silent and (labels := next(parts, None)):
            own = {key: labels[key] for key in (ID, NAME, ENGINES, PART)}
            engine.create_volume(mark, {**own, REMOVED: "1"})
        for volume in engine.volumes(label):
            if volume.id != mark or not silent:
                _insist(functools.partial(engine.remove_volume, volume.id))

    rest.ask(remove_volumes, patience)
    for number in sorted(silent):
        progress.say(
            f"{fleet.silence(number).problem} Once it is back, the next slurmbed command on any "
            "of the cluster's engines removes what is left there."
        )


def _remove_overlay(fleet: Fleet, label: str, patience: float) -> None:
    """Swarm learns a moment later that the containers have gone. Else `reap` sees to it."""
    with contextlib.suppress(WaitTimeout):
        for network in fleet.first.networks(label):
            _insist(functools.partial(fleet.first.remove_network, network.id), patience)


def site_volume(cluster_id: str) -> str:
    """Return the name of the volume that is the user's shared file system."""
    return f"slurmbed.{cluster_id}.site"


def site_folder(cluster_id: str) -> str:
    return f"slurmbed.{cluster_id}"


def run_at_site(
    engine: Engine, cluster_id: str, image: str, argv: tuple[str, ...], labels: Mapping[str, str]
) -> None:
    """Run a command as root, in the folder that the user has named for what hosts share."""
    command = ("sh", "-c", 'cd /site && exec "$@"', "sh", *argv)
    site = {site_volume(cluster_id): "/site"}
    described = Container(image, command=command, volumes=site, labels=labels)
    engine.run(f"{site_volume(cluster_id)}.{secrets.token_hex(4)}", described)


def _clear_site(engine: Engine, cluster_id: str) -> None:
    for labels in (each.labels for each in engine.volumes(f"{ID}={cluster_id}")):
        if CLEARS_WITH in labels:
            argv = ("rm", "-rf", "--", folder := site_folder(cluster_id))
            try:
                run_at_site(engine, cluster_id, labels[CLEARS_WITH], argv, labels)
            except (CommandError, Refused) as error:
                progress.say(f"the folder {folder} may be left in shared_on: {error}")


def _insist(action: Callable[[], None], patience: float = 120) -> None:
    def attempt() -> NotYet | None:
        try:
            action()
        except Refused as error:
            return NotYet(str(error))
        return None

    wait_for("the cluster's removal", attempt, patience, "`slurmbed down` tries again.")


def _remove_from(engine: Engine, cluster_id: str) -> None:
    label = f"{ID}={cluster_id}"

    def attempt() -> None:
        networks = [each.id for each in engine.networks(label)]
        _remove_containers(engine, engine.containers(label), networks)
        for network in networks:
            _remove_network(engine, network, label)
        for volume in engine.volumes(label):
            engine.remove_volume(volume.id)

    _insist(attempt)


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
        row["engines"] = [each.url for each in fleet.engines]
        row["silent"] = [fleet.engines[at].url for at in fleet.numbers if at not in counts]
    return row


def _size(host: Resource) -> int:
    return int(host.labels.get(CARRIES, 1))
