"""A lone container with no network, in which Slurm's programs read a site at its full size."""

import contextlib
import json
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from slurmbed.base.errors import EngineError
from slurmbed.engine import discovery, inventory, watchdog
from slurmbed.engine.client import Engine
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.live import provision
from slurmbed.model.plan.container import CAPABILITIES, Container
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site.reader import DATABASE
from slurmbed.model.spec.model import Spec
from slurmbed.sites.controller.startup import Verdict, read_messages
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR, LIB, PYTHON, TINI

HOST = "bench"
# Emptied before each attempt.
SCRATCH = "/var/lib/bench"
# For the state that daemons save again and again. No file can be sent there.
MEMORY = "/var/lib/memory"

_SCRIPT, _EXAMINE, _SOURCES = "/attempt.sh", "/examine.py", "/sources"
# What runs on the bench cannot import the protocol, so it is told where slurmbed's programs are.
_WHERE = f"BENCH_LIB={LIB}"


class LoneController:
    def __init__(self, engine: Engine, container: str) -> None:
        self._engine, self._container = engine, container
        self._files: dict[str, File] = {}

    def attempt(
        self,
        files: Mapping[str, bytes],
        accepted: str,
        *argv: str,
        modes: Mapping[str, int] | None = None,
    ) -> Verdict:
        """Run a program until it ends, or prints a line that matches `accepted`."""
        output, errors = self._run(files, modes or {}, _SCRIPT, [_SCRIPT, accepted, *argv])
        said, _, verdict = output.rstrip().rpartition("\n")
        if verdict not in ("accepted", "refused"):
            raise EngineError(f"{argv[0]} could not be tried: {errors}{output}")
        return Verdict(verdict == "accepted", read_messages(said))

    def examine(self, files: Mapping[str, bytes], *question: str) -> Any:
        """Return what examine.py answers."""
        argv = ["env", _WHERE, PYTHON, "-I", _EXAMINE, *question]
        output, errors = self._run(files, {}, _EXAMINE, argv)
        if not output:
            raise EngineError(f"the site's files could not be examined: {errors}")
        return json.loads(output)

    def drive(
        self,
        files: Mapping[str, bytes],
        packages: Sequence[str],
        hear: Callable[[Any], None] | None = None,
    ) -> Any:
        """Run the first of some packages, which import no other of slurmbed's. Each line that it
        prints is JSON. `hear` gets the news, and the answer, which is an object, is returned."""
        sources = {
            f"{_SOURCES}/{name.replace('.', '/')}/{each.name}": each.read_bytes()
            for name in packages
            for each in resources.files(name).iterdir()
            if each.name.endswith(".py")
        }
        argv = ["env", _WHERE, f"PYTHONPATH={_SOURCES}", PYTHON, "-BSm", packages[0]]
        with self._started({**files, **sources}, {}, _SCRIPT, argv) as stream:
            for message in map(json.loads, _lines(stream)):
                if isinstance(message, dict):
                    return message
                if hear:
                    hear(message)
        errors = stream.errors.decode(errors="replace")
        raise EngineError(f"the controller could not be driven: {errors}")

    def _run(
        self, files: Mapping[str, bytes], modes: Mapping[str, int], ours: str, argv: list[str]
    ) -> tuple[str, str]:
        with self._started(files, modes, ours, argv) as stream:
            output = b"".join(_lines(stream)).decode(errors="replace")
        return output, stream.errors.decode(errors="replace")

    @contextlib.contextmanager
    def _started(
        self, files: Mapping[str, bytes], modes: Mapping[str, int], ours: str, argv: list[str]
    ) -> Iterator[ExecSocket]:
        wanted = {
            name if name.startswith("/") else f"{CONF_DIR}/{name}": File(
                content, modes.get(name, 0o600 if name == DATABASE else 0o755)
            )
            for name, content in files.items()
        }
        wanted[ours] = File(Path(__file__).with_name(ours[1:]).read_bytes(), 0o755)
        if changed := {
            path: file for path, file in wanted.items() if self._files.get(path) != file
        }:
            self._engine.put_files(self._container, changed)
            self._files |= changed
        stream = self._engine.exec_socket(self._container, argv)
        with contextlib.closing(stream), self._engine.doing(f"run {ours[1:]}"):
            yield stream


def _lines(stream: ExecSocket) -> Iterator[bytes]:
    line = bytearray()
    while received := stream.recv(1 << 16):
        for piece in received.splitlines(keepends=True):
            line += piece
            if piece.endswith(b"\n"):
                yield bytes(line)
                line.clear()
    if line:
        yield bytes(line)


@contextlib.contextmanager
def lone_controller(spec: Spec, engine_url: str | None) -> Iterator[LoneController]:
    """Start a container of the image that `spec` has for its release."""
    engine = discovery.connect(engine_url)
    plan = provision.settle(engine, make_plan(spec))
    image = provision.ensure_images(engine, plan)[spec.source]
    labels = inventory.new_labels(name := f"bench-{secrets.token_hex(6)}")
    bench_id = labels[inventory.ID]
    own = {inventory.HOST: HOST, inventory.ROLE: HOST, inventory.SLURM: spec.source}
    command = (TINI, "--", "sleep", "infinity")
    described = Container(
        image,
        HOST,
        command,
        labels=labels | own,
        capabilities=CAPABILITIES,
        tmpfs={MEMORY: "exec,mode=755"},
    )
    watchdog.watch(engine, bench_id)
    try:
        # What is left after a crash is found by its volumes.
        engine.create_volume(f"slurmbed.{bench_id}.bench", labels)
        container = engine.create_container(f"slurmbed.{name}.{HOST}", described)
        engine.control("start", container)
        yield LoneController(engine, container)
    finally:
        inventory.remove(engine, bench_id)
        watchdog.release(bench_id)
