"""Build images on first use: once, under a lock, and with no need of a registry."""

import contextlib
import hashlib
import io
import os
import re
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from docker.errors import APIError

from slurmbed.base import progress
from slurmbed.base.disk import LOCAL
from slurmbed.base.errors import EngineError, SpecError
from slurmbed.base.local_state import file_lock, state_dir
from slurmbed.base.writing import Writer
from slurmbed.engine import registry, root_image, scripted
from slurmbed.engine.build_events import dropping_leftovers, follow
from slurmbed.engine.client import Engine
from slurmbed.engine.health import SLICE
from slurmbed.model.plan.container import Container
from slurmbed_images.layers import Layer, tags

# Podman puts a registry before each name.
_OURS = re.compile(r"(?:localhost/|docker\.io/library/)?(slurmbed-[a-z]+:[0-9a-f]{16})")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def ensure(engine: Engine, chain: Sequence[Layer]) -> str:
    """Build whichever layers the engine lacks, and return the finished image's tag."""
    *lower, layer = chain
    if not exists(engine, name := tags(chain)[-1]):
        with _lock(engine, name):
            if not exists(engine, name):
                below = ensure(engine, lower) if lower else _root(engine, layer)
                spare = below if lower and not lower[-1].useful_alone else None
                with _removing_on_failure(engine, spare):
                    beside = {key: ensure(engine, side) for key, side in layer.beside.items()}
                    with _turn_to_build(engine):
                        _build(engine, layer, name, {**beside, "BASE": below})
    return name


def obtain(engine: Engine, name: str) -> tuple[str, list[str]]:
    """Return the id and the variables of a user's image, which is pulled if it is not there."""
    if not exists(engine, name):
        registry.pull(engine, name, f"find the image {name} on the engine, or pull it")
    image = _inspect(engine, name)
    if (kind := f"{image['Os']}/{image['Architecture']}") != (
        runs := f"linux/{engine.architecture()}"
    ):
        raise EngineError(f"the image {name} is for {kind}, but the engine runs {runs}")
    return image["Id"], (image.get("Config") or {}).get("Env") or []


def read(engine: Engine, name: str, path: str) -> tuple[str, bytes]:
    """Return an image's id, and a small file in it. An id stands for the same content for ever."""
    image = _id(engine, name)
    copy = state_dir() / "images" / hashlib.sha256(f"{image} {path}".encode()).hexdigest()
    if not copy.exists():
        with _lock(engine, name):
            container = f"slurmbed-read.{copy.name[:16]}"
            with engine.temporary(container, Container(image, command=("true",))):
                (content,) = engine.get_files(container, path).values()
            copy.parent.mkdir(parents=True, exist_ok=True)
            (part := copy.with_suffix(".part")).write_bytes(content)
            part.replace(copy)
    return image, copy.read_bytes()


def exists(engine: Engine, name: str) -> bool:
    return engine.image(name) is not None


def size(engine: Engine, name: str) -> int:
    return int(_inspect(engine, name)["Size"])


def tag(engine: Engine, image: str, name: str) -> None:
    with engine.doing("tag an image"):
        engine.api.tag(image, *name.split(":"), force=True)


def save(engine: Engine, chains: Iterable[Sequence[Layer]], path: Path) -> list[str]:
    """Write finished images to a file, with the layers that a change would build on."""
    wanted = {name for chain in chains for name in tags(chain) if exists(engine, name)}
    # The chain for a user's image starts above the layers that adopt it.
    with engine.doing("look at an image"):
        below = [step["Tags"] or [] for name in wanted for step in engine.api.history(name)]
    names = sorted(wanted | {name for step in below for name in _ours(step)})
    Writer(LOCAL).write(str(path), engine.save_images(names), 0o666)
    return names


def load(engine: Engine, path: Path) -> list[str]:
    """Read what `save` wrote, and return the images' names."""
    if not tarfile.is_tarfile(path):
        raise SpecError(f"{path} is no archive of images; `slurmbed engine save` makes one")
    action = f"load images from {path}"
    with path.open("rb") as file, engine.doing(action):
        follow(action, events := list(engine.api.load_image(file, quiet=True)))
    said = "".join(event.get("stream", "") for event in events)
    # Podman names them all on one line.
    return [name for line in re.findall(r"Loaded image: (\S+)", said) for name in line.split(",")]


def prune(engine: Engine, keep: Iterable[str]) -> list[str]:
    """Remove our cached layers, but for `keep` and those in use. Return the tags removed."""
    kept = set(keep)
    removed = []
    with engine.doing("remove old images"):
        # The newest first, so that each goes before those that it stands on.
        for image in sorted(engine.api.images(), key=lambda image: -image["Created"]):
            for name, full_name in _ours(image["RepoTags"]).items():
                if name not in kept and _remove(engine, full_name):
                    removed.append(name)
    return removed


def _ours(names: Iterable[str] | None) -> dict[str, str]:
    """Return those that are slurmbed's, each as the engine has it under the name that we gave."""
    return {found[1]: found[0] for found in map(_OURS.fullmatch, names or ()) if found}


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
        engine.health.persist(lambda: lock.acquire(timeout=SLICE), None)
    try:
        yield
    finally:
        lock.release()


def _turn_to_build(engine: Engine) -> contextlib.AbstractContextManager[None]:
    """Two builds at once could deadlock some engines: see `network_turns`."""
    return _lock(engine, "its image") if engine.can_deadlock else contextlib.nullcontext()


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
    env = {"STALE_MIRROR": str(int(root_image.stale_mirror()))}
    action = f"build the {layer.name} layer"
    if scripted.SCRIPT in layer.files:
        with engine.doing(action):
            scripted.build(engine, layer, name, images["BASE"], env)
        return
    # Podman would look for some names in a registry, though it has the image.
    images = {key: _id(engine, image) for key, image in images.items()}
    proxies = {key: os.environ[key] for key in _PROXIES if key in os.environ}
    with engine.doing(action):
        events = engine.api.build(
            fileobj=io.BytesIO(layer.context()),
            custom_context=True,
            tag=name,
            buildargs={**proxies, **layer.args, **images, **env},
            # A private engine has no bridge to the outside.
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
            use_config_proxy=False,
        )
        follow(action, dropping_leftovers(engine, events))


def _root(engine: Engine, base: Layer) -> str:
    """Return the image that a first layer names, or a Debian."""
    if "BASE" in base.args:
        return base.args["BASE"]
    suite, mirror = base.args["SUITE"], base.args["MIRROR"]
    root = root_image.obtain(engine, suite, mirror)
    if mirror.lower().startswith("https:"):
        return ensure(engine, [root_image.trusting(_id(engine, root))])
    return root


def _id(engine: Engine, name: str) -> str:
    return str(_inspect(engine, name)["Id"])


def _inspect(engine: Engine, name: str) -> dict[str, Any]:
    with engine.doing("look at an image"):
        return dict(engine.api.inspect_image(name))
