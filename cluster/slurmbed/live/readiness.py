"""Wait until a new cluster can run a step, or say at once why it never will."""

import json
import threading
from concurrent import futures
from typing import Any

from slurmbed.base import parallel
from slurmbed.base.errors import BootError, EngineError, WaitTimeout
from slurmbed.base.text import decode
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.client import DISK_FULL, failure
from slurmbed.engine.ssh import Disconnected
from slurmbed.live import logs
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan.model import LIB, File

_PATROL_INTERVAL = 2.0
_BROKEN = {"INVALID_REG", "DRAIN", "DOWN"}


def wait(deployment: Deployment) -> None:
    """The wait runs in a thread, as it can block on a host that waits for a dead one."""
    given_up = threading.Event()
    try:
        future = parallel.aside(lambda: _await_nodes(deployment, given_up))
        while not futures.wait([future], _PATROL_INTERVAL).done:
            _check_containers(deployment)
            _check_disk(deployment)
        future.result()
    except BootError:
        _check_disk(deployment)
        raise
    finally:
        given_up.set()


def _await_nodes(deployment: Deployment, given_up: threading.Event) -> None:
    def probe() -> NotYet | None:
        return None if given_up.is_set() else _probe(deployment)

    try:
        wait_for("the cluster to come up", probe, 120 + 2 * len(deployment.plan.hosts))
    except WaitTimeout as error:
        lines = logs.excerpt(deployment, "controller", "slurmctld")
        raise BootError(f"{error}\nslurmctld's log says:\n{lines}") from None


def _check_disk(deployment: Deployment) -> None:
    """On a full disk a host fails in any way at all, and cannot log why."""
    try:
        for size in (1 << 18, 0):
            files = {"/etc/slurmbed/room": File(bytes(size))}
            deployment.engine.put_files(deployment.container("controller"), files)
    except EngineError as error:
        if DISK_FULL in str(error):
            raise EngineError(failure("boot the cluster", DISK_FULL)) from None


def _probe(deployment: Deployment) -> NotYet | None:
    argv = [f"{LIB}/boot-status", *deployment.plan.services]
    try:
        # The connection that the user's first command will want, if that user may see nodes.
        private = any(key.lower() == "privatedata" for key in deployment.spec.conf)
        done = deployment.run("submit", argv, user="root" if private else "user1", check=False)
    except Disconnected as error:
        _check_containers(deployment)
        return NotYet(str(error))
    status, found, nodes = decode(done.stdout).partition("nodes\n")
    for line in status.splitlines():
        match line.split():
            case ["exited", host, daemon, code]:
                lines = logs.excerpt(deployment, host, daemon)
                raise BootError(f"{daemon} on {host} exited with status {code}:\n{lines}")
    if found and done.returncode == 0:
        return _judge_nodes(deployment, json.loads(nodes)["nodes"])
    return NotYet((status + decode(done.stderr)).strip())


def _judge_nodes(deployment: Deployment, nodes: list[dict[str, Any]]) -> NotYet | None:
    by_name = {node["name"]: node for node in nodes}
    waiting = []
    for name in deployment.plan.named("node"):
        node = by_name.get(name, {"state": ["MISSING"]})
        state = set(node["state"])
        if state & _BROKEN and "NOT_RESPONDING" not in state and not _wanted_so(deployment):
            raise BootError(
                f"node {name} is {'+'.join(node['state'])}: {node['reason']}\n"
                f"slurmd's log says:\n{logs.excerpt(deployment, name, 'slurmd')}"
            )
        if "INVALID_REG" in state:
            # Slurm keeps no version of a node whose registration it refused.
            continue
        if not node.get("version") or state & {"UNKNOWN", "NOT_RESPONDING"}:
            waiting.append(f"{name} is {'+'.join(node['state'])}")
    return NotYet(", ".join(waiting[:5])) if waiting else None


def _wanted_so(deployment: Deployment) -> bool:
    """Say whether the user set node states, or wants a site's as they come."""
    spec = deployment.spec
    keys = [*spec.conf, *(key for group in spec.nodes for key in group.conf)]
    return not spec.defaults or any(key.lower() in ("state", "downnodes") for key in keys)


def _check_containers(deployment: Deployment) -> None:
    for host, state in deployment.states().items():
        if state == "removed":
            raise BootError(f"{host} was removed while it started")
        if state != "running":
            output = deployment.engine.output(deployment.container(host))
            raise BootError(f"{host} stopped while it started:\n{output.rstrip()}")
