"""Real engines on machines made of namespaces, which share nothing but a cable and the kernel.

Each has its own network, processes, mounts and name. This machine's network is left as it is.
"""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

from slurmbed.base import parallel
from slurmbed.base.errors import EngineError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery, images, swarm
from slurmbed.engine.client import Engine
from slurmbed.live import provision
from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan

# Where both machines have one folder, as they would a site's NFS.
NFS = "/mnt"
ROOT = () if os.geteuid() == 0 else ("sudo", "-n")
_ENV = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}


def as_root(*argv):
    return subprocess.run([*ROOT, *map(str, argv)], env=_ENV, check=True, timeout=120)


def _hold(*argv, **options):
    """Start a program that ends when its input does, and so with this process at the latest."""
    process = subprocess.Popen(
        [*ROOT, *map(str, argv)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_ENV, **options
    )
    return process, process.stdout.readline().decode().strip()


class Machine:
    def __init__(self, folder, number):
        self.folder, self.name = folder / str(number), f"{folder.name}-{number}"
        self.address = f"198.51.100.{number}"
        self.url = f"unix://{self.folder}/door/docker.sock"
        for part in ("door", "disk"):
            (self.folder / part).mkdir(parents=True)
        # The cable and the disk outlast a cut of the power. Only this machine has the disk mounted.
        line = 'mount -t tmpfs disk "$0" && echo $$ && exec cat'
        apart = ("unshare", "--net", "--mount", "sh", "-c", line, self.folder / "disk")
        self._hardware, self.pid = _hold(*apart)
        self._power = None
        self.ip("link", "set", "lo", "up")

    @property
    def engine(self):
        return Engine(self.url)

    def ip(self, *argv):
        as_root("nsenter", "-t", self.pid, "--net", "ip", *argv)

    def boot(self):
        settings = {
            "hosts": ["unix:///run/door/docker.sock"],
            "group": str(os.getgid()),
            "data-root": "/run/disk",
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "cgroup-parent": f"/{self.name}",
            "bridge": "none",
            "log-level": "warn",
        }
        (self.folder / "door/daemon.json").write_text(json.dumps(settings))
        inside = ("unshare", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child")
        script = Path(__file__).resolve().with_suffix(".sh")
        argv = [
            "nsenter",
            "-t",
            self.pid,
            "--net",
            "--mount",
            *inside,
            "sh",
            script,
            self.folder,
            self.name,
        ]
        with (self.folder / "log").open("ab") as log:
            self._power, _ = _hold(*argv, NFS, stderr=log, start_new_session=True)

        def answers():
            try:
                return self.engine.ping()
            except EngineError:
                return NotYet((self.folder / "log").read_text()[-2000:])

        wait_for(f"the engine of {self.name}", answers, 120)

    def signal_engine(self, name):
        self._power.stdin.write(f"{name}\n".encode())
        self._power.stdin.flush()

    def cut_power(self):
        """End the engine and all its containers at once."""
        if power := self._power:
            power.communicate(timeout=120)
            self._power = None

    def scrap(self):
        self.cut_power()
        self._hardware.communicate(timeout=120)
        cgroups = Path("/sys/fs/cgroup")
        if left := {each.resolve() for at in ("", "*/") for each in cgroups.glob(at + self.name)}:
            as_root("find", *left, "-type", "d", "-delete")


@contextlib.contextmanager
def machines():
    """Yield two machines with a cable between them. Their engines run, and are in no swarm."""
    folder = Path(tempfile.mkdtemp(prefix="slurmbed-", dir="/var/tmp"))
    (folder / "nfs").mkdir()
    with contextlib.ExitStack() as stack:
        stack.callback(as_root, "rm", "-rf", "--one-file-system", folder)
        pair = [Machine(folder, number) for number in (1, 2)]
        for machine in pair:
            stack.callback(machine.scrap)
        pair[0].ip("link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", pair[1].pid)
        for machine in pair:
            machine.ip("address", "add", f"{machine.address}/24", "dev", "eth0")
            machine.ip("link", "set", "eth0", "up")
        parallel.each(Machine.boot, pair)
        yield pair


def stock(machine, **options):
    """Give a machine, which can reach no mirror, the images that a cluster would build."""
    own, plan = discovery.connect(), make_plan(loading.load(options))
    names = [*provision.ensure_images(own, plan).values(), images.ensure(own, provision.gateway())]
    swarm.copy_images(own, machine.engine, names)


def form_swarm(manager, worker):
    api = manager.engine.api
    api.init_swarm(advertise_addr=manager.address)
    token = api.inspect_swarm()["JoinTokens"]["Worker"]
    worker.engine.api.join_swarm([manager.address], token, advertise_addr=worker.address)
