import base64
import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed import Cluster, SpecError
from slurmbed.actions import bundle
from slurmbed.base.secrets import Censor
from slurmbed.model import loading
from slurmbed.model.build import is_image
from slurmbed.model.bundle import CONFINED, SIZE_LIMIT
from slurmbed.model.site.accounts import DUMP
from slurmbed.model.spec import privacy
from slurmbed.model.spec.model import Spec

SAMPLE = Path(__file__).with_name("bundle-1.tar.gz")
SCRIPT = b"""
local api_token = "swordfish-in-lua"
local function pass() return slurm.SUCCESS end
slurm_runtime_cleanup, slurm_runtime_task_init, slurm_runtime_run = pass, pass, pass
function slurm_runtime_setup() slurm.log_info("calling with %s", api_token) return 0 end
"""


def unpack(path):
    with tarfile.open(path) as archive:
        return {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive}


def pack(path, index, name="slurmbed-bundle/bundle.json", **attributes):
    content = index if isinstance(index, bytes) else json.dumps(index).encode()
    with tarfile.open(path, "w:gz") as archive:
        info = tarfile.TarInfo(name)
        info.size = len(content)
        for key, value in attributes.items():
            setattr(info, key, value)
        archive.addfile(info, io.BytesIO(content))
    return path


def index_of(**spec):
    return {"format": "slurmbed-bundle", "version": 1, "spec": spec}


def test_a_bundle_of_dead_hosts_has_no_secret_and_boots_the_same_cluster(
    slurm, build, cli, tmp_path
):
    path = tmp_path / "report.tar.gz"
    (tmp_path / "runtime.lua").write_bytes(SCRIPT)
    options = {
        "nodes": [{"prefix": "gpu", "cpus": 2}],
        "conf": {"KillWait": 7, "JobCompPass": "swordfish-in-conf"},
        "files": {
            "slurmdbd.conf": "StorageUser=slurm\nStoragePass=swordfish-in-file\n",
            "jwt_hs256.key": "swordfish-in-key",
        },
    }
    with Cluster(slurm=slurm, **options) as c:
        c.publish(tmp_path / "runtime.lua")
        c.run("srun -J first true", check=True)
        shown = ["scontrol", "show", "config"]
        before = c.run(shown, check=True).stdout
        keys = c.run("cat /etc/munge/munge.key", user="root", check=True).stdout
        c.host("gpu1").kill()
        assert cli("logs", "--name", c.name, "--bundle", path).returncode == 0
        for host in ("submit", "controller"):
            c.host(host).kill()
        c.save_bundle(tmp_path / "all-dead.tar.gz")

    for members in (unpack(tmp_path / "all-dead.tar.gz"), unpack(path)):
        index = json.loads(members["bundle.json"])
        encoded = [index["spec"]["runtime"], *index["spec"]["files"].values()]
        everything = b"\n".join([*members.values(), *map(base64.urlsafe_b64decode, encoded)])
        for secret in (b"swordfish", keys.encode(), b"PRIVATE KEY", b"slurmbed-envelope"):
            assert secret not in everything
        assert index["hosts"]["gpu1"]["state"] == "exited"
        assert b"slurmd started" in members["logs/gpu1/slurmd.log"]
        assert b"KillWait=7" in members["config/controller/slurm.conf"]
        assert b"StorageUser=slurm" in members["config/controller/slurmdbd.conf"]
        assert b"calling with REDACTED" in members["trace.txt"]
    assert b"JobName=first" in members["jobs.txt"]
    assert index["hosts"]["controller"]["slurm"] == build.version

    with Cluster(file=path, slurm=slurm if is_image(slurm) else None) as again:
        changed = set(again.run(shown, check=True).stdout.splitlines()) - set(before.splitlines())
        assert {line.split()[0] for line in changed} <= {
            *("Configuration", "BOOT_TIME", "NEXT_JOB_ID", "JobCompPass", "HASH_VAL")
        }
        assert again.run("srun nproc --version; sinfo -h -o '%N %c'").stdout.endswith("gpu1 2\n")
        assert again.trace(kind="log")[0]["message"].endswith("calling with REDACTED")


def test_a_bundle_cannot_make_its_reader_run_an_image(tmp_path):
    for spec in ({"slurm": "theirs:1"}, {"versions": {"n1": "theirs:1"}}):
        with pytest.raises(SpecError, match="may name only releases"):
            Cluster(file=pack(tmp_path / "b", index_of(**spec)))
    path = pack(tmp_path / "b", index_of(slurm="25.05", image={"base": "theirs:1"}))
    with pytest.raises(SpecError, match=r"25\.05 is not built in"):
        Cluster(file=path)
    assert loading.load({"image": {"base": "mine:1"}}, path).source == "mine:1"


