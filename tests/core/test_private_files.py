"""A file that others cannot read reaches its hosts, and no user, report or bundle."""

import base64
import hashlib
import json
import tarfile
from types import SimpleNamespace

import pytest

from slurmbed import Cluster, PublishError, WaitError
from slurmbed.api.handle import Handle
from slurmbed.engine import discovery
from slurmbed.engine.labels import NAME
from slurmbed.pytest_plugin import failure
from slurmbed_images.protocol import SHARED

RUNTIME = """
local key = "hidden-runtime"
local function pass() return slurm.SUCCESS end
slurm_runtime_cleanup, slurm_runtime_task_init, slurm_runtime_run = pass, pass, pass
function slurm_runtime_setup() slurm.log_info("calling with %s", key) return 0 end
"""
FILES = {"db.cred": "hidden-mode\n", "/opt/open": "open-text\n\n", "/opt/binary": b"\0\xff"}


def private(path, text):
    path.write_text(text)
    path.chmod(0o600)
    return path


@pytest.fixture(scope="module")
def cluster(slurm, tmp_path_factory):
    files = FILES | {"/opt/bmc": private(tmp_path_factory.mktemp("files") / "bmc", "hidden-path\n")}
    with Cluster(1, slurm=slurm, files=files, modes={"db.cred": 0o600}) as cluster:
        cluster.add_node("late")
        yield cluster


@pytest.mark.parametrize("host", ["controller", "submit", "n1", "late"])
def test_only_root_finds_a_private_file(cluster, host):
    seek = f"grep -rlsa -D skip 'hidden-mod[e]' /etc /run /tmp {SHARED} /proc/[0-9]*/environ"
    assert cluster.run(seek, on=host, user="user2").stdout == ""
    assert "/etc/slurm/db.cred" in cluster.run(seek, on=host, user="root").stdout.split()
    sizes = cluster.run("stat -c '%s %a' /opt/open /opt/binary", on=host).stdout
    assert sizes == "11 644\n2 644\n"


def test_the_engine_describes_no_container_with_a_file(cluster):
    engine = discovery.connect()
    found = engine.containers(f"{NAME}={cluster.name}")
    described = json.dumps([engine.api.inspect_container(each.id) for each in found])
    assert "slurmd" in described
    assert [text for text in ("hidden-mode", "open-text", "SlurmUser") if text in described] == []


@pytest.mark.needs("bridge")
def test_no_report_or_bundle_shows_one(cluster, cli, tmp_path):
    plugin = private(tmp_path / "extra.py", "# hidden-plugin\n")
    cluster.publish(private(tmp_path / "runtime.lua", RUNTIME), files={"extra.txt": plugin})
    cluster.run("umask 077; echo hidden-by-hand >/etc/slurm/by-hand", on="n1", user="root")
    job = cluster.sbatch("#!/bin/sh\nsrun cat /opt/bmc; exit 1")
    with pytest.raises(WaitError, match=r"\[withheld: /opt/bmc, sha256:") as waited:
        job.wait("COMPLETED")
    assert "hidden-path" in job.output

    report = SimpleNamespace(longrepr=None, sections=[])
    lease = SimpleNamespace(handle=Handle.attach(cluster.name, None), boot_logs="", keepable=False)
    failure.attach(report, lease, "")
    lease.handle.deployment.close()
    cluster.save_timeline(tmp_path / "page.html")
    saved = cli("logs", "--name", cluster.name, "--bundle", tmp_path / "b.tar.gz")
    with tarfile.open(tmp_path / "b.tar.gz") as archive:
        members = {each.name: archive.extractfile(each).read().decode() for each in archive}
    index = json.loads(members["slurmbed-bundle/bundle.json"])
    traces = [cli("trace", "--name", cluster.name).stdout, (tmp_path / "page.html").read_text()]
    for text in (*traces, str(report.sections), str(members)):
        assert "calling with [withheld: runtime.lua, sha256:" in text
        assert "hidden-" not in text
    assert "hidden-" not in str(waited.value)
    assert index["spec"]["runtime"] is None
    stored = {name: base64.urlsafe_b64decode(e) for name, e in index["spec"]["files"].items()}
    assert stored == {"/opt/open": b"open-text\n\n", "/opt/binary": b"\0\xff"}
    assert index["digests"]["runtime.lua"] == hashlib.sha256(RUNTIME.encode()).hexdigest()
    for name in ("runtime.lua", "db.cred", "/opt/bmc", "extra.txt", "/etc/slurm/by-hand"):
        assert f"  {name} (sha256:" in saved.stderr


@pytest.mark.needs("lua")
def test_a_refused_publication_does_not_quote_one(cluster, tmp_path):
    script = private(tmp_path / "job_submit.lua", "local key = 'a' 'hidden-syntax'\n")
    with pytest.raises(PublishError, match=r"\[withheld: job_submit.lua") as refused:
        cluster.publish(script)
    assert "hidden-" not in str(refused.value)
