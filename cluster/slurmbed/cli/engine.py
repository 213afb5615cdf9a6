"""engine status, stop, env, prune, save and load."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from slurmbed.base import progress, writing
from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.cli import options
from slurmbed.cli.setup import default_layers, plan_of
from slurmbed.engine import contexts, discovery, images
from slurmbed.engine.errors import Unanswered, Wedged
from slurmbed.engine.podman_service import PodmanService
from slurmbed.engine.private import PrivateEngine
from slurmbed.live import provision
from slurmbed.model.build import BUILT_IN

engine_command = typer.Typer(
    help="Look after the engine and its images.", no_args_is_help=True, rich_markup_mode=None
)


@engine_command.command()
def status() -> None:
    """Say which engine answers. Exits with 1 if none does, and with 3 if it is wedged."""
    try:
        if (engine := discovery.answering()) is None:
            raise SlurmbedError("no engine answers")
        engine.require_working()
    except Wedged:
        raise
    except Unanswered as error:
        raise SlurmbedError(str(error)) from None
    private = PrivateEngine()
    own = f" (private, in {private.folder})" if engine.url == private.url else ""
    print(f"{engine.info} at {engine.url}{own}")


@engine_command.command()
def stop() -> None:
    """Stop the private engine and its clusters, or the service started for Podman. Images stay."""
    if PrivateEngine().stop():
        progress.say("stopped it")
    elif PodmanService().stop():
        progress.say("stopped Podman's service; clusters run on until `slurmbed down`")
    else:
        progress.say("no engine that slurmbed started is running")


@engine_command.command()
def env() -> None:
    """Print the line that points docker and Compose at the engine, starting it if need be."""
    variables = {"DOCKER_HOST": (url := discovery.connect().url)}
    if context := contexts.at(url):
        variables["DOCKER_CERT_PATH"] = str(context.certificates)
        variables["DOCKER_TLS_VERIFY" if context.verifies else "DOCKER_TLS"] = "1"
    print("export", *(f"{name}={shlex.quote(value)}" for name, value in variables.items()))


@engine_command.command()
def prune() -> None:
    """Remove slurmbed's images, but for those in use and those of a default cluster."""
    current = [tag for slurm in BUILT_IN for tag in default_layers(slurm)]
    removed = images.prune(discovery.connect(), current)
    progress.say(f"removed {len(removed)} images")


@engine_command.command()
@options.describes_a_cluster
def save(
    chosen: options.Chosen, archive: Annotated[Path, typer.Argument(help="The file to write.")]
) -> None:
    """Write a cluster's images to a file, for a CI cache. It builds those that are missing."""
    writing.check_writable(archive)
    plan, engine = plan_of(chosen), discovery.connect()
    provision.ensure_images(engine, plan)
    names = images.save(engine, [provision.chain(plan, slurm) for slurm in plan.sources], archive)
    progress.say(f"saved {len(names)} images in {archive} ({archive.stat().st_size >> 20} MiB)")


@engine_command.command()
def load(archive: Annotated[Path, typer.Argument(help="A file from `engine save`.")]) -> None:
    """Read images from a file, so that they need not be built."""
    if not archive.is_file():
        raise SpecError(f"there is no file {archive}; `slurmbed engine save` writes one")
    progress.say(f"loaded {len(images.load(discovery.connect(), archive))} images")
