"""The feature limits, and the mounter that it stands on. scripts/matrix runs some on cgroup v2."""

import importlib
import os
import secrets
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from slurmbed import BootError, Cluster, SpecError
from slurmbed.engine import discovery
from slurmbed.live import compose
from slurmbed.model.build import Build
from slurmbed.model.plan import fit
from slurmbed.model.plan.container import Network
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec
from slurmbed_images import protocol

GREEDY = "srun --mem=100 python3 -c 'bytearray(400 << 20)'"
WRITABLE = "awk '$3 ~ /^cgroup/ && $4 ~ /^rw/ {print $2}' /proc/mounts"


@pytest.fixture(scope="module")
def cluster(slurm):
    with Cluster(1, slurm=slurm, features=["limits"]) as cluster:
        yield cluster


def plan_of(**options):
    return make_plan(make_spec({"nodes": 1, "features": "limits", **options}))


def kills_for_memory(cluster, node):
    greedy = GREEDY.replace("srun", f"srun -w {node}")
    return "Out Of Memory" in cluster.run(greedy, timeout=300).stderr


def test_a_node_is_as_confined_as_any_host_and_its_mounter_is_gone(cluster):
    engine = discovery.connect()
    node, submit = (
        engine.api.inspect_container(f"slurmbed.{cluster.name}.{host}") for host in ("n1", "submit")
    )
    for key in ("CapAdd", "SecurityOpt", "Devices", "Privileged"):
        assert node["HostConfig"][key] == submit["HostConfig"][key]
    own = engine.containers(f"slurmbed.name={cluster.name}")
    assert sorted(each.labels["slurmbed.host"] for each in own) == sorted(cluster.hosts)


def test_only_the_hierarchies_that_slurm_needs_are_writable(cluster):
    needed = {
        "1": [f"/sys/fs/cgroup/{name}" for name in ("cpuacct", "cpuset", "freezer", "memory")],
        "2": ["/sys/fs/cgroup"],
    }[discovery.connect().raw_info()["CgroupVersion"]]
    real = cluster.run(["realpath", *needed], on="n1", check=True).stdout.split()
    assert set(cluster.run(WRITABLE, on="n1", check=True).stdout.split()) == set(real)
    assert cluster.run(WRITABLE, on="submit", check=True).stdout == ""
    agents = cluster.run("find /sys/fs/cgroup -name release_agent", on="n1", user="root")
    assert (agents.returncode, agents.stdout) == (0, "")


def test_limits_hold_after_a_reset_and_a_reboot_with_the_images_mounter(cluster, reset_in_place):
    assert kills_for_memory(cluster, "n1")
    reset_in_place(cluster)
    ours = "/usr/lib/slurmbed/give-mounts /usr/lib/slurmbed/python/slurmbed_mounts"
    cluster.run(f"rm -r {ours}", on="n1", user="root", check=True)
    cluster.host("n1").reboot()
    assert kills_for_memory(cluster, "n1")


@pytest.mark.slow
def test_a_node_that_is_added_or_powered_up_has_limits(cluster, slurm):
    assert kills_for_memory(cluster, cluster.add_node().name)
    with Cluster(1, slurm=slurm, features=["limits", "power"]) as cloud:
        assert kills_for_memory(cloud, "n1")


def test_a_mount_that_fails_ends_the_boot_with_its_cause(slurm, monkeypatch):
    def unprivileged(*arguments, describe=Network.mounter):
        return replace(describe(*arguments), capabilities=())

    monkeypatch.setattr(Network, "mounter", unprivileged)
    with pytest.raises(
        BootError, match=r"n1 did not get its mounts: cannot enter .* not permitted"
    ):
        Cluster(1, slurm=slurm, features=["limits"]).start()


def test_the_mounter_takes_no_link_or_folder_for_a_hierarchy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(protocol.__file__).parent / "top/host/python")
    hierarchy = importlib.import_module("slurmbed_mounts.cgroups").hierarchy
    (tmp_path / "cpuacct").symlink_to("/proc")
    (tmp_path / "cpu,cpuacct").mkdir()
    with pytest.raises(OSError, match="has not mounted the cgroup controller cpuacct"):
        hierarchy(str(tmp_path), "cpuacct")
    assert hierarchy("/", "proc") == "/proc"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"files": {"cgroup.conf": b"constraindevices = True\r\n"}}, "ConstrainDevices=true"),
        ({"conf": {"JobContainerType": "job_container/tmpfs"}}, "JobContainerType"),
    ],
)
def test_what_takes_sys_admin_is_refused(options, message):
    with pytest.raises(SpecError, match=rf'{message}.* needs features=\["cgroups"\]$'):
        plan_of(**options)
    both = plan_of(**options, features="limits,cgroups")
    services = yaml.safe_load(compose.render(both))["services"]
    assert "SYS_ADMIN" in services["n1"]["cap_add"] and "n1.mounter" not in services


def test_selinux_is_not_lifted_unasked():
    info = {"MemoryLimit": True, "CPUSet": True, "SecurityOptions": ["name=selinux"]}
    build = Build("24.11.5", "Debian", plugins=("cgroup_v1",))
    with pytest.raises(SpecError, match="the feature limits cannot work here: SELinux"):
        fit.check_cgroups(plan_of(), info, build)
    fit.check_cgroups(plan_of(features="cgroups"), info, build)


def test_compose_gives_sys_admin_to_a_mounter_that_shares_only_a_volume():
    services = yaml.safe_load(compose.render(plan_of()))["services"]
    node, beside = services["n1"], services["n1.mounter"]
    assert "SYS_ADMIN" not in node["cap_add"] and "security_opt" not in node
    assert (beside["cap_add"], beside["network_mode"]) == (["SYS_ADMIN"], "none")
    assert beside["volumes"] == [f"shared:{protocol.SHARED}:nocopy"]
    assert not {"pid", "environment"} & set(beside)


@pytest.mark.slow
def test_limits_hold_under_compose(cli, tmp_path):
    cli("build", cwd=tmp_path)
    plugin = subprocess.run("docker compose version", shell=True, capture_output=True)
    program = ["docker-compose"] if plugin.returncode else ["docker", "compose"]
    text = compose.render(plan_of())
    if plugin.returncode:
        # Compose 1 has no such key.
        text = text.replace("    cgroup: private\n", "")
    (file := tmp_path / "compose.yaml").write_text(text)
    project = [*program, "-f", file, "-p", f"t{secrets.token_hex(4)}"]
    env = {**os.environ, "DOCKER_HOST": discovery.connect().url}

    def run(*argv):
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run([*project, *argv], env=env, timeout=300, **pipes)

    try:
        assert (up := run("up", "-d")).returncode == 0, up.stderr
        assert "Out Of Memory" in run("exec", "-T", "submit", "as-user", "sh", "-c", GREEDY).stderr
    finally:
        run("down", "-v")
