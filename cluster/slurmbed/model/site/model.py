"""The scale model of a site: the options of a cluster, and all that was changed to get them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from slurmbed.base.errors import SpecError
from slurmbed.base.text import cut
from slurmbed.model.site import (
    access,
    gres,
    hosts,
    programs,
    real_features,
    resources,
    sample,
    scaling,
    settings,
    syntax,
    topology,
)
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.notes import Change, UnusableSite
from slurmbed.model.site.reader import MAIN, PLUGSTACK, SENT, Site, read_site
from slurmbed.model.spec.accounts import SYSTEM_USERS, USER_NAME
from slurmbed.model.spec.base import WORD, words
from slurmbed.model.spec.nodes import MAX_NODES
from slurmbed.model.spec.options import overlay
from slurmbed.model.spec.site import SiteOptions


@dataclass(frozen=True)
class ScaleModel:
    """A few nodes of a contained `site`, as the `options` of a cluster."""

    site: Site
    options: Mapping[str, Any]
    nodes: tuple[str, ...]
    # One node of each shape that has GPUs.
    gpu_nodes: Sequence[str]
    access: Sequence[access.PartitionAccess]
    changes: Sequence[Change]

    def with_options(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Return the model's options with a user's own, resolved, on top."""
        merged = overlay(self.options, own)
        merged["modes"] = {
            name: mode
            for name, mode in self.options["modes"].items()
            if name not in own.get("files", ())
        } | dict(own.get("modes", {}))
        if isinstance(own.get("accounting"), Mapping):
            ours, theirs = self.options.get("accounting", {}), own["accounting"]
            stages = {
                key: [*ours.get(key, ()), *theirs.get(key, ())] for key in ("before", "after")
            }
            merged["accounting"] = {**ours, **theirs, **stages}
        for key in ("features", "users", "groups"):
            given = words(own.get(key, []))
            named = [item.get("name") if isinstance(item, Mapping) else item for item in given]
            kept = [
                item for item in self.options[key] if key != "users" or item["name"] not in named
            ]
            merged[key] = [*kept, *given]
        return merged


def read(options: SiteOptions, own: Mapping[str, Any]) -> Site:
    """Return a site without its passwords. Raise SpecError if it cannot have the options."""
    site = read_site(options.path, options.capture).masked()
    if fixed := sorted({"nodes", "partitions"} & {*own}):
        raise SpecError(f"a site brings its own {fixed[0]}; choose with max_nodes and include")
    if len(sample.named(site.layout, options.include)) > MAX_NODES:
        raise SpecError(f"a model has at most {MAX_NODES} nodes")
    if options.accounts or options.qos:
        if not site.has_accounting:
            raise SpecError("accounts or QOS were given, but AccountingStorageType is not slurmdbd")
        Database(Editor(site), options)
    return site


def contain(
    site: Site,
    options: SiteOptions,
    *,
    features: Collection[str] = (),
    real: Collection[str] | None = None,
) -> Editor:
    """Replace the settings that cannot work in a container, and return the editor that did.

    Those that the cluster's `features` can run stay. A rehearsal names the `real_features` to keep
    in `real` instead, and then gets timers that cannot decide a check.
    """
    editor = Editor(site)
    settings.adapt(editor, {*(real or ()), *real_features.given_by(features)})
    if real is not None:
        real_features.steady(editor, real)
    programs.adapt(editor, options.assume)
    for conf in site.confs:
        for pair in editor.settings("nodename", "nodes", conf=conf):
            if pair.value == "localhost":
                editor.replace(pair, "localhost0", "the node has a container to itself")
    editor.apply()
    return editor


