"""Save a running cluster's timeline as a page."""

from collections.abc import Iterable
from dataclasses import replace

from slurmbed.actions.trace import Event, Trace, page
from slurmbed.actions.trace.filters import Filter
from slurmbed.base import writing
from slurmbed.base.secrets import Censor
from slurmbed.base.waiting import NoAnswer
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
    writing.save(path, render(deployment, censored(trace.events(wanted), censor), wanted, censor))


def render(deployment: Deployment, events: list[Event], wanted: Filter, censor: Censor) -> str:
    """Return the page of censored events, with the `wanted` hosts and jobs since the last reset."""
    try:
        records = deployment.slurm.at_controller().jobs()
        jobs = [replace(job, name=censor.text(job.name)) for job in records]
    except NoAnswer:
        jobs = None
    if jobs and wanted.jobs:
        owners = Filter([job.partition(".")[0] for job in wanted.jobs])
        jobs = [job for job in jobs if owners.has_job(job.id)]
    hosts = [host for host in deployment.plan.hosts if wanted.has_host(host)]
    return page.render(deployment.name, deployment.builds(), hosts, events, jobs)
