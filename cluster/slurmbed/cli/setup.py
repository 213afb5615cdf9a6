"""build, compose and doctor."""

import sys
from typing import Any

import typer

from slurmbed.cli import doctor, options
from slurmbed.engine import discovery, images
from slurmbed.live import compose, provision
from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec


def build_command(
    slurm: options.Slurm = None, features: options.Features = None, file: options.File = None
) -> None:
    """Build a cluster's images now, and print the names that Compose knows them by."""
    spec = _spec(slurm=slurm, features=features, file=file)
    plan, engine = make_plan(spec), discovery.connect()
    for version, image in provision.ensure_images(engine, plan).items():
        images.tag(engine, image, name := compose.image_name(plan, version))
        print(name)


def compose_command(
    nodes: options.Nodes = None,
    slurm: options.Slurm = None,
    runtime: options.Runtime = None,
    plugins: options.Plugins = None,
    features: options.Features = None,
    conf: options.Conf = None,
    file: options.File = None,
) -> None:
    """Print a compose.yaml that brings up a cluster without Python."""
    spec = _spec(nodes, slurm, runtime, plugins, features, conf, file)
    sys.stdout.write(compose.render(make_plan(spec)))


def doctor_command() -> None:
    """Name each missing prerequisite and its fix. Exits with 1 if no cluster can boot."""
    findings = doctor.examine()
    for finding in findings:
        print(f"{finding.verdict:8}{finding.text}")
    raise typer.Exit(any(finding.verdict == doctor.MISSING for finding in findings))


def _spec(*flags: Any, **named: Any) -> Spec:
    chosen = options.cluster_options(*flags, **named)
    file = chosen.pop("file")
    return loading.load(chosen, file)
