"""Wait until a cluster serves as well as its remaining faults let it."""

import contextlib
from collections.abc import Collection, Sequence

from slurmbed.actions.faults import daemons, model, network, repairs
from slurmbed.actions.faults.model import Entry, Hang, Network
from slurmbed.base import parallel
from slurmbed.base.errors import WaitTimeout
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.ssh import PATIENCE
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import NodeRecord
from slurmbed.model.plan import cloud
from slurmbed.model.plan.model import Plan
from slurmbed.slurm_text.messages import Phrase
from slurmbed_images.protocol import Script, Variable

States = dict[str, set[str]]

# slurmctld expects no answer from such a node.
_DORMANT = {"FUTURE", "POWERED_DOWN", "POWERING_DOWN", "POWERING_UP", "REBOOT_ISSUED"}
_HARMLESS = {"PLANNED", "CLOUD", "DYNAMIC_NORM"}
# The time that a job which is ending in the ordinary way gets to do so.
_COMPLETING_GRACE = 3.0


def sound(plan: Plan, entries: Sequence[Entry]) -> list[str]:
    """Return the hosts that no fault keeps from working with a controller."""
    broken = {
        entry.host
        for entry in entries
        if model.hinders(entry) and not isinstance(entry, Network | Hang)
    }
    # A backup stands by for as long as the primary writes its heartbeat, reachable or not.
    leader = next((host for host in plan.named("controller") if host not in broken), None)
    return [
        host
        for host in plan.hosts
        if leader and host not in broken and not network.disturbed(host, leader, entries)
    ]


def relieved(plan: Plan, ending: Sequence[Entry], lasting: Sequence[Entry]) -> list[str]:
    """Return the hosts that can serve again, now that some faults end."""
    named = {host for entry in ending if model.hinders(entry) for host in entry.hosts}
    before = set(() if named & set(plan.named("controller")) else sound(plan, [*ending, *lasting]))
    return [host for host in sound(plan, lasting) if host in named or host not in before]


def suspended(deployment: Deployment, hosts: Collection[str]) -> list[str]:
    """Return those of these hosts that Slurm has done with, though they may still run."""
    if not hosts or not cloud.switched(deployment.plan):
        return []
    nodes = deployment.slurm.nodes().values()
    off = {node.name for node in nodes if node.flags & {"POWERING_DOWN", "POWERED_DOWN"}}
    return [host for host in hosts if host in off]


def await_daemons(
    deployment: Deployment, host: str, entries: Sequence[Entry], names: Sequence[str] | None = None
) -> None:
    """Wait for those of a host's daemons that can come up under these faults."""
    stopped = model.stopped(host, entries)
    names = [name for name in names or deployment.plan.hosts[host].daemons if name not in stopped]
    if host not in sound(deployment.plan, entries):
        names = [name for name in names if name == "munged"]
    if {"slurmd", "sackd"} & set(names) and Variable.CONF_SERVER in deployment.plan.hosts[host].env:
        # These would wait for ever for the files of a slurmctld that has died.
        _leader(deployment, entries)
    if names:
        daemons.wait(deployment, host, names)


def await_answer(deployment: Deployment, controller: str) -> None:
    """Wait until a primary answers. A backup that starts any sooner deadlocks with it."""
    wait_for(f"{controller} to answer", deployment.slurm.on(controller).nodes, PATIENCE)


def await_roll_call(deployment: Deployment, entries: Sequence[Entry]) -> None:
    """Wait until a slurmctld that has just started has tried every node."""
    if not (leader := _leader(deployment, entries)):
        return
    hosts = sound(deployment.plan, entries)

    def probe() -> NotYet | None:
        states = _states(deployment, leader, deployment.plan.nodes_on(set(hosts)))
        late = [
            n for n, state in states.items() if state & {"UNKNOWN", "NOT_RESPONDING"} == {"UNKNOWN"}
        ]
        return NotYet(f"{', '.join(late)} not registered") if late else None

    wait_for("the nodes to register", probe, 2 * PATIENCE)


