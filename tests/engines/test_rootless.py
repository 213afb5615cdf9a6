"""Rootless Podman and Docker, for a user who is not root."""

import subprocess

import own_machine
import pytest
from own_machine import HOME, RUNTIME, UID

from slurmbed.base.waiting import NotYet, wait_for

SERVICE = f"unix://{RUNTIME}/slurmbed/podman.sock"
STORAGE = f"""[storage]
driver = "overlay"
runroot = "{RUNTIME}/containers"
graphroot = "{HOME}/storage"
"""


def load_image(machine, cli, slurm):
    assert cli("engine", "save", "--slurm", slurm, machine.home / "images.tar").returncode == 0
    assert "loaded 0" not in machine.run("slurmbed engine load images.tar").stderr
    (machine.home / "images.tar").unlink()


def use_overlay(machine):
    machine.run("mkdir -p .config/containers; cat >.config/containers/storage.conf", STORAGE)


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    with own_machine.start(tmp_path_factory.mktemp("ada")) as machine:
        use_overlay(machine)
        yield machine


@pytest.fixture(scope="module")
def loaded(podman, cli, slurm):
    load_image(podman, cli, slurm)
    return podman


def test_podmans_service_starts_and_stops_and_doctor_names_it(podman):
    version = podman.run("podman --version").stdout.split()[-1]
    report = podman.run("slurmbed doctor").stdout
    assert f"ok      rootless Podman {version} answers at {SERVICE}\n" in report
    assert "cannot  enforce limits with the feature cgroups: the root" in report
    assert "cannot  be one of several engines of a cluster: rootless Podman" in report
    assert "stopped Podman's service" in podman.run("slurmbed engine stop").stderr
    assert podman.run("slurmbed engine status", check=False).returncode == 1
    assert podman.run("slurmbed engine env").stdout == f"export DOCKER_HOST={SERVICE}\n"


def test_a_subnet_that_podman_has_given_out_is_passed_over(podman):
    printed = podman.python("""
import os
from slurmbed import EngineError
from slurmbed.engine import discovery, inventory
from slurmbed.live import provision
os.environ["SLURMBED_ADDRESS_POOL"] = "198.18.0.0/22"
engine = discovery.connect()
try:
    for name in "abc":
        print(provision.create_network(engine, inventory.new_labels(name)).subnet)
except EngineError as error:
    print(error)
inventory.reap(engine)
""").splitlines()
    assert sorted(printed[:2]) == ["198.18.0.0/23", "198.18.2.0/23"]
    assert "has no free subnet" in printed[2]


@pytest.mark.slow
def test_on_podman_a_job_writes_to_a_mount_and_a_killed_owners_cluster_goes(loaded, slurm):
    loaded.run("mkdir -m 0700 work")
    program = f"""
import os
from slurmbed import Cluster
c = Cluster(1, slurm={slurm!r}, mounts=["work"]).start()
c.run("srun sh -c 'id -un >{HOME}/work/who'", check=True)
os.kill(os.getpid(), 9)
"""
    done = loaded.run("python -", program, check=False)
    assert (written := loaded.home / "work/who").exists(), done.stderr
    assert (written.read_text(), written.stat().st_uid) == ("user1\n", UID)

    def removed():
        left = loaded.run("podman ps -aq; podman volume ls -q").stdout
        return NotYet(left) if left else None

    wait_for("the removal", removed, 120)


@pytest.mark.slow
def test_on_podman_the_readmes_command_works_from_nothing_with_few_open_files(tmp_path, slurm):
    with own_machine.start(tmp_path, online=True) as machine:
        use_overlay(machine)
        done = machine.run(f"ulimit -n 4096; slurmbed run --slurm {slurm} -- srun -N3 hostname")
    assert "with mmdebstrap" in done.stderr and "mmdebstrap failed" not in done.stderr
    assert sorted(done.stdout.split()) == ["n1", "n2", "n3"]


