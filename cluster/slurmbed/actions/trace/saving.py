"""Save a running cluster's timeline as a page."""

from slurmbed.actions.trace import Trace, jobs, page
from slurmbed.actions.trace.filters import Filter
from slurmbed.base import writing
from slurmbed.live.deployment import Deployment
from slurmbed.model.spec.options import PathLike


def save(deployment: Deployment, trace: Trace, wanted: Filter, path: PathLike) -> None:
    events, rows = trace.events(wanted), jobs.fetch(deployment)
    if rows and wanted.jobs:
        owners = Filter([job.partition(".")[0] for job in wanted.jobs])
        rows = [row for row in rows if owners.has_job(row.id)]
    hosts = [host for host in deployment.plan.hosts if wanted.has_host(host)]
    document = page.render(deployment.name, deployment.builds(), hosts, events, rows)
    writing.save(path, document)
