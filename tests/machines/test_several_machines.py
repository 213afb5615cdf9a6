"""One cluster over two real engines. The tests run in order, and the last ones end it."""

import json
import os
import re
import subprocess
import sys
import tarfile

import pytest
from two_machines import NFS, machines, stock

from slurmbed import BootError, Cluster, EngineError, SlurmbedError, SpecError, replay
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.labels import HOST, ID, NAME, ROLE
from slurmbed.model.build import BUILT_IN, DEFAULT
from slurmbed.sites.replay import demands

SCRIPT = b"""-- version %d
local function pass() return slurm.SUCCESS end
slurm_runtime_setup, slurm_runtime_cleanup, slurm_runtime_task_init = pass, pass, pass
slurm_runtime_run = pass
"""
# Each engine gets a full node and two light ones.
NODES = [
    {"names": "n1", "light": False},
    {"names": "n[2-5]", "light": True},
    {"names": "n6", "light": False},
]
LARGE = bytes(range(256)) * 400
FILES = {"/home/user1/given": "text\n", "/scratch/in/large": LARGE}


@pytest.fixture(scope="module")
def release(slurm):
    return slurm if slurm in BUILT_IN else DEFAULT


@pytest.fixture(scope="module")
def apart():
    with machines() as pair:
        yield pair


@pytest.fixture(scope="module")
def refusal(apart):
    with pytest.raises(EngineError) as caught:
        Cluster(engines=[each.url for each in apart]).start()
    return str(caught.value), [each.engine.raw_info()["Swarm"]["LocalNodeState"] for each in apart]


@pytest.fixture(scope="module")
def pair(apart, refusal, release):
    """The machines in one swarm, which the commands in slurmbed's error have made."""
    for line in re.findall(r"(?m)^  (docker .*)", refusal[0]):
        line = line.replace("ADDRESS", apart[0].address)
        subprocess.run(line, shell=True, check=True, timeout=120, stdout=subprocess.DEVNULL)
    stock(apart[0], slurm=release)
    return apart


@pytest.fixture(scope="module")
def options(pair, release):
    return {"engines": [each.url for each in pair], "slurm": release}


@pytest.fixture(scope="module")
def cluster(options):
    more = {"users": ["user1", "user2"], "shared": ["/scratch"], "features": ["ssh"]}
    made = Cluster(NODES, name="wide", runtime=SCRIPT % 1, files=FILES, **more, **options)
    with made:
        yield made


def out(cluster, command, **how):
    return cluster.run(command, check=True, **how).stdout


def on(machine):
    return {"env": {**os.environ, "DOCKER_HOST": machine.url}}


def containers(machine, name):
    found = machine.engine.containers(f"{NAME}={name}")
    return {each.labels[HOST]: each.id for each in found if HOST in each.labels}


def left(machine, name):
    engine, label = machine.engine, f"{NAME}={name}"
    return [*engine.containers(label), *engine.volumes(label), *engine.networks(label)]


def await_nothing_left(pair, name):
    def probe():
        found = [each.id for machine in pair for each in left(machine, name)]
        return NotYet(str(found)) if found else None

    wait_for(f"{name} to go", probe, 60)


def test_engines_in_no_swarm_get_two_commands_and_stay_as_they_are(apart, refusal):
    message, states = refusal
    first, second = (f"docker -H {each.url} swarm" for each in apart)
    assert re.findall(r"(?m)^  (.*)", message) == [
        f"{first} init --advertise-addr ADDRESS",
        f'{second} join --token "$({first} join-token -q worker)" ADDRESS:2377',
    ]
    assert states == ["inactive", "inactive"]


def test_a_worker_cannot_come_first(pair):
    with pytest.raises(EngineError, match="first engine must be a manager"):
        Cluster(engines=[each.url for each in reversed(pair)]).start()


@pytest.mark.slow
def test_a_subnet_that_only_the_second_has_given_out_is_taken(pair, options, monkeypatch):
    monkeypatch.setenv("SLURMBED_ADDRESS_POOL", subnet := "198.18.0.0/23")
    pair[1].engine.create_network("another", subnet, {})
    try:
        with pytest.raises(EngineError, match="has no free subnet"):
            Cluster(2, name="crowded", **options).start()
    finally:
        pair[1].engine.remove_network("another")
    await_nothing_left(pair, "crowded")


