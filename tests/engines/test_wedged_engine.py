"""Nothing waits on an engine that is wedged, and slurmbed's own requests cannot wedge one."""

import contextlib
import itertools
import os
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import relay as relays

from slurmbed import Cluster, EngineError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, health, images, inventory
from slurmbed.engine.labels import HOST, ID, NAME
from slurmbed.engine.private import PrivateEngine
from slurmbed.live import provision
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import Layer

NAMED = r"engine at unix://\S+ is wedged.*`sudo systemctl restart docker`"
HASTY = {"QUIET": 0.2, "INTERVAL": 0.5, "PATIENCE": 2.0, "SECOND_CHANCE": 0.0}


@pytest.fixture(scope="module")
def relay():
    with relays.start() as relay:
        yield relay


@pytest.fixture(scope="module")
def cluster(relay, slurm):
    with Cluster(1, slurm=slurm, engine=relay.url) as cluster:
        yield cluster


@pytest.fixture
def wedged(relay, monkeypatch):
    """A context in which the engine is wedged, and slurmbed soon says so."""

    @contextlib.contextmanager
    def context():
        relay.wedge()
        try:
            with monkeypatch.context() as patch:
                for name, seconds in HASTY.items():
                    patch.setattr(health, name, seconds)
                yield
        finally:
            relay.mend()

    return context


def await_file(cluster, name):
    cluster.run(f"until [ -e {name} ]; do sleep 0.05; done", check=True)


def test_commands_name_it_with_its_remedy_and_cannot_tell(relay, wedged, tmp_path):
    program = f"import slurmbed.engine.health as h; vars(h).update({HASTY}); "
    program += "import slurmbed.cli; slurmbed.cli.main()"

    def run(line):
        argv, env = [sys.executable, "-c", program, *line.split()], {"DOCKER_HOST": relay.url}
        return subprocess.run(argv, env=os.environ | env, cwd=tmp_path, capture_output=True)

    with wedged(), ThreadPoolExecutor() as pool:
        results = list(pool.map(run, ["ls", "doctor", "engine status", "run true"]))
    said = f"slurmbed: error: {health.wedged(relay.url)} {health.remedy(relay.url)}\n".encode()
    assert [(done.returncode, done.stderr) for done in results] == [(3, said)] * 4


def test_a_silent_command_ends_with_it_and_the_cluster_works_once_it_is_back(cluster, wedged):
    with ThreadPoolExecutor() as pool:
        command = pool.submit(cluster.run, "touch began; sleep 600", timeout=None)
        await_file(cluster, "began")
        with wedged(), pytest.raises(EngineError, match=NAMED):
            command.result()
    assert cluster.run("srun hostname").stdout == "n1\n"


def test_a_silent_command_goes_on_while_the_engine_answers(cluster, relay, monkeypatch):
    monkeypatch.setattr(health, "QUIET", 0.2)
    monkeypatch.setattr(health, "INTERVAL", 0.5)
    relay.log.clear()
    with ThreadPoolExecutor() as pool:
        command = pool.submit(await_file, cluster, "probed")

        def probed_twice():
            return None if relay.log.count(("answered", "/networks")) > 1 else NotYet("no probe")

        wait_for("two probes", probed_twice, 60)
        cluster.run("touch probed", check=True)
        command.result()


def test_a_silent_build_ends_with_it(relay, wedged, slurm):
    engine = discovery.connect(relay.url)
    below = provision.chain(provision.settle(engine, make_plan(Spec(slurm=slurm))), slurm)
    recipe = f"ARG BASE\nFROM $BASE\nRUN sleep 600 && : {secrets.token_hex()}\n"
    chain = [*below, Layer("silent", {"Dockerfile": recipe.encode()})]
    images.ensure(engine, below)
    relay.log.clear()

    def building():
        answered = (path for event, path in relay.log.copy() if event == "answered")
        return None if any("/build?" in path for path in answered) else NotYet("no build")

    with ThreadPoolExecutor() as pool:
        build = pool.submit(images.ensure, engine, chain)
        wait_for("the build to begin", building, 800)
        with wedged(), pytest.raises(EngineError, match=NAMED):
            build.result()


@pytest.mark.slow
def test_a_wrapper_ends_with_it(cluster, wedged):
    argv = [f"{cluster.wrappers()}/sinfo"]
    with wedged():
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120)
    assert done.returncode == 3 and "is wedged" in done.stderr and "systemctl" in done.stderr


def test_hosts_leave_their_network_one_at_a_time_whoever_removes_them(relay, slurm):
    cluster = Cluster(4, slurm=slurm, keep=True).start()
    try:
        cluster.publish(conf={"MaxArraySize": 5})
        engine = discovery.connect()
        found = engine.containers(f"{NAME}={cluster.name}")
        (sidecar,) = (each.id for each in found if HOST not in each.labels)
        joined = engine.api.inspect_network("none")["Containers"]
        assert (sidecar in joined) != engine.can_deadlock

        relay.log.clear()
        with ThreadPoolExecutor() as pool:
            removal = (discovery.connect(relay.url), found[0].labels[ID])
            other = f"inventory.remove(discovery.connect({relay.url!r}), {removal[1]!r})"
            program = f"from slurmbed.engine import discovery, inventory; input('\\n'); {other}"
            argv, pipe = [sys.executable, "-c", program], subprocess.PIPE
            with subprocess.Popen(argv, stdin=pipe, stdout=pipe) as process:
                process.stdout.readline()
                ours = pool.submit(inventory.remove, *removal)
                process.communicate(b"\n")
            ours.result()
    finally:
        cluster.stop()
    leaves = [1 if event == "asked" else -1 for event, path in relay.log if "/disconnect" in path]
    assert process.returncode == 0 and len(leaves) >= 2 * 6
    assert max(itertools.accumulate(leaves)) == 1


@pytest.mark.parametrize(
    ("url", "command"),
    [
        (PrivateEngine().url, "slurmbed engine stop"),
        ("unix:///run/user/1000/slurmbed/podman.sock", "slurmbed engine stop"),
        ("unix:///tmp/slurmbed-1000/podman.sock", "slurmbed engine stop"),
        ("unix:///var/run/docker.sock", "sudo systemctl restart docker"),
        ("unix:///run/user/1000/docker.sock", "systemctl --user restart docker"),
        ("unix:///run/user/1000/podman/podman.sock", "systemctl --user restart podman"),
        ("unix:///Users/me/.docker/run/docker.sock", "docker desktop restart"),
        ("ssh://far", "sudo systemctl restart docker"),
    ],
)
def test_each_engine_has_its_own_remedy(url, command):
    assert health.remedy(url).split("`")[1] == command