def test_every_feature_comes_back_from_a_bundle(tmp_path):
    options = {
        "nodes": [{"count": 2, "gpus": 1, "features": ["fast"]}, {"names": "big[1-2]"}],
        "partitions": [{"name": "all", "conf": {"MaxTime": "1:00"}}],
        "features": ["accounting", "ha", "rest"],
        "notifier": "stream=jobs timeout=2",
        "users": [{"name": "ada", "groups": ["physics"]}],
        "submit": ["login", {"name": "other", "source": "dns"}],
        "slurm": "24.11",
        "versions": {"big1": "26.05"},
        "plugins": {"scratch": b"token = fetch()\n"},
        "files": {"/opt/plugin.so": b"\0\xff password=%s"},
    }

    def with_password(password):
        accounting = {"conf": {"StoragePass": password}, "before": ["add qos high"]}
        return loading.load({**options, "accounting": accounting})

    spec = with_password("swordfish")
    stored = bundle.stored_spec(spec, privacy.censor_for(spec))
    path = pack(tmp_path / "b", index_of() | stored)
    assert loading.load({}, path).model_dump() == with_password("REDACTED").model_dump()


def test_what_came_from_a_sites_private_files_is_withheld(make_site, tmp_path, capsys):
    conf = "ClusterName=c\nSlurmctldHost=head\nInclude mail.conf\nKillWait=7\n"
    conf += "NodeName=n1\nPartitionName=p Nodes=n1\n"
    files = {"mail.conf": "MailDomain=swordfish\n", "mpi.conf": "PMIxEnv=swordfish\n"}
    folder = make_site(conf, files | {"notes": "swordfish\n"})
    for name in (*files, "notes"):
        (folder / name).chmod(0o640)
    spec = loading.load({"site": folder})
    censor = privacy.censor_for(spec)
    stored = bundle.stored_spec(spec, censor)
    assert sorted(stored["withheld"]) == ["conf.MailDomain", "mpi.conf", "notes"]
    assert "swordfish" not in censor.text("KillWait=7\nMailDomain=swordfish")
    again = loading.load({}, pack(tmp_path / "b", index_of() | stored))
    assert "swordfish" not in repr((again, again.files)) and again.conf["KillWait"] == ("7",)
    digest = hashlib.sha256(b"swordfish\n").hexdigest()[:12]
    assert f"notes (sha256:{digest})" in capsys.readouterr().err


def test_a_private_dump_of_accounts_is_withheld(make_site, tmp_path):
    conf = "ClusterName=c\nSlurmctldHost=head\nAccountingStorageType=accounting_storage/slurmdbd\n"
    folder = make_site(conf + "NodeName=n1\nPartitionName=p Nodes=n1\n")
    (dump := tmp_path / "dump").write_text("Cluster - 'c'\nParent - 'root'\nAccount - 'a'\n")
    dump.chmod(0o600)
    spec = loading.load({"site": {"path": folder, "accounts": dump}})
    assert bundle.stored_spec(spec, privacy.censor_for(spec))["withheld"] == [DUMP]


def test_the_text_in_a_private_slurmbed_toml_is_withheld(tmp_path):
    (file := tmp_path / "slurmbed.toml").write_text('[files]\nbmc = "admin swordfish"\n')
    for mode, withheld in ((0o644, []), (0o600, ["bmc"])):
        file.chmod(mode)
        spec = loading.load({}, file)
        assert bundle.stored_spec(spec, privacy.censor_for(spec))["withheld"] == withheld


def test_a_version_1_bundle_still_opens():
    spec = loading.load({"conf": {"KillWait": 9}}, SAMPLE)
    assert (spec.slurm, spec.nodes[0].count, spec.submit[0].source) == ("24.11", 2, "env")
    assert spec.conf == {"MaxArraySize": ("50",), "KillWait": ("9",)}
    assert spec.runtime == b"-- sample\n"
    assert spec.files["notes.conf"] == b"Password=REDACTED\n"
    assert len(spec.files["jwt_hs256.key"]) >= 32


def test_a_bundle_cannot_reach_the_readers_machine(tmp_path, capsys):
    mount = {"source": str(tmp_path), "target": "/mnt"}
    image = {"apt": ["jq"], "run": ["true"], "copy": {"/x": str(tmp_path)}, "pip": ["x"]}
    index = index_of(mounts=[mount], workdir=mount, site=str(tmp_path), image=image)
    spec = loading.load({}, pack(tmp_path / "b", index))
    assert spec.model_dump(exclude_defaults=True) == {"image": {"apt": ("jq",)}}
    assert "mounts, workdir, site, image.run, image.copy, image.pip" in capsys.readouterr().err


