"""Find the engine to use: the one that was named, else whichever answers, else one of our own."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from slurmbed.base.errors import EngineError
from slurmbed.engine import contexts, podman_service, private
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Unanswered, Wedged
from slurmbed.engine.podman_service import PodmanService
from slurmbed.engine.private import PrivateEngine

_SYSTEM_DOCKER, _SYSTEM_PODMAN = Path("/var/run/docker.sock"), Path("/run/podman/podman.sock")


def connect(url: str | None = None) -> Engine:
    """Return the engine at `url`, else one that answers, else a newly started one."""
    return find(url) or _at(PrivateEngine().start())


def find(url: str | None = None) -> Engine | None:
    """Return the engine that has the user's clusters, if there can be any.

    Podman's run on without its service, so this starts that. It starts no dockerd.
    """
    service = PodmanService()
    if (url or os.environ.get("DOCKER_HOST")) == service.url and podman_service.installed():
        service.start()
    if engine := answering(url):
        return engine
    if podman_service.installed() and private.obstacle() and not _private_only():
        return _at(service.start())
    return None


def answering(url: str | None = None) -> Engine | None:
    """Return an engine that answers, without starting anything. One that was named must answer."""
    if named := (url, "") if url else _named():
        try:
            (engine := _at(named[0])).ping()
        except Wedged:
            raise
        except Unanswered as error:
            raise Unanswered(error.problem, named[1]) if named[1] else error from None
        return engine
    for candidate in _candidates():
        if not os.path.exists(candidate.removeprefix("unix://")):
            continue
        try:
            (engine := _at(candidate)).ping()
        except Wedged:
            # It may have the user's clusters, so no other stands in for it.
            raise
        except EngineError:
            continue
        return engine
    return None


@cache
def _at(url: str) -> Engine:
    return Engine(url)


def _private_only() -> bool:
    return "SLURMBED_ENGINE_DIR" in os.environ


def _named() -> tuple[str, str] | None:
    """Return the address that the user has chosen, and what to do if it does not answer."""
    if url := os.environ.get("DOCKER_HOST"):
        return url, "Start it, or change or unset DOCKER_HOST."
    if _private_only():
        return None
    if context := contexts.current():
        advice = "Start it, or choose another with `docker context use` or DOCKER_CONTEXT."
        return context.url, f"It is that of the Docker context {context.name!r}. {advice}"
    if url := os.environ.get("CONTAINER_HOST"):
        return url, "Start it, or change or unset CONTAINER_HOST."
    return None


def _candidates() -> Iterator[str]:
    if _private_only():
        yield PrivateEngine().url
        return
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    for path in (_SYSTEM_DOCKER, Path.home() / ".docker/run/docker.sock", runtime / "docker.sock"):
        yield f"unix://{path}"
    yield PrivateEngine().url
    for path in (runtime / "podman/podman.sock", _SYSTEM_PODMAN):
        yield f"unix://{path}"
    if (service := PodmanService()).pid():
        yield service.url
