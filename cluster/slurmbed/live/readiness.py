"""Wait until a new cluster can run a step, or say at once why it never will."""

import threading
import time
from collections.abc import Callable
from concurrent import futures
from functools import partial

from slurmbed.base import parallel
from slurmbed.base.errors import BootError, EngineError, WaitTimeout
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.client import DISK_FULL, failure
from slurmbed.engine.ssh import Disconnected
from slurmbed.live import gateways, logs, sidecar
from slurmbed.live.beside import Beside
from slurmbed.live.containers import Containers
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm.records import NodeRecord
from slurmbed.model.plan import cloud
from slurmbed.model.plan.model import USER, Plan
from slurmbed.model.spec.model import Spec
from slurmbed.slurm_text.states import NODE_FAULTS
from slurmbed_images.files import File
from slurmbed_images.protocol import OWN, SHARED, Script, Service, Shared

_PATROL_INTERVAL = 2.0
# A look at the disk costs the engine two processes, so only a boot slower than this takes one.
_SLOW = 10.0
_OPEN_PORTS = "The engines must reach each other at the ports 7946 (TCP and UDP) and 4789 (UDP)."


def wait(deployment: Deployment) -> None:
    """Wait for the nodes in a thread, as that can block on a host that waits for a dead one."""
    given_up, began = threading.Event(), time.monotonic()

    def await_mounts(carrier: str) -> None:
        Beside(deployment.containers, carrier).await_mounts()

    mounters = [parallel.aside(partial(await_mounts, name)) for name in deployment.plan.carriers]
    try:
        future = parallel.aside(lambda: _await_nodes(deployment, given_up))
        steps = [future, *mounters]
        if deployment.plan.spread:
            steps.append(parallel.aside(lambda: _seed(deployment)))
        while not futures.wait([future], _PATROL_INTERVAL).done:
            _check_containers(deployment.containers)
            if time.monotonic() - began > _SLOW:
                _check_disk(deployment.containers)
            for step in filter(futures.Future.done, steps):
                step.result()
        for step in (future, *mounters):
            step.result()
    except BootError:
        _check_disk(deployment.containers)
        # A mounter that failed has stopped its carrier, and knows why.
        for step in futures.wait(mounters, _PATROL_INTERVAL).done:
            step.result()
        raise
    finally:
        given_up.set()


def _seed(deployment: Deployment) -> None:
    """Once slurmctld listens, give the other engines' volumes what their hosts are waiting for."""
    containers, plan = deployment.containers, deployment.plan
    argv = [Script.SEED, "ssh" if plan.spec.has("ssh") else "", *plan.machines]
    archive = deployment.shell.run("controller", argv, timeout=None).stdout
    markers = (Service.LOGINS, Service.SLURMCTLD, Service.CLUSTER)

    def plant(engine: int) -> None:
        containers.fleet.engines[engine].unpack(containers.network.sidecar, SHARED, archive)
        # With these in the same archive, a reset can find the seeded folders changed.
        sidecar.write_volume(
            containers, engine, {f"{Shared.UP}/{name}": File(b"") for name in markers}
        )

    parallel.each(plant, containers.fleet.numbers[1:])


def _await_nodes(deployment: Deployment, given_up: threading.Event) -> None:
    def probe() -> NotYet | None:
        return None if given_up.is_set() else _probe(deployment)

    try:
        wait_for("the cluster to come up", probe, 120 + 2 * len(deployment.plan.hosts))
    except WaitTimeout as error:
        lines = logs.excerpt(deployment.volume, deployment.plan.spec.controller, "slurmctld")
        hint = f"\n{_OPEN_PORTS}" if deployment.plan.spread else ""
        raise BootError(f"{error}{hint}\nslurmctld's log says:\n{lines}", lines) from None


