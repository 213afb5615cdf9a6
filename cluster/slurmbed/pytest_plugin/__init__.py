"""The pytest plugin: the `slurm_cluster` fixture and marker.

Every pytest run loads this module, so the rest of slurmbed is imported by the fixture alone.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from slurmbed.pytest_plugin import settings

if TYPE_CHECKING:
    from slurmbed.api.cluster import Cluster
    from slurmbed.pytest_plugin.pool import Lease, Pool

_LEASE: pytest.StashKey[Lease] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    settings.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "slurm_cluster(nodes=3, ..., fresh=False): the arguments of slurmbed.Cluster for the "
        "slurm_cluster fixture. With fresh=True, the test has a new cluster to itself.",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_slurmbed_version" in metafunc.fixturenames:
        versions = settings.versions(metafunc.config)
        markers = metafunc.definition.iter_markers("slurm_cluster")
        if len(versions) > 1 and not any(marker.kwargs.get("slurm") for marker in markers):
            metafunc.parametrize("_slurmbed_version", versions, indirect=True)


@pytest.fixture
def _slurmbed_version(request: pytest.FixtureRequest) -> str | None:
    return getattr(request, "param", next(iter(settings.versions(request.config)), None))


@pytest.fixture(scope="session")
def _slurmbed_pool(pytestconfig: pytest.Config) -> Iterator[Pool]:
    from slurmbed.pytest_plugin.pool import Pool

    pool = Pool(settings.read(pytestconfig))
    yield pool
    pool.close()


@pytest.fixture
def slurm_cluster(
    request: pytest.FixtureRequest, _slurmbed_pool: Pool, _slurmbed_version: str | None
) -> Iterator[Cluster]:
    """A running slurmbed.Cluster with no jobs. The slurm_cluster marker says what it is like."""
    from slurmbed.api.cluster import over
    from slurmbed.base.errors import SlurmbedError
    from slurmbed.pytest_plugin.wish import wish_of

    try:
        wish = wish_of(request, _slurmbed_pool.settings, _slurmbed_version)
        # The first build of an image takes minutes, and says so on standard error.
        with settings.uncaptured(request.config):
            lease = _slurmbed_pool.lend(wish)
    except SlurmbedError as error:
        raise pytest.fail.Exception(f"slurm_cluster: {error}", pytrace=False) from None
    request.node.stash[_LEASE] = lease
    yield over(lease.handle)
    del request.node.stash[_LEASE]
    _slurmbed_pool.take_back(lease)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    if lease := item.stash.get(_LEASE, None):
        lease.wanted_again = nextitem is not None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    if (lease := item.stash.get(_LEASE, None)) is None:
        return (yield)
    from slurmbed.pytest_plugin import failure

    if call.excinfo and not item.config.getoption("fulltrace", False):
        failure.hide_our_frames(call.excinfo)
    report = yield
    if report.failed:
        failure.attach(report, lease)
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    option = terminalreporter.config.option
    if option.slurmbed_keep:
        failed = (*terminalreporter.getreports("failed"), *terminalreporter.getreports("error"))
        for report in failed:
            if note := getattr(report, "slurmbed_kept", None):
                terminalreporter.write_line(f"slurmbed: {report.nodeid}: {note}")
    if option.slurmbed_warm:
        terminalreporter.write_line(
            "slurmbed: clusters stay up for the next run; see `slurmbed ls` and `slurmbed down`"
        )
