"""The image's build and size, and a user's suite."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import floor
from measure import Row, duration, timed
from slurmbed.engine import discovery, images
from slurmbed.engine.private import PrivateEngine, obstacle

_SUITE = """\
import pytest

@pytest.mark.parametrize("number", range(40))
def test_step(slurm_cluster, number):
    assert slurm_cluster.run(f"srun -N3 echo {number}").stdout.split() == [str(number)] * 3
"""


def image(slurm: str, rounds: int) -> Iterator[Row]:
    size = images.size(discovery.connect(), floor.image(slurm))
    yield Row("Image size", f"{size / 1e6:.0f} MB")
    if problem := obstacle():
        yield Row("Cold image build", f"not measured: it takes an empty engine, and {problem}")
        return
    with tempfile.TemporaryDirectory() as folder:
        engine = PrivateEngine(Path(folder))
        env = {**os.environ, "DOCKER_HOST": engine.start()}
        try:
            seconds = timed(lambda: _python("slurmbed", "build", "--slurm", slurm, env=env))
        finally:
            engine.stop()
    yield Row("Cold image build, once", duration(seconds))


def suite(slurm: str, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_suite.py").write_text(_SUITE)
        Path(folder, "slurmbed.toml").write_text(f'slurm = "{slurm}"\n')
        for workers in ("1", "auto"):
            seconds = timed(partial(_python, "pytest", "-n", workers, cwd=folder))
            yield Row(f"40 cluster tests at `-n {workers}`, once", duration(seconds))


def _python(*argv: str, env: dict[str, str] | None = None, cwd: str | None = None) -> None:
    subprocess.run([sys.executable, "-m", *argv], env=env, cwd=cwd, capture_output=True, check=True)
