"""An engine that one check has to itself, so that all it holds is that check's doing."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery
from slurmbed.engine.client import Engine
from slurmbed.engine.private import PrivateEngine
from slurmbed.live import provision
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec
from slurmbed_images.layers import tags

_DOCKERS = ("bridge", "host", "none")


class Testbench:
    __test__ = False

    def __init__(self, folder: Path) -> None:
        self.private = PrivateEngine(folder)
        self.engine = Engine(self.private.url)
        self.env = {key: value for key, value in os.environ.items() if key != "DOCKER_HOST"}
        self.env["SLURMBED_ENGINE_DIR"] = str(folder)
        self.layers = tags(provision.chain(make_plan(Spec()), Spec().source))

    @contextlib.contextmanager
    def running(self) -> Iterator["Testbench"]:
        """Start the engine, with a copy of the default image."""
        source = discovery.connect()
        provision.ensure_images(source, make_plan(Spec()))
        self.private.start()
        try:
            url, names = f"{source.api.base_url}/images/get", {"names": self.layers}
            with source.api.get(url, params=names, stream=True) as saved:
                list(self.engine.api.load_image(saved.iter_content(1 << 20)))
            yield self
        finally:
            self.private.stop()

    def start(self, *argv: str) -> "subprocess.Popen[str]":
        """Start `slurmbed` in a process group of its own, as a shell does."""
        return subprocess.Popen(
            [sys.executable, "-m", "slurmbed", *argv],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )

    def finish(self, process: "subprocess.Popen[str]") -> "subprocess.CompletedProcess[str]":
        output, errors = process.communicate(timeout=300)
        assert "Traceback" not in errors and "internal error" not in errors, errors
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def step(self, *options: str) -> None:
        """Boot, run a step on three nodes, and remove the cluster."""
        done = self.finish(self.start("run", *options, "--", "srun", "-N3", "hostname"))
        assert (done.returncode, sorted(done.stdout.split())) == (0, ["n1", "n2", "n3"]), done

    def leftovers(self) -> list[str]:
        api = self.engine.api
        return [
            *(f"container {each['Names']}" for each in api.containers(all=True)),
            *(f"network {each['Name']}" for each in api.networks() if each["Name"] not in _DOCKERS),
            *(f"volume {each['Name']}" for each in api.volumes()["Volumes"] or ()),
            *self._processes(),
        ]

    def assert_clean(self) -> None:
        wait_for("a clean engine", lambda: NotYet(str(x)) if (x := self.leftovers()) else None, 30)

    def _processes(self) -> Iterator[str]:
        """Watchdogs and container shims name the engine's socket folder in their arguments."""
        mark = os.path.dirname(self.private.url.removeprefix("unix://"))
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                argv = path.read_text(errors="replace").split("\0")
                if Path(argv[0]).name not in ("dockerd", "containerd") and mark in " ".join(argv):
                    yield f"process {' '.join(argv)}"
