"""The archive that goes into the cluster: the project, and the pytest that runs it.

The cluster has no way to the internet. pytest and xdist are pure Python, so the user's own
copies run on the image's Python too.
"""

import importlib.metadata
import importlib.util
import io
import tarfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from slurmbed.base.errors import SpecError
from slurmbed.base.project_tree import walk

TOOLS = ".tools"
# It goes there and back, for --last-failed.
CACHE = ".pytest_cache"
PLUGIN = "slurmbed_inside.cli.on_nodes.inside.plugin"

_MODULES = "pytest _pytest py pluggy iniconfig packaging pygments xdist execnet"
_DISTRIBUTIONS = ("pytest", "pytest-xdist", "pluggy", "execnet")
_PACKAGE = Path(__file__).parents[2]
_LARGEST = 1 << 30


def pack(root: Path, name: str, into: IO[bytes]) -> None:
    """Write a tar archive of the tools, and of the project under `name`."""
    files, size = [], 0
    for source, target in chain(walk(root, name), walk(root / CACHE, f"{name}/{CACHE}")):
        files.append((source, target))
        if (size := size + source.lstat().st_size) > _LARGEST:
            raise SpecError(
                f"{root} holds more than 1 GiB, too much to copy into the cluster. Put a "
                "pytest.ini in the folder of the project, and give large data as `mounts`."
            )
    with tarfile.open(fileobj=into, mode="w") as archive:
        for source, target in (*files, *_tools()):
            archive.add(source, target, recursive=False)
        for target, content in _made_files():
            info = tarfile.TarInfo(f"{TOOLS}/{target}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def _tools() -> Iterator[tuple[Path, str]]:
    for module in _MODULES.split():
        if (spec := importlib.util.find_spec(module)) and spec.origin:
            origin = Path(spec.origin)
            path = origin.parent if spec.submodule_search_locations else origin
            yield from walk(path, f"{TOOLS}/{path.name}")
    for own in (*_PACKAGE.glob("cli/on_nodes/inside/*.py"), _PACKAGE / "pytest_plugin/settings.py"):
        yield own.resolve(), f"{TOOLS}/slurmbed_inside/{own.relative_to(_PACKAGE).as_posix()}"


def _made_files() -> Iterator[tuple[str, bytes]]:
    """Describe the distributions, by which pytest finds xdist and checks `required_plugins`."""
    for name in _DISTRIBUTIONS:
        found = importlib.metadata.distribution(name)
        folder = f"{name.replace('-', '_')}-{found.version}.dist-info"
        yield f"{folder}/METADATA", f"Name: {name}\nVersion: {found.version}\n".encode()
        yield f"{folder}/entry_points.txt", (found.read_text("entry_points.txt") or "").encode()
