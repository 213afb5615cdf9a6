"""compose.yaml: current, and able to run a step."""

import base64
import os
import secrets
import subprocess
from pathlib import Path

import pytest
import yaml

from slurmbed import Cluster, EngineError
from slurmbed.engine import discovery
from slurmbed.live import compose, provision
from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec

FILE = Path(__file__).parents[2] / "compose.yaml"


def test_the_file_is_what_the_plan_gives():
    assert FILE.read_text() == compose.render(make_plan(Spec())), (
        "run `slurmbed compose > compose.yaml`"
    )


def private_cluster(folder):
    """Return a plan with files that others cannot read, each in another way."""
    sources = {"runtime.lua": "-- hidden-runtime\n", "token": "hidden-path\n"}
    for name, text in sources.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o600)
    files = {name: folder / name for name in sources} | {"db.cred": "hidden-mode\n"}
    files |= {"/opt/binary": b"\0\xff", "/opt/open": "$HOME\n\n", "/opt/tool": "#!/bin/sh\n"}
    return make_plan(loading.load({"files": files, "modes": {"db.cred": 0o600}}))


def test_private_files_are_in_an_archive_that_only_the_user_reads(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    text = compose.render(private_cluster(tmp_path))
    assert "hidden" not in text
    assert base64.b64encode(b"-- hidden-runtime\n").decode() not in text
    assert "slurmbed-envelope" not in text
    archive = Path(yaml.safe_load(text)["secrets"]["files"]["file"])
    assert archive.stat().st_mode & 0o777 == 0o600
    assert str(archive) in capsys.readouterr().err


def test_a_database_needs_no_archive_until_it_has_a_password(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert "secrets:" not in compose.render(make_plan(Spec(features=["accounting"])))
    spec = Spec(accounting={"conf": {"StoragePass": "hidden"}})
    assert "hidden" not in compose.render(make_plan(spec))


def test_compose_alone_brings_up_a_cluster_that_runs_a_step(cli, tmp_path, monkeypatch):
    assert cli("build", cwd=tmp_path).stdout == "slurmbed:24.11\n"
    env = {**os.environ, "DOCKER_HOST": discovery.connect().url}
    plugin = subprocess.run("docker compose version", shell=True, capture_output=True)
    program = ["docker-compose"] if plugin.returncode else ["docker", "compose"]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (file := tmp_path / "compose.yaml").write_text(compose.render(private_cluster(tmp_path)))
    monkeypatch.undo()
    project = [*program, "-f", file, "-p", f"t{secrets.token_hex(4)}"]

    def run(*argv):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.run([*project, *argv], env=env, check=True, timeout=300, **pipes).stdout

    try:
        run("up", "-d")
        step = run("exec", "-T", "submit", "as-user", "srun", "-N3", "hostname")
        assert sorted(step.split()) == [b"n1", b"n2", b"n3"]
        script = "cat /opt/binary /opt/open; stat -c %a /opt/tool /etc/slurm/db.cred"
        seen = run("exec", "-T", "n1", "as-user", "sh", "-c", script)
        assert seen == b"\0\xff$HOME\n\n755\n600\n"
        assert run("exec", "-T", "n1", "cat", "/etc/slurm/db.cred") == b"hidden-mode\n"
    finally:
        run("down", "-v")


def test_no_other_cluster_takes_its_subnet(monkeypatch):
    monkeypatch.setenv("SLURMBED_ADDRESS_POOL", str(provision.COMPOSE_SUBNET))
    with pytest.raises(EngineError, match="has no free subnet"):
        Cluster(1).start()
