import os
import re
import signal
from pathlib import Path

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, inventory
from slurmbed.engine.labels import ID
from slurmbed.live import compose
from slurmbed.model.loading import load
from slurmbed.model.plan import cloud
from slurmbed.model.plan.make import make_plan

OFF = "IDLE+CLOUD+POWERED_DOWN"
SITES_OWN = '#!/bin/sh\necho "${0##*/} $1 $(id -un)" >>/tmp/calls\nexit 1\n'
PROGRAMS = {"ResumeProgram": "/etc/slurm/up", "SuspendProgram": "/etc/slurm/down"}


def plan_of(**options):
    return make_plan(load({"features": ["power"], **options}))


def off_at_boot(**options):
    return [name for name, host in plan_of(**options).hosts.items() if cloud.starts_off(host)]


def entry_of(name):
    return inventory.choose(discovery.connect(), name)


def running(c):
    hosts = inventory.hosts_of(discovery.connect(), entry_of(c.name).id)
    return [node for node in c.nodes if hosts[node].state == "running"]


def await_running(c, *nodes):
    wait_for(f"{nodes} to run", lambda: (now := running(c)) == [*nodes] or NotYet(str(now)), 120)


def order(c, nodes, state):
    c.run(f"scontrol update NodeName={nodes} State={state}", user="root", check=True)


def power_up(c, name):
    """A job that resumes its node would wait up to 30 s for slurmctld to notice."""
    order(c, name, "POWER_UP")
    assert c.node(name).wait("IDLE", timeout=120).state == "IDLE+CLOUD"


def power_daemons(cluster_id):
    def runs(process):
        try:
            return {b"slurmbed.actions.power", cluster_id.encode()} <= {
                *(process / "cmdline").read_bytes().split(b"\0")
            }
        except OSError:
            return False

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if runs(process)]


def test_the_settings_decide_which_nodes_start_off():
    halves = [{"name": "own", "nodes": "n1"}, {"name": "rented", "nodes": "n[2-3]"}]
    rented = [halves[0], halves[1] | {"conf": {"SuspendTime": 5}}]
    kept = [halves[0] | {"conf": {"SuspendTime": "INFINITE"}}, halves[1]]
    assert off_at_boot() == off_at_boot(conf={"SuspendExcNodes": "n[1-3]:1"}) == ["n1", "n2", "n3"]
    for options in (
        {"conf": {"SuspendExcNodes": "n1"}},
        {"conf": {"SuspendExcNodes": "first", "NodeSet": "first Nodes=n1"}},
        {"conf": {"SuspendExcParts": "own"}, "partitions": halves},
        {"partitions": rented},
        {"partitions": kept},
        {"nodes": [{}, {"count": 2, "conf": {"State": "CLOUD"}}]},
    ):
        assert off_at_boot(**options) == ["n2", "n3"], options


def test_the_users_timeouts_stand():
    own = {"SuspendTime": "7", "SuspendTimeout": "8", "ResumeTimeout": "9"}
    text = plan_of(conf=own).hosts["controller"].files["/etc/slurm/slurm.conf"].content.decode()
    assert own.items() <= dict(re.findall(r"(?m)^(\w+)=(.*)", text)).items()


def test_a_site_keeps_its_power_saving(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "ClusterName=x\nSlurmctldHost=head\nSuspendTime=300\nSuspendExcNodes=a[1-40]\n"
        "ResumeProgram=/opt/up\nSuspendProgram=/opt/down\n"
        "NodeName=a[1-40]\nNodeName=c[1-40] CPUs=2 State=CLOUD\nPartitionName=all Nodes=ALL\n"
    )
    (tmp_path / "up").write_text(SITES_OWN)
    (tmp_path / "up").chmod(0o755)
    plan = plan_of(site=tmp_path)
    rented = [name for name in plan.nodes if name.startswith("c")]
    assert rented and off_at_boot(site=tmp_path) == rented
    assert plan.spec.conf["SuspendTime"] == ("300",)
    assert plan.hosts["head"].files["/etc/slurmbed/power/resume"].content == b"/etc/slurm/up"
    assert off_at_boot(site=tmp_path, features=[]) == []


def test_what_cannot_work_is_refused():
    for options, cause in [
        ({"features": [], "conf": {"SuspendTime": 5, **PROGRAMS}}, r'add features=\["power"\]'),
        ({"conf": {"SuspendTime": -1}}, "needs a SuspendTime"),
        ({"conf": {"ResumeProgram": "up"}}, "must be a full path"),
    ]:
        with pytest.raises(SpecError, match=cause):
            plan_of(**options)
    with pytest.raises(SpecError, match="Compose cannot have the feature power"):
        compose.render(plan_of())


@pytest.fixture(scope="module")
def c(slurm):
    conf = {"SuspendTime": 600, "SuspendTimeout": 1, "SuspendExcNodes": "n1", **PROGRAMS}
    files = {"up": SITES_OWN, "down": SITES_OWN, "/opt/a": "a", "/opt/b": "b"}
    with Cluster(slurm=slurm, features=["power"], conf=conf, files=files) as c:
        cluster_id = entry_of(c.name).id
        yield c
    wait_for(
        "the power daemon to end", lambda: not power_daemons(cluster_id) or NotYet("it runs"), 60
    )
    assert not discovery.connect().containers(f"{ID}={cluster_id}")


