"""Where a site's exports leave a rehearsal's verdict in doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from slurmbed.model.site import gres
from slurmbed.model.site.exported import RARE_COLUMNS, read_exports
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed_images.top.host.python.slurmbed_accounts import Unloaded

_TRES_LIMITS = ("GrpTRES", "MaxTRES", "MaxTRESPerNode")


def of_exports(site: Site, options: SiteOptions) -> Iterator[Finding]:
    """Yield a doubt for each QOS that the list lacks, and for limits that cannot be loaded."""
    for omitted in read_exports(site, options).omitted if site.has_accounting else ():
        if omitted.kind == "qos" or (site.enforces("limits") and _may_have(site, omitted.name)):
            yield omitted.finding(options)


def of_losses(losses: Sequence[Unloaded], site: Site, options: SiteOptions) -> Iterator[Finding]:
    """Yield a warning for each column that did not load. It is a doubt if Slurm would heed it."""
    columns: dict[tuple[bool, str], list[Unloaded]] = {}
    for loss in losses:
        columns.setdefault((loss.kind == "QOS", loss.key), []).append(loss)
    for (of_qos, key), lost in columns.items():
        file = str((options.qos if of_qos else None) or options.accounts or MAIN)
        names = ", ".join(dict.fromkeys(loss.name for loss in lost))
        why = f"({key}={lost[0].value}): {lost[0].said or 'sacctmgr skipped it'}"
        message = f"the column {key} could not be loaded for {names} {why}"
        export = "QOS with `sacctmgr -P show qos`" if of_qos else "accounts with `sacctmgr dump`"
        fix = f"Export the {export}; this release may lack that column."
        idle = key.startswith(("max", "min", "grp")) and not site.enforces("limits")
        if idle or key == "description":
            yield Finding("warning", file, None, message, fix)
        else:
            yield _doubt(file, message, fix, f"the column {key} is not loaded for {names}")


def of_change(sides: Sequence[SiteController], states: Sequence[SiteState]) -> Iterator[Finding]:
    """Yield the doubts about comparing two sides. Those about the new one come with its model."""
    old, new = sides
    site, options = old.side.running, old.side.run_options.site
    losses = [loss for loss in old.losses if loss not in new.losses]
    known = {found.subject for found in of_exports(new.side.running, new.side.run_options.site)}
    for found in (*of_exports(site, options), *of_losses(losses, site, options)):
        if found.doubt and found.subject not in known:
            prefix = "on the old side, "
            yield replace(found, message=prefix + found.message, subject=prefix + found.subject)
    yield from unknown_factor([controller.side for controller in sides], states)


def unknown_factor(
    sides: Sequence[SiteUnderTest], states: Sequence[SiteState]
) -> Iterator[Finding]:
    """Yield a doubt if a change moves jobs to a QOS, or from one, whose LimitFactor is not known.

    That is the only one of the `RARE_COLUMNS` that decides a fate. It scales the associations'
    limits on resources, and while jobs keep their QOS it does so alike on both sides.
    """
    old, new = (_qos_in_use(state) for state in states)
    if all(old[key] == new[key] for key in old.keys() & new.keys()):
        return
    for side, state in zip(sides, states, strict=True):
        site, options = side.running, side.run_options.site
        limited = any(row.get(key) for row in state.own.values() for key in _TRES_LIMITS)
        if not (limited and site.enforces("limits")):
            continue
        if "limitfactor" in read_exports(site, options).unknown_columns:
            message = "jobs get another QOS, and the list has no LimitFactor, which scales limits"
            columns = ",".join(RARE_COLUMNS.values())
            fix = f"Use `slurmbed capture`, or add {columns} to the list with sacctmgr's format=."
            yield _doubt(str(options.qos), message, fix, "the QOS list has no LimitFactor")
            return


def _qos_in_use(state: SiteState) -> dict[object, str]:
    """Return the QOS that each partition and each association gives a job that names none."""
    used: dict[object, str] = {key: row.get("Def QOS", "") for key, row in state.inherited.items()}
    for name, fields in state.partitions.items():
        used[name] = fields.get("QoS", "")
    return used


def _may_have(site: Site, resource: str) -> bool:
    """Say whether a job could get a resource. Only of a GRES do the files tell that it cannot."""
    kind, _, name = resource.lower().partition("/")
    return kind != "gres" or name.partition(":")[0] in gres.types(site)


def _doubt(file: str, message: str, fix: str, subject: str) -> Finding:
    return Finding("warning", file, None, message, fix, doubt="untried", subject=subject)
