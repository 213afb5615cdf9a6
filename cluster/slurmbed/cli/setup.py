"""build and compose."""

import sys

from slurmbed.api.handle import Handle
from slurmbed.cli import options
from slurmbed.engine import discovery, images
from slurmbed.live import compose, provision
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import Plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import tags


@options.describes_a_cluster
def build_command(chosen: options.Chosen) -> None:
    """Build a cluster's images now, and print the names that Compose knows them by."""
    plan, engine = plan_of(chosen), discovery.connect()
    for version, image in provision.ensure_images(engine, plan).items():
        images.tag(engine, image, name := compose.image_name(plan, version))
        print(name)


@options.describes_a_cluster
def compose_command(chosen: options.Chosen) -> None:
    """Print a compose.yaml that brings up a cluster without Python."""
    sys.stdout.write(compose.render(plan_of(chosen)))


def plan_of(chosen: options.Chosen) -> Plan:
    """Return the plan for these flags, after inspecting any image that it starts from."""
    return Handle.of(options.with_default_file(chosen)).settled_plan()


def default_layers(slurm: str) -> list[str]:
    """Return the tags of a default cluster's layers on a built-in release, the top one last."""
    return tags(provision.chain(make_plan(Spec(slurm=slurm)), slurm))
