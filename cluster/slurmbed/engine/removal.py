"""Remove all of a cluster from its engines. Other processes may be doing the same."""

import contextlib
import functools
import shutil
from collections.abc import Callable
from pathlib import Path

from slurmbed.base import parallel, progress
from slurmbed.base.errors import WaitTimeout
from slurmbed.base.local_state import state_dir
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import network_turns, site_folder
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.engine.fleet import PATIENCE, Fleet
from slurmbed.engine.labels import ENGINES, ID, NAME, PART, REMOVED

_DETACHING = 15.0


def local_folder(cluster_id: str) -> Path:
    """Return the folder for a cluster's files on the user's machine, which goes when it does."""
    return state_dir() / "clusters" / cluster_id


def remove(fleet: Fleet, cluster_id: str, patience: float = PATIENCE) -> None:
    if len(fleet.engines) == 1:
        _remove_from(fleet.first, cluster_id)
    else:
        _remove_spread(fleet, cluster_id, patience)
    network_turns.forget(cluster_id)
    shutil.rmtree(local_folder(cluster_id), ignore_errors=True)


def _remove_spread(fleet: Fleet, cluster_id: str, patience: float) -> None:
    """Clear the engines that answer. Unless all do, leave a mark from which `reap` goes on."""
    label, mark = f"{ID}={cluster_id}", f"slurmbed.{cluster_id}.removed"

    def remove_containers(engine: Engine) -> None:
        _insist(lambda: _remove_containers(engine, label))

    silent = set(fleet.numbers) - fleet.ask(remove_containers, patience).keys()
    rest = Fleet(
        [engine for at, engine in enumerate(fleet.engines) if at not in silent] or fleet.engines
    )
    if 0 not in silent:
        _remove_overlay(fleet, label, 0 if silent else _DETACHING)
    site_folder.remove(rest.first, cluster_id)

    def remove_volumes(engine: Engine) -> None:
        parts = (volume.labels for volume in engine.volumes(label) if PART in volume.labels)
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


def _insist(action: Callable[[], None], patience: float = 120) -> None:
    def probe() -> NotYet | None:
        try:
            action()
        except Refused as error:
            return NotYet(str(error))
        return None

    wait_for("the cluster's removal", probe, patience, "`slurmbed down` tries again.")


def _remove_from(engine: Engine, cluster_id: str) -> None:
    label = f"{ID}={cluster_id}"

    def remove_all() -> None:
        _remove_containers(engine, label)
        for network in engine.networks(label):
            _remove_network(engine, network.id, label)
        for volume in engine.volumes(label):
            engine.remove_volume(volume.id)

    _insist(remove_all)


def _remove_containers(engine: Engine, label: str) -> None:
    parallel.each(engine.remove_container, [found.id for found in engine.containers(label)])


def _remove_network(engine: Engine, network: str, label: str) -> None:
    """A miscounted network can go only once the engine has restarted. `reap` sees to that."""
    try:
        engine.remove_network(network)
    except Refused as error:
        if "active endpoints" not in str(error) or engine.containers(label):
            raise