def test_slurm_starts_and_stops_a_node(c, tmp_path):
    assert [c.node(name).state for name in c.nodes] == ["IDLE", OFF, OFF]
    assert c.run("sinfo -h -n n2 -o %t").stdout == "idle~\n"
    assert running(c) == ["n1"]
    assert c.publish(files={"/opt/a": "new", "/opt/b": None}).stale == {}
    assert c.which("slurm.conf")["n2"].problem == "it is powered down"
    c.save_bundle(tmp_path / "bundle.tar.gz")
    with pytest.raises(SpecError, match=r"n2 is not running: it is powered down.*POWER_UP"):
        c.host("n2").pause()
    with pytest.raises(SpecError, match="Slurm never resumes submit"):
        c.host("submit").fail_resume()

    job = c.sbatch("#!/bin/sh\nsleep 600", "-w", "n3")
    await_running(c, "n1", "n3")
    power_up(c, "n2")
    # A fault that is undone while its host is off does not start it, and is gone when Slurm does.
    with c.host("n2").change_uid():
        order(c, "n2", "POWER_DOWN")
        await_running(c, "n1", "n3")
    assert (running(c), c.faults()) == (["n1", "n3"], [])
    c.node("n2").wait("POWERED_DOWN")
    power_up(c, "n2")
    assert c.run("id -u", on="n2").stdout == c.run("id -u").stdout
    calls = c.run("cat /tmp/calls", on="controller").stdout
    assert calls == "up n3 slurm\nup n2 slurm\ndown n2 slurm\nup n2 slurm\n"
    told = [event["message"] for event in c.trace(kind="power", host="n2")]
    assert told[:2] == ["n2 is powered up", "n2 is powered down"]
    assert c.run("srun -w n2 cat /opt/a /opt/b").stdout == "new"
    assert job.nodes == ["n3"]


def test_a_reset_powers_down_and_a_new_power_daemon_serves(c):
    cluster_id = entry_of(c.name).id
    power_up(c, "n2")
    c.run("srun -w n2 touch /tmp/left", check=True)
    c.reset()
    assert entry_of(c.name).id == cluster_id
    assert (running(c), c.node("n2").state) == (["n1"], OFF)

    (first,) = power_daemons(cluster_id)
    os.kill(first, signal.SIGKILL)
    wait_for("its end", lambda: not power_daemons(cluster_id) or NotYet("it runs"), 60)
    with Cluster.attach(c.name), Cluster.attach(c.name):
        power_up(c, "n2")
        assert c.run("srun -w n2 sh -c 'cat /opt/[ab]; ! ls /tmp/left'", check=True).stdout == "ab"
    assert len(power_daemons(cluster_id)) == 1


def test_dynamic_nodes_join_and_are_deleted(c, cli):
    c.add_node("d1", dynamic=True, cpus=3, features=["spot"])
    assert cli("add-node", "d2", "--dynamic", "--name", c.name).stdout == "d2\n"
    assert "DYNAMIC_NORM" in c.node("d1").state
    assert "d1" not in c.run("cat /etc/slurm/slurm.conf", on="controller").stdout
    assert c.run("sinfo -h -n d1 -o '%c %f'").stdout == "3 spot\n"
    job = c.sbatch("#!/bin/sh\nsleep 600", "-w", "d1").wait("RUNNING")
    for name, cause in [("d1", "has a job"), ("n1", "only a dynamic"), ("d9", "unknown node")]:
        with pytest.raises(SpecError, match=cause):
            c.remove_node(name)
    job.cancel()
    job.wait()
    address = c.host("d2").address
    c.remove_node("d1")
    assert sorted(c.nodes) == sorted(c.run("sinfo -hN -o %N").stdout.split())
    assert "d1" not in inventory.hosts_of(discovery.connect(), entry_of(c.name).id)
    c.add_node("d1", dynamic=True)
    assert c.host("d2").address == address
    assert sorted(c.run("srun -w d[1-2] hostname").stdout.split()) == ["d1", "d2"]


@pytest.mark.slow
def test_a_kept_cluster_saves_power_under_its_backup(slurm, cli):
    name = f"power{os.getpid()}"
    source = ["--base" if ":" in slurm else "--slurm", slurm]
    flags = ["--nodes", 2, "--with", "power,ha", "--conf", "SuspendTime=3", *source]
    try:
        assert cli("up", "--name", name, *flags).returncode == 0
        with Cluster.attach(name) as c:
            assert cli("fault", "kill", "controller", "--name", name).returncode == 0
            assert cli("fault", "fail-resume", "n2", "--name", name).returncode == 0
            c.run("until squeue; do sleep 1; done", timeout=180)
            assert c.run("srun -w n1 hostname", timeout=180).stdout == "n1\n"
            await_running(c)
            c.heal()
            assert sorted(c.run("srun -N2 hostname", timeout=180).stdout.split()) == ["n1", "n2"]
    finally:
        cli("down", "--name", name)


@pytest.mark.slow
def test_cloud_nodes_can_be_added_and_upgraded_while_off():
    with Cluster(nodes=1, slurm="26.05", versions={"n1": "24.11"}, features=["power"]) as c:
        c.upgrade("n1", "26.05")
        c.add_node()
        assert (running(c), c.node("n2").state) == ([], OFF)
        assert c.run("srun -N2 sinfo -V").stdout.count("26.05") == 2
