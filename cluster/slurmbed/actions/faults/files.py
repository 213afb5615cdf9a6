"""Make a host's shared folders hang, and answer again."""

from pathlib import PurePosixPath

from slurmbed.actions.faults import ledger
from slurmbed.actions.faults.model import Hang
from slurmbed.live.beside import Beside
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import project
from slurmbed_images.protocol import Script

# To enter a host's mounts and change them. No host has SYS_ADMIN for this.
_CAPABILITIES = ("SYS_ADMIN", "SYS_PTRACE")
_FUSE = "/dev/fuse"


def hang(deployment: Deployment, host: str) -> None:
    paths = project.common_folders(deployment.plan.spec)
    deployment.shell.act(host, Script.HANG_FILES, "hold", *paths)
    argv = [Script.HANG_FILES, "mount", *paths]
    Beside(deployment.containers, host).run(argv, _CAPABILITIES, devices=(_FUSE,))


def hanging(deployment: Deployment) -> set[str]:
    return {entry.host for entry in ledger.read(deployment) if isinstance(entry, Hang)}


def covers(deployment: Deployment, path: str) -> bool:
    """Say whether a path lies in the folders that the fault makes hang."""
    folders = project.common_folders(deployment.plan.spec)
    return any(map(PurePosixPath(path).is_relative_to, folders))


def release(deployment: Deployment, host: str) -> None:
    Beside(deployment.containers, host).run([Script.HANG_FILES, "unmount"], _CAPABILITIES)
