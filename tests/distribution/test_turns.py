"""Changes that are made at once all hold."""

import contextlib
import random
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slurmbed import Cluster
from slurmbed.live.deployment import Deployment

HOLDER = """
import os, sys
from slurmbed.live.deployment import Deployment
with Deployment.attach(sys.argv[1]).lock:
    if not os.fork():
        sys.stdin.read()
        os._exit(0)
    print("held", flush=True)
    sys.stdin.read()
"""

pytestmark = pytest.mark.slurm_cluster(2)


def together(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result() for future in [pool.submit(action) for action in actions]]


def settings(cluster):
    shown = cluster.run("scontrol show config", check=True).stdout
    return dict(re.findall(r"(?m)^(\w+) += (\d+)", shown))


def blocked_ports(cluster):
    rules = cluster.run("nft list table ip slurmbed", on="n1", user="root").stdout
    return set(map(int, re.findall(r"tcp dport (\d+)", rules)))


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_from_several_clients_all_hold(slurm_cluster, seed):
    rng = random.Random(seed)
    keys = ["KillWait", "MaxArraySize", "MaxStepCount", "WaitTime", "OverTimeLimit"]
    conf = {key: rng.randrange(40, 90) for key in keys}
    ports, undone = set(rng.sample(range(9000, 9100), 4)), rng.sample(range(9100, 9200), 2)
    changes = [
        *(
            lambda c, key=key, verb=verb: getattr(c, verb)(conf={key: conf[key]})
            for key, verb in zip(keys, rng.choices(["stage", "publish"], k=5), strict=True)
        ),
        *(lambda c, port=port: c.host("n1").block_incoming(port=port) for port in ports),
        *(lambda c, port=port: c.host("n1").block_incoming(port=port).undo() for port in undone),
    ]
    with contextlib.ExitStack() as stack:
        # Threads share a client, and the clients share nothing but the cluster.
        clients = [stack.enter_context(Cluster.attach(slurm_cluster.name)) for _ in range(3)]

        def later(change):
            delay, client = rng.random() / 10, rng.choice(clients)
            return lambda: (time.sleep(delay), change(client))

        together(*map(later, changes))
    slurm_cluster.publish()
    assert settings(slurm_cluster).items() >= {(key, str(value)) for key, value in conf.items()}
    assert (blocked_ports(slurm_cluster), len(slurm_cluster.faults())) == (ports, len(ports))
    slurm_cluster.heal()
    assert blocked_ports(slurm_cluster) == set()


def test_the_lock_is_freed_when_its_holder_dies_though_a_forked_child_lives(slurm_cluster):
    argv = [sys.executable, "-c", HOLDER, slurm_cluster.name]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        waiter = threading.Thread(
            target=slurm_cluster.host("n1").block_incoming, kwargs={"port": 9000}, daemon=True
        )
        waiter.start()
        waiter.join(1)
        assert waiter.is_alive() and slurm_cluster.faults() == []
        holder.kill()
        waiter.join(120)
        assert blocked_ports(slurm_cluster) == {9000}


def test_the_lock_holds_while_the_controller_is_dead(slurm_cluster):
    with contextlib.closing(Deployment.attach(slurm_cluster.name)) as other:
        slurm_cluster.host("controller").kill()
        waiter = threading.Thread(target=slurm_cluster.heal, daemon=True)
        with other.lock:
            waiter.start()
            waiter.join(1)
            assert waiter.is_alive() and other.containers.states()["controller"] == "exited"
        waiter.join(300)
        assert other.containers.states()["controller"] == "running"


def test_commands_that_run_at_once_each_get_their_way(slurm_cluster, cli):
    commands = [
        ["add-node"],
        ["add-node"],
        ["publish", "--conf", "KillWait=41"],
        ["publish", "--conf", "MaxArraySize=71"],
    ]
    done = together(
        *(lambda argv=argv: cli(*argv, "--name", slurm_cluster.name) for argv in commands)
    )
    assert [each.returncode for each in done] == [0] * 4, [each.stderr for each in done]
    assert sorted(each.stdout for each in done[:2]) == ["n3\n", "n4\n"]
    assert settings(slurm_cluster).items() >= {("KillWait", "41"), ("MaxArraySize", "71")}
    # This client learns of the new nodes as it takes the lock.
    assert slurm_cluster.add_node().name == "n5"
    assert len(slurm_cluster.run("srun -N5 hostname", check=True).stdout.split()) == 5


HANG_ONCE = r"""
program=$(realpath /usr/sbin/slurmctld)
mv $program /tmp/real
printf '#!/bin/sh\nmv /tmp/real %s\nexec sleep 1000\n' $program >$program
chmod 0755 $program
chmod 0777 ${program%/*}
chown slurm /tmp/real
"""


def test_a_controller_that_hangs_in_a_reconfigure_is_started_again(slurm, build):
    if not build.release.restarts_to_reconfigure:
        pytest.skip(f"Slurm {build} does not start anew to reconfigure")
    with Cluster(1, slurm=slurm, conf={"MessageTimeout": 5}) as c:
        job = c.sbatch("#!/bin/sh\nsleep 1000").wait("RUNNING")
        c.run("bash -e", input=HANG_ONCE, on="controller", user="root", check=True)
        assert not c.publish(conf={"MaxArraySize": 77}).stale
        assert "= 77\n" in c.run("scontrol show config | grep MaxArraySize").stdout
        assert job.state == "RUNNING"