def test_a_replay_goes_on_to_the_second_when_the_first_is_full(
    pair, options, make_site, tmp_path, monkeypatch
):
    monkeypatch.setattr(demands, "at_once", lambda *_: 1)
    conf = "ClusterName=site\nSlurmctldHost=head\nNodeName=n1\nPartitionName=p Nodes=n1 Default=YES"
    site, used = make_site(conf), set()
    (jobs := tmp_path / "jobs").write_text(
        "JobID|Submit|Elapsed|NCPUS\n1|1700000000|10:00|1\n2|1700000000|10:00|1\n"
    )

    def controllers():
        return {each.url for each in pair if each.engine.containers(f"{ROLE}=lone-controller")}

    report = replay(
        site, jobs, against=site, progress=lambda _: used.update(controllers()), **options
    )
    assert used == set(options["engines"]) and not controllers()
    assert [job.wait // 600 for job in report.jobs] == [0, 1]
    assert [job.old.wait for job in report.jobs] == [job.wait for job in report.jobs]


def test_a_step_spans_both_machines_under_runtime_lua(pair, cluster):
    assert [set(containers(each, "wide")) for each in pair] == [
        {"controller", "submit", "n1", "slurmbed-carrier1"},
        {"n6", "slurmbed-carrier2"},
    ]
    assert sorted(out(cluster, "srun -N6 hostname").split()) == cluster.nodes
    assert sorted(call.host for call in cluster.calls(hook="cleanup")) == cluster.nodes
    assert out(cluster, "ssh n5 hostname", on="n2") == "n5\n"
    assert {line.split()[0] for line in cluster.logs(daemon="slurmd").splitlines()} == {
        *cluster.nodes
    }


def test_files_are_the_same_on_both_at_once_with_their_owners(cluster):
    assert cluster.sbatch("#!/bin/sh\nhostname", "-w", "n6").wait("COMPLETED").output == "n6\n"
    assert (
        cluster.run("cat given /scratch/in/large", on="n5", text=False).stdout == b"text\n" + LARGE
    )
    for number, (writer, reader) in enumerate([("n6", "n1"), ("n1", "n5")] * 3):
        assert cluster.run(f"cat new{number}", on=reader).returncode == 1
        out(cluster, f"echo {number} >new{number}; echo {number} >same", on=writer)
        assert out(cluster, f"cat new{number} same", on=reader) == f"{number}\n" * 2
    out(
        cluster,
        "srun -N6 sh -c 'mkdir -p /scratch/a/b && umask 077 && : >/scratch/a/b/$(hostname)'",
    )
    for host in ("n1", "n6"):
        assert out(cluster, "stat -c '%U %a' /scratch/a/b/n?", on=host) == "user1 600\n" * 6
        refused = cluster.run("cat /scratch/a/b/n1; : >~user1/x", on=host, user="user2")
        assert refused.stderr.count("Permission denied") == 2
    assert cluster.run("flock lock ssh n1 flock -n -E 9 lock true", on="n6").returncode == 9


def test_there_is_no_way_out(pair, cluster):
    for host in ("n1", "n6"):
        links = out(cluster, "ls /sys/class/net", on=host).split()
        assert [each for each in links if each.startswith("eth")] == ["eth0"]
        assert out(cluster, "ip -4 route show default; ip -6 route show default", on=host) == ""
    # Not even for root, who adds a route by way of the overlay's own address.
    door = re.sub(r"\d+$", "1", cluster.host("controller").address)
    manager = pair[0].address
    for host in ("n1", "n6"):
        out(cluster, ["ip", "route", "add", manager, "via", door], on=host, user="root")
        argv = ["timeout", "1", "bash", "-c", f": <>/dev/tcp/{manager}/2377"]
        assert cluster.run(argv, on=host).returncode


def test_publish_reaches_both(cluster, tmp_path):
    (script := tmp_path / "new.lua").write_bytes(SCRIPT % 2)
    published = cluster.publish(script, files={"/etc/note": "new\n"})
    assert published.stale == {}
    assert {copy.digest for copy in cluster.which().values()} == {published.digest}
    assert out(cluster, "srun -N6 cat /etc/note") == "new\n" * 6


def test_a_network_fault_cuts_neither_commands_nor_files(cluster):
    reaches = ["timeout", "0.5", "bash", "-c", ": <>/dev/tcp/controller/6817"]
    with cluster.host("n6").cut_off():
        assert cluster.run(reaches, on="n6").returncode
        out(cluster, "echo here >cut", on="n6")
        assert out(cluster, "cat cut") == "here\n"
    assert cluster.run(reaches[2:], on="n6").returncode == 0
    job = cluster.sbatch("#!/bin/sh\nhostname", "-w", "n5", "-o", "/scratch/out").wait("COMPLETED")
    with cluster.host("n5").kill():
        assert job.output == "n5\n"
        with pytest.raises(SlurmbedError, match="n5 is not running: it is exited"):
            cluster.run("true", on="n5")
        assert "slurmd version" in cluster.logs("n5")


def test_either_engine_leads_to_all_of_it(pair, cluster, cli, tmp_path):
    (row,) = json.loads(cli("ls", "--json", **on(pair[1])).stdout)
    assert (row["nodes"], row["hosts"], row["running"]) == (6, 8, 8)
    assert row["engines"] == [each.url for each in pair]
    with Cluster.attach("wide", engine=pair[1].url) as other:
        assert other.trace() == cluster.trace()
        other.save_bundle(tmp_path / "b.tar.gz")
    with tarfile.open(tmp_path / "b.tar.gz") as bundle:
        logs = [name.split("/")[2] for name in bundle.getnames() if name.endswith("/slurmd.log")]
    assert logs == cluster.nodes


def test_a_reset_clears_both_without_a_new_boot(pair, cluster):
    before = [containers(each, "wide") for each in pair]
    out(cluster, "srun -N6 touch /tmp/left")
    cluster.reset()
    assert [containers(each, "wide") for each in pair] == before
    assert cluster.trace() == []
    for host in ("n1", "n5", "n6"):
        listed = out(cluster, "find ~ /scratch /tmp -type f; ls /etc/note 2>&-; :", on=host)
        assert sorted(listed.split()) == sorted(FILES)
    out(cluster, "srun -N6 true")
    assert sorted(call.host for call in cluster.calls(hook="cleanup")) == cluster.nodes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "arguments"),
    [
        ("reboot", ()),
        ("pause", ()),
        ("kill_daemon", ()),
        ("hang_files", ()),
        ("delay", (50,)),
        ("skew_clock", (600,)),
        ("change_munge_key", ()),
    ],
)
def test_a_host_on_the_second_serves_again_after_a_fault(cluster, fault, arguments):
    with getattr(cluster.host("n6"), fault)(*arguments):
        out(cluster, f"echo {fault} >fault")
    assert out(cluster, "srun -w n6 cat fault") == f"{fault}\n"


