"""Read many files of one host in one trip, whether it runs or not."""

import contextlib
import errno
import os
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from slurmbed.base.errors import SlurmbedError
from slurmbed.base.text import encode
from slurmbed.engine.ssh import Disconnected
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import project
from slurmbed.model.plan.engine_info import PODMAN
from slurmbed.model.spec.model import Spec
from slurmbed_images.protocol import ROOTS, Script

MISSING = "there is no such file"


def read(
    deployment: Deployment, host: str | None, paths: Sequence[str], hanging: Collection[str]
) -> dict[str, bytes | str]:
    """Return each file's content, or else a text that says why not. No host means a shared volume.

    The answer has the first file, and as many more as make some megabytes. No program on the
    hosts in `hanging` can read, so there the engine does.
    """
    machine = host and deployment.plan.machine_of(host)
    running = [name for name in deployment.containers.up() if name not in hanging]
    if on := next((name for name in running if machine == name or not (host or hanging)), None):
        with contextlib.suppress(Disconnected):
            names = encode("\0".join(paths))
            root = [f"{ROOTS}/{host}"] if machine != host else []
            done = deployment.shell.run(on, [Script.READ_FILES, *root], input=names, timeout=None)
            return dict(zip(paths, _split(done.stdout), strict=False))
    found = deployment.containers.get_files(_source(deployment, host, paths[0], hanging), paths[0])
    return {paths[0]: found.get(os.path.basename(paths[0]), MISSING)}


def is_common(spec: Spec, path: str) -> bool:
    """Say whether a path lies in a home, a shared folder or a mount, which are what can hang."""
    return any(map(PurePosixPath(path).is_relative_to, project.common_folders(spec)))


def _source(deployment: Deployment, host: str | None, path: str, hanging: Collection[str]) -> str:
    """Return the host to ask the engine about. Podman sees files as that host's programs do."""
    plan = deployment.plan
    host = plan.resolve(host or "controller")
    common = is_common(plan.spec, path)
    if common and plan.has_gateways:
        # Only the first engine has them in a volume, which is where an engine looks.
        return plan.spec.controller
    if host not in hanging or not common or deployment.containers.fleet.first.kind != PODMAN:
        return host
    if other := next((name for name in deployment.containers.ids if name not in hanging), None):
        return other
    raise SlurmbedError(f"cannot read {path}: the shared folders hang on every host")


def _split(printed: bytes) -> list[bytes | str]:
    at = printed.index(b"\n") + 1
    found: list[bytes | str] = []
    for size in map(int, printed[:at].split()):
        if size >= 0:
            found.append(printed[at : (at := at + size)])
        else:
            found.append(MISSING if size == -errno.ENOENT else "it is not a readable, plain file")
    return found
