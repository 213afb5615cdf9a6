"""Find out what an engine lets a cluster do, by trying it in a container that is thrown away."""

import os
import secrets
import shlex
import socket
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from slurmbed.base.errors import CommandError, SpecError
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.model.plan import accounts, project
from slurmbed.model.plan.container import CAPABILITIES, Container
from slurmbed.model.plan.engine_info import PODMAN
from slurmbed.model.plan.model import SLURM_UID, Plan
from slurmbed.model.spec.project import Mount
from slurmbed_images.protocol import BASH

# The ids that every usual range of subordinate ids has room for. The last is nobody's.
_USUAL_IDS = 65535


def obstacle(engine: Engine) -> str | None:
    """Say why no cluster can run on an engine. This needs no image."""
    info = engine.info
    if problem := info.obstacle():
        return problem
    if info.kind == PODMAN and info.rootless and (ids := engine.podman_ids()) < _USUAL_IDS:
        return (
            f"{info} can use only {ids} of the 65536 user ids that a cluster needs, as Slurm's "
            f"own is {SLURM_UID}. Have root install newuidmap (Debian's package is uidmap), and "
            "give you a range in /etc/subuid and /etc/subgid. Then run `podman system migrate`"
        )
    return None


def remote(engine: Engine) -> str | None:
    """Say why an engine cannot have this machine's files, if its address tells."""
    if engine.has_local_address:
        return None
    return (
        f"the engine at {engine.url} is reached over the network, and has its own machine's files"
    )


def failure(engine: Engine, image: str, check: str) -> str | None:
    """Try `firewall`, `delay`, `fuse`, `light` or `pause`, and return why it failed."""
    container = Container(image, capabilities=CAPABILITIES)
    if check == "fuse":
        container = Container(image, capabilities=("SYS_ADMIN",), devices=("/dev/fuse",))
    try:
        if check == "pause":
            _pause(engine, replace(container, command=("sleep", "60")))
        else:
            run(engine, container, check)
    except (CommandError, Refused) as error:
        said = error.stdout if isinstance(error, CommandError) else str(error).partition(": ")[2]
        return next((line.strip() for line in said.splitlines() if line.strip()), str(error))
    return None


def check_plan(engine: Engine, plan: Plan, image: str) -> None:
    """Refuse what only a container can show. Most plans on most engines need none."""
    _check_users(engine, plan, image)
    _check_mounts(engine, plan, image)


def _check_users(engine: Engine, plan: Plan, image: str) -> None:
    """Refuse a user whose uid does not exist in this engine's containers."""
    high = {name: uid for name, uid in accounts.uids(plan.spec).items() if uid >= _USUAL_IDS}
    if not high or not engine.info.maps_users:
        return
    ranges = _ranges(engine, Container(image, mount_uid=accounts.mount_owner(plan.spec)))
    for name, uid in high.items():
        if _outside(ranges, uid) is None:
            raise SpecError(
                f"the user {name!r} has the uid {uid}, but {engine.info} has only "
                f"{sum(size for _, _, size in ranges)} ids. Give that user a lower uid in `users`, "
                "or have the range in /etc/subuid and /etc/subgid made larger"
            )


def _check_mounts(engine: Engine, plan: Plan, image: str) -> None:
    """Refuse a mount that would be another machine's folder, or closed to its account."""
    if (uid := accounts.mount_owner(plan.spec)) is None:
        return
    info, mounts = engine.info, project.mounts(plan.spec)
    # A socket may be forwarded, or lead out of the container that this process is in.
    elsewhere = info.machine != socket.gethostname()
    if not elsewhere and (info.kind == PODMAN or not info.maps_users):
        return
    container = Container(image, binds=plan.hosts[plan.spec.controller].binds, mount_uid=uid)
    before = [int(os.stat(mount.source).st_mtime) for mount in mounts]
    lines = run(engine, container, "mounts", str(uid), *(mount.target for mount in mounts))
    for mount, earliest, line in zip(mounts, before, lines, strict=True):
        changed, allowed = line.split()
        if elsewhere and not earliest <= int(changed) <= os.stat(mount.source).st_mtime:
            raise SpecError(
                f"cannot mount {mount.source}: the engine runs on {info.machine}, which has "
                "other files at that path. Use an engine on this machine, or image.copy"
            )
        wanted = "r" if mount.readonly or not os.access(mount.source, os.W_OK) else "rw"
        if info.maps_users and mount.owner[1] == os.getuid() and not {*wanted} <= {*allowed}:
            raise _closed(engine, plan, mount, _outside(_ranges(engine, container), uid), wanted)


def _closed(engine: Engine, plan: Plan, mount: Mount, outside: int | None, may: str) -> SpecError:
    owner = accounts.mount_owner(plan.spec)
    name = next(name for name, uid in accounts.uids(plan.spec).items() if uid == owner)
    rules = f"u:{outside}:{may}X,d:u:{outside}:{may}X,d:u:{os.getuid()}:rwX"
    problem = "could not write to" if "w" in may else "could not read"
    return SpecError(
        f"{name} {problem} {mount.source}: "
        f"{engine.info} makes that account the uid {outside} of this machine. Let it in with "
        f"`setfacl -Rm {rules} {shlex.quote(mount.source)}`. Rootless Podman needs no such step"
    )


def _pause(engine: Engine, container: Container) -> None:
    name = f"slurmbed-check.{secrets.token_hex(6)}"
    with engine.temporary(name, container):
        for action in ("start", "pause", "unpause", "kill"):
            engine.control(action, name)


def _ranges(engine: Engine, container: Container) -> list[Sequence[int]]:
    """Return each range of uids: its start in the container, its start outside, and its size."""
    return [[*map(int, line.split())] for line in run(engine, container, "ids")]


def _outside(ranges: list[Sequence[int]], uid: int) -> int | None:
    return next((out + uid - own for own, out, size in ranges if 0 <= uid - own < size), None)


def run(engine: Engine, container: Container, *arguments: str) -> list[str]:
    """Run a check of engine_check.sh in a container, and return the lines that it prints."""
    script = Path(__file__).with_name("engine_check.sh").read_text()
    command = (BASH, "-c", script, "check", *arguments)
    return engine.run("slurmbed-check", replace(container, command=command)).splitlines()
