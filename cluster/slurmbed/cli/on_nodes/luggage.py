"""The archive that goes into the cluster: the project, and the pytest that runs it."""

import io
import tarfile
from itertools import chain
from pathlib import Path
from typing import IO

from slurmbed.base.errors import SpecError
from slurmbed.base.project_tree import walk
from slurmbed.cli.on_nodes import tools

TOOLS = ".tools"
# It goes there and back, for --last-failed.
CACHE = ".pytest_cache"
PLUGIN = "slurmbed_inside.cli.on_nodes.inside.plugin"

_PACKAGE = Path(__file__).parents[2]
_LARGEST = 1 << 30


def pack(root: Path, name: str, into: IO[bytes], python: tuple[int, int]) -> None:
    """Write a tar archive of the tools for a version of Python, and of the project under `name`."""
    files, size = [], 0
    for source, target in chain(walk(root, name), walk(root / CACHE, f"{name}/{CACHE}")):
        files.append((source, target))
        if (size := size + source.lstat().st_size) > _LARGEST:
            raise SpecError(
                f"{root} holds more than 1 GiB, too much to copy into the cluster. Put a "
                "pytest.ini in the folder of the project, and give large data as `mounts`."
            )
    own = (*_PACKAGE.glob("cli/on_nodes/inside/*.py"), _PACKAGE / "pytest_plugin/settings.py")
    inside = {f"slurmbed_inside/{each.relative_to(_PACKAGE).as_posix()}": each for each in own}
    with tarfile.open(fileobj=into, mode="w") as archive:
        for target, tool in (*tools.gather(python), *inside.items()):
            if isinstance(tool, bytes):
                info = tarfile.TarInfo(f"{TOOLS}/{target}")
                info.size = len(tool)
                archive.addfile(info, io.BytesIO(tool))
            else:
                files += walk(tool.resolve(), f"{TOOLS}/{target}")
        for source, target in files:
            archive.add(source, target, recursive=False)
