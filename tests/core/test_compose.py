"""compose.yaml: current, and able to run a step."""

import os
import secrets
import subprocess
from pathlib import Path

import pytest

from slurmbed import Cluster, EngineError
from slurmbed.engine import discovery
from slurmbed.live import compose, provision
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec

FILE = Path(__file__).parents[2] / "compose.yaml"


def test_the_file_is_what_the_plan_gives():
    assert FILE.read_text() == compose.render(make_plan(Spec())), (
        "run `slurmbed compose > compose.yaml`"
    )


def test_compose_alone_brings_up_a_cluster_that_runs_a_step(cli, tmp_path):
    assert cli("build", cwd=tmp_path).stdout == "slurmbed:24.11\n"
    env = {**os.environ, "DOCKER_HOST": discovery.connect().url}
    plugin = subprocess.run("docker compose version", shell=True, capture_output=True)
    program = ["docker-compose"] if plugin.returncode else ["docker", "compose"]
    project = [*program, "-f", FILE, "-p", f"t{secrets.token_hex(4)}"]

    def run(*argv):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.run([*project, *argv], env=env, check=True, timeout=300, **pipes).stdout

    try:
        run("up", "-d")
        step = run("exec", "-T", "submit", "as-user", "srun", "-N3", "hostname")
        assert sorted(step.split()) == [b"n1", b"n2", b"n3"]
    finally:
        run("down", "-v")


def test_no_other_cluster_takes_its_subnet(monkeypatch):
    monkeypatch.setenv("SLURMBED_ADDRESS_POOL", str(provision.COMPOSE_SUBNET))
    with pytest.raises(EngineError, match="has no free subnet"):
        Cluster(1).start()
