"""The plugin's options and ini settings. All start with `slurmbed`, to clash with no project's."""

# This also runs inside a cluster, whose Python may be 3.9.
from __future__ import annotations

import contextlib
from pathlib import Path
from typing import NamedTuple

import pytest

DEFAULT_FILE = "slurmbed.toml"

_LISTS = {
    "versions": "run each slurm_cluster test on each of these Slurm versions",
    "engines": "spread the xdist workers over these Docker engines (unix://, ssh:// or tcp://)",
}
_FILE_HELP = f"the clusters' defaults (default: {DEFAULT_FILE} in the rootdir, if it exists)"


class Settings(NamedTuple):
    """`defaults` is TOML text. `engine` is this worker's. `limit` is the most idle clusters."""

    root: Path
    file: Path | None
    defaults: str
    engine: str | None
    limit: int
    keep: bool
    warm: bool


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("slurmbed", "Slurm clusters for the slurm_cluster fixture")
    for name, text in _LISTS.items():
        group.addoption(f"--slurmbed-{name}", action="append", metavar="A,B", help=text)
        parser.addini(f"slurmbed_{name}", text, type="args")
    group.addoption("--slurmbed-file", metavar="FILE", help=_FILE_HELP)
    group.addoption(
        "--slurmbed-keep", action="store_true", help="leave a failed test's cluster up, as it is"
    )
    group.addoption(
        "--slurmbed-warm", action="store_true", help="leave the clusters up for the next such run"
    )
    parser.addini("slurmbed_file", _FILE_HELP)
    parser.addini("slurmbed_cluster", f"lines of a {DEFAULT_FILE}, which override that file's")
    parser.addini("slurmbed_max_clusters", "how many clusters a worker holds (default: 4)")


def read(config: pytest.Config) -> Settings:
    limit = str(config.getini("slurmbed_max_clusters") or 4)
    if not limit.isdecimal() or int(limit) < 1:
        pytest.fail(f"slurmbed_max_clusters is {limit!r}; give a number from 1 up", pytrace=False)
    engines = listed(config, "engines")
    worker = getattr(config, "workerinput", {}).get("workerid", "").removeprefix("gw")
    number = int(worker) if worker.isdecimal() else 0
    return Settings(
        root=config.rootpath,
        file=_file(config),
        defaults=config.getini("slurmbed_cluster"),
        engine=engines[number % len(engines)] if engines else None,
        limit=int(limit),
        keep=config.option.slurmbed_keep,
        warm=config.option.slurmbed_warm,
    )


def uncaptured(config: pytest.Config) -> contextlib.AbstractContextManager[None]:
    capture = config.pluginmanager.get_plugin("capturemanager")
    return capture.global_and_fixture_disabled() if capture else contextlib.nullcontext()


def _file(config: pytest.Config) -> Path | None:
    if given := config.option.slurmbed_file:
        return config.invocation_params.dir / str(given)
    if given := config.getini("slurmbed_file"):
        return config.rootpath / str(given)
    return path if (path := config.rootpath / DEFAULT_FILE).exists() else None


def listed(config: pytest.Config, name: str) -> list[str]:
    """Return the `versions` or the `engines`, from the command line or else the ini file."""
    given = config.getoption(f"slurmbed_{name}") or config.getini(f"slurmbed_{name}")
    return list(dict.fromkeys(" ".join(given).replace(",", " ").split()))
