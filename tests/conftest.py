import subprocess
import sys

import pytest

from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.build import BUILT_IN, image_name
from slurmbed.model.spec.model import Spec


def pytest_addoption(parser):
    parser.addoption("--slurm", default="24.11", choices=list(BUILT_IN), help="the Slurm to test")
    parser.addoption("--base", type=image_name, help="test the Slurm in this image instead")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --slow")
    config.option.slurmbed_versions = [config.getoption("--base") or config.getoption("--slurm")]


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session")
def slurm(pytestconfig):
    """The source of the Slurm under test: a built-in release, or an image."""
    return pytestconfig.option.slurmbed_versions[0]


@pytest.fixture(scope="session")
def build(slurm):
    """Exactly which Slurm that is, and what it can do."""
    return provision.look(discovery.connect(), Spec(slurm=slurm), slurm)


@pytest.fixture(scope="session")
def cli():
    """Run the `slurmbed` command, and check that it shows no traceback."""

    def run(*argv, **options):
        options = {"capture_output": True, "text": True, "timeout": 900, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run([sys.executable, "-m", "slurmbed", *map(str, argv)], **options)
        errors = str(done.stderr)
        assert "Traceback" not in errors and "internal error" not in errors, errors
        return done

    return run