@pytest.mark.parametrize("features", [["ssh", "cgroups"], "cgroups, ssh"])
def test_only_the_reader_can_give_a_bundles_nodes_cgroups(tmp_path, capsys, features):
    path = pack(tmp_path / "b", index_of(features=features))
    assert loading.load({}, path).features == ("ssh",)
    assert "are left out: the feature cgroups" in capsys.readouterr().err
    assert loading.load({"features": "cgroups"}, path).has("cgroups")


def test_every_option_is_known_to_stay_inside_or_not():
    assert set(Spec.model_fields) - set(CONFINED) == {"image", "mounts", "workdir", "private"}


@pytest.mark.parametrize(
    ("index", "member", "cause"),
    [
        ({**index_of(), "version": 2}, {}, "bundle of version 2; this slurmbed reads 1"),
        ([], {}, "names no format and version"),
        ({**index_of(), "spec": []}, {}, "holds no spec"),
        (index_of(nodes=10**6), {}, "unusable spec: nodes"),
        (index_of(files={"../x": ""}), {}, "unusable spec: files"),
        (index_of(files={"x": {"path": "/etc/hostname"}}), {}, "unusable spec: files"),
        ({**index_of(), "withheld": ["../x.key"]}, {}, "a path without"),
        (b"{", {}, "damaged"),
        (b"[" * 100_000, {}, "damaged"),
        (index_of(), {"name": "../../bundle.json"}, "has no bundle.json"),
        (b"", {"type": tarfile.SYMTYPE, "linkname": "/etc/hostname"}, "is not a file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_bundle_is_refused(tmp_path, index, member, cause):
    with pytest.raises(SpecError, match=cause):
        Cluster(file=pack(tmp_path / "b", index, **member))


def test_an_archive_that_unpacks_to_gigabytes_is_not_unpacked(tmp_path):
    header = tarfile.TarInfo("bundle.json")
    header.size = 60 * SIZE_LIMIT
    path = tmp_path / "b"
    path.write_bytes(gzip.compress(header.tobuf()) + gzip.compress(bytes(SIZE_LIMIT // 8)) * 480)
    with pytest.raises(SpecError, match=f"at most {SIZE_LIMIT} bytes"):
        Cluster(file=path)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.data())
def test_damage_is_noticed(tmp_path_factory, data):
    whole = SAMPLE.read_bytes()
    # The ten bytes of gzip's own header have no checksum.
    at = data.draw(st.integers(10, len(whole) - 1))
    rest = data.draw(st.sampled_from([b"", bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]]))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(whole[:at] + rest)
    with pytest.raises(SpecError, match="damaged"):
        Cluster(file=path)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("slurmdbd.conf", "storagepass = two words\r\nX=1", "storagepass = REDACTED\nX=1"),
        ("a.conf", '#StoragePass="a b"', '#StoragePass="REDACTED"'),
        (
            "a.conf",
            "Params=a=1,sasl.password=abc Next=1",
            "Params=a=1,sasl.password=REDACTED Next=1",
        ),
        ("a.conf", "Loc=https://me:p@ss@example.org/x", "Loc=https://me:REDACTED@example.org/x"),
        ("a.conf", "Loc=https://t0ken@example.org", "Loc=https://REDACTED@example.org"),
        ("a.conf", "Params=license_key=abc Next=1", "Params=license_key=REDACTED Next=1"),
        ("a.lua", "sort_key = 'name'", None),
        ("a.yaml", "db:\n  password: abc\n", "db:\n  password: REDACTED\n"),
        ("a.json", '{"api_key": "abc", "n": 1}', '{"api_key": "REDACTED", "n": 1}'),
        ("a.lua", "t['secret'] = 'abc' token = f(x)", "t['secret'] = 'REDACTED' token = f(x)"),
        ("p", "#!/bin/sh\nMYSQL_PWD=abc x", "#!/bin/sh\nMYSQL_PWD=REDACTED x"),
        ("p.sh", "mysql -u a -pabc db", "mysql -u a -pREDACTED db"),
        ("p.sh", 'TOKEN="$(cat f)" PASS=$1 bypass=1', None),
        ("a.py", "login(password=password)", None),
        ("slurm.conf", "AccountingStoragePass=/run/munge/socket\nParams=jwt_key=/a/k", None),
    ],
)
def test_secrets_are_masked_and_the_rest_is_kept(name, before, after):
    assert Censor({}, []).file(name, before.encode()).decode() == (after or before)


def test_key_files_are_known_by_name_content_or_use():
    censor = Censor({"conf": {"AuthAltParameters": ["jwt_key=/etc/slurm/signing"]}}, [])
    for name in ("munge.key", "/root/.ssh/id_ed25519", "signing", "db.password", "slurm.jwks"):
        assert censor.is_key(name, b"")
    assert censor.is_key("tls", b"-----BEGIN EC PRIVATE KEY-----")
    assert not any(censor.is_key(name, b"") for name in ("gres.conf", "token.lua", "keyboard"))
