"""`Cluster(site=CAPTURE)`: a model that is as the site was, with its people and its state."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from slurmbed.model.plan.accounts import SYSTEM_UIDS
from slurmbed.model.plan.controller import COMPLETION_LOG
from slurmbed.model.site import model
from slurmbed.model.site.access import is_ordinary_group
from slurmbed.model.site.capture import Capture, read_capture
from slurmbed.model.site.capture_state import cut_state, named_in, read_state
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.model import ScaleModel
from slurmbed.model.site.reader import Site
from slurmbed.model.spec.accounts import SYSTEM_USERS, USER_NAME
from slurmbed.model.spec.site import SiteOptions
from slurmbed.model.spec.state import SavedReservation, SavedState

_GUESTS = ("user1", "user2")
_AUTH_TIMER = r"(cred_expire|ttl)=\d+"


def scale(site: Site, contained: Editor, options: SiteOptions, *, power: bool) -> ScaleModel:
    """Return the model of a site, once `contained`, with all that its capture holds but jobs."""
    assert options.capture
    capture, layout = read_capture(options.capture), contained.site.layout
    state = read_state(capture)
    sample = model.scale(contained, options, power=power).nodes
    nodes = _nodes_to_run(layout, state, sample, options.max_nodes)
    wider = options.model_copy(update={"include": nodes, "max_nodes": len(nodes)})
    scaled = model.scale(contained, wider, power=power)

    state = cut_state(state, scaled.nodes, layout.partitions)
    made, known = dict(scaled.options), {*(capture.users() or ())}
    if contained.site.has_accounting and options.accounts:
        database = Database(Editor(contained.site), options)
        enforced = contained.site.enforces("associations")
        made["accounting"] = _accounting(made["accounting"], database, enforced)
        known |= {*database.users}
    made["conf"] = _with_own_settings(made["conf"], site)
    if not contained.site.has_accounting:
        state = state.model_copy(update={"usage": ()})
    made["users"], made["groups"] = _people(capture, state, made, "user1" in known)
    reservations = tuple(map(_with_possible_users, state.reservations))
    if reservations or state.nodes or state.partitions or state.usage:
        made["state"] = state.model_copy(update={"reservations": reservations})
    return replace(scaled, options=made)


def _nodes_to_run(
    layout: Layout, state: SavedState, sample: Iterable[str], budget: int
) -> tuple[str, ...]:
    """Return all nodes if the budget allows. Else add to the sample, as far as it does, so that
    each partition and each reservation has a node that was in service."""
    real = [name for name, line in layout.nodes.items() if line.value("state").lower() != "future"]
    chosen = dict.fromkeys([*sample, *(real if len(real) <= budget else ())])
    usable = {name for name in real if name not in state.nodes or not state.nodes[name].states}
    for group in (*layout.members.values(), *(one.nodes for one in state.reservations)):
        fit = [name for name in group if name in usable]
        if fit and len(chosen) < budget and not chosen.keys() & fit:
            chosen[fit[0]] = None
    return tuple(chosen)


def _with_own_settings(conf: Mapping[str, Any], site: Site) -> dict[str, Any]:
    """Put back what a model changes, but a booted capture can keep: timers, and slurmbed's log."""
    kept = {key: value for key, value in conf.items() if key.lower() != "schedulerparameters"}
    if pair := site.setting("schedulerparameters"):
        kept[pair.key] = [pair.value]
    if (pair := site.setting("jobcomploc")) and pair.value == COMPLETION_LOG:
        kept[pair.key] = [pair.value]
    if timers := [item for item in site.items("authinfo") if re.fullmatch(_AUTH_TIMER, item)]:
        kept["AuthInfo"] = [",".join(timers)]
    return kept


def _accounting(modelled: dict[str, Any], database: Database, enforced: bool) -> dict[str, Any]:
    """Return the captured accounts alone, unless Slurm would then refuse user1's every job."""
    if "user1" in database.users or not enforced:
        before, after = database.commands([])
        return modelled | {"before": before, "after": after}
    # Without shares, they take none from the site's users.
    guests = ",".join(name for name in _GUESTS if name not in database.users)
    unshared = ["modify", "user", guests, "set", "fairshare=0"]
    return modelled | {"after": [*modelled["after"], unshared]}


def _people(
    capture: Capture, state: SavedState, made: dict[str, Any], has_user1: bool
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the options `users` and `groups`. If the site `has_user1`, it gets no more groups."""
    captured, ids = capture.groups(), capture.users() or {}
    members = {name: group.members for name, group in (captured or {}).items()}
    groups_of = defaultdict(
        list, {user["name"]: [*user.get("groups", ())] for user in made["users"]}
    )
    if has_user1 and captured is not None:
        groups_of["user1"] = []
    for group in named_in(state.reservations, "Groups"):
        # Slurm refuses a reservation for a group that has nobody in it.
        members[group] = members.get(group) or ("user1",)
    for group in filter(is_ordinary_group, members):
        for name in members[group]:
            groups_of[name].append(group)
    users, taken = [], {*SYSTEM_UIDS}
    reserving = named_in(state.reservations, "Users")
    for name in filter(_can_be_made, dict.fromkeys([*groups_of, *ids, *reserving])):
        uid = ids[name].uid if name in ids else 0
        users.append({"name": name, "groups": groups_of[name]})
        if uid not in taken and uid < 2**31:
            users[-1]["uid"] = uid
            taken.add(uid)
    return users, [*dict.fromkeys([*made["groups"], *filter(is_ordinary_group, members)])]


def _can_be_made(user: str) -> bool:
    return user not in SYSTEM_USERS and bool(re.fullmatch(USER_NAME, user))


def _with_possible_users(reservation: SavedReservation) -> SavedReservation:
    """Leave out the users that cannot have a Unix account. If none is left, root stands in."""
    if not (names := reservation.settings.get("Users")):
        return reservation
    sign, names = "-" if names.startswith("-") else "", names.replace(",-", ",").lstrip("-")
    kept = [name for name in names.split(",") if re.fullmatch(USER_NAME, name)] or ["root"]
    users = ",".join(sign + name for name in kept)
    return reservation.model_copy(update={"settings": reservation.settings | {"Users": users}})
