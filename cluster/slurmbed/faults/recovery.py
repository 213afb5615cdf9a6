"""Wait until a cluster serves as well as its remaining faults let it."""

import json
from collections.abc import Collection, Sequence

from slurmbed import parallel
from slurmbed.command import decode
from slurmbed.deployment import Deployment
from slurmbed.faults import daemons, network
from slurmbed.faults.model import Daemon, Entry, Network, Uid
from slurmbed.plan.model import Plan
from slurmbed.ssh import PATIENCE
from slurmbed.waiting import NotYet, wait_for


def sound(plan: Plan, entries: Sequence[Entry]) -> list[str]:
    """Return the hosts that no fault keeps from working with a controller."""
    broken = {entry.host for entry in entries if not isinstance(entry, Network | Uid)}
    # A backup stands by for as long as the primary writes its heartbeat, reachable or not.
    leader = next((host for host in plan.named("controller") if host not in broken), None)
    return [
        host
        for host in plan.hosts
        if leader and host not in broken and not network.disturbed(host, leader, entries)
    ]


def await_daemons(
    deployment: Deployment, host: str, entries: Sequence[Entry], names: Sequence[str] | None = None
) -> None:
    """Wait for those of a host's daemons that can come up under these faults."""
    stopped = {each.daemon for each in entries if isinstance(each, Daemon) and each.host == host}
    names = [name for name in names or deployment.plan.hosts[host].daemons if name not in stopped]
    if "munged" in stopped:
        return
    if host not in sound(deployment.plan, entries):
        names = [name for name in names if name == "munged"]
    if names:
        daemons.wait(deployment, host, names)


def await_nodes(deployment: Deployment, entries: Sequence[Entry]) -> None:
    """Wait until the controller hears from every node that it can."""
    plan = deployment.plan
    running = deployment.running()
    hosts = [host for host in sound(plan, entries) if host in running]
    leader = next((host for host in hosts if plan.hosts[host].role == "controller"), None)
    if leader is None:
        return
    prodded: set[str] = set()

    def prod(node: str) -> None:
        daemons.stop(deployment, node, ["slurmd"])
        daemons.start(deployment, node, ["slurmd"])
        daemons.wait(deployment, node, ["slurmd"])
        prodded.add(node)

    def probe() -> NotYet | None:
        silent = _silent(deployment, leader, hosts)
        if isinstance(silent, NotYet):
            return silent
        # slurmctld asks after a down node only once in twenty pings, but a new slurmd registers.
        parallel.each(prod, silent - prodded)
        return NotYet(f"{', '.join(sorted(silent))} not responding") if silent else None

    wait_for("the nodes to respond", probe, 2 * PATIENCE)


def _silent(deployment: Deployment, leader: str, hosts: Collection[str]) -> set[str] | NotYet:
    done = deployment.run(leader, ["scontrol", "show", "nodes", "--json"], check=False)
    if done.returncode or not (nodes := json.loads(decode(done.stdout))["nodes"]):
        return NotYet(decode(done.stderr).strip() or "no answer from slurmctld")
    return {
        node["name"]
        for node in nodes
        if node["name"] in hosts and "NOT_RESPONDING" in node["state"]
    }
