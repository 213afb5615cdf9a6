"""`--full-size`: once the scale model has run, run every node of the site."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from slurmbed.base.errors import SpecError
from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.build import Build
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site import ranges, real_features
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.spec.base import words
from slurmbed.model.spec.nodes import MAX_NODES
from slurmbed.model.spec.options import make_spec
from slurmbed.sites.controller.sides import SiteRunOptions
from slurmbed.sites.rehearse.checks import Check

_SHARING = "on light nodes, which share /etc, /var/lib and other system folders"


def check_room(site: Site, run_options: SiteRunOptions, build: Build) -> None:
    """Raise if the machine cannot run every node, which would later look like the site's fault."""
    if (count := len(site.layout.in_service)) > MAX_NODES:
        raise SpecError(f"full_size runs at most {MAX_NODES:,} nodes, and the site has {count:,}")
    plan = make_plan(make_spec({"nodes": max(count, 1), "light": True}))
    provision.check_room(discovery.connect(run_options.engine), plan, build.image)


def widened(run_options: SiteRunOptions, site: Site) -> SiteRunOptions:
    """Return the options for every node. They are light if the scale model has fewer."""
    nodes, cluster = site.layout.in_service, dict(run_options.cluster)
    features = words(cluster.get("features", ()))
    cluster["features"] = [name for name in features if name not in real_features.CGROUP_FEATURES]
    cluster["light"] = len(nodes) > run_options.site.max_nodes
    everyone = run_options.site.model_copy(update={"include": (*run_options.site.include, *nodes)})
    return replace(run_options, site=everyone, cluster=cluster, every_node=True)


def merged(
    few: Sequence[Check], whole: Sequence[Check], run_options: SiteRunOptions
) -> list[Check]:
    """Return the whole site's checks, and those of the model that failed or that it lacks."""
    checks = {check.name: check for check in few}
    for check in whole:
        if check.outcome == "failed" and run_options.cluster["light"]:
            check = replace(check, detail=f"{check.detail} ({_SHARING})")
        if check.name not in checks or checks[check.name].outcome != "failed":
            checks[check.name] = check
    return [*checks.values()]


def left_out(site: Site, run_options: SiteRunOptions, confined: Sequence[str]) -> Iterator[Change]:
    """Yield what even this run lacks. The `confined` nodes had cgroups in the scale model."""
    if run_options.cluster["light"]:
        message = "at full size the nodes are light: up to 63 share their system folders"
        yield Change(MAIN, None, message, "a script's work on a node of its own", inherent=True)
    if 0 < len(confined) < len(site.layout.in_service):
        message = f"only the scale model had cgroups: {ranges.brief(confined)}"
        yield Change(MAIN, None, message, "cgroups on the other nodes", inherent=True)
    if site.layout.takes_dynamic_nodes:
        yield Change(MAIN, None, "only the nodes that slurm.conf names run", "dynamic nodes")
