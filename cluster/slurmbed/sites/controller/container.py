"""A container with no network, in which Slurm's programs read a site at its full size.

One agent runs in it from start to end. Each call is a line of JSON on the agent's input, and each
reply a line on its output.
"""

import base64
import contextlib
import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from importlib import resources
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any, ParamSpec, TypeVar, cast

from slurmbed import slurm_text
from slurmbed.base.errors import EngineError, SlurmbedError
from slurmbed.engine import discovery, inventory, labels, swarm, watchdog
from slurmbed.engine.client import Engine
from slurmbed.engine.exec_socket import ExecSocket
from slurmbed.live import provision
from slurmbed.model.plan.container import CAPABILITIES, Container
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site.reader import DATABASE
from slurmbed.model.spec.model import Spec
from slurmbed.sites.controller import agent
from slurmbed.sites.controller.agent import daemons, system
from slurmbed.sites.controller.agent.places import HOST, MEMORY
from slurmbed.sites.controller.startup import Startup, read_messages
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR, PYTHON, TINI

P = ParamSpec("P")
R = TypeVar("R")

_SOURCES = "/sources"
_ROLE = "lone-controller"
_CHUNK = 1 << 16


class StepFailed(SlurmbedError):
    """A daemon in a lone controller did not start, refused a command, or stopped answering.

    It is `of_site` if the site's scripts or settings made Slurm crash or hang.
    """

    def __init__(self, controller: "LoneController", why: str, *, of_site: bool = False) -> None:
        super().__init__(why)
        self.controller, self.of_site = controller, of_site


class LoneController:
    """`on_progress` gets what a step reports while it runs."""

    def __init__(self, engine: Engine, stream: ExecSocket) -> None:
        self._engine, self._stream = engine, stream
        self._files: dict[str, tuple[bytes, int]] = {}
        # Held from a request until its answer, so that no call reads the answer to another.
        self._busy = threading.Lock()
        self.on_progress: Callable[[float], None] = lambda _: None

    def call(self, step: Callable[P, R], *arguments: P.args, **keywords: P.kwargs) -> R:
        """Run a function in the container. Its arguments and its result travel as JSON."""
        name = f"{step.__module__}:{step.__name__}"
        request = f"{json.dumps([name, arguments, keywords])}\n".encode()
        if not self._busy.acquire(blocking=False):
            raise EngineError(f"cannot run {name}: a lone controller has not ended its last step")
        for reply in self._replies(name, request):
            if "progress" in reply:
                self.on_progress(reply["progress"])
                continue
            self._busy.release()
            if "failure" in reply:
                raise StepFailed(self, reply["failure"], of_site=reply["of_site"])
            return cast(R, reply["result"])
        cause = self._stream.errors.decode(errors="replace") or "it may have run out of memory"
        raise EngineError(f"a lone controller's agent ended in {name}: {cause}")

    def write(self, files: Mapping[str, bytes], modes: Mapping[str, int] | None = None) -> None:
        """Write the files that have changed. A relative name is in Slurm's folder."""
        modes, changed = {DATABASE: 0o600, **(modes or {})}, {}
        for name, content in files.items():
            path, mode = str(PurePosixPath(CONF_DIR, name)), modes.get(name, 0o755)
            if self._files.get(path) != (content, mode):
                self._files[path] = content, mode
                changed[path] = base64.b64encode(content).decode(), mode
        self.call(system.write_files, changed)

    def try_start(self, success: str, *argv: str) -> Startup:
        """Run a program until it ends, or prints a line that matches `success`."""
        result = self.call(daemons.try_start, argv, success)
        messages = read_messages(result["output"])
        if result.get("hung"):
            return Startup.hang(argv[0], messages)
        if signal := result.get("crashed"):
            return Startup.crash(argv[0], signal, messages)
        return Startup(result["accepted"], messages)

    def _replies(self, name: str, request: bytes) -> Iterator[dict[str, Any]]:
        """Send a request, and yield the replies until the agent ends."""
        unread = bytearray()
        ended = contextlib.suppress(BrokenPipeError, ConnectionResetError)
        with self._engine.doing(f"run {name} in a lone controller"), ended:
            for start in range(0, len(request), _CHUNK):
                self._stream.sendall(request[start : start + _CHUNK])
            while received := self._stream.recv(_CHUNK):
                unread += received
                if b"\n" in received:
                    *lines, unread = unread.split(b"\n")
                    yield from map(json.loads, lines)


def supply_image(spec: Spec, engine: Engine, builder: Engine) -> str:
    """Return the name of `spec`'s image on `engine`. If it is missing, `builder` makes it."""
    plan = provision.settle(builder, make_plan(spec))
    image = provision.ensure_images(builder, plan)[spec.source]
    swarm.copy_images(builder, engine, [image])
    return image


@contextlib.contextmanager
def lone_controller(
    spec: Spec, engine_url: str | None, *packages: ModuleType, builder: Engine | None = None
) -> Iterator[LoneController]:
    """Start a container of `spec`'s image, whose steps are the agent's and those of `packages`."""
    engine = discovery.connect(engine_url)
    owned = inventory.new_labels(name := f"{_ROLE}-{secrets.token_hex(6)}")
    cluster_id = owned[labels.ID]
    described = Container(
        supply_image(spec, engine, builder or engine),
        HOST,
        (TINI, "--", "sleep", "infinity"),
        files=_sources(agent, slurm_text, *packages),
        labels=owned | {labels.HOST: HOST, labels.ROLE: _ROLE, labels.SLURM: spec.source},
        capabilities=CAPABILITIES,
        tmpfs={str(MEMORY): "exec,mode=755"},
    )
    watchdog.watch(engine, cluster_id)
    try:
        # What is left after a crash is found by its volumes.
        engine.create_volume(f"slurmbed.{cluster_id}.{_ROLE}", owned)
        container = engine.create_container(f"slurmbed.{name}", described)
        engine.control("start", container)
        stream = engine.exec_socket(container, [PYTHON, "-BIS", _SOURCES])
        with contextlib.closing(stream):
            controller = LoneController(engine, stream)
            controller.call(daemons.boot)
            yield controller
    finally:
        inventory.remove(engine, cluster_id)
        watchdog.release(cluster_id)


def _sources(*packages: ModuleType) -> dict[str, File]:
    """Return a folder that Python runs as the agent."""
    found = {
        f"{package.__name__.replace('.', '/')}/{file.name}": file
        for package in packages
        for file in resources.files(package).iterdir()
        if file.name.endswith(".py")
    }
    found["__main__.py"] = resources.files(agent) / "__main__.py"
    found["slurmbed_images/protocol.py"] = resources.files("slurmbed_images") / "protocol.py"
    return {f"{_SOURCES}/{name}": File(file.read_bytes()) for name, file in found.items()}
