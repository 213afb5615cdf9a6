"""Save a running cluster's timeline as a page."""

from collections.abc import Iterable
from dataclasses import replace

from slurmbed.actions.trace import Event, Trace, jobs, page
from slurmbed.actions.trace.filters import Filter
from slurmbed.base import writing
from slurmbed.base.secrets import Censor
from slurmbed.live.deployment import Deployment
from slurmbed.model.spec.options import PathLike

# What says which event it is, and comes from no script.
_LABELS = {"kind", "host", "program", "runtime", "hook", "id", "call", "digest"}
_WITH_TEXT = (str, list, dict)


def censored(events: Iterable[Event], censor: Censor) -> list[Event]:
    """Return events as they may be saved or printed: without their secrets."""
    clean = []
    for event in events:
        said = {k: v for k, v in event.items() if k not in _LABELS and isinstance(v, _WITH_TEXT)}
        clean.append(event | censor.data(said) if said else event)
    return clean


def save(
    deployment: Deployment, trace: Trace, wanted: Filter, censor: Censor, path: PathLike
) -> None:
    events, rows = censored(trace.events(wanted), censor), jobs.fetch(deployment)
    rows = rows and [replace(row, name=censor.text(row.name)) for row in rows]
    if rows and wanted.jobs:
        owners = Filter([job.partition(".")[0] for job in wanted.jobs])
        rows = [row for row in rows if owners.has_job(row.id)]
    hosts = [host for host in deployment.plan.hosts if wanted.has_host(host)]
    document = page.render(deployment.name, deployment.builds(), hosts, events, rows)
    writing.save(path, document)
