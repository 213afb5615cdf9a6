"""A pytest plugin that makes xdist's workers Slurm tasks, and tells which node ran each test."""

from __future__ import annotations

import json
import os
import socket
from collections import defaultdict
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ....pytest_plugin import settings
from .reports import Reports
from .step import Step, usable_nodes

RUN = json.loads(os.environ["SLURMBED_PYTEST"])
FOLDER = Path(RUN["folder"])
_MOST_LISTED = 40


def pytest_addoption(parser: pytest.Parser) -> None:
    settings.declare(parser)


def _no_cluster() -> NoReturn:
    pytest.fail(
        "slurm_cluster is not available under `slurmbed pytest`: this test already runs inside "
        "a cluster. Call sbatch and srun directly, or run it with plain `pytest`.",
        pytrace=False,
    )


slurm_cluster = pytest.fixture(name="slurm_cluster")(_no_cluster)
slurm_cluster_module = pytest.fixture(scope="module", name="slurm_cluster_module")(_no_cluster)
slurm_cluster_session = pytest.fixture(scope="session", name="slurm_cluster_session")(_no_cluster)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    # pytest-cov decides this early whether there are workers.
    _default_to_one_worker(early_config.known_args_namespace)
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    option = config.option
    if hasattr(config, "workerinput"):
        # Taken for one with a disk of its own, each would combine the others' coverage at once.
        config.workerinput["cov_master_host"] = socket.gethostname()
    else:
        _default_to_one_worker(option)
        # In the shared home, so that a job sees a test's tmp_path.
        option.basetemp = str(FOLDER / "tmp")
        config.pluginmanager.register(Controller(config))
    return (yield)


def _default_to_one_worker(option: Any) -> None:
    if option.numprocesses is None and not option.usepdb:
        option.numprocesses = 1


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slurm_cluster: has no effect under `slurmbed pytest`")


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._step: Step | None = None
        self._tests: dict[str, dict[str, None]] = defaultdict(dict)
        self._reports = Reports(config, RUN)

    def pytest_xdist_auto_num_workers(self) -> int:
        return usable_nodes(RUN["srun"])

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._step = Step(len(specs), FOLDER / "tasks", RUN["srun"])
        for spec, (node, python) in zip(specs, self._step.workers()):
            spec.python, spec.slurm_node = python, node

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if worker := getattr(report, "node", None):
            node = worker.gateway.spec.slurm_node
            self._tests[node][report.nodeid] = None
            report.user_properties = [*report.user_properties, ("slurm_node", node)]
            if report.failed:
                report.sections = [*report.sections, ("Slurm node", node)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        # The JUnit file has been written, and pytest is about to print where.
        for plugin in self._config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                vars(plugin)["logfile"] = self._reports.places[vars(plugin)["logfile"]]
        self._reports.name_local_paths()
        if not self._tests:
            return
        terminalreporter.section("tests by node")
        verbosity, total = self._config.option.verbose, sum(map(len, self._tests.values()))
        for node in sorted(self._tests, key=lambda name: (len(name), name)):
            if verbosity > 0 or total <= _MOST_LISTED:
                for test in self._tests[node]:
                    terminalreporter.line(f"{node}: {test}")
            else:
                terminalreporter.line(f"{node}: {len(self._tests[node])} tests (-v lists them)")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if self._step and excinfo.type is KeyboardInterrupt:
            self._step.interrupt()

    def pytest_unconfigure(self) -> None:
        if self._step:
            self._step.end()
        self._reports.finish()