@pytest.mark.slow
def test_on_podman_wrappers_faults_and_a_reset_work_in_a_workdir(loaded, slurm):
    loaded.run("mkdir -m 0700 project")
    printed = loaded.python(f"""
import subprocess
from slurmbed import Cluster
with Cluster(1, slurm={slurm!r}, workdir="project") as c:
    subprocess.run([c.wrappers() / "srun", "sh", "-c", "id -un | tee who"], cwd="project")
    with c.host("n1").hang_files():
        print(c.run("grep -c dead-server /proc/mounts", on="n1").stdout, end="")
    c.reset()
    print(c.run("srun hostname").stdout, end="")
""")
    assert printed.split() == ["ada", "2", "n1"]
    assert (loaded.home / "project/who").stat().st_uid == UID


@pytest.mark.slow
def test_podman_maps_every_id_of_containers_that_are_made_at_once(loaded):
    printed = loaded.python("""
import threading
from slurmbed.base import parallel
from slurmbed.engine import discovery
from slurmbed.model.plan.container import Container
engine, together = discovery.connect(), threading.Barrier(4)
image = max(engine.api.images(), key=lambda each: each["Created"])["Id"]
def ranges(number):
    together.wait(120)
    made = engine.create_container(f"c{number}", Container(image, mount_uid=1000))
    maps = engine._ask_podman("GET", f"containers/{made}/json").json()["HostConfig"]["IDMappings"]
    engine.remove_container(made)
    return len(maps["UidMap"] + maps["GidMap"])
print({found for _ in range(100) for found in parallel.each(ranges, range(4))})
""")
    assert printed == "{6}\n"


@pytest.mark.slow
def test_a_uid_beyond_the_users_range_is_refused(loaded, slurm):
    program = f"""
from slurmbed import Cluster
Cluster(1, slurm={slurm!r}, users=[{{"name": "far", "uid": 200000}}]).start()
"""
    done = loaded.run("python -", program, check=False)
    assert "SpecError: the user 'far' has the uid 200000, but rootless Podman" in done.stderr


def test_a_user_without_subordinate_ids_is_told_whom_to_ask(tmp_path):
    with own_machine.start(tmp_path) as machine:
        machine.run(": >/etc/subuid; : >/etc/subgid", root=True)
        done = machine.run("slurmbed run -- true", check=False)
    assert "can use only 1 of the 65536 user ids" in done.stderr and "/etc/subuid" in done.stderr


@pytest.mark.slow
def test_on_rootless_docker_a_closed_mount_is_refused_with_a_command_that_opens_it(
    tmp_path, cli, slurm
):
    program = f"""
from slurmbed import Cluster
with Cluster(1, slurm={slurm!r}, mounts=["my work"]) as c:
    c.run("srun sh -c 'id -un >\\"{HOME}/my work/who\\"'", check=True)
"""
    with own_machine.start(tmp_path) as machine:
        start = "PATH=$PATH:/usr/share/docker.io/contrib dockerd-rootless.sh >dockerd.log 2>&1"
        dockerd = subprocess.Popen(machine.argv(start))

        def answers():
            done = machine.run("slurmbed engine status", check=False)
            return done.stdout or NotYet((tmp_path / "dockerd.log").read_text()[-500:])

        assert wait_for("dockerd", answers, 120).startswith("rootless Docker")
        load_image(machine, cli, slurm)
        machine.run("mkdir 'my work'")
        refusal = machine.run("python -", program, check=False).stderr.splitlines()[-1]
        assert f"SpecError: user1 could not write to {HOME}/my work" in refusal
        machine.run(refusal.split("`")[1])
        machine.python(program)
        assert machine.run("cat 'my work/who' && rm 'my work/who'").stdout == "user1\n"
    dockerd.wait()


@pytest.mark.slow
@pytest.mark.parametrize("workdir", [None, "."])
def test_on_podman_each_light_node_has_its_own_folders(loaded, slurm, workdir):
    printed = loaded.python(f"""
from slurmbed import Cluster
with Cluster(2, light=True, slurm={slurm!r}, workdir={workdir!r}) as c:
    c.run("srun -N2 sh -c 'hostname | tee /tmp/mine /dev/shm/mine'", check=True)
    print(c.run("cat /tmp/mine /dev/shm/mine /etc/hostname", on="n1").stdout)
    c.reset()
    print(c.run("find /tmp /dev/shm -name mine", on="n2", check=True).stdout)
""")
    assert printed.split() == ["n1"] * 3
