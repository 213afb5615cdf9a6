"""Run a task on every node, in jobs as wide as the site lets its user have."""

from collections.abc import Sequence
from itertools import islice

from slurmbed.model.site import ranges
from slurmbed.model.site.access import PartitionAccess
from slurmbed.sites.rehearse.checks import Check, JobFailed, Skip
from slurmbed.sites.rehearse.probing.probe_jobs import ROLL_CALL, OpenPartition, ProbeJobs
from slurmbed.sites.rehearse.probing.stalls import Stalls


def every_node(
    jobs: ProbeJobs, nodes: Sequence[str], partitions: Sequence[OpenPartition], stalls: Stalls
) -> tuple[Check, PartitionAccess | None]:
    """Return the check, and the last partition that it used."""
    last = None

    def run() -> str:
        nonlocal last
        left, widths = set(up := jobs.in_service(nodes)), list[int]()
        for partition in sorted(partitions, key=lambda partition: -len(partition.access.nodes)):
            last = partition.access
            widths += _call(jobs, partition, left)
        if left or not widths:
            which = ranges.brief(sorted(left)) or "a node"
            raise Skip(f"no partition that works runs a job on {which}", untried=True)
        return f"a task ran on each of {len(up)}, in steps of up to {max(widths)} nodes"

    check = stalls.check("every node", run)
    return check, last if check.outcome == "failed" else None


def _call(jobs: ProbeJobs, partition: OpenPartition, left: set[str]) -> list[int]:
    """Take the nodes that answer out of `left`, and return how many did so in each job."""
    access, widths = partition.access, []
    nodes = jobs.in_service(access.nodes)
    width, widest = access.partition.number("maxnodes", len(nodes)), 0
    while waiting := [node for node in nodes if node in left][:width]:
        spare = (node for node in nodes if node not in waiting)
        asked = [*waiting, *islice(spare, max(0, access.least_nodes - len(waiting)))]
        shape = f"--nodes={len(asked)}", f"--nodelist={ranges.collect(asked)}"
        try:
            seen = jobs.tasks(partition, 1, *shape, "--ntasks-per-node=1", script=ROLL_CALL)
        except JobFailed as error:
            if not error.turned_away:
                raise
            if len(waiting) == 1:
                nodes.remove(waiting[0])
            width = len(waiting) // 2 or widest or 1
            continue
        # A policy may send the job elsewhere.
        answered = {task["host"] for task in seen}
        nodes = [node for node in nodes if node in answered or node not in waiting]
        left -= answered
        widths.append(len(answered))
        width = widest = max(widest, width)
    return widths
