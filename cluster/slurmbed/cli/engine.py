"""engine status, stop, env and prune."""

import shlex

import typer

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.engine import discovery, images
from slurmbed.engine.private import PrivateEngine
from slurmbed.live import provision
from slurmbed.model.build import BUILT_IN
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import tags

engine_command = typer.Typer(
    help="See or stop the Docker engine.", no_args_is_help=True, rich_markup_mode=None
)


@engine_command.command()
def status() -> None:
    """Say which engine answers. Exits with 1 if none does."""
    if (engine := discovery.find()) is None:
        raise EngineError("no Docker engine answers")
    private = PrivateEngine()
    own = f" (private, in {private.folder})" if engine.url == private.url else ""
    print(f"Docker {engine.version()} at {engine.url}{own}")


@engine_command.command()
def stop() -> None:
    """Stop the private engine and its clusters. Its images stay."""
    progress.say("stopped it" if PrivateEngine().stop() else "no private engine is running")


@engine_command.command()
def env() -> None:
    """Print the line that points docker and Compose at the engine, starting it if need be."""
    print(f"export DOCKER_HOST={shlex.quote(discovery.connect().url)}")


@engine_command.command()
def prune() -> None:
    """Remove slurmbed's images, but for those in use and those of a default cluster."""
    chains = (provision.chain(make_plan(Spec(slurm=each)), each) for each in BUILT_IN)
    current = [tag for chain in chains for tag in tags(chain)]
    removed = images.prune(discovery.connect(), current)
    progress.say(f"removed {len(removed)} images")
