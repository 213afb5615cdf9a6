"""Switch nodes on and off as Slurm asks. Run as a program, this is a cluster's power daemon."""

import contextlib
import sys
from collections.abc import Collection

from slurmbed.actions import trace
from slurmbed.actions.faults import effects, ledger, lifecycle
from slurmbed.actions.faults.model import Asleep, NoResume
from slurmbed.base import parallel
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, inventory
from slurmbed.live import creation, sidecar
from slurmbed.live.containers import Containers
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import cloud
from slurmbed_images.protocol import Script

# After this, a new cluster is the quicker way.
_PATIENCE = 30.0


def power_down(deployment: Deployment) -> list[str]:
    """Put the nodes that start powered down back so, with new disks. Return their hosts.

    This is for a reset, which holds the lock, has healed the faults and has cancelled the jobs.
    """
    plan, containers = deployment.plan, deployment.containers
    hosts = [host for host in cloud.switched(plan) if cloud.starts_off(plan.hosts[host])]
    if not hosts:
        return []
    _suspend_in_slurm(deployment, plan.nodes_on(hosts))
    _take_requests(deployment)
    # A host is in the record from its first start.
    switched = deployment.volume.record().get("power", {})
    if used := [host for host in hosts if host in switched]:
        images = {source: creation.image_for(containers, plan, source) for source in plan.sources}

        def renew(host: str) -> None:
            if plan.hosts[host].carrier:
                # Its disk is its carrier's, which the sweep clears.
                effects.power_off(deployment, host)
            else:
                deployment.uninstall(host)
                creation.create(containers, plan.hosts[host], images[plan.hosts[host].slurm])

        parallel.each(renew, used)
        deployment.volume.note(power={h: on for h, on in switched.items() if h not in used})
    return hosts


def _suspend_in_slurm(deployment: Deployment, nodes: Collection[str]) -> None:
    slurm = deployment.slurm.on("controller")

    def probe() -> NotYet | None:
        late, orders = [], []
        for name, node in slurm.nodes().items():
            flags = node.flags & {"POWERED_DOWN", "POWERING_DOWN", "POWER_UP", "POWER_DOWN"}
            if name not in nodes or flags == {"POWERED_DOWN"}:
                continue
            late.append(name)
            if "POWER_DOWN" not in flags:
                # A resume cuts SuspendTimeout short.
                state = "RESUME" if "POWERING_DOWN" in flags else "POWER_DOWN_FORCE"
                orders.append(("scontrol", "update", f"NodeName={name}", f"State={state}"))
        slurm.do_unchecked(orders)
        return NotYet(", ".join(late)) if late else None

    wait_for("Slurm to power the nodes down", probe, _PATIENCE)


def _take_requests(deployment: Deployment) -> dict[str, str]:
    """Return `on` or `off` for each node that Slurm has named since the last call."""
    done = deployment.shell.run(deployment.shell.live_host(0), [Script.POWER_REQUESTS, "take"])
    return dict(line.split() for line in decode(done.stdout).splitlines())


def _serve(deployment: Deployment) -> None:
    """Carry out the requests that wait. The caller holds the lock."""
    nodes, requests = deployment.plan.nodes, {}
    for node, wanted in _take_requests(deployment).items():
        if node in nodes:
            requests[node] = wanted
        elif wanted == "on":
            trace.append(deployment, "power", node, message=f"{node} has no host to power up")
    # Slurm waits for a new boot time even from a node that it finds running.
    lifecycle.suspend(deployment, requests)
    failing = {entry.host for entry in ledger.read(deployment) if isinstance(entry, NoResume)}
    # Nor can those on a silent engine start, which must not hold back the others.
    silent = deployment.containers.silent
    failing |= {host for host in requests if deployment.plan.engine_of(host) in silent}
    waking = {host for host, wanted in requests.items() if wanted == "on"} - failing
    lifecycle.undo(deployment, lambda entry: isinstance(entry, Asleep) and entry.host in waking)


def _operate(deployment: Deployment) -> None:
    """Serve Slurm until the sidecar, which sees its requests, goes with the cluster."""
    stream = sidecar.execute(deployment.containers, [Script.POWER_REQUESTS, "watch"])
    while not deployment.containers.is_gone():
        stream.sendall(b"\n")
        if not stream.recv(1):
            return
        try:
            with deployment.lock:
                _serve(deployment)
        except SlurmbedError as error:
            with contextlib.suppress(SlurmbedError):
                controller = deployment.plan.spec.controller
                trace.append(deployment, "power", controller, message=str(error))


def _main(url: str, cluster_id: str, name: str) -> None:
    engine = discovery.connect(url)
    try:
        fleet = inventory.fleet_of(engine, cluster_id)
        _operate(Deployment(Containers.attach(fleet, cluster_id, name)))
    finally:
        # A sidecar that this started during the cluster's removal would be left behind.
        if not inventory.hosts_of(engine, cluster_id):
            inventory.remove(engine, cluster_id)


if __name__ == "__main__":
    _main(*sys.argv[1:])
