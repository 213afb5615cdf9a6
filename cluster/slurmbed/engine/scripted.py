"""Build a layer by running its script in a container, and saving that.

Whatever a Dockerfile is given stays in the image or its history. Here the user's passwords for a
package index lie in a folder that the script removes before the container is saved.
"""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from slurmbed.engine import pip_settings
from slurmbed.engine.build_events import follow
from slurmbed.engine.client import Engine
from slurmbed.model.plan.container import Container
from slurmbed_images.files import File
from slurmbed_images.layers import Layer

SCRIPT = "build-layer"

_FOLDER = "/run/slurmbed-build"


def build(engine: Engine, layer: Layer, name: str, below: str, env: dict[str, str]) -> None:
    """Build a layer on the image `below`, and save it under `name`."""
    access = pip_settings.access(pip_settings.read(), os.environ, _FOLDER)
    exports = (f"export {key}={shlex.quote(value)}\n" for key, value in (env | access.env).items())
    contents = {f"{_FOLDER}/{path}": content for path, content in layer.files.items()}
    contents |= {**access.files, f"{_FOLDER}/environment": "".join(exports).encode()}
    local = engine.url.startswith("unix:")
    described = Container(
        below,
        command=("bash", f"{_FOLDER}/{SCRIPT}"),
        network="host",
        files={path: File(content) for path, content in contents.items()},
        binds=tuple(f"{folder}:{folder}:ro" for folder in set(access.folders) if local),
    )
    container = f"slurmbed-build.{name.partition(':')[2]}"
    # The caller holds the lock on this layer.
    with engine.temporary(container, described):
        follow(f"build the {layer.name} layer", _run(engine, container, name), layer.hint)


def _run(engine: Engine, container: str, name: str) -> Iterator[dict[str, Any]]:
    """Yield the build's events, shaped as the engine's own, and then save the image."""
    engine.control("start", container)
    for output in engine.api.logs(container, stream=True, follow=True):
        yield {"stream": output.decode(errors="replace")}
    if status := engine.api.wait(container)["StatusCode"]:
        yield {"error": f"its script exited with status {status}"}
    else:
        engine.api.commit(container, *name.split(":"))
