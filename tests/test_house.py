"""The public names are those in the reference, and imports run one way."""

import ast
import graphlib
import re
from importlib import import_module
from pathlib import Path

import pytest
import typer

import slurmbed
from slurmbed.cli import make_app
from slurmbed.spec.model import Spec
from slurmbed.spec.nodes import NodeGroup, Partition

ROOT = Path(__file__).parents[1]
PACKAGES = ["slurmbed", "slurmbed_images", "slurmbed_runtime", "slurmbed_configless"]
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
    assert {name for name in names if not name.startswith("_")} - set(quoted) == set()


@pytest.mark.parametrize("module", PUBLIC)
def test_every_exported_name_exists(module):
    package = import_module(module)
    assert all(hasattr(package, name) for name in package.__all__)


@pytest.fixture(scope="module")
def imports():
    """Each module's imports at its top level."""
    paths = {}
    for path in ROOT.glob("*/slurmbed*/**/*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts[1:]
        paths[".".join(parts).removesuffix(".__init__")] = path
    found = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in paths else node.module for name in names}
    return found


def test_imports_have_no_cycle(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) >= len(imports) > 100


def test_a_package_imports_only_those_below_it(imports):
    for module, names in imports.items():
        above = PACKAGES[: PACKAGES.index(module.partition(".")[0])]
        assert not {name.partition(".")[0] for name in names} & set(above), module


def test_only_the_engine_imports_docker(imports):
    users = {module for module, names in imports.items() if re.search(r"'docker\b", str(names))}
    assert users and all(module.startswith("slurmbed.engine.") for module in users)
