"""What a failed test's report says of its cluster."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest

from slurmbed.actions.jobs.history import first_visible
from slurmbed.actions.reset.hosts import SLURMCTLD_RUNS
from slurmbed.actions.trace import text
from slurmbed.api.cluster import Cluster
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.table import align
from slurmbed.base.text import decode
from slurmbed.pytest_plugin.pool import Lease

_PACKAGE = Path(__file__).parent.parent
_LINES, _LINES_OF_A_LOG = 100, 30
_PATIENCE = 30


def hide_our_frames(caught: pytest.ExceptionInfo[BaseException]) -> None:
    """End the traceback of one of slurmbed's own errors at the line that called slurmbed."""
    caller, frame = None, caught.value.__traceback__
    while frame and isinstance(caught.value, SlurmbedError):
        if not Path(frame.tb_frame.f_code.co_filename).is_relative_to(_PACKAGE):
            caller = frame
        frame = frame.tb_next
    # pytest builds its view anew from Python's own chain, so that is the one to cut.
    if caller:
        caller.tb_next = None


def attach(report: pytest.TestReport, lease: Lease) -> None:
    cluster = lease.cluster
    if cluster._running is None:
        return
    sections = {
        "Slurm jobs": _attempt(_jobs, cluster),
        "Slurm nodes": _attempt(_nodes, cluster),
        "Slurm trace": _attempt(_trace, cluster),
        "Slurm logs": _attempt(partial(_logs, earlier=lease.boot_logs), cluster),
    }
    if lease.keepable:
        lease.kept = True
        note = sections["Slurm cluster"] = _attempt(_keep, cluster)
        report.__dict__["slurmbed_kept"] = note
    # As a part of the failure itself, a section reaches the JUnit file too.
    add = getattr(report.longrepr, "addsection", lambda *each: report.sections.append(each))
    for title, body in sections.items():
        add(title, body.encode(errors="backslashreplace").decode())


def _attempt(describe: Callable[[Cluster], str], cluster: Cluster) -> str:
    try:
        return describe(cluster) or "(none)"
    # Whatever the test did to the cluster, an error in this hook would end the whole run.
    except Exception as error:
        return f"(not available: {error})"


def _keep(cluster: Cluster) -> str:
    cluster.keep()
    engine = f"DOCKER_HOST={shlex.quote(cluster._engine)} " if cluster._engine else ""
    return (
        f"the cluster was kept. Log in with `{engine}slurmbed ssh --name {cluster.name}`; "
        f"remove it with `{engine}slurmbed down --name {cluster.name}`."
    )


def _slurm(cluster: Cluster, *argv: str) -> list[str]:
    """Ask on the host of a slurmctld that runs, which no network fault keeps from answering."""
    deployment = cluster._deployment
    replies = deployment.everywhere(SLURMCTLD_RUNS, deployment.plan.named("controller"))
    if not (hosts := [host for host, reply in replies.items() if reply.status == 0]):
        raise SlurmbedError("no slurmctld runs")
    return decode(deployment.run(hosts[0], argv, timeout=_PATIENCE).stdout).splitlines()


def _jobs(cluster: Cluster) -> str:
    first = first_visible(cluster._deployment)
    columns = "ArrayJobID JobArrayID UserName State exit_code NodeList Reason Name"
    layout = ",".join(f"{column}:\t" for column in columns.split())
    lines = _slurm(cluster, "squeue", "--all", "--states=all", "-h", "-S", "i", "-O", layout)
    rows = [line.split("\t")[:8] for line in lines]
    rows = [row[1:] for row in rows if len(row) == 8 and int(row[0]) >= first]
    return _table(["JOB", "USER", "STATE", "EXIT", "NODES", "REASON", "NAME"], rows)


def _nodes(cluster: Cluster) -> str:
    layout = "NodeList:\t,StateComplete:\t,Reason:\t"
    lines = _slurm(cluster, "sinfo", "--all", "--noheader", "--Format", layout)
    rows = [line.split("\t")[:3] for line in lines if line.count("\t") >= 3]
    return _table(["NODES", "STATE", "REASON"], rows)


def _trace(cluster: Cluster) -> str:
    return _last(text.render(cluster.trace()).splitlines(), _LINES)


def _logs(cluster: Cluster, earlier: str) -> str:
    unseen = Counter(earlier.splitlines())
    by_daemon = defaultdict(list)
    for line in cluster.logs().splitlines():
        unseen[line] -= 1
        if unseen[line] < 0:
            by_daemon[line.partition(":")[0]].append(line)
    return "\n".join(_last(lines, _LINES_OF_A_LOG) for lines in by_daemon.values())


def _table(head: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    top, *lines = align([head, *rows])
    return f"{top}\n{_last(lines, _LINES)}"


def _last(lines: list[str], count: int) -> str:
    cut = [f"({len(lines) - count} earlier lines left out)"] if len(lines) > count else []
    return "\n".join([*cut, *lines[-count:]])
