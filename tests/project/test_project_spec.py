import pytest

from slurmbed import Cluster, SpecError
from slurmbed.engine import pip_settings
from slurmbed.model import loading
from slurmbed.model.plan.accounts import uids
from slurmbed.model.spec.model import Spec


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": {"pips": ["x"]}}, "did you mean 'pip'"),
        ({"image": {"apt": ["jq; reboot"]}}, "not the name of a Debian package"),
        ({"image": {"copy": "missing"}}, "image.copy: .*missing' does not exist"),
        ({"image": {"copy": {"here": "."}}}, "not an absolute path"),
        ({"image": {"copy": {"/home/user1/x": "."}}}, "hidden, as hosts mount /home"),
        ({"image": {"debs": "."}}, "not a folder with .deb files"),
        ({"image": {"exclude": 3}}, "image.exclude"),
        ({"mounts": ["missing"]}, "mounts: .*missing' does not exist"),
        ({"mounts": [3]}, "mounts takes a path"),
        ({"mounts": {".": "/x"}}, "takes a list of paths"),
        ({"mounts": [{"source": ".", "target": "/etc"}]}, "would hide /etc/slurm"),
        ({"mounts": [{"source": ".", "target": "/dev/shm"}]}, "/dev belongs to the host"),
        ({"mounts": [".", {"source": ".", "readonly": True}]}, "two mounts"),
        ({"workdir": {"source": ".", "target": "/x"}}, "same path on both sides"),
        ({"users": ["slurm"]}, "system account"),
        ({"users": [{"name": "a", "uid": 0}]}, "uid 0 of 'a' belongs to another"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SpecError, match=message):
        Cluster(**options)


def test_paths_in_a_file_are_relative_to_it_and_survive_the_manifest(tmp_path):
    (tmp_path / "src").mkdir()
    (file := tmp_path / "slurmbed.toml").write_text('workdir = "."\n[image]\ncopy = "src"')
    spec = loading.load({}, file)
    assert (spec.workdir.target, spec.image.copy) == (
        str(tmp_path),
        {"/project": str(tmp_path / "src")},
    )
    assert Spec.model_validate_json(spec.model_dump_json(exclude_defaults=True)) == spec


def test_accounts_take_the_ids_that_own_what_is_mounted():
    def mount(name, uid):
        return {"source": "/x", "target": "/x", "owner": (name, uid)}

    assert uids(Spec(mounts=[mount("me", 1002)])) == {"user1": 1002, "user2": 1001}
    assert uids(Spec(workdir=mount("me", 1001))) == {"user1": 1002, "user2": 1003, "me": 1001}
    assert uids(Spec(workdir=mount("me@corp", 501)))["user1"] == 501
    assert uids(Spec(workdir=mount("root", 0))) == {"user1": 1001, "user2": 1002}


def test_pips_own_configuration_is_read(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text(
        "[global]\nretries = 1\nproxy = a\n[install]\nretries = 2\ntrusted-host =\n one\n two"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_PROXY", "b")
    for name in ("PIP_RETRIES", "PIP_TRUSTED_HOST"):
        monkeypatch.delenv(name, raising=False)
    env = pip_settings.access(pip_settings.read(), {}, "/in").env
    assert (env["PIP_RETRIES"], env["PIP_PROXY"], env["PIP_TRUSTED_HOST"]) == ("2", "b", "one two")


def test_only_what_reaches_the_index_goes_into_a_build(tmp_path):
    (tmp_path / "ca").write_text("certificate")
    (tmp_path / "netrc").write_text(
        "machine index.test login me password one\nmachine mail.test login me password two"
    )
    settings = {
        "index-url": "https://index.test/simple",
        "find-links": str(tmp_path),
        "cert": str(tmp_path / "ca"),
        "target": "/elsewhere",
    }
    environ = {"NETRC": str(tmp_path / "netrc"), "https_proxy": "proxy.test", "TOKEN": "three"}
    access = pip_settings.access(settings, environ, "/in")
    assert access.files == {
        "/in/ca.pem": b"certificate",
        "/in/netrc": b'machine index.test login "me" password "one"\n',
    }
    assert (access.env["PIP_CERT"], access.env["https_proxy"]) == ("/in/ca.pem", "proxy.test")
    assert not {"TOKEN", "PIP_TARGET"} & set(access.env)
    assert access.folders == [str(tmp_path)]
