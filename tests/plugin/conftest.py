"""A project under pytester that uses the plugin, and what its runs leave on the engines."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, inventory, owner
from slurmbed.engine.labels import ID, NAME, OWNER

CONFTEST = """
import os, pathlib, signal
# A shell leaves SIGINT ignored in a run that it puts in the background.
signal.signal(signal.SIGINT, signal.default_int_handler)
with open(pathlib.Path(__file__).with_name("pids"), "a") as file:
    print(os.getpid(), file=file)
"""


class Project:
    def __init__(self, pytester, slurm):
        self.pytester, self.slurm = pytester, slurm
        self._groups = []
        self.engines = [discovery.connect()]
        pytester.makeconftest(CONFTEST)
        pytester.makefile(".toml", slurmbed=f'nodes = 1\nslurm = "{slurm}"')

    def run(self, *arguments):
        return self.pytester.runpytest_subprocess(*arguments, timeout=1800)

    @contextlib.contextmanager
    def start(self, *arguments):
        """Start a run in a process group of its own, as a shell would. The block must end it."""
        with (self.pytester.path / "output").open("w") as output:
            argv = [sys.executable, "-m", "pytest", *arguments]
            run = subprocess.Popen(argv, stdout=output, stderr=output, start_new_session=True)
        self._groups.append(run.pid)
        yield run
        run.wait(300)

    def lines(self, name):
        path = self.pytester.path / name
        return path.read_text().splitlines() if path.exists() else []

    def await_lines(self, name, count):
        def probe():
            lines = self.lines(name)
            return lines if len(lines) >= count else NotYet("\n".join(self.lines("output")))

        return wait_for(f"{count} lines in {name}", probe, 600)

    def remains(self):
        """Return the id and name of each cluster that any process of any run left a part of."""
        # A run in this process records our own pid, whose clusters belong to other tests.
        pids = set(map(int, self.lines("pids"))) - {os.getpid()}
        return {
            (each.labels[ID], each.labels[NAME])
            for engine in self.engines
            for listing in (engine.containers, engine.networks, engine.volumes)
            for each in listing(OWNER)
            if owner.pid(each.labels[OWNER]) in pids
        }

    def names(self):
        return sorted(name for _, name in self.remains())

    def await_remains(self):
        wait_for("a cluster", lambda: self.remains() or NotYet("none"), 600)

    def await_no_remains(self):
        wait_for("the removal", lambda: NotYet(left) if (left := self.names()) else None, 180)

    def clean_up(self):
        for group in self._groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        for cluster_id, _ in self.remains():
            for engine in self.engines:
                inventory.remove(engine, cluster_id)


@pytest.fixture
def project(pytester, slurm):
    project = Project(pytester, slurm)
    yield project
    project.clean_up()
