"""Light nodes, as an ordinary user meets them. n1 to n3 share a carrier, and n4 is full."""

import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from slurmbed import Cluster, SlurmbedError, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery
from slurmbed.engine.labels import HOST, NAME
from slurmbed.model.plan import room

SCRIPT = Path(__file__).parents[2] / "cluster/slurmbed/cli/demo.lua"
NODES = ["n1", "n2", "n3", "n4", "gpu1", "gpu2"]
GROUPS = [{"count": 3}, {"light": False}, {"names": "gpu[1-2]", "gpus": 2}]
SERVE = """import socket, sys
server = socket.create_server((sys.argv[1], 5000))
with socket.create_connection(("localhost", 5000)):
    server.accept()
print(socket.gethostname(), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster(slurm):
    # Only the faults' own effects are looked at, so no node need go down meanwhile.
    options = {"runtime": SCRIPT, "features": ["ssh"], "conf": {"SlurmdTimeout": 300}}
    with Cluster(GROUPS, light=True, slurm=slurm, **options) as cluster:
        yield cluster


@pytest.fixture
def c(cluster):
    """Each test is also one of a reset, which must not need new containers."""
    first = containers(cluster)
    yield cluster
    cluster.reset()
    assert containers(cluster) == first


def containers(c):
    found = discovery.connect().containers(f"{NAME}={c.name}")
    return {each.id for each in found if HOST in each.labels}


def out(c, command, **options):
    return c.run(command, check=True, **options).stdout


def reach(c, on, *hosts):
    """Return what comes of a connection to each slurmd. Only a lost packet needs the timeout."""
    words = {0: "open", 1: "refused", 124: "silent"}

    def attempt(host, expected):
        seconds = 0.5 if expected == "silent" else 30
        done = c.run(f"timeout {seconds} bash -c '</dev/tcp/{host}/6818'", on=on)
        return "no route" if "No route to host" in done.stderr else words[done.returncode]

    return [(host, attempt(host, expected)) for host, expected in hosts] == list(hosts)


def state(c, pid):
    """ps would not show a neighbour's process, but its number still leads to it."""
    return c.run(f"cut -d' ' -f3 /proc/{pid}/stat", on="n1").stdout.strip()


def test_six_nodes_take_three_containers(c, cli):
    assert len(containers(c)) == 2 + 3 and c.hosts == ["controller", "submit", *NODES]
    with c.host("n2").kill():
        (row,) = (each for each in json.loads(cli("ls", "--json").stdout) if each["name"] == c.name)
    assert (row["nodes"], row["hosts"], row["running"]) == (6, 8, 7)


def test_each_node_has_its_own_name_however_it_is_asked(c):
    asks = "hostname; uname -n; bash -c 'echo $HOSTNAME'; env -i /bin/hostname"
    lines = out(c, ["srun", "-N6", "sh", "-c", f"echo $SLURMD_NODENAME $({asks})"]).splitlines()
    assert sorted(lines) == sorted(" ".join([node] * 5) for node in NODES)
    assert out(c, asks, on="n2").split() == ["n2"] * 4
    assert out(c, "ssh n3 ssh n4 ssh gpu2 hostname", on="n1") == "gpu2\n"
    assert "= n3\n" in out(c, "scontrol show slurmd | grep Hostname", on="n3")


def test_steps_het_jobs_and_gpus_go_through_runtime_lua_on_each_node(c):
    job = c.sbatch("#!/bin/sh\nsrun hostname", "-w", "n[1-4]").wait("COMPLETED")
    assert sorted(job.output.split()) == NODES[:4]
    assert sorted(out(c, "srun -w n1 hostname : -w n2 hostname").split()) == ["n1", "n2"]
    gpus = out(c, "srun -N2 --gpus-per-node=2 sh -c 'echo $(hostname) $CUDA_VISIBLE_DEVICES'")
    assert sorted(gpus.splitlines()) == ["gpu1 0,1", "gpu2 0,1"]
    assert {call.host for call in c.calls() if call.hook == "run"} == set(NODES)
    assert f"StepId={job.id}.0" in c.logs("n3") and f"StepId={job.id}.0" not in c.logs("gpu1")


def test_neighbours_can_be_sent_the_same_file(c):
    out(c, "head -c 3M /dev/urandom >big")
    sums = out(c, "salloc -N6 sh -c 'sbcast --size=1M big /tmp/big && srun md5sum /tmp/big'")
    assert sums.split()[::2] == out(c, "md5sum big").split()[:1] * 6


def test_slurmd_knows_from_which_node_a_step_came(c):
    address = out(c, "getent hosts n2").split()[0]
    assert out(c, "srun -w n3 printenv SLURM_LAUNCH_NODE_IPADDR", on="n2") == f"{address}\n"


