"""The hosts' side of a reset: processes, temporary folders, and files that root changed."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from slurmbed.base.errors import SlurmbedError
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import cloud
from slurmbed_images.files import File
from slurmbed_images.protocol import Script

_EMPTIED = ("/home/", "/tmp/", "/var/tmp/")


def check_running(deployment: Deployment, but: Sequence[str]) -> None:
    for host, state in deployment.containers.states().items():
        if state != "running" and host not in but:
            raise SlurmbedError(f"{host} is {state}")


def kill_tasks(deployment: Deployment) -> None:
    deployment.shell.everywhere([Script.SWEEP, "tasks"])


def sweep(deployment: Deployment) -> None:
    """Clear every host, and raise if one has changed in a way that stays."""
    replies = deployment.shell.everywhere([Script.SWEEP, "host"])
    for name, host in deployment.plan.hosts.items():
        if cloud.starts_off(host):
            continue
        if (reply := replies.get(name)) is None or reply.status:
            raise SlurmbedError(f"{name} cannot be cleared: {reply and reply.output}")
        if damage := judge(reply.output.split("\n"), host.files):
            raise SlurmbedError(f"on {name}, {damage}")


def judge(findings: Sequence[str], planned: Mapping[str, File]) -> str | None:
    """Return the first of a sweep's findings that matters.

    Publishing and healing write files and take them back, which leaves their folders touched.
    """
    excused = {"/etc/", *(f"{up}/" for path in planned for up in PurePosixPath(path).parents)}
    for finding in findings:
        match finding.split(" ", 2):
            case ["daemon", name]:
                return f"{name} does not run"
            # Docker's name server has one in every container.
            case ["table", _, name] if name != "nat" and not name.startswith("docker"):
                return f"nftables has the {finding}"
            case ["file", digest, path]:
                file = planned.get(path)
                if not file or digest != hashlib.sha256(file.content).hexdigest():
                    return f"{path} was changed"
            case ["folder", whose, folder]:
                if whose != "ours" and folder not in excused:
                    return f"{folder} was changed"
                for path in planned:
                    child = folder + path.removeprefix(folder).partition("/")[0]
                    if path.startswith(folder) and f"holds {child}" not in findings:
                        return f"{path} was removed"
    return None


def put_back_files(deployment: Deployment) -> None:
    """Restore those of the spec's files that lie in a folder that was emptied."""
    for name, host in deployment.plan.hosts.items():
        if files := {path: file for path, file in host.files.items() if path.startswith(_EMPTIED)}:
            deployment.containers.put_files(name, files)
