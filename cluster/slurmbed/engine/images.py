"""Build images on first use: once, under a lock, and with no need of a registry."""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from docker.errors import APIError, ImageNotFound

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.base.local_state import file_lock, state_dir
from slurmbed.engine import scripted
from slurmbed.engine.client import Engine, failure
from slurmbed.engine.private import SEARCH_PATH
from slurmbed_images.layers import Layer, tags

_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_TROUBLE = re.compile(r"^E: |\berror\b", re.IGNORECASE)
_STALE_HINT = (
    "The mirror's package lists are past their date. If it is a snapshot or an offline copy, "
    "set SLURMBED_STALE_MIRROR=1; signatures are still checked."
)


def ensure(engine: Engine, chain: Sequence[Layer]) -> str:
    """Build whichever layers the engine lacks, and return the finished image's tag."""
    names = tags(chain)
    if not exists(engine, names[-1]):
        below = None
        for layer, name in zip(chain, names, strict=True):
            if not exists(engine, name):
                with _lock(engine, name):
                    if not exists(engine, name):
                        _build(engine, layer, name, below or _root(engine, layer))
            below = name
    return names[-1]


def exists(engine: Engine, name: str) -> bool:
    with engine.doing("look for an image"):
        try:
            engine.api.inspect_image(name)
        except ImageNotFound:
            return False
    return True


def size(engine: Engine, name: str) -> int:
    with engine.doing("look at an image"):
        return int(engine.api.inspect_image(name)["Size"])


def tag(engine: Engine, image: str, name: str) -> None:
    with engine.doing("tag an image"):
        engine.api.tag(image, *name.split(":"), force=True)


def prune(engine: Engine, keep: Iterable[str]) -> list[str]:
    """Remove our cached layers, but for `keep` and those in use. Return the tags removed."""
    kept = set(keep)
    removed = []
    with engine.doing("remove old images"):
        for layer in ("top", "project", "database", "bridge", "debs", "packages", "base"):
            for image in engine.api.images(f"slurmbed-{layer}"):
                for name in set(image["RepoTags"]) - kept:
                    if name.startswith("slurmbed-") and _remove(engine, name):
                        removed.append(name)
    return removed


def _remove(engine: Engine, name: str) -> bool:
    try:
        engine.api.remove_image(name)
    except APIError as error:
        if error.status_code != 409:
            raise
        return False
    return True


@contextlib.contextmanager
def _lock(engine: Engine, name: str) -> Iterator[None]:
    key = hashlib.sha256(f"{engine.url} {name}".encode()).hexdigest()[:16]
    lock = file_lock(state_dir() / "locks" / key)
    try:
        lock.acquire(timeout=2)
    except TimeoutError:
        progress.say(f"waiting for another process to build {name}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _stale_mirror() -> bool:
    return os.environ.get("SLURMBED_STALE_MIRROR") == "1"


def _build(engine: Engine, layer: Layer, name: str, below: str) -> None:
    progress.say(f"building the {layer.name} layer ({name})")
    arguments = {key: os.environ[key] for key in _PROXIES if key in os.environ}
    arguments |= {**layer.args, "BASE": below, "STALE_MIRROR": str(int(_stale_mirror()))}
    action = f"build the {layer.name} layer"
    if scripted.SCRIPT in layer.files:
        env = {"STALE_MIRROR": arguments["STALE_MIRROR"]}
        with engine.doing(action), scripted.build(engine, layer, name, below, env) as output:
            _follow(action, output)
        return
    with engine.doing(action):
        events = engine.api.build(
            fileobj=io.BytesIO(layer.context()),
            custom_context=True,
            tag=name,
            buildargs=arguments,
            # A private engine has no bridge to the outside.
            network_mode="host",
            forcerm=True,
            decode=True,
            use_config_proxy=False,
        )
        _follow(action, events)


def _follow(action: str, events: Iterable[dict[str, Any]]) -> None:
    """Show a line of a long job's output now and then, and raise with its end if it fails."""
    lines: list[str] = []
    shown = time.monotonic()
    for event in events:
        text = event.get("stream") or event.get("status") or ""
        text = text.replace("\x1b[91m", "").replace("\x1b[0m", "")
        lines.extend(line for line in text.splitlines() if line.strip())
        if "error" in event:
            reason = "\n".join(
                [event["error"], *[*filter(_TROUBLE.search, lines[:-20])][-10:], *lines[-20:]]
            )
            hint = f"\n{_STALE_HINT}" if "is expired" in reason else ""
            raise EngineError(failure(action, reason) + hint)
        if lines and time.monotonic() - shown > 5:
            shown = time.monotonic()
            progress.say(f"  {lines[-1][:100]}")


def _root(engine: Engine, base: Layer) -> str:
    """Return a plain Debian image: one already there, else bootstrapped, else pulled."""
    suite, mirror = base.args["SUITE"], base.args["MIRROR"]
    official, own = f"debian:{suite}-slim", f"slurmbed-root:{suite}"
    for name in (own, official, f"debian:{suite}"):
        if exists(engine, name):
            return name
    if mmdebstrap := shutil.which("mmdebstrap", path=SEARCH_PATH):
        _bootstrap(engine, mmdebstrap, suite, mirror, own)
        return own
    progress.say(f"pulling {official}")
    action = f"pull {official} (with mmdebstrap installed, no registry is needed)"
    with engine.doing(action):
        _follow(action, engine.api.pull(official, stream=True, decode=True))
    return official


def _bootstrap(engine: Engine, mmdebstrap: str, suite: str, mirror: str, name: str) -> None:
    progress.say(f"making a Debian {suite} image with mmdebstrap")
    argv = [mmdebstrap, "--variant=minbase", "--format=tar"]
    if mirror.startswith("https:"):
        argv.append("--include=ca-certificates")
    if _stale_mirror():
        argv.append('--aptopt=Acquire::Check-Valid-Until "false"')
        argv.append('--customize-hook=rm "$1/etc/apt/apt.conf.d/99mmdebstrap"')
    argv += [suite, "-", *([mirror] if mirror else [])]
    action = f"make a Debian {suite} image"
    with tempfile.TemporaryFile() as tar, tempfile.TemporaryFile("w+", errors="replace") as log:
        # In a session of its own it outlives a kill of ours, and so unmounts what it mounted.
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=tar, stderr=log, start_new_session=True
        )
        if process.wait():
            log.seek(0)
            _follow(action, [{"stream": log.read(), "error": "mmdebstrap failed"}])
        tar.seek(0)
        repository, version = name.split(":")
        with engine.doing(action):
            reply = engine.api.import_image_from_data(tar, repository=repository, tag=version)
        _follow(action, map(json.loads, reply.splitlines()))
