"""The scale model of a site: the options of a cluster, and all that was changed to get them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from slurmbed.base.errors import SpecError
from slurmbed.model.site import (
    access,
    gres,
    hosts,
    programs,
    ranges,
    real_features,
    sample,
    scaling,
    settings,
    syntax,
    topology,
)
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.notes import Change, UnusableSite
from slurmbed.model.site.reader import MAIN, PLUGSTACK, SENT, Site
from slurmbed.model.site.syntax import Pair
from slurmbed.model.spec.base import WORD
from slurmbed.model.spec.nodes import MAX_NODES
from slurmbed.model.spec.options import overlay
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding


@dataclass(frozen=True)
class Contained:
    """A site at its full size, changed so that it can run in containers."""

    site: Site
    files: Mapping[str, bytes]
    changes: tuple[Change, ...]
    # Faults of the site that those changes hide from Slurm.
    findings: tuple[Finding, ...]
    modes: Mapping[str, int]
    # The scripts that settings run, and the files that those name.
    scripts: tuple[tuple[Pair, str], ...]
    mentioned: tuple[str, ...]


@dataclass(frozen=True)
class ScaleModel:
    options: Mapping[str, Any]
    layout: Layout
    nodes: tuple[str, ...]
    # One node of each shape that has GPUs.
    gpu_nodes: tuple[str, ...]
    access: tuple[access.Access, ...]
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]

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
            given = own.get(key, [])
            given = given.split(",") if isinstance(given, str) else given
            named = [each.get("name") if isinstance(each, Mapping) else each for each in given]
            kept = [
                each for each in self.options[key] if key != "users" or each["name"] not in named
            ]
            merged[key] = [*kept, *given]
        return merged


def check_options(site: Site, options: SiteOptions, own: Mapping[str, Any]) -> None:
    """Raise SpecError for what the user asked of a site and cannot have."""
    if fixed := sorted({"nodes", "partitions"} & {*own}):
        raise SpecError(f"a site brings its own {fixed[0]}; choose with max_nodes and include")
    layout = Layout(site)
    if len(sample.named(layout, options.include)) > MAX_NODES:
        raise SpecError(f"a model has at most {MAX_NODES} nodes")
    if options.accounts or options.qos:
        if not site.has_accounting:
            raise SpecError("accounts or QOS were given, but AccountingStorageType is not slurmdbd")
        Database(Editor(site), layout, options)


def contain(
    site: Site,
    options: SiteOptions,
    *,
    features: Collection[str] = (),
    real: Collection[str] | None = None,
) -> Contained:
    """The site's cgroup plugins and constraints stay, as far as the `features` can run them.

    A rehearsal gives `real`, the `means` that it will run as the site has them.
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
    return Contained(
        editor.result(),
        editor.files,
        (*editor.changes,),
        (*editor.findings,),
        editor.modes,
        (*editor.scripts,),
        (*editor.mentioned,),
    )


def scale(contained: Contained, options: SiteOptions, *, power: bool = False) -> ScaleModel:
    """With `power`, the site's power saving stays on."""
    site = contained.site
    editor, layout = Editor(site), Layout(site)
    shapes = sample.Shapes(site, layout)
    nodes = sample.choose(layout, shapes, options.max_nodes, options.include)
    for kind, found in (("node in service", nodes), ("partition", layout.partitions)):
        if not found:
            message = f"the site has no {kind}, so no job can run"
            raise UnusableSite(Finding("error", MAIN, None, message, "Define one."))
    _check_names(layout, nodes)
    names = hosts.name_hosts(editor, layout, nodes)
    scaling.adapt(editor, layout, nodes, power)
    topology.adapt(editor, nodes)
    devices = gres.adapt(editor, layout, nodes, assumed=gres.CONF in options.assume)

    database = Database(editor, layout, options) if site.has_accounting else None
    plans = [access.plan(layout, name, nodes, names, database) for name in layout.partitions]
    ways = [way for way, _ in plans]
    groups = [*dict.fromkeys(way.group for way in ways if way.group)]
    if groups:
        editor.note(
            None, f"user1 is put in the groups {','.join(groups)}", "who is in them", inherent=True
        )
    named = (name for each in layout.partitions.values() for name in each.items("allowgroups"))

    result = editor.result()
    made = scaling.options(result, {name: devices[name] for name in nodes})
    made |= {"defaults": False, "controller": names.controllers[0]}
    made |= {"submit": [{"name": name} for name in names.submit], "features": []}
    made["users"] = [{"name": "user1", "groups": groups}]
    made["groups"] = [*dict.fromkeys(filter(access.is_ordinary_group, named))]
    if len(names.controllers) > 1:
        made["backup"] = names.controllers[1]
        made["features"].append("ha")
    if database:
        grants = [(way.account, way.qos) for way in ways if way.account]
        made["accounting"] = database.options(names.database, grants)
        made["features"].append("accounting")
        made["users"] += [{"name": name} for name in access.logins(editor, database.users)]
    if site.value("authtype").removeprefix("auth/") == "slurm":
        made["auth"] = "slurm"
    confs = (name for name in (*SENT, PLUGSTACK) if name in result.confs)
    sent = {name: syntax.render(result.confs[name]) for name in confs}
    made["modes"] = contained.modes
    made["files"] = {**contained.files, **editor.files, **sent}
    findings = [finding for _, found in plans for finding in found]
    if not layout.default_partition and not site.setting("jobsubmitplugins", "clifilterplugins"):
        message = "no partition is the default, so a job that names none is refused"
        first = next(iter(layout.partitions.values())).head
        findings.append(Finding.at(first, "warning", message, "Give one Default=YES."))
    findings += gres.undeclared(site, layout)
    findings += real_features.never_resumed(site, layout)
    findings += _shapes_left_out(layout, shapes, nodes)
    declared = "gpu" in site.value("grestypes").lower().split(",")
    with_gpus = [name for name in nodes if declared and gres.has_gpus(layout.nodes[name])]
    gpu_nodes = sorted({shapes.hardware(name): name for name in reversed(with_gpus)}.values())
    return ScaleModel(
        made, layout, (*nodes,), (*gpu_nodes,), (*ways,), (*editor.changes,), (*findings,)
    )


def _check_names(layout: Layout, nodes: list[str]) -> None:
    """Slurm takes names that a cluster here cannot have."""
    odd = {name: layout.nodes[name] for name in nodes if not hosts.is_host_name(name)}
    odd |= {name: each for name, each in layout.partitions.items() if not re.fullmatch(WORD, name)}
    for name, record in odd.items():
        message = f"the model cannot have a {record.head.key} of {name!r}"
        fix = "Use letters, digits, _ . and -."
        raise UnusableSite(Finding.at(record.head, "error", message, fix))


def _shapes_left_out(layout: Layout, shapes: sample.Shapes, nodes: list[str]) -> list[Finding]:
    running = {*map(shapes.hardware, nodes)}
    usable = (name for name in layout.nodes if name not in layout.unusable)
    if not (left := [name for name in usable if shapes.hardware(name) not in running]):
        return []
    count = len({*map(shapes.hardware, left)})
    message = f"{count} of the site's node shapes did not run: {ranges.brief(left)}"
    fix = f"Raise --max-nodes to {len(nodes) + count}, or name them with --node."
    return [Finding.at(layout.nodes[left[0]].head, "warning", message, fix)]
