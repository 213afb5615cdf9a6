"""The Debian that a first layer is built on: found, made by mmdebstrap, or pulled."""

import hashlib
import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import certifi

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.engine import registry
from slurmbed.engine.build_events import follow
from slurmbed.engine.client import Engine
from slurmbed.engine.daemon import SEARCH_PATH
from slurmbed.engine.errors import Unanswered
from slurmbed_images import layers
from slurmbed_images.layers import Layer

# Where Debian's name for an architecture is not the engine's.
_DEBIAN = {"386": "i386", "arm": "armhf", "mips64le": "mips64el", "ppc64le": "ppc64el"}


def stale_mirror() -> bool:
    return os.environ.get("SLURMBED_STALE_MIRROR") == "1"


def own_name(suite: str, mirror: str) -> str:
    return f"slurmbed-root:{hashlib.sha256(f'{suite} {mirror}'.encode()).hexdigest()[:16]}"


def obtain(engine: Engine, suite: str, mirror: str) -> str:
    """Return the name of a Debian for the engine's architecture.

    With a mirror, one made from it comes first: a newer one cannot take a snapshot's packages.
    """
    own, official = own_name(suite, mirror), f"debian:{suite}-slim"
    architecture = engine.architecture()

    def first_present(*names: str) -> str | None:
        found = ((name, engine.image(name)) for name in names)
        return next((n for n, each in found if each and each["Architecture"] == architecture), None)

    others = (official, f"debian:{suite}")
    if name := first_present(own, *(() if mirror else others)):
        return name
    failure = "With mmdebstrap installed, no registry is needed."
    if mmdebstrap := shutil.which("mmdebstrap", path=SEARCH_PATH):
        try:
            _bootstrap(engine, [mmdebstrap, *_arguments(suite, mirror, architecture)], suite, own)
        except Unanswered:
            raise
        except EngineError as error:
            failure = f"Before that: {error}"
            progress.say(f"mmdebstrap failed, so Debian's own image is used: {_last_line(error)}")
        else:
            return own
    if name := first_present(*others):
        return name
    try:
        registry.pull(engine, f"docker.io/library/{official}", f"pull {official}")
    except EngineError as error:
        raise EngineError(f"{error}\n{failure}") from None
    return official


def trusting(root: str) -> Layer:
    """Return a layer whose apt trusts what this machine does. Debian's image trusts nobody."""
    return layers.trust(
        root, Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()
    )


def _last_line(error: EngineError) -> str:
    lines = str(error).splitlines()
    return next((line for line in lines if line.startswith("E: ")), lines[0])


def _arguments(suite: str, mirror: str, architecture: str) -> list[str]:
    argv = ["--variant=minbase", "--format=tar"]
    argv.append(f"--architectures={_DEBIAN.get(architecture, architecture)}")
    # Debian's own slim image has no translations either.
    argv.append('--customize-hook=rm -rf "${1:?}"/usr/share/locale/*')
    if stale_mirror():
        argv.append('--aptopt=Acquire::Check-Valid-Until "false"')
        argv.append('--customize-hook=rm "$1/etc/apt/apt.conf.d/99mmdebstrap"')
    return [*argv, suite, "-", *([mirror] if mirror else [])]


def _bootstrap(engine: Engine, argv: list[str], suite: str, name: str) -> None:
    progress.say(f"making a Debian {suite} image with mmdebstrap")
    action = f"make a Debian {suite} image"
    with tempfile.TemporaryFile() as tar, tempfile.TemporaryFile("w+", errors="replace") as log:
        # In a session of its own it outlives a kill of ours, and so unmounts what it mounted.
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=tar, stderr=log, cwd="/", start_new_session=True
        )
        if process.wait():
            log.seek(0)
            follow(action, [{"stream": log.read(), "error": "mmdebstrap failed"}])
        tar.seek(0)
        with engine.doing(action):
            # Podman 4.3 ignores a tag that is given apart.
            reply = engine.api.import_image_from_data(tar, repository=name)
        follow(action, map(json.loads, reply.splitlines()))