@pytest.mark.parametrize("address", ["", "localhost"])
def test_each_node_has_its_own_ports(c, address):
    c.host("submit").write("serve.py", SERVE)
    python = "/usr/lib/slurmbed/bin/python3"
    with c.terminal(f"srun -w n[1-3] {python} serve.py '{address}'") as terminal:
        wait_for(
            "three servers at once",
            lambda: sorted(terminal.output.split()) == NODES[:3] or NotYet(terminal.output),
            60,
        )


def test_each_node_fetches_for_itself(c, tmp_path):
    old = c.which()["n2"].digest
    (script := tmp_path / "runtime.lua").write_text(f"{SCRIPT.read_text()}-- edited\n")
    with c.host("n2").stop_daemon():
        published = c.publish(script, files={"/opt/note": "all"})
        assert published.stale == {"n2": "slurmd is not running"}
        digests = {node: c.which()[node].digest for node in NODES}
        assert digests == dict.fromkeys(NODES, published.digest) | {"n2": old}
    assert c.which()["n2"].digest == published.digest
    assert out(c, "srun -N6 cat /opt/note") == "all" * 6


def test_a_kill_takes_one_node_with_all_its_processes(c):
    start = "setsid env -i /bin/sleep 600 >/dev/null 2>&1 & echo $!"
    pids = {node: out(c, start, on=node).strip() for node in ("n1", "n2")}
    out(c, "touch /var/spool/slurmd/n2/left", on="n2", user="root")
    job = out(c, "srun -w n2 printenv SLURM_JOB_ID").strip()
    with c.host("n2").kill():
        assert state(c, pids["n1"]) == "S"
        wait_for("its end", lambda: NotYet(now) if (now := state(c, pids["n2"])) else None, 30)
        for on in ("controller", "n1"):
            assert reach(c, on, ("n2", "no route"), ("n3", "open"))
        with pytest.raises(SlurmbedError, match="n2 is not running: it is exited"):
            c.run("true", on="n2")
        assert f"StepId={job}.0" in c.logs("n2")
        assert sorted(out(c, "srun -w n1,n3 hostname").split()) == ["n1", "n3"]
    assert "left" not in out(c, "ls /var/spool/slurmd/n2", on="n2")
    assert out(c, "srun -w n2 hostname") == "n2\n"


def test_slurm_sees_the_reboot_of_that_node_alone(c):
    def booted(node):
        shown = out(c, f"SLURM_TIME_FORMAT=%s scontrol show node {node}")
        return int(re.search(r"BootTime=(\d*)", shown)[1] or 0)

    before, beside = int(out(c, "sleep 1; date +%s")), booted("n1")
    c.host("n2").reboot()
    wait_for("a new boot time", lambda: booted("n2") >= before or NotYet("the old one"), 60)
    assert booted("n1") == beside < before


def test_a_pause_freezes_one_node_and_wakes_only_what_it_froze(c):
    start = "sleep 600 >/dev/null 2>&1 & echo $!"
    beside, own, stopped = (out(c, start, on=node).strip() for node in ("n1", "n2", "n2"))
    out(c, f"kill -STOP {stopped}", on="n2")
    with c.host("n2").pause():
        assert [state(c, pid) for pid in (beside, own)] == ["S", "T"]
        assert reach(c, "n1", ("n2", "open"))
        assert out(c, "srun -w n1 hostname") == "n1\n"
    assert [state(c, pid) for pid in (own, stopped)] == ["S", "T"]
    assert out(c, "srun -w n2 hostname") == "n2\n"


def test_network_and_daemon_faults_hit_one_node(c):
    with c.host("n2").cut_off():
        assert reach(c, "n1", ("n2", "silent"), ("n3", "open"), ("n4", "open"))
        assert reach(c, "n2", ("n2", "open"), ("n3", "silent"), ("n4", "silent"))
        assert reach(c, "controller", ("n2", "silent"), ("n1", "open"))
    with c.host("n4").block_incoming("n2"), c.host("n3").kill_daemon():
        assert reach(c, "n2", ("n4", "silent"), ("n3", "refused"), ("n1", "open"))
        assert reach(c, "n1", ("n4", "open"), ("n2", "open"))
    assert sorted(out(c, "srun -N6 hostname").split()) == sorted(NODES)


@pytest.mark.parametrize(
    ("fault", "arguments"),
    [
        *((name, ()) for name in ("hang_files", "change_munge_key", "change_uid", "fill_spool")),
        *(("delay", (5,)), ("skew_clock", (600,)), ("stop_daemon", ("munged",))),
    ],
)
def test_what_would_hit_the_others_is_refused(cluster, fault, arguments):
    with pytest.raises(SpecError, match=r"n1 is a light node, which shares .* light=False"):
        getattr(cluster.host("n1"), fault)(*arguments)
    assert cluster.faults() == []


