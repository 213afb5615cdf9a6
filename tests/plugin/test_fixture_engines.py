"""Workers spread over two engines, and engines at tcp:// and ssh:// addresses."""

import contextlib
import os
import shutil
import socket
import socketserver
import threading

import pytest

from slurmbed import Cluster, EngineError
from slurmbed.engine import discovery
from slurmbed.engine.private import PrivateEngine
from slurmbed.live import provision
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec

WHERE = """
import os, pytest
from slurmbed.engine import discovery, inventory

@pytest.mark.parametrize("each", range(2))
def test_where(slurm_cluster, each):
    assert slurm_cluster.run("srun hostname").stdout == "n1\\n"
    (folder,) = (
        engine.raw_info()["DockerRootDir"]
        for engine in map(discovery.connect, ENGINES)
        if slurm_cluster.name in [entry.name for entry in inventory.clusters(engine)]
    )
    with open("where", "a") as file:
        print(os.environ["PYTEST_XDIST_WORKER"], folder, file=file)
"""


@pytest.fixture(scope="module")
def second(tmp_path_factory, slurm):
    """Another engine. It is given the first one's image, which is quicker than a build."""
    first, private = discovery.connect(), PrivateEngine(tmp_path_factory.mktemp("engine"))
    spec = Spec(slurm=slurm)
    image = provision.ensure_images(first, make_plan(spec))[slurm]
    try:
        engine = discovery.connect(private.start())
        list(engine.api.load_image(first.api.get_image(image)))
        yield engine
    finally:
        private.stop()
        shutil.rmtree(private.folder, ignore_errors=True)


@pytest.fixture
def over_tcp(second):
    """The second engine's address on loopback."""

    def carry(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve(client, *_):
        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(second.url.removeprefix("unix://"))
            threading.Thread(target=carry, args=(client, engine), daemon=True).start()
            carry(engine, client)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        yield f"tcp://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_workers_are_spread_over_the_engines(project, second, over_tcp):
    project.engines.append(second)
    project.pytester.makepyfile(f"ENGINES = {[each.url for each in project.engines]}{WHERE}")
    engines = f"--slurmbed-engines={project.engines[0].url},{over_tcp}"
    project.run("-n2", "--dist=each", engines).assert_outcomes(passed=4)
    folders = [engine.raw_info()["DockerRootDir"] for engine in project.engines]
    assert set(project.lines("where")) == {f"gw0 {folders[0]}", f"gw1 {folders[1]}"}
    assert not project.remains()


@pytest.mark.slow
def test_an_engine_is_reached_through_openssh(project, second, slurm, ssh_into):
    """The other machine is a cluster's host, with the second engine's socket mounted."""
    project.engines.append(second)
    project.pytester.makepyfile(f"ENGINES = {[each.url for each in project.engines]}{WHERE}")
    folder, name = os.path.split(second.url.removeprefix("unix://"))
    with Cluster(1, slurm=slurm, mounts=[{"source": folder, "target": "/mnt"}]) as remote:
        ssh_into(remote)
        engines = f"--slurmbed-engines=ssh://root@submit/mnt/{name}"
        project.run("-n1", engines).assert_outcomes(passed=2)
        with pytest.raises(EngineError, match=r"(?s)ssh://stranger@submit.*Permission denied"):
            discovery.connect("ssh://stranger@submit")
    assert set(project.lines("where")) == {f"gw0 {second.raw_info()['DockerRootDir']}"}
    assert not project.remains()
