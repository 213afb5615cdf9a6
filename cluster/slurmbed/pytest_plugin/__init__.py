"""The pytest plugin: the `slurm_cluster` fixtures and marker.

Every pytest run loads this module, so the rest of slurmbed is imported by the fixture alone.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, cast

import pytest

from slurmbed.pytest_plugin import settings

if TYPE_CHECKING:
    from slurmbed.api.cluster import Cluster
    from slurmbed.pytest_plugin.pool import Lease, Pool

# The clusters that are lent now, by the name of the fixture.
_LEASES: pytest.StashKey[dict[str, Lease]] = pytest.StashKey()
_MODULE, _SESSION = "slurm_cluster_module", "slurm_cluster_session"


def pytest_addoption(parser: pytest.Parser) -> None:
    settings.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_LEASES] = {}
    config.addinivalue_line(
        "markers",
        "slurm_cluster(nodes=3, ..., fresh=False): the arguments of slurmbed.Cluster for the "
        "slurm_cluster fixture. With fresh=True, the test has a new cluster to itself.",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    # All clusters of a test have one version, which the widest of them sets.
    if _SESSION in metafunc.fixturenames:
        name, markers = "_slurmbed_wide_version", []
    elif _MODULE in metafunc.fixturenames:
        module = metafunc.definition.getparent(pytest.Module) or metafunc.definition
        name, markers = "_slurmbed_wide_version", list(module.iter_markers("slurm_cluster"))
    else:
        name, markers = "_slurmbed_version", list(metafunc.definition.iter_markers("slurm_cluster"))
    if name in metafunc.fixturenames:
        versions = settings.listed(metafunc.config, "versions")
        if len(versions) > 1 and not any(marker.kwargs.get("slurm") for marker in markers):
            metafunc.parametrize(name, versions, indirect=True)


@pytest.fixture
def _slurmbed_version(request: pytest.FixtureRequest) -> str | None:
    if "_slurmbed_wide_version" in request.fixturenames:
        return cast("str | None", request.getfixturevalue("_slurmbed_wide_version"))
    return _version(request)


@pytest.fixture(scope="session")
def _slurmbed_wide_version(request: pytest.FixtureRequest) -> str | None:
    return _version(request)


def _version(request: pytest.FixtureRequest) -> str | None:
    return getattr(request, "param", next(iter(settings.listed(request.config, "versions")), None))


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
    yield from _lend(request, _slurmbed_pool, _slurmbed_version)


@pytest.fixture(scope="module")
def slurm_cluster_module(
    request: pytest.FixtureRequest, _slurmbed_pool: Pool, _slurmbed_wide_version: str | None
) -> Iterator[Cluster]:
    """As slurm_cluster, but for a whole module, whose marker it takes. Tests share its state."""
    yield from _lend(request, _slurmbed_pool, _slurmbed_wide_version)


@pytest.fixture(scope="session")
def slurm_cluster_session(
    request: pytest.FixtureRequest, _slurmbed_pool: Pool, _slurmbed_wide_version: str | None
) -> Iterator[Cluster]:
    """As slurm_cluster, but for the whole run. It takes no marker, and tests share its state."""
    yield from _lend(request, _slurmbed_pool, _slurmbed_wide_version)


def _lend(request: pytest.FixtureRequest, pool: Pool, version: str | None) -> Iterator[Cluster]:
    from slurmbed.api.cluster import over
    from slurmbed.base.errors import SlurmbedError
    from slurmbed.pytest_plugin.request import read_request

    name = str(request.fixturename)
    try:
        wanted = read_request(request, pool.settings, version)
        # The first build of an image takes minutes, and says so on standard error.
        with settings.uncaptured(request.config):
            lease = pool.lend(wanted)
    except SlurmbedError as error:
        raise pytest.fail.Exception(f"{name}: {error}", pytrace=False) from None
    request.config.stash[_LEASES][name] = lease
    yield over(lease.handle)
    del request.config.stash[_LEASES][name]
    pool.take_back(lease)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    for lease in item.config.stash[_LEASES].values():
        lease.wanted_again = nextitem is not None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    # A wider cluster is also up during the tests that do not use it.
    used = {"slurm_cluster", *getattr(item, "fixturenames", ())}
    leases = {name: lease for name, lease in item.config.stash[_LEASES].items() if name in used}
    if not leases:
        return (yield)
    from slurmbed.pytest_plugin import failure

    if call.excinfo and not item.config.getoption("fulltrace", False):
        failure.hide_our_frames(call.excinfo)
    report = yield
    if report.failed:
        for name, lease in leases.items():
            failure.attach(report, lease, f" ({name})" if len(leases) > 1 else "")
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    option = terminalreporter.config.option
    if option.slurmbed_keep:
        failed = (*terminalreporter.getreports("failed"), *terminalreporter.getreports("error"))
        for report in failed:
            for note in getattr(report, "slurmbed_kept", ()):
                terminalreporter.write_line(f"slurmbed: {report.nodeid}: {note}")
    if option.slurmbed_warm:
        terminalreporter.write_line(
            "slurmbed: clusters stay up for the next run; see `slurmbed ls` and `slurmbed down`"
        )
