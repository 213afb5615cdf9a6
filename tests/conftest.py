import faulthandler
import functools
import gc
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest

from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.build import BUILT_IN, image_name
from slurmbed.model.spec.model import Spec

# What `--core` runs: the tests of these files that boot the Slurm under test.
CORE = """test_tour test_boot test_slurm_client test_job_api test_accounting test_publish test_reset
test_fault_symptoms test_trace_cluster test_bundle test_runtime_calls test_runtime_selection
test_light test_wheel"""
TIME_LIMIT = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--slurm", default="24.11", choices=list(BUILT_IN), help="the Slurm to test")
    parser.addoption("--base", type=image_name, help="run the core on the Slurm in this image")
    parser.addoption("--core", action="store_true", help="run only the suite's core")
    parser.addoption("--whole", action="store_true", help="with --base, run more than the core")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --slow")
    config.addinivalue_line("markers", "needs(ability): skipped on a Slurm that lacks the ability")
    config.option.slurmbed_versions = [config.option.base or config.option.slurm]


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        if item.get_closest_marker("slow") and not config.option.slow:
            return False
        if config.option.core or (config.option.base and not config.option.whole):
            boots = {"slurm", "slurm_cluster"} & set(item.fixturenames)
            return bool(boots) and item.path.stem in CORE.split()
        return True

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("timeout"):
            item.add_marker(pytest.mark.timeout(3600))


def pytest_collection_finish():
    # All that is loaded by now stays, so no later search for garbage need go through it.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(item, settings):
    """Show the stacks under xdist too, and ring again, as the cleaning up may hang as well."""
    item.stash[TIME_LIMIT] = settings
    result = yield
    if callable(fail := signal.getsignal(signal.SIGALRM)):

        def ring(*arguments):
            faulthandler.dump_traceback(sys.__stderr__)
            fail(*arguments)

        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, settings.timeout, min(settings.timeout, 60))
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """pytest-timeout takes its limit off a test that has failed."""
    if TIME_LIMIT in item.stash and not signal.getitimer(signal.ITIMER_REAL)[0]:
        item.ihook.pytest_timeout_set_timer(item=item, settings=item.stash[TIME_LIMIT])
    return (yield)


def pytest_runtest_setup(item):
    for ability in (each for mark in item.iter_markers("needs") for each in mark.args):
        build = look(item.config.option.slurmbed_versions[0])
        if not build.has(ability):
            pytest.skip(f"Slurm {build} lacks {ability}: {build.lacks[ability]}")


@functools.cache
def look(source):
    return provision.look(discovery.connect(), Spec(slurm=source), source)


@pytest.fixture(scope="session")
def slurm(pytestconfig):
    """The source of the Slurm under test: a built-in release, or an image."""
    return pytestconfig.option.slurmbed_versions[0]


@pytest.fixture(scope="session")
def build(slurm):
    """Exactly which Slurm that is, and what it can do."""
    return look(slurm)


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


@pytest.fixture
def ssh_into(cli, tmp_path, monkeypatch):
    """Have the `ssh` program take names for those of a cluster's hosts."""

    def configure(cluster):
        (config := tmp_path / "config").write_text(cli("ssh-config", "--name", cluster.name).stdout)
        ssh = shlex.join([shutil.which("ssh"), "-F", str(config)])
        (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
        (tmp_path / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return configure


@pytest.fixture
def make_site(tmp_path):
    """Write a site's folder. The first argument is slurm.conf; text with #! is executable."""
    numbers = itertools.count()

    def make(conf, files=()):
        folder = tmp_path / f"site{next(numbers)}"
        for name, content in {"slurm.conf": conf, **dict(files)}.items():
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o755 if content.startswith(b"#!") else 0o644)
        return folder

    return make
