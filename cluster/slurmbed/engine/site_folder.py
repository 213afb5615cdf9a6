"""A cluster's folder on the file system that the user has named, and all its engines mount."""

from collections.abc import Mapping

from slurmbed.base import progress
from slurmbed.base.errors import CommandError
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.engine.labels import CLEARS_WITH, ID
from slurmbed.model.plan.container import Container


def volume(cluster_id: str) -> str:
    """Return the name of the volume that is the user's shared file system."""
    return f"slurmbed.{cluster_id}.site"


def name(cluster_id: str) -> str:
    return f"slurmbed.{cluster_id}"


def run(
    engine: Engine, cluster_id: str, image: str, argv: tuple[str, ...], labels: Mapping[str, str]
) -> None:
    """Run a command as root, in the folder that the user has named for what hosts share."""
    command = ("sh", "-c", 'cd /site && exec "$@"', "sh", *argv)
    site = {volume(cluster_id): "/site"}
    described = Container(image, command=command, volumes=site, labels=labels)
    engine.run(volume(cluster_id), described)


def remove(engine: Engine, cluster_id: str) -> None:
    for labels in (found.labels for found in engine.volumes(f"{ID}={cluster_id}")):
        if CLEARS_WITH in labels:
            argv = ("rm", "-rf", "--", folder := name(cluster_id))
            try:
                run(engine, cluster_id, labels[CLEARS_WITH], argv, labels)
            except (CommandError, Refused) as error:
                progress.say(f"the folder {folder} may be left in shared_on: {error}")
