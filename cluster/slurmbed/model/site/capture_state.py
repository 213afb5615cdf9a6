"""Read a capture's reservations, node states, usage and remote licences, to restore them."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from slurmbed.base import private
from slurmbed.base.errors import SpecError
from slurmbed.model.site import ranges
from slurmbed.model.site.accounts import Commands
from slurmbed.model.site.capture import Capture
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.spec.state import SavedNode, SavedReservation, SavedState
from slurmbed.slurm_text import records, tres
from slurmbed.slurm_text.records import Fields

_FILES = ("reservations.txt", "nodes.txt", "partitions.txt", "usage.txt")
_OF_RESERVATION = (
    *("Users", "Groups", "Accounts", "QOS", "AllowedPartitions", "PartitionName"),
    *("Features", "Licenses", "MaxStartDelay", "Comment"),
)


def read_state(capture: Capture) -> SavedState:
    """Return what the controller held. What the capture does not know stays as at a boot."""
    nodes = {name: _node(fields) for name, fields in (capture.nodes() or {}).items()}
    partitions = {name: found.get("State") for name, found in (capture.partitions() or {}).items()}
    files = filter(None, map(capture.file, _FILES))
    table: dict[str, Any] = {
        "reservations": read_reservations(capture),
        "nodes": {name: node for name, node in nodes.items() if node != SavedNode()},
        "partitions": {
            name: state for name, state in partitions.items() if state and state != "UP"
        },
        "usage": [used for used in capture.usage() or () if used.seconds or used.wall_minutes],
        "private": any(private.is_private(file.stat().st_mode) for file in files),
    }
    return SavedState.checked(table, source=str(capture.path))


def read_reservations(capture: Capture, origin: int | None = None) -> list[SavedReservation]:
    """Return the reservations that were active or still to come. Their times count from `origin`,
    which is by default the capture's time."""
    found = []
    for name, fields in (capture.reservations() or {}).items():
        try:
            found.append(_reservation(name, fields, capture.time if origin is None else origin))
        except (KeyError, ValueError, SpecError):
            message = f"the reservation {name} is not as scontrol shows one"
            file, fix = str(capture.path / "reservations.txt"), "Run `slurmbed capture` again."
            raise UnusableSite.at(file, None, message, fix) from None
    return [reservation for reservation in found if reservation.end > 0]


def cut_state(state: SavedState, nodes: Collection[str], partitions: Collection[str]) -> SavedState:
    """Return the state of a cluster that has only these nodes and partitions."""
    running = {*nodes}
    kept = {
        "reservations": tuple(_cut_reservations(state, running, partitions)),
        "nodes": {name: node for name, node in state.nodes.items() if name in running},
        "partitions": {name: now for name, now in state.partitions.items() if name in partitions},
    }
    return state.model_copy(update=kept)


def named_in(reservations: Iterable[SavedReservation], key: str) -> list[str]:
    """Return the `Users` or `Groups` that reservations admit or deny, in order."""
    lists = (reservation.settings.get(key, "") for reservation in reservations)
    return sorted({name.lstrip("-") for names in lists for name in names.split(",")} - {""})


def resource_commands(capture: Capture, cluster: str) -> Commands:
    """Return sacctmgr's commands that add the remote licences, with the cluster's part of each."""
    commands: dict[tuple[str, str], list[str]] = {}
    for row in capture.resources() or ():
        keys = ("Name", "Server", "Type", "Count", "ServerType", "Descr", "Flags")
        command = ["add", "resource", *(f"{key}={row[key]}" for key in keys if row.get(key))]
        if row.get("LastConsumed", "0") not in ("", "0"):
            command.append(f"LastConsumed={row['LastConsumed']}")
        key = row.get("Name", ""), row.get("Server", "")
        if row.get("Cluster", "").lower() == capture.cluster.lower():
            allowed = row.get("Allowed") or row.get("% Allowed") or "0"
            # Every release takes this name, also for an absolute count.
            commands[key] = [*command, f"Cluster={cluster}", f"PercentAllowed={allowed}"]
        commands.setdefault(key, command)
    return [*commands.values()]


def reserved_gres(held: Mapping[str, int]) -> dict[str, int]:
    """Return the GRES among a reservation's TRES, each counted once."""
    gres = {key: count for key, count in held.items() if key.startswith("gres/")}
    # A count without a type includes those with one.
    typed = {key.partition(":")[0] for key in gres if ":" in key}
    return {key: count for key, count in gres.items() if key not in typed}


def _node(fields: Fields) -> SavedNode:
    flags = fields.get("State", "").split("+")
    table: dict[str, Any] = {
        key.lower(): fields.get(key, "").replace("\n", " ")
        for key in ("Reason", "Comment", "Extra")
    }
    table["states"] = [state for state in ("DOWN", "DRAIN", "FAIL") if state in flags]
    # A node that is powered down is silent too, and comes back for a job.
    asleep = any(flag.startswith("POWER") for flag in flags)
    table["dead"] = "NOT_RESPONDING" in flags and not asleep
    table["reason"] = re.sub(r" \[\S+@\S+\]$", "", table["reason"]) if table["states"] else ""
    return SavedNode.checked(table)


def _reservation(name: str, fields: Fields, time: int) -> SavedReservation:
    values = {key: records.value(value) for key, value in fields.items()}
    table = {
        "name": name,
        "start": max(int(values["StartTime"]) - time, 0),
        "end": int(values["EndTime"]) - time,
        "nodes": ranges.expand(values["Nodes"]),
        "flags": [flag for flag in values["Flags"].split(",") if flag],
        "cores": int(values["CoreCnt"]) if "CoreIDs" in values else 0,
        "gres": reserved_gres(tres.amounts(values.get("TRES", ""))),
        "settings": {
            key: values[key].replace("\n", " ") for key in _OF_RESERVATION if values.get(key)
        },
    }
    return SavedReservation.checked(table)


def _cut_reservations(
    state: SavedState, running: set[str], partitions: Collection[str]
) -> Iterator[SavedReservation]:
    """Yield each reservation with its share of the nodes. Without any, only licences keep it."""
    for whole in state.reservations:
        nodes = tuple(name for name in whole.nodes if name in running)
        share = len(nodes) / len(whole.nodes) if whole.nodes else 0
        flags, settings = whole.flags, dict(whole.settings)
        if settings.get("PartitionName") not in partitions:
            settings.pop("PartitionName", None)
            flags = tuple(flag for flag in flags if flag != "PART_NODES")
        if not nodes:
            if "Licenses" not in settings:
                continue
            flags = tuple(dict.fromkeys([*flags, "ANY_NODES"]))
        gres = {key: math.ceil(count * share) for key, count in whole.gres.items() if nodes}
        update = {"nodes": nodes, "flags": flags, "settings": settings, "gres": gres}
        yield whole.model_copy(update=update | {"cores": math.ceil(whole.cores * share)})