def scale(
    contained: Editor,
    options: SiteOptions,
    *,
    power: bool = False,
    open_to_all: Collection[str] = (),
) -> ScaleModel:
    """Cut a site down to a sample of its nodes. With `power`, its power saving stays on.

    The partitions in `open_to_all` take any account, whatever their lists say.
    """
    site = contained.site
    editor, layout = Editor(site), site.layout
    shapes = sample.Shapes(site)
    nodes = sample.choose(layout, shapes, options.max_nodes, options.include)
    for kind, found in (("node in service", nodes), ("partition", layout.partitions)):
        if not found:
            message = f"the site has no {kind}, so no job can run"
            raise UnusableSite.at(MAIN, None, message, "Define one.")
    _check_names(layout, nodes)
    names = hosts.name_hosts(editor, nodes)
    scaling.adapt(editor, nodes, power)
    topology.adapt(editor, nodes)
    resources.adapt(editor, nodes)
    devices = gres.adapt(editor, nodes, assumed=gres.CONF in options.assume)

    database = Database(editor, options) if site.has_accounting else None
    accesses = [
        access.plan(layout, name, nodes, names, database, any_account=name in open_to_all)
        for name in layout.partitions
    ]
    usable = [entry for entry in accesses if entry.nodes and entry.on and not entry.privileged]
    groups = [*dict.fromkeys(entry.group for entry in usable if entry.group)]
    if groups:
        message = f"user1 is put in the groups {','.join(groups)}"
        editor.note(None, message, "who is in them", inherent=True)

    result = editor.result()
    made = scaling.options(result, {name: devices[name] for name in nodes})
    made |= {"defaults": False, "controller": names.controllers[0], "features": []}
    made["submit"] = [{"name": name} for name in names.submit]
    made["users"] = [{"name": "user1", "groups": groups}]
    # The site's scripts may look up any group that its capture has.
    captured = read_capture(options.capture).groups() if options.capture else None
    named = dict.fromkeys([*layout.named("allowgroups"), *(captured or ())])
    made["groups"] = [*filter(access.is_ordinary_group, named)]
    if len(names.controllers) > 1:
        made["backup"] = names.controllers[1]
        made["features"].append("ha")
    if database:
        grants = [(entry.account, entry.qos) for entry in usable if entry.account]
        made["accounting"] = database.options(names.database, grants)
        made["features"].append("accounting")
        made["users"] += [{"name": name} for name in _logins(editor, database.users)]
    if site.value("authtype").removeprefix("auth/") == "slurm":
        made["auth"] = "slurm"
    confs = (name for name in (*SENT, PLUGSTACK) if name in result.confs)
    sent = {name: syntax.render(result.confs[name]) for name in confs}
    made["modes"] = contained.modes
    made["files"] = {**contained.files, **editor.files, **sent}
    declared = "gpu" in gres.types(site)
    with_gpus = [name for name in nodes if declared and gres.has_gpus(layout.nodes[name])]
    gpu_nodes = sorted({shapes.hardware(name): name for name in reversed(with_gpus)}.values())
    return ScaleModel(site, made, tuple(nodes), gpu_nodes, accesses, editor.changes)


def _check_names(layout: Layout, nodes: list[str]) -> None:
    """Raise for a name that Slurm takes, and a cluster here cannot have."""
    odd = {name: layout.nodes[name] for name in nodes if not hosts.is_host_name(name)}
    odd |= {name: line for name, line in layout.partitions.items() if not re.fullmatch(WORD, name)}
    for name, record in odd.items():
        message = f"the model cannot have a {record.head.key} of {name!r}"
        fix = "Use letters, digits, _ . and -."
        raise UnusableSite.at(record.head.file, record.head.line, message, fix)


def _logins(editor: Editor, users: Collection[str]) -> list[str]:
    """Return those of a dump's users that need a Unix account, and can have one."""
    needed = [name for name in users if name not in {*SYSTEM_USERS, "user1", "user2"}]
    if odd := [name for name in needed if not re.fullmatch(USER_NAME, name)]:
        message = f"for their names, these users get no Unix account: {cut(', '.join(odd), 80)}"
        editor.note(None, message, "jobs that they run")
    return [name for name in needed if re.fullmatch(USER_NAME, name)]
