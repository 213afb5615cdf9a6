"""The hosts' side of a reset. Each clears itself, and says what it cannot do alone."""

import shlex
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import hostlist

from slurmbed.actions.faults import daemons
from slurmbed.actions.publish.delivery import deliver
from slurmbed.base import parallel
from slurmbed.base.errors import SlurmbedError
from slurmbed.base.text import decode
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import cloud, project
from slurmbed.model.plan.model import Plan
from slurmbed_images.protocol import HOMES, Reply, Script, Shared

_OWN_NAMES = " ".join(PurePosixPath(path).name for path in Shared)
_LEVELS = ("quiet", "fatal", "error", "info", "verbose", "debug", *(f"debug{n}" for n in "2345"))


def check_running(deployment: Deployment, but: Sequence[str]) -> None:
    for host, state in deployment.containers.states().items():
        if state != "running" and host not in but:
            raise SlurmbedError(f"{host} is {state}")


def kill_tasks(deployment: Deployment) -> None:
    """Kill the jobs' tasks, and bring back any daemon without which the jobs could not end."""
    replies = deployment.shell.everywhere([Script.SWEEP, "tasks"], deployment.plan.machines)
    _do_chores(deployment, replies)


def kill_light_steps(deployment: Deployment) -> None:
    """If a step's nodes start seconds apart, a slurmstepd waits a minute for those below it."""
    deployment.shell.everywhere([Script.SWEEP, "steps"], deployment.plan.carriers)


def sweep(deployment: Deployment, slurmd_debug: str) -> None:
    """Clear every host, and raise if one has changed in a way that stays."""
    plan = deployment.plan
    level = _LEVELS.index(slurmd_debug if slurmd_debug in _LEVELS else "info")
    command = shlex.join([Script.SWEEP, "host", _mounts(plan), str(level)])
    line = f"{command} <<<{shlex.quote(_describe_files(plan))}"
    _do_chores(deployment, deployment.shell.everywhere(line, plan.machines))
    _set_level(deployment, level)


def _do_chores(deployment: Deployment, replies: Mapping[str, Reply]) -> None:
    """Do what the hosts' sweeps ask for, or raise if one has found damage."""
    plan = deployment.plan
    chores: dict[str, dict[str, list[str]]] = {}
    for name in (name for name, host in plan.machines.items() if not cloud.starts_off(host)):
        if (reply := replies.get(name)) is None or reply.status:
            raise SlurmbedError(f"{name} cannot be cleared: {reply and reply.output}")
        for line in dict.fromkeys(reply.output.splitlines()):
            verb, _, subject = line.partition(" ")
            if verb == "damage":
                raise SlurmbedError(f"on {name}, {subject}")
            subject, host = subject.split() if verb == "restart" else (subject, name)
            chores.setdefault(host, defaultdict(list))[verb].append(subject)

    def finish(name: str) -> None:
        host, wanted = plan.hosts.get(name) or plan.carriers[name], chores[name]
        if paths := wanted["restore"]:
            deployment.containers.put_files(name, {path: host.files[path] for path in paths})
        if names := [daemon for daemon in host.daemons if daemon in wanted["restart"]]:
            daemons.restart(deployment, name, names)
            daemons.wait(deployment, name, names)

    # The others may need the controller, and light nodes their carrier's munged.
    first = [*plan.named("controller"), *plan.carriers]
    parallel.each(finish, chores.keys() & first)
    parallel.each(finish, chores.keys() - first)


def _set_level(deployment: Deployment, level: int) -> None:
    """Tell all light nodes their log level, where the release lets anyone change it."""
    nodes = [
        name
        for name, host in deployment.plan.hosts.items()
        if host.carrier and not cloud.starts_off(host)
    ]
    if nodes:
        names = hostlist.collect_hostlist(nodes)
        deployment.slurm.do_unchecked([("scontrol", "setdebug", str(level), f"nodes={names}")])


def clear_volumes(deployment: Deployment) -> list[int]:
    """Clear what all hosts share, and return the size of each engine's trace."""
    plan, shell = deployment.plan, deployment.shell

    def clear(engine: int) -> int:
        if engine:
            printed = shell.at_volume(engine, [Script.SWEEP, "own", _OWN_NAMES])
        else:
            argv = [Script.SWEEP, "shared", _mounts(plan), _OWN_NAMES, *plan.spec.shared]
            printed = decode(shell.run("controller", argv).stdout)
        if printed.startswith("damage "):
            raise SlurmbedError(printed.removeprefix("damage ").strip())
        return int(printed)

    return parallel.each_if_many(clear, deployment.containers.fleet.numbers)


def _mounts(plan: Plan) -> str:
    return ":".join(mount.target for mount in project.mounts(plan.spec))


def refill_volumes(deployment: Deployment) -> None:
    """Put back those of the spec's files that lie in a shared folder."""
    spec = deployment.plan.spec
    emptied = tuple(f"{folder}/" for folder in (HOMES, *spec.shared))
    planned = deployment.plan.hosts[spec.controller].files
    if files := {path: file for path, file in planned.items() if path.startswith(emptied)}:
        if deployment.plan.has_gateways:
            # The engine would write behind the file server's back.
            deliver(deployment, {spec.controller: {**files}})
        else:
            deployment.containers.put_files("controller", files)


def _describe_files(plan: Plan) -> str:
    """Return a line for each of the plan's files, with all the hosts that have it."""
    holders = defaultdict(list)
    for name, host in plan.machines.items():
        for item in host.files.items():
            holders[item].append(name)
    return "\n".join(
        f"{','.join(names)} {file.mode:o} {file.uid} {zlib.crc32(file.content)} {path}"
        for (path, file), names in holders.items()
    )