@pytest.mark.slow
def test_nodes_join_on_either_engine(pair, options):
    with Cluster(2, name="growing", **options) as own:
        own.add_node("n3")
        own.add_node("n4", dynamic=True)
        assert [sorted(containers(each, "growing")) for each in pair] == [
            ["controller", "n1", "n4", "submit"],
            ["n2", "n3"],
        ]
        own.host("n2").reboot()
        assert sorted(out(own, "srun -N4 hostname", on="n2").split()) == own.nodes
        own.remove_node("n4")
        assert Cluster.attach("growing", engine=pair[1].url).nodes == ["n1", "n2", "n3"]


@pytest.mark.slow
def test_a_reset_boots_anew_on_both_also_after_an_engines_restart(pair, options):
    with Cluster(2, name="again", **options) as own:
        own.add_node("n3")
        out(own, "touch left", on="n2")
        own.reset()
        assert sorted(out(own, "srun -N2 hostname; ls", on="n2").split()) == own.nodes
        pair[1].cut_power()
        pair[1].boot()
        own.reset()
        assert out(own, "echo far >note; srun -w n1 cat note", on="n2") == "far\n"
    await_nothing_left(pair, "again")


@pytest.mark.slow
def test_cloud_nodes_power_up_on_an_engine_where_none_runs(pair, options):
    with Cluster(2, name="cloudy", features=["power"], **options) as own:
        before = containers(pair[0], "cloudy")["controller"]
        own.reset()
        assert sorted(out(own, "srun -N2 hostname", timeout=180).split()) == ["n1", "n2"]
        own.reset()
        assert containers(pair[0], "cloudy")["controller"] == before
        assert own.trace() == []


