"""Find the engine to use: whichever answers, else a private one."""

import os
from functools import cache
from pathlib import Path

from docker.context import ContextAPI
from docker.errors import DockerException

from slurmbed.base.errors import EngineError
from slurmbed.engine.client import Engine
from slurmbed.engine.private import PrivateEngine


def connect(url: str | None = None) -> Engine:
    """Return the engine at `url`, else one that answers, else a newly started private one."""
    return find(url) or _at(PrivateEngine().start())


def find(url: str | None = None) -> Engine | None:
    """Return an engine that answers, without starting one. One that was named must answer."""
    if named := url or os.environ.get("DOCKER_HOST"):
        engine = _at(named)
        engine.ping()
        return engine
    for candidate in _candidates():
        if candidate.startswith("unix://") and not os.path.exists(candidate[len("unix://") :]):
            continue
        try:
            engine = _at(candidate)
            engine.ping()
        except EngineError:
            continue
        return engine
    return None


@cache
def _at(url: str) -> Engine:
    return Engine(url)


def _candidates() -> list[str]:
    private = PrivateEngine().url
    if "SLURMBED_ENGINE_DIR" in os.environ:
        return [private]
    sockets = [Path("/var/run/docker.sock"), Path.home() / ".docker/run/docker.sock"]
    if runtime_dir := os.environ.get("XDG_RUNTIME_DIR"):
        sockets.append(Path(runtime_dir, "docker.sock"))
    return [*_context_hosts(), *(f"unix://{path}" for path in sockets), private]


def _context_hosts() -> list[str]:
    try:
        context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    except (DockerException, OSError, ValueError):
        return []
    return [context.Host] if context and context.name != "default" and context.Host else []
