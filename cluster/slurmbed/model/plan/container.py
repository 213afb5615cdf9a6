"""A host as a container: what the engine and Compose are both told."""

from slurmbed.model.plan.model import File, HostPlan

# Slurm closes every possible descriptor in places, so Docker's limit of a billion is too high.
OPEN_FILES = 16384
CAPABILITIES = ("NET_ADMIN",)

_ENVIRONMENT_ROOM = 48 * 1024


def environment(host: HostPlan) -> tuple[dict[str, str], dict[str, File]]:
    """Return a container's environment, and the files that it cannot carry.

    Small text files ride in the environment, as copying them in costs a process in the engine.
    """
    env = {"SLURMBED_DAEMONS": " ".join(host.daemons), **host.env}
    rest = {}
    room = _ENVIRONMENT_ROOM
    for number, (path, file) in enumerate(host.files.items()):
        if len(file.content) <= room and file.content.isascii() and b"\0" not in file.content:
            room -= len(file.content)
            text = file.content.decode()
            env[f"SLURMBED_FILE_{number}"] = f"{file.mode:o} {file.uid} {path}\n{text}"
        else:
            rest[path] = file
    return env, rest