@pytest.mark.slow
def test_accounting_and_a_backup_controller(pair, options):
    features = ["accounting", "ha"]
    stock(pair[0], slurm=options["slurm"], features=features)
    with Cluster(2, features=features, **options) as own:
        job = own.sbatch("#!/bin/sh\nsrun hostname", "-N2").wait("COMPLETED")
        assert sorted(job.output.split()) == ["n1", "n2"]
        own.host("controller").kill()
        assert out(own, "srun -w n2 hostname", timeout=180) == "n2\n"


@pytest.mark.slow
def test_the_homes_lie_on_a_file_system_that_the_user_names(pair, options):
    exported = pair[0].folder.parent / "nfs"
    with Cluster(2, name="nfs", shared_on=NFS, shared=["/scratch"], **options) as own:
        out(own, "echo far | tee note /scratch/note", on="n2")
        assert out(own, "cat note /scratch/note; stat -c %U note") == "far\nfar\nuser1\n"
        assert "gluster" not in out(own, "cat /proc/mounts", on="n2")
        assert len(list(exported.iterdir())) == 1
        own.reset()
        assert out(own, "ls . /scratch", on="n2").split() == [".:", "/scratch:"]
    assert list(exported.iterdir()) == []
    await_nothing_left(pair, "nfs")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "complaint"),
    [("/run", "2/door/docker.sock, /run is not the first engine's"), ("/none", "cannot make")],
)
def test_a_folder_that_is_not_shared_is_refused(pair, options, folder, complaint):
    with pytest.raises(EngineError, match=complaint):
        Cluster(2, name="unshared", shared_on=folder, **options).start()
    await_nothing_left(pair, "unshared")


@pytest.mark.slow
def test_a_daemon_that_dies_on_the_second_ends_the_boot(pair, options):
    nodes = [{"names": "n1"}, {"names": "n2", "conf": {"Port": 22}}]
    with pytest.raises(BootError, match="slurmd on n2 exited"):
        Cluster(nodes, name="failing", features=["ssh"], **options).start()
    await_nothing_left(pair, "failing")


@pytest.mark.slow
def test_the_command_line_and_a_killed_owner_leave_nothing(pair, options, cli):
    engines, release = ("--engines", ",".join(options["engines"])), ("--slurm", options["slurm"])
    assert cli("up", "--name", "kept", "--nodes", 2, *engines, *release).returncode == 0
    assert "kept" in cli("ls", *engines).stdout
    assert cli("exec", "--name", "kept", "--on", "n2", "hostname", **on(pair[1])).stdout == "n2\n"
    assert cli("down", "--name", "kept", **on(pair[1])).returncode == 0
    await_nothing_left(pair, "kept")

    program = f"import os, slurmbed; slurmbed.Cluster(2, name='lost', **{options}).start()"
    done = subprocess.run(
        [sys.executable, "-c", f"{program}; os.kill(os.getpid(), 9)"], timeout=300
    )
    assert done.returncode == -9
    await_nothing_left(pair, "lost")


@pytest.mark.slow
def test_an_engine_that_refuses_nothing_and_says_nothing_is_named(pair, cluster):
    pair[1].signal_engine("STOP")
    try:
        assert cluster.publish(files={"oci.conf": "#\n"}).stale == dict.fromkeys(
            ["n4", "n5", "n6"], f"its engine at {pair[1].url} does not answer"
        )
        with pytest.raises(EngineError, match=f"{pair[1].url} does not answer"):
            cluster.logs("n6")
    finally:
        pair[1].signal_engine("CONT")
    assert cluster.publish(files={"oci.conf": None}).stale == {}
    cluster.reset()
    out(cluster, "srun -N6 true")