def await_service(
    deployment: Deployment, ending: Sequence[Entry], lasting: Sequence[Entry]
) -> None:
    """Wait until the hosts that these faults held back serve, and the controller knows it."""
    plan = deployment.plan
    if not (hosts := relieved(plan, ending, lasting)):
        return
    if not (leader := _leader(deployment, lasting)):
        return
    running = set(deployment.containers.running()) & set(hosts)
    restarted = repairs.catch_up(deployment, running)
    others = [host for host in running if plan.hosts[host].role != "node"]
    parallel.each(lambda host: await_daemons(deployment, host, lasting), others)
    if not (nodes := plan.nodes_on(running)):
        return
    states = _await_response(deployment, leader, nodes, plan.nodes_on(restarted))
    # A slurmctld that starts anew repeats its orders by itself.
    outlived = [entry for entry in ending if not model.ends_slurmctld(entry, plan.spec.controller)]
    missed = relieved(plan, outlived, lasting)
    hanging = {entry.host for entry in lasting if isinstance(entry, Hang)}
    freed = set(plan.nodes_on(set(missed) - hanging))
    if stuck := [n for n, state in states.items() if "COMPLETING" in state and n in freed]:
        _finish_jobs(deployment, leader, stuck)
        _await_response(deployment, leader, stuck)


def _await_response(
    deployment: Deployment, leader: str, nodes: Sequence[str], restarted: Collection[str] = ()
) -> States:
    """Return the states of the nodes that respond, once all do that can."""
    awaited, told = set(nodes), set(restarted)

    def register(node: str) -> None:
        if not repairs.register(deployment, node, "was not responding"):
            awaited.remove(node)

    def probe() -> States | NotYet:
        states = _states(deployment, leader, awaited)
        # slurmctld asks after a down node only once in twenty pings.
        silent = {node for node, state in states.items() if "NOT_RESPONDING" in state}
        parallel.each(register, silent - told)
        told.update(silent)
        late = [f"{n} is {'+'.join(s)}" for n, s in states.items() if n in silent or "UNKNOWN" in s]
        return NotYet(", ".join(late[:5])) if late else states

    return wait_for("the nodes to respond", probe, 2 * PATIENCE)


def _finish_jobs(deployment: Deployment, leader: str, nodes: Sequence[str]) -> None:
    """Free the nodes that missed the order to end a job, which slurmctld repeats once a minute."""
    stuck: States = {}

    def probe() -> NotYet | None:
        states = _states(deployment, leader, nodes)
        stuck.clear()
        stuck.update({node: state for node, state in states.items() if "COMPLETING" in state})
        return NotYet(", ".join(stuck)) if stuck else None

    with contextlib.suppress(WaitTimeout):
        wait_for("jobs to end", probe, _COMPLETING_GRACE)

    def free(node: str) -> None:
        work = deployment.shell.act(node, Script.NODE_WORK).strip()
        if work == "steps":
            # slurmctld repeats the order to a node that reports the job's steps.
            repairs.register(deployment, node, "had missed the end of a job")
        elif work == "none" and stuck[node] - _HARMLESS == {"IDLE", "COMPLETING"}:
            repairs.release(deployment, leader, node)

    parallel.each(free, list(stuck))


def _leader(deployment: Deployment, entries: Sequence[Entry]) -> str | None:
    hosts = set(sound(deployment.plan, entries)) & set(deployment.containers.up())
    if not (leaders := [host for host in deployment.plan.named("controller") if host in hosts]):
        return None
    replies = deployment.shell.everywhere([Script.DAEMON, "exited", "slurmctld"], leaders)
    if alive := [host for host, reply in replies.items() if reply.status]:
        return alive[0]
    # No wait for the nodes can end without it, so this raises with the reason.
    daemons.wait(deployment, leaders[0], ["slurmctld"])
    return leaders[0]


def _states(deployment: Deployment, leader: str, wanted: Collection[str]) -> States:
    nodes, names = deployment.slurm.on(leader).nodes().values(), set(wanted)
    return {n.name: n.flags for n in nodes if n.name in names and _should_respond(n)}


def _should_respond(node: NodeRecord) -> bool:
    """One that someone has set down is left alone, as registering could return it to service."""
    down = node.flags & {"DOWN", "DRAIN"} == {"DOWN"}
    set_down = down and not Phrase.NOT_RESPONDING.search(node.reason)
    return not (set_down or node.flags & _DORMANT)