def test_a_reset_clears_each_node(c, build):
    out(c, "touch /tmp/left; setsid sleep 601 >/dev/null 2>&1 &", on="n3")
    out(c, "srun -N6 mkdir /tmp/step")
    changes = "echo >>n2/conf-cache/slurm.conf; touch n1/left; rm -r n3/conf-cache"
    out(c, changes, on="n1", user="root", cwd="/var/spool/slurmd")
    out(c, "rm -r /tmp", on="n2", user="root")
    if build.release.restarts_to_reconfigure:
        out(c, "scontrol setdebug debug3 nodes=gpu1", user="root")
    c.reset()
    assert out(c, "find /tmp /var/spool/slurmd -name left; pgrep -x sleep || :", on="n3") == ""
    out(c, "srun -N6 mkdir /tmp/step")
    assert len(set(out(c, "srun -N6 sh -c 'md5sum <$SLURM_CONF'").splitlines())) == 1
    assert out(c, "scontrol show slurmd | grep Debug", on="gpu1").split()[-1] == "3"


def test_a_bundle_has_each_node_and_boots_the_same_cluster(c, tmp_path):
    out(c, "srun -N6 true")
    c.save_bundle(path := tmp_path / "bug.tar.gz")
    with tarfile.open(path) as archive:
        logs = [name for name in archive.getnames() if name.endswith("slurmd.log")]
    assert len(logs) == len(NODES)
    assert Cluster(file=path)._handle.plan.carriers.keys() == {  # noqa: SLF001
        f"slurmbed-carrier{number}" for number in (1, 2)
    }


def test_other_processes_reach_a_light_node(c, cli, tmp_path):
    assert cli("exec", "--name", c.name, "--on", "n3", "hostname").stdout == "n3\n"
    (config := tmp_path / "config").write_text(cli("ssh-config", "--name", c.name).stdout)
    argv = ["ssh", "-F", config, "gpu2", "hostname"]
    assert subprocess.run(argv, capture_output=True, timeout=120).stdout == b"gpu2\n"


def test_cloud_nodes_in_two_carriers_under_auth_slurm(slurm, build):
    auth = "slurm" if build.has("auth_slurm") else "munge"
    with Cluster(64, light=True, slurm=slurm, features=["power"], auth=auth) as c:
        first = containers(c)
        assert reach(c, "controller", ("n64", "no route"))
        out(c, "scontrol update NodeName=n[62-64] State=POWER_UP", user="root")
        wanted = "sinfo -h -n n[62-64] -o '%N %t'"
        up = ["n[62-64]", "idle"]
        wait_for("a boot", lambda: (now := out(c, wanted).split()) == up or NotYet(str(now)), 90)
        assert sorted(out(c, "srun -w n[62-64] hostname", on="n63").split()) == [
            "n62",
            "n63",
            "n64",
        ]
        with c.host("n63").kill():
            assert out(c, "srun -w n62 hostname", on="n62") == "n62\n"
        c.reset()
        assert containers(c) == first and out(c, "sinfo -h -o '%D %t'") == "64 idle~\n"
        with pytest.raises(SlurmbedError, match="n62 is not running: it is powered down"):
            c.run("true", on="n62")


def test_a_reset_does_not_wait_for_a_step_that_has_lost_a_node(slurm):
    # From eight nodes on, each slurmstepd reports its end to another.
    with Cluster(9, light=True, slurm=slurm) as c:
        first = containers(c)
        c.sbatch("#!/bin/sh\nsrun sh -c 'echo $PPID >$(hostname); sleep 600'", "-N9")
        out(c, 'until [ "$(cat n? | wc -l)" = 9 ]; do sleep 0.05; done')
        out(c, "kill -9 $(cat ~user1/n9)", on="n9", user="root")
        c.reset()
        assert containers(c) == first and out(c, "sinfo -h -o '%D %t'") == "9 idle\n"


def test_a_boot_looks_at_the_machine_first(slurm, monkeypatch):
    monkeypatch.setattr(room, "_THREADS", 10**8)
    cluster = Cluster(500, slurm=slurm)
    with pytest.raises(
        SpecError, match=r"500 idle nodes need .* kernel.pid_max leaves room for \d"
    ):
        cluster.start()
    assert not containers(cluster)


@pytest.mark.slow
def test_a_thousand_nodes(slurm):
    with Cluster(1000, slurm=slurm) as c:
        names = out(c, "srun -N1000 hostname", timeout=900).split()
        assert sorted(names) == sorted(c.nodes) and len(names) == 1000