def test_an_engine_that_dies_takes_its_nodes_along_and_is_cleared_later(pair, cluster, cli, capsys):
    first, second = pair
    cluster.keep()
    second.cut_power()
    n6 = cluster.host("n6")
    for ask in (lambda: n6.run("true"), lambda: cluster.logs("n5"), n6.cut_off, cluster.reset):
        with pytest.raises(EngineError, match=f"{second.url} does not answer"):
            ask()
    assert cluster.faults() == []
    job, given = out(cluster, "srun -w n1 sh -c 'echo $SLURM_JOB_ID; cat given'").split()
    assert given == "text"
    assert [call.host for call in cluster.calls(job=job, hook="setup")] == ["n1"]
    assert f"{second.url} does not answer, so the trace may lack" in capsys.readouterr().err
    assert second.url in cli("ls", **on(first)).stderr
    cluster.node("n6").wait("DOWN")
    assert [cluster.node(name).state for name in ("n1", "n2")] == ["IDLE", "IDLE"]

    cluster.stop()
    assert [each.id.rpartition(".")[2] for each in first.engine.volumes(ID)] == ["removed"]
    assert first.engine.containers(ID) == []
    second.boot()
    assert containers(second, "wide")
    assert json.loads(cli("ls", "--json", **on(second)).stdout) == []
    await_nothing_left(pair, "wide")


@pytest.mark.slow
def test_a_cloud_node_on_a_dead_engine_holds_back_no_other(pair, options):
    with Cluster(2, name="halved", features=["power"], **options) as own:
        pair[1].cut_power()
        try:
            out(own, "scontrol update NodeName=n[1-2] State=POWER_UP", user="root")
            assert out(own, "srun -w n1 hostname", timeout=180) == "n1\n"
            powered = own.trace(kind="power")
            assert [each["host"] for each in powered if "powered up" in each["message"]] == ["n1"]
        finally:
            pair[1].boot()
    await_nothing_left(pair, "halved")


@pytest.mark.slow
def test_over_ssh_a_machine_dies_and_returns(pair, options, cli, ssh_into):
    """The machines' ssh servers are the nodes of another cluster, which have their sockets."""
    mounts = [{"source": pair[0].folder.parent, "target": "/mnt"}]
    urls = [f"ssh://root@n{number}/mnt/{number}/door/docker.sock" for number in (1, 2)]
    with Cluster(2, slurm=options["slurm"], mounts=mounts) as servers:
        ssh_into(servers)
        with Cluster(2, name="far", slurm=options["slurm"], engines=urls) as own:
            assert sorted(out(own, "srun -N2 hostname").split()) == ["n1", "n2"]
            with pytest.raises(SpecError, match="wrappers need an engine on this machine"):
                own.wrappers()
            # A tunnel that ends unnoticed does not make its engine a silent one.
            servers.host("n2").reboot()
            assert "slurmd version" in own.logs("n2")
            outage = servers.host("n2").kill()
            pair[1].cut_power()
            with pytest.raises(EngineError, match=f"{urls[1]} does not answer"):
                own.run("true", on="n2")
            assert out(own, "srun -w n1 hostname") == "n1\n"
            (row,) = json.loads(cli("ls", "--json", "--engines", ",".join(urls[::-1])).stdout)
            assert row["silent"] == urls[1:]
        assert pair[0].engine.containers(f"{NAME}=far") == []
        pair[1].boot()
        outage.undo()
        assert json.loads(cli("ls", "--json", "--engines", urls[0]).stdout) == []
    await_nothing_left(pair, "far")


@pytest.mark.slow
def test_the_others_are_cleared_when_the_first_engine_dies(pair, options, cli):
    with Cluster(2, name="headless", **options) as own:
        own.keep()
        pair[0].cut_power()
        with pytest.raises(EngineError, match=pair[0].url):
            own.jobs()
        assert cli("down", "--name", "headless", **on(pair[1])).returncode == 0
        assert pair[1].engine.containers(f"{NAME}=headless") == []
    pair[0].boot()
    assert "headless" not in cli("ls", **on(pair[0])).stdout
    await_nothing_left(pair, "headless")
