"""The archive that goes into the cluster: the project, and the pytest that runs it."""

import io
import os
import tarfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from slurmbed.base.errors import SpecError
from slurmbed.base.project_tree import is_local_only
from slurmbed.on_nodes import tools
from slurmbed.on_nodes.inside import changes

TOOLS = ".tools"
# It goes there and back, for --last-failed.
CACHE = ".pytest_cache"
PLUGIN = "slurmbed_inside.on_nodes.inside.plugin"
CHANGES = "slurmbed_inside/on_nodes/inside/changes.py"

_PACKAGE = Path(__file__).parents[1]
_LARGEST = 1 << 30


def pack(root: Path, name: str, into: IO[bytes], python: tuple[int, int]) -> dict[str, str]:
    """Write a tar archive of the tools for a version of Python, and of the project under `name`.

    Return the fingerprint of all that is sent of the project, by its path below the root.
    """
    files, size = [], 0
    for source, target in chain(_walk(root, name), _walk(root / CACHE, f"{name}/{CACHE}")):
        files.append((source, target))
        if (size := size + source.lstat().st_size) > _LARGEST:
            raise SpecError(
                f"{root} holds more than 1 GiB, too much to copy into the cluster. Put a "
                "pytest.ini in the folder of the project, and give large data as `mounts`."
            )
    own = (*_PACKAGE.glob("on_nodes/inside/*.py"), _PACKAGE / "pytest_plugin/settings.py")
    inside = {f"slurmbed_inside/{file.relative_to(_PACKAGE).as_posix()}": file for file in own}
    with tarfile.open(fileobj=into, mode="w") as archive:
        for target, tool in (*tools.gather(python), *inside.items()):
            if isinstance(tool, bytes):
                info = tarfile.TarInfo(f"{TOOLS}/{target}")
                info.size = len(tool)
                archive.addfile(info, io.BytesIO(tool))
            else:
                files += _walk(tool.resolve(), f"{TOOLS}/{target}")
        for source, target in files:
            archive.add(source, target, recursive=False)
    return _fingerprints(into, f"{name}/")


def _fingerprints(packed: IO[bytes], prefix: str) -> dict[str, str]:
    """Read them from the archive, since the user may have saved a file again by now."""
    packed.seek(0)
    with tarfile.open(fileobj=packed) as archive:
        return {
            member.name.removeprefix(prefix): changes.of_member(archive, member)
            for member in archive
            if member.name.startswith(prefix)
        }


def _walk(path: Path, name: str) -> Iterator[tuple[Path, str]]:
    """List files with their names in an archive. A link that leaves the tree is followed."""
    root = path.resolve()

    def visit(path: Path, name: str, above: tuple[Path, ...]) -> Iterator[tuple[Path, str]]:
        if path.is_symlink() and os.path.exists(path):
            target = path.resolve()
            stays = target.is_relative_to(root) and not path.readlink().is_absolute()
            if not stays and not any(folder.is_relative_to(target) for folder in above):
                path = target
        if path.is_symlink() or path.is_file():
            yield path, name
        elif path.is_dir():
            yield path, name
            for child in sorted(path.iterdir()):
                if not is_local_only(child):
                    yield from visit(child, f"{name}/{child.name}", (*above, path))

    return visit(root, name, ())
