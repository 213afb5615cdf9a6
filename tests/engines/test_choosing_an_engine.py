"""Which engine is taken, and what is refused on it."""

import hashlib
import json
import os
import shutil
from dataclasses import replace

import loopback
import pytest

from slurmbed import Cluster, EngineError, SpecError
from slurmbed.cli import engine as commands
from slurmbed.engine import discovery
from slurmbed.engine.client import Engine
from slurmbed.engine.podman_service import PodmanService
from slurmbed.live import engine_checks, provision
from slurmbed.model import loading
from slurmbed.model.plan.engine_info import EngineInfo
from slurmbed.model.plan.make import make_plan


@pytest.fixture
def context(tmp_path, monkeypatch):
    """Make a context the current one, as `docker context create` and `use` do."""
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "SLURMBED_ENGINE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text('{"currentContext": "far"}')
    key = hashlib.sha256(b"far").hexdigest()

    def make(url, files=(), skip=False):
        meta = {"Name": "far", "Endpoints": {"docker": {"Host": url, "SkipTLSVerify": skip}}}
        (tmp_path / "contexts/meta" / key).mkdir(parents=True)
        (tmp_path / "contexts/meta" / key / "meta.json").write_text(json.dumps(meta))
        (folder := tmp_path / "contexts/tls" / key / "docker").mkdir(parents=True)
        for file in files:
            shutil.copy(file, folder)
        return folder

    return make


def docker(version="26.1.5"):
    return lambda request: (200, {"ServerVersion": version})


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("names", ["ca cert key", "ca", ""])
def test_a_contexts_tls_settings_are_used(context, tmp_path, names, capsys):
    keys = loopback.certify(tmp_path / "keys")
    with loopback.serve(docker(), keys, mutual="key" in names) as address:
        files = [keys / f"{name}.pem" for name in names.split()]
        folder = context(url := f"tcp://{address}", files, skip=not names)
        assert discovery.connect().url == url
        # The watchdog has only the address.
        assert str(Engine(url).info) == "Docker 26.1.5"
        commands.env()
    assert f"DOCKER_HOST={url} DOCKER_CERT_PATH={folder} DOCKER_TLS" in capsys.readouterr().out


def test_a_server_that_the_contexts_authority_did_not_sign_is_refused(context, tmp_path):
    with loopback.serve(docker(), loopback.certify(tmp_path / "its")) as address:
        context(f"tcp://{address}", [loopback.certify(tmp_path / "ours") / "ca.pem"])
        with pytest.raises(EngineError, match=r"certificate verify failed.*context 'far'"):
            discovery.connect()


def test_no_other_engine_stands_in_for_a_contexts(context, tmp_path):
    with pytest.raises(EngineError, match="the Docker context 'far' does not exist"):
        discovery.connect()
    context(f"unix://{tmp_path}/absent.sock")
    with pytest.raises(EngineError, match=r"absent\.sock does not answer.*context 'far'"):
        discovery.connect()


def test_podmans_socket_is_not_kept_where_others_can_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/proc/self/cwd")
    (tmp_path / "slurmbed").mkdir()
    (tmp_path / "slurmbed").chmod(0o777)
    with pytest.raises(EngineError, match="which is not yours alone"):
        PodmanService().start()


@pytest.mark.parametrize(
    ("kind", "version", "problem"),
    [
        ("Docker", "19.03.15", "Docker 19.03.15 is too old: install 20.10 or later"),
        ("Docker", "20.10.24+dfsg1", None),
        ("Docker", "dev", None),
        ("Podman", "4.2.0", "Podman 4.2.0 is too old: install 4.3 or later"),
        ("Podman", "4.10.0-rhel", None),
        ("Podman", "5.4.2", None),
    ],
)
def test_each_kind_has_its_own_oldest_version(kind, version, problem):
    assert EngineInfo(kind, version).obstacle() == problem


def test_an_engine_that_is_too_old_is_refused():
    with loopback.serve(docker("19.03.15")) as address, pytest.raises(EngineError, match="too old"):
        Cluster(engine=f"tcp://{address}").start()


@pytest.mark.parametrize("option", ["mounts", "workdir"])
def test_a_remote_engine_takes_no_folder(tmp_path, option):
    with loopback.serve(docker()) as address, pytest.raises(SpecError, match="over the network"):
        Cluster(engine=f"tcp://{address}", **{option: tmp_path}).start()


def test_a_socket_to_another_machine_takes_only_the_folders_that_it_shares(tmp_path, slurm):
    engine = Engine(discovery.connect().url)
    engine.info = replace(engine.info, machine="afar")
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir(0o777)
        (tmp_path / name).chmod(0o777)
    os.utime(tmp_path / "theirs", (0, 0))
    plan = make_plan(loading.load({"slurm": slurm, "mounts": [tmp_path / "ours"]}, None))
    plan = provision.settle(engine, plan)
    image = provision.ensure_images(engine, plan)[slurm]
    engine_checks.check_plan(engine, plan, image)
    # What that machine has at the same path.
    other = replace(plan.hosts["controller"], binds=(f"{tmp_path}/theirs:{tmp_path}/ours",))
    with pytest.raises(SpecError, match="the engine runs on afar, which has other files"):
        engine_checks.check_plan(engine, replace(plan, hosts={"controller": other}), image)


def test_doctor_tries_what_the_engine_can_do(cli, tmp_path):
    assert cli("build", cwd=tmp_path).returncode == 0
    lines = cli("doctor").stdout.splitlines()
    assert lines[0].startswith(f"ok      {discovery.connect().info} answers at ")
    assert {"can     run light nodes", "can     cut the network and drop packets"} <= {*lines}
    assert {"can     delay packets", "can     hang files"} <= {*lines}
