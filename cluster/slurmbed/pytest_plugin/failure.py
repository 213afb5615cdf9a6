"""What a failed test's report says of its cluster."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import hostlist
import pytest

from slurmbed.actions import censoring
from slurmbed.actions.jobs.history import all_records
from slurmbed.actions.jobs.prognosis import last_words
from slurmbed.actions.trace import text
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.secrets import Censor
from slurmbed.base.table import align
from slurmbed.base.text import plain
from slurmbed.live import logs
from slurmbed.model.spec import privacy
from slurmbed.pytest_plugin.pool import Lease
from slurmbed.slurm_text.states import FINAL

_PACKAGE = Path(__file__).parent.parent
_LINES, _LINES_OF_A_LOG, _OUTPUTS = 100, 30, 5
_NONE = "(none)"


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


def attach(report: pytest.TestReport, lease: Lease, whose: str) -> None:
    handle = lease.handle
    if not handle.is_up:
        return
    outputs = _section(_outputs, handle)
    sections = {} if outputs == _NONE else {"Output of failed Slurm jobs": outputs}
    sections |= {
        "Slurm jobs": _section(_jobs, handle),
        "Slurm nodes": _section(_nodes, handle),
        "Slurm trace": _section(_trace, handle),
        "Slurm logs": _section(partial(_logs, earlier=lease.boot_logs), handle),
    }
    censor = _censor(handle)
    sections = {title: censor.text(body) for title, body in sections.items()}
    if lease.keepable:
        lease.kept = True
        note = sections["Slurm cluster"] = _section(_keep, handle)
        report.__dict__.setdefault("slurmbed_kept", []).append(note)
    # As a part of the failure itself, a section reaches the JUnit file too.
    add = getattr(report.longrepr, "addsection", lambda *section: report.sections.append(section))
    for title, body in sections.items():
        add(title + whose, body.encode(errors="backslashreplace").decode())


def _censor(handle: Handle) -> Censor:
    try:
        return censoring.censor_of(handle.deployment)
    # As in `_section`. What the cluster booted with is known without asking it.
    except Exception:
        return privacy.censor_for(handle.deployment.plan.spec)


def _section(describe: Callable[[Handle], str], handle: Handle) -> str:
    try:
        return describe(handle) or _NONE
    # Whatever the test did to the cluster, an error in this hook would end the whole run.
    except Exception as error:
        return f"(not available: {error})"


def _keep(handle: Handle) -> str:
    handle.keep()
    engine = f"DOCKER_HOST={shlex.quote(handle.engine)} " if handle.engine else ""
    return (
        f"the cluster was kept. Log in with `{engine}slurmbed ssh --name {handle.name}`; "
        f"remove it with `{engine}slurmbed down --name {handle.name}`."
    )


def _outputs(handle: Handle) -> str:
    """Show the latest jobs that went wrong. A test may well cancel one, so those come last."""
    deployment = handle.deployment
    jobs = all_records(deployment.slurm.at_controller())
    failed = [job for job in jobs if job.state in FINAL and job.state != "COMPLETED" and job.nodes]
    failed.sort(key=lambda job: (job.state == "CANCELLED", -job.job))
    lines = []
    for job in failed[:_OUTPUTS]:
        lines.append(f"{plain(job.name)}: {job}, on {job.nodes}")
        end = partial(last_words, deployment, job, count=_LINES_OF_A_LOG)
        ends = end(errors=False), end(errors=True)
        said = "\n".join(filter(None, dict.fromkeys(ends))) or "(no output file, or an empty one)"
        lines += [f"    {plain(line)}" for line in said.split("\n")]
    if len(failed) > _OUTPUTS:
        lines.append(f"({len(failed) - _OUTPUTS} more left out)")
    return "\n".join(lines)


def _jobs(handle: Handle) -> str:
    rows: dict[int, list[str]] = {}
    for job in handle.deployment.slurm.at_controller().jobs():
        row = [job.id, job.user, job.state, str(job.status), job.nodes, job.reason, job.name]
        # An array's waiting tasks have one line, which names the first and the last.
        if first := rows.get(job.raw_id):
            row[0] = f"{first[0].partition('..')[0]}..{job.task}"
        rows[job.raw_id] = row
    return _table(["JOB", "USER", "STATE", "EXIT", "NODES", "REASON", "NAME"], [*rows.values()])


def _nodes(handle: Handle) -> str:
    alike = defaultdict(list)
    for node in handle.deployment.slurm.at_controller().nodes().values():
        alike[node.state, node.reason].append(node.name)
    rows = [[hostlist.collect_hostlist(names), *key] for key, names in alike.items()]
    return _table(["NODES", "STATE", "REASON"], rows)


def _trace(handle: Handle) -> str:
    return _last(text.render(handle.trace.events()).splitlines(), _LINES)


def _logs(handle: Handle, earlier: str) -> str:
    unseen = Counter(earlier.splitlines())
    by_daemon = defaultdict(list)
    for line in over(handle).logs().splitlines():
        unseen[line] -= 1
        if unseen[line] < 0 and not logs.is_harmless(line):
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
