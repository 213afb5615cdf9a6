"""scontrol's commands that give a controller the reservations and the states of a capture."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hostlist import collect_hostlist

from slurmbed.model.release import Release
from slurmbed.model.spec.state import SavedNode, SavedReservation, SavedState

Command = list[str]

# Slurm sets these by itself, from how a reservation was asked for.
_DERIVED = ("SPEC_NODES", "ALL_NODES", "FORCE_START")
# Slurm takes these only together with a count of nodes.
_OF_COUNT = ("REPLACE", "REPLACE_DOWN")
_OVERLAPPING = {"MAINT", "OVERLAP"}
_PLACEHOLDER = "ReservationName=slurmbed-placeholder"


def reservation_commands(
    reservations: Sequence[SavedReservation], release: Release, now: int, idle: Sequence[str] = ()
) -> list[Command]:
    """Return the commands that make the reservations as if the capture had been taken `now`.

    Each names its nodes, unless `idle` lists all nodes of a cluster in which each is idle. Then
    those that were asked for by a count are so again.
    """
    commands = []
    for reservation in sorted(reservations, key=lambda one: bool(_OVERLAPPING & {*one.flags})):
        times = _times(reservation, now)
        by_count = bool(idle) and _is_by_count(reservation)
        left_out = _DERIVED if by_count else (*_DERIVED, *_OF_COUNT)
        flags = ",".join(flag for flag in reservation.flags if flag not in left_out)
        create = ["scontrol", "create", f"ReservationName={reservation.name}", *times]
        create += [f"Flags={flags}"] if flags else []
        create += [f"{key}={value}" for key, value in reservation.settings.items()]
        if not by_count:
            commands.append([*create, *_named_nodes(reservation, release)])
            continue
        create.append(f"NodeCnt={len(reservation.nodes)}")
        if others := collect_hostlist([*{*idle} - {*reservation.nodes}]):
            # Slurm prefers nodes that no reservation has, and so is led to the same ones.
            block = ["scontrol", "create", _PLACEHOLDER, *times, f"Nodes={others}"]
            block += ["Users=root", "Flags=OVERLAP"]
            commands += [block, create, ["scontrol", "delete", _PLACEHOLDER]]
        else:
            commands.append(create)
    return commands


def state_commands(state: SavedState) -> list[Command]:
    """Return the commands that put nodes and partitions in their states."""
    alike: defaultdict[SavedNode, list[str]] = defaultdict(list)
    for name, node in state.nodes.items():
        alike[node].append(name)
    commands = [
        ["scontrol", "update", f"NodeName={collect_hostlist(names)}", *settings]
        for node, names in alike.items()
        for settings in _node_settings(node)
    ]
    for name, value in state.partitions.items():
        commands.append(["scontrol", "update", f"PartitionName={name}", f"State={value}"])
    return commands


def _times(reservation: SavedReservation, now: int) -> list[str]:
    start = f"StartTime=uts{now + reservation.start}"
    if "TIME_FLOAT" in reservation.flags:
        return [start, f"Duration={math.ceil((reservation.end - reservation.start) / 60)}"]
    return [start, f"EndTime=uts{now + reservation.end}"]


def _is_by_count(reservation: SavedReservation) -> bool:
    """Say whether it was asked for by a count of whole nodes, and can be led to its own."""
    named = {"SPEC_NODES", "ANY_NODES", *_OVERLAPPING} & {*reservation.flags}
    return not (named or reservation.cores or reservation.gres)


def _named_nodes(reservation: SavedReservation, release: Release) -> list[str]:
    if not (count := len(reservation.nodes)):
        return []
    everything = {"ALL_NODES", "PART_NODES"} & {*reservation.flags}
    words = [f"Nodes={'ALL' if everything else collect_hostlist([*reservation.nodes])}"]
    if reservation.cores and release.reserves_cores_by_node:
        each = ((reservation.cores + place) // count for place in reversed(range(count)))
        words.append(f"CoreCnt={','.join(map(str, each))}")
    elif reservation.cores:
        words.append(f"CoreCnt={reservation.cores}")
    if reservation.gres:
        words.append(f"TRES={','.join(f'{key}={n}' for key, n in reservation.gres.items())}")
    return words


def _node_settings(node: SavedNode) -> Iterator[list[str]]:
    for state in node.states:
        yield [f"State={state}", f"Reason={node.reason or 'captured'}"]
    if node.dead:
        yield ["State=NoResp"]
    notes = {"Comment": node.comment, "Extra": node.extra}
    if settings := [f"{key}={value}" for key, value in notes.items() if value]:
        yield settings