def _check_disk(containers: Containers) -> None:
    """On a full disk a host fails in any way at all, and cannot log why."""
    try:
        for size in (1 << 18, 0):
            containers.put_files("controller", {f"{OWN}/room": File(bytes(size))})
    except EngineError as error:
        if DISK_FULL in str(error):
            raise EngineError(failure("boot the cluster", DISK_FULL)) from None


def _probe(deployment: Deployment) -> NotYet | None:
    plan = deployment.plan
    # The connection that the user's first command will want, if that user may see nodes.
    user = "root" if plan.spec.lines("PrivateData") else USER
    awake = (
        name for name, host in plan.machines.items() if host.carries or not cloud.starts_off(host)
    )
    entry_hosts = {engine: hosts[0] for engine, hosts in plan.by_engine(awake).items()}
    entry_hosts[0] = "submit"
    # The other engines' hosts take no login until the first's slurmctld listens.
    for engine, host in sorted(entry_hosts.items()):
        if late := _services(deployment, engine, host, user):
            return late
    slurm = deployment.slurm.on("submit", user, timeout=5 + len(plan.nodes) / 50)
    return judge_nodes(plan, slurm.nodes(), partial(logs.excerpt, deployment.volume))


def _services(deployment: Deployment, engine: int, on: str, user: str) -> NotYet | None:
    """Say which service of one engine's hosts is late, or raise if a daemon of theirs has died."""
    plan = deployment.plan
    hosts = {name: name.partition(".")[2] or plan.spec.controller for name in plan.services}
    argv = [Script.BOOT_STATUS, *(name for name in hosts if plan.engine_of(hosts[name]) == engine)]
    try:
        done = deployment.shell.run(on, argv, user=user, check=False)
    except Disconnected as error:
        _check_containers(deployment.containers)
        return NotYet(str(error))
    for line in decode(done.stdout).splitlines():
        match line.split():
            case ["exited", host, daemon, code]:
                lines = logs.excerpt(deployment.volume, host, daemon)
                message = f"{daemon} on {host} exited with status {code}:\n{lines}"
                raise BootError(message, lines, daemon, int(code))
    if done.stdout or done.returncode:
        return NotYet(decode(done.stdout + done.stderr).strip())
    return None


def judge_nodes(
    plan: Plan, nodes: dict[str, NodeRecord], log_of: Callable[[str, str], str]
) -> NotYet | None:
    """Say which nodes are late. Raise, with a host's log, if Slurm keeps one out of service."""
    waiting = []
    for name, planned in plan.nodes.items():
        if (node := nodes.get(name)) is None:
            waiting.append(f"{name} is MISSING")
        elif cloud.starts_off(planned):
            continue
        elif (
            node.flags & NODE_FAULTS
            and "NOT_RESPONDING" not in node.flags
            and not (planned.may_differ or _wanted_so(plan.spec))
        ):
            lines = log_of(name, "slurmd")
            raise BootError(f"node {node}: {node.reason}\nslurmd's log says:\n{lines}", lines)
        # Slurm keeps no version of a node whose registration it refused.
        elif not node.registered and "INVALID_REG" not in node.flags:
            waiting.append(str(node))
    return NotYet(", ".join(waiting[:5])) if waiting else None


def _wanted_so(spec: Spec) -> bool:
    """Say whether the user set node states, or wants a site's as they come."""
    keys = [*spec.conf, *(key for group in spec.nodes for key in group.conf)]
    return not spec.defaults or any(key.lower() in ("state", "downnodes") for key in keys)


def _check_containers(containers: Containers) -> None:
    if containers.plan.has_gateways:
        containers.fleet.ask(lambda engine: gateways.check(engine, containers.id))
    states = containers.machine_states()
    for host, planned in containers.plan.machines.items():
        if host not in states:
            raise BootError(f"{host} was removed while it started")
        containers.require_engines([host])
        if states[host] != "running" and not cloud.starts_off(planned):
            printed = containers.output(host).rstrip()
            raise BootError(f"{host} stopped while it started:\n{printed}", printed)
