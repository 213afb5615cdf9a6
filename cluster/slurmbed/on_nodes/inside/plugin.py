"""A pytest plugin that makes xdist's workers Slurm tasks, and tells which node ran each test."""

from __future__ import annotations

import json
import os
import socket
from collections import defaultdict
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import pytest

from ...pytest_plugin import settings
from .reports import Reports
from .step import NotStarted, usable_nodes
from .workers import NO_NODE, Workers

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
        config.pluginmanager.register(XdistController(config))
    return (yield)


def _default_to_one_worker(option: Any) -> None:
    if option.numprocesses is None and not option.usepdb:
        option.numprocesses = 1


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slurm_cluster: has no effect under `slurmbed pytest`")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if reason := getattr(item.config, "workerinput", {}).get(NO_NODE):
        pytest.fail(f"not run, as every worker was lost and {reason}", pytrace=False)


class XdistController:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._workers = Workers(FOLDER / "tasks", RUN["srun"])
        self._tests: dict[str, dict[str, None]] = defaultdict(dict)
        self._reports = Reports(config, RUN)

    def pytest_xdist_auto_num_workers(self) -> int:
        # With none, srun is the one to say why.
        return len(usable_nodes(RUN["srun"])) or 1

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        try:
            self._workers.start(len(specs))
        except NotStarted as error:
            pytest.exit(f"the workers did not start: {error}", pytest.ExitCode.INTERNAL_ERROR)
        # xdist has no hook for a worker that fails to start, as one does whose node has just died.
        manager = self._config.pluginmanager.getplugin("dsession").nodemanager
        manager.setup_node = partial(self._workers.set_up, manager.setup_node, manager.group)

    def pytest_configure_node(self, node: Any) -> None:
        if not node.gateway.spec.task:
            node.workerinput[NO_NODE] = self._workers.why_no_node

    def pytest_testnodedown(self, node: Any) -> None:
        if task := node.gateway.spec.task:
            task.workers.discard(node.gateway.id)

    def pytest_handlecrashitem(self, report: Any) -> None:
        if (task := report.node.gateway.spec.task) and task.lost:
            report.longrepr = f"{report.longrepr}: {task.lost}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (worker := getattr(report, "node", None)) and worker.gateway.spec.task:
            node = worker.gateway.spec.task.node
            self._tests[node][report.nodeid] = None
            report.user_properties = [*report.user_properties, ("slurm_node", node)]
            if report.failed:
                report.sections = [*report.sections, ("Slurm node", node)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        # The JUnit file has been written, and pytest is about to print where.
        for plugin in self._config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                written = vars(plugin)["logfile"]
                vars(plugin)["logfile"] = self._reports.places.get(written, written)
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
        if excinfo.type is KeyboardInterrupt:
            self._workers.interrupt()

    def pytest_unconfigure(self) -> None:
        self._workers.end()
        self._reports.finish()
