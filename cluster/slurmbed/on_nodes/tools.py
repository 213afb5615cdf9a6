"""The pytest that runs in the cluster, which has no way to the internet."""

import importlib.metadata
import importlib.util
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from slurmbed.base import progress
from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.base.local_state import file_lock, state_dir
from slurmbed.engine.pip_settings import pip

_MODULES = "pytest _pytest py pluggy iniconfig packaging pygments xdist execnet"
_DISTRIBUTIONS = ("pytest", "pytest-xdist", "pluggy", "execnet")
# pip picks requirements for the Python that it runs on, so those of an older one are spelled out.
_FOR_OLD_PYTHON = ("pytest>=8", "pytest-xdist>=3.5", "exceptiongroup", "tomli", "typing-extensions")
_OLDEST, _OLDEST_FOR_OURS = (3, 9), (3, 11)


def gather(python: tuple[int, int]) -> Iterator[tuple[str, Path | bytes]]:
    """Return what goes on the path of a Python of this version: files and folders, by name."""
    if python < _OLDEST:
        raise SpecError(
            "`slurmbed pytest` needs Python 3.9 or later, and the image's python3 is "
            f'{python[0]}.{python[1]}. Choose another with image.python, such as "3.12".'
        )
    if python >= _OLDEST_FOR_OURS:
        return _ours()
    return ((path.name, path) for path in _fetched(f"{python[0]}.{python[1]}").iterdir())


def _ours() -> Iterator[tuple[str, Path | bytes]]:
    """pytest and xdist are pure Python, so the user's own copies serve."""
    for module in _MODULES.split():
        if (spec := importlib.util.find_spec(module)) and spec.origin:
            origin = Path(spec.origin)
            path = origin.parent if spec.submodule_search_locations else origin
            yield path.name, path
    # By these, pytest finds xdist and checks `required_plugins`.
    for name in _DISTRIBUTIONS:
        found = importlib.metadata.distribution(name)
        folder = f"{name.replace('-', '_')}-{found.version}.dist-info"
        yield f"{folder}/METADATA", f"Name: {name}\nVersion: {found.version}\n".encode()
        yield f"{folder}/entry_points.txt", (found.read_text("entry_points.txt") or "").encode()


def _fetched(version: str) -> Path:
    folder = state_dir() / "pytest" / version
    with file_lock(state_dir() / "locks" / f"pytest-{version}"):
        if not folder.exists():
            progress.say(f"fetching a pytest for Python {version}")
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                pure = [f"--python-version={version}", "--platform=any", "--only-binary=:all:"]
                argv = [*pip(), "download", f"--dest={scratch}", *pure, *_FOR_OLD_PYTHON]
                if (done := subprocess.run(argv, capture_output=True, text=True)).returncode:
                    raise SlurmbedError(
                        f"pip cannot fetch a pytest for Python {version}:\n{done.stderr[-2000:]}"
                    )
                for wheel in list(Path(scratch).glob("*.whl")):
                    shutil.unpack_archive(wheel, Path(scratch, "tools"), "zip")
                Path(scratch, "tools").rename(folder)
    return folder
