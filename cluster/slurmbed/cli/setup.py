"""build and compose."""

import sys

from slurmbed.cli import options
from slurmbed.engine import discovery, images
from slurmbed.live import compose, provision
from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import Plan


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
    given = options.with_default_file(chosen)
    file = given.pop("file")
    plan = make_plan(loading.load(given, file))
    return provision.settle(discovery.connect(), plan) if plan.unseen else plan
