"""Refuse what would change the user's mounted files, where only a look at a disk can tell."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.engine.client import Engine
from slurmbed.model.plan import accounts, project
from slurmbed.model.plan.container import Container
from slurmbed.model.plan.files import in_mount
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.protocol import BASH, CONF_DIR, OWN, SHARED, Reply

Everywhere = Callable[[tuple[str, ...], Iterable[str]], Mapping[str, Reply]]

_MOST_LINKS = 40


def check_points(spec: Spec) -> None:
    """Refuse a mount within another that has no such path. The engine would make it, for good."""
    sources: dict[str, str] = {}
    # In the order in which an engine mounts them.
    for mount in sorted(project.mounts(spec), key=lambda mount: mount.target.count("/")):
        place = _resolve(sources, mount.target)
        if (local := _local(sources, place)) and not os.path.lexists(local):
            how = "mkdir -p" if os.path.isdir(mount.source) else "touch"
            raise SpecError(
                f"the mount at {mount.target} lies within another, so the engine would leave "
                f"{local} among your files. Make it yourself with `{how}`, or mount it elsewhere"
            )
        sources[place] = mount.source


def check_image(engine: Engine, plan: Plan, image: str) -> None:
    """Refuse a file of the user's `files` that one of an image's links leads into a mount."""
    given = _doubtful(posixpath.join(CONF_DIR, name) for name in plan.spec.files)
    if given and project.mounts(plan.spec):
        binds, owner = plan.hosts[plan.spec.controller].binds, accounts.mount_owner(plan.spec)
        asking = Container(image, command=_question(plan.spec, given), binds=binds, mount_uid=owner)
        _judge(engine.run("slurmbed-check", asking))


def check_hosts(spec: Spec, everywhere: Everywhere, paths: Mapping[str, Iterable[str]]) -> None:
    """Refuse a path that a link leads into a mount. `paths` is by host; only running ones look."""
    if not project.mounts(spec):
        return
    alike: dict[tuple[str, ...], list[str]] = {}
    for host, own in paths.items():
        if doubtful := _doubtful(own):
            alike.setdefault(doubtful, []).append(host)
    for doubtful, hosts in alike.items():
        for host, reply in everywhere(_question(spec, doubtful), hosts).items():
            if reply.status:
                raise SlurmbedError(f"cannot tell where the paths lead on {host}: {reply.output}")
            _judge(reply.output)


def _doubtful(paths: Iterable[str]) -> tuple[str, ...]:
    """Leave out the paths in slurmbed's own folders, which have no link on the way."""
    return tuple(
        path
        for path in paths
        if posixpath.dirname(path) != CONF_DIR
        and not any(map(PurePosixPath(path).is_relative_to, (OWN, SHARED)))
    )


def _question(spec: Spec, paths: Iterable[str]) -> tuple[str, ...]:
    targets = "\n".join(mount.target for mount in project.mounts(spec))
    script = Path(__file__).with_name("in_mount.sh").read_text()
    return (BASH, "-c", script, "in-mount", targets, *paths)


def _judge(printed: str) -> None:
    if printed.strip():
        path, _, mount = printed.strip().partition("\n")
        raise in_mount(path, mount)


def _local(sources: Mapping[str, str], place: str) -> Path | None:
    """Return this machine's path for one on a host, if a mount holds that."""
    path = PurePosixPath(place)
    mount = max(filter(path.is_relative_to, sources), key=len, default=None)
    return Path(sources[mount], path.relative_to(mount)) if mount else None


def _resolve(sources: Mapping[str, str], path: str) -> str:
    """Follow the links that mounts hold, as a host would."""
    place, names, links = "/", path.split("/"), 0
    while names:
        step = posixpath.normpath(posixpath.join(place, names.pop(0)))
        local = None if step in sources else _local(sources, step)
        if local and os.path.islink(local) and (links := links + 1) <= _MOST_LINKS:
            text = os.readlink(local)
            place, names = "/" if text.startswith("/") else place, [*text.split("/"), *names]
        else:
            place = step
    return place
