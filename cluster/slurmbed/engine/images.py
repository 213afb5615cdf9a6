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
from slurmbed.model.plan.container import Container
from slurmbed_images.layers import Layer, tags

_Event = dict[str, Any]

_OURS = re.compile(r"slurmbed-[a-z]+:[0-9a-f]{16}")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_TROUBLE = re.compile(r"^E: |\berror\b", re.IGNORECASE)
_BUILDERS_OWN = re.compile(r"Step \d+/\d+ : | ---> |Removing intermediate container ")
_STALE_HINT = (
    "The mirror's package lists are past their date. If it is a snapshot or an offline copy, "
    "set SLURMBED_STALE_MIRROR=1; signatures are still checked."
)


def ensure(engine: Engine, chain: Sequence[Layer]) -> str:
    """Build whichever layers the engine lacks, and return the finished image's tag."""
    names = tags(chain)
    if not exists(engine, names[-1]):
        below, spare = chain[0].args.get("BASE"), None
        for layer, name in zip(chain, names, strict=True):
            if not exists(engine, name):
                beside = {key: ensure(engine, side) for key, side in layer.beside.items()}
                with _lock(engine, name), _removing_on_failure(engine, spare):
                    if not exists(engine, name):
                        _build(
                            engine, layer, name, beside | {"BASE": below or _root(engine, layer)}
                        )
            below, spare = name, None if layer.useful_alone else name
    return names[-1]


def obtain(engine: Engine, name: str) -> tuple[str, list[str]]:
    """Return the id and the variables of a user's image, which is pulled if it is not there."""
    if not exists(engine, name):
        _pull(engine, name, f"find the image {name} on the engine, or pull it")
    with engine.doing("look at an image"):
        image, own = engine.api.inspect_image(name), engine.api.version()
    if (kind := f"{image['Os']}/{image['Architecture']}") != (runs := f"linux/{own['Arch']}"):
        raise EngineError(f"the image {name} is for {kind}, but the engine runs {runs}")
    return image["Id"], (image.get("Config") or {}).get("Env") or []


def read(engine: Engine, name: str, path: str) -> tuple[str, bytes]:
    """Return an image's id, and a small file in it. An id stands for the same content for ever."""
    with engine.doing("look at an image"):
        image = str(engine.api.inspect_image(name)["Id"])
    copy = state_dir() / "images" / hashlib.sha256(f"{image} {path}".encode()).hexdigest()
    if not copy.exists():
        with _lock(engine, name):
            container = f"slurmbed-read.{copy.name[:16]}"
            engine.remove_container(container)
            try:
                engine.create_container(container, Container(image, command=("true",)))
                (content,) = engine.get_files(container, path).values()
            finally:
                engine.remove_container(container)
            copy.parent.mkdir(parents=True, exist_ok=True)
            (part := copy.with_suffix(".part")).write_bytes(content)
            part.replace(copy)
    return image, copy.read_bytes()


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
        # The newest first, so that each goes before those that it stands on.
        for image in sorted(engine.api.images(), key=lambda each: -each["Created"]):
            for name in set(image["RepoTags"] or ()) - kept:
                if _OURS.fullmatch(name) and _remove(engine, name):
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


@contextlib.contextmanager
def _removing_on_failure(engine: Engine, name: str | None) -> Iterator[None]:
    try:
        yield
    except EngineError:
        if name:
            with contextlib.suppress(EngineError), engine.doing("remove an image"):
                _remove(engine, name)
        raise


def _build(engine: Engine, layer: Layer, name: str, images: dict[str, str]) -> None:
    progress.say(f"building the {layer.name} layer ({name})")
    env = {"STALE_MIRROR": str(int(_stale_mirror()))}
    action = f"build the {layer.name} layer"
    if scripted.SCRIPT in layer.files:
        with engine.doing(action), scripted.build(engine, layer, name, images["BASE"], env) as out:
            _follow(action, out)
        return
    proxies = {key: os.environ[key] for key in _PROXIES if key in os.environ}
    with engine.doing(action):
        events = engine.api.build(
            fileobj=io.BytesIO(layer.context()),
            custom_context=True,
            tag=name,
            buildargs={**proxies, **layer.args, **images, **env},
            # A private engine has no bridge to the outside.
            network_mode="host",
            forcerm=True,
            decode=True,
            use_config_proxy=False,
        )
        _follow(action, _dropping_leftovers(engine, events))


def _dropping_leftovers(engine: Engine, events: Iterable[_Event]) -> Iterator[_Event]:
    """Pass a build's events on. If it fails, remove the images of the steps that went well."""
    last, copied = None, False
    for event in events:
        text = event.get("stream", "")
        if step := re.match(r"Step \d+/\d+ : (\w+)", text):
            copied = step[1] != "FROM"
        elif made := re.fullmatch(r" ---> ([0-9a-f]{12})\n", text):
            last = made[1] if copied else None
        if "error" in event and last:
            with contextlib.suppress(APIError):
                engine.api.remove_image(last)
        yield event


def _follow(action: str, events: Iterable[_Event]) -> None:
    """Show a line of a long job's output now and then, and raise with its end if it fails."""
    lines: list[str] = []
    shown = time.monotonic()
    for event in events:
        text = event.get("stream") or event.get("status") or ""
        text = text.replace("\x1b[91m", "").replace("\x1b[0m", "")
        lines.extend(line for line in text.splitlines() if line.strip())
        if "error" in event:
            said = [line for line in lines if not _BUILDERS_OWN.match(line)]
            # A script's last word is the cause, and what came before it the evidence.
            cause = said.pop()[3:] if said and said[-1].startswith("E: ") else event["error"]
            reason = "\n".join([cause, *[*filter(_TROUBLE.search, said[:-20])][-10:], *said[-20:]])
            hint = f"\n{_STALE_HINT}" if "is expired" in reason else ""
            raise EngineError(failure(action, reason) + hint)
        if lines and time.monotonic() - shown > 5 and not _BUILDERS_OWN.match(lines[-1]):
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
    _pull(engine, official, f"pull {official} (with mmdebstrap installed, no registry is needed)")
    return official


def _pull(engine: Engine, name: str, action: str) -> None:
    progress.say(f"pulling {name}")
    with engine.doing(action):
        _follow(action, engine.api.pull(name, stream=True, decode=True))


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
