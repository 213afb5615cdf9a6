"""The public names are those in the reference."""

import re
from importlib import import_module
from pathlib import Path

import pytest
import typer

import slurmbed
from slurmbed.cli import make_app
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.nodes import NodeGroup, Partition

ROOT = Path(__file__).parents[1]
PUBLIC = [
    "slurmbed",
    "slurmbed.check",
    "slurmbed.feed",
    "slurmbed_runtime",
    "slurmbed_runtime.prep",
]


def test_every_public_name_is_in_the_reference():
    quoted = re.findall(r"`([\w-]+)", (ROOT / "docs/reference.md").read_text())
    names = {
        *(name for module in PUBLIC for name in import_module(module).__all__),
        *dir(slurmbed.Cluster),
        *dir(slurmbed.Host),
        *(key for model in (Spec, NodeGroup, Partition) for key in model.model_fields),
        *typer.main.get_command(make_app()).commands,
    }
    # A spec keeps these for itself, and refuses them as options.
    names -= {"private", "state"}
    assert {name for name in names if not name.startswith("_")} - set(quoted) == set()


@pytest.mark.parametrize("module", PUBLIC)
def test_every_exported_name_exists(module):
    package = import_module(module)
    assert all(hasattr(package, name) for name in package.__all__)
