"""An image as a chain of layers, each named by the digest of all that goes into it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import slurmbed_configless
import slurmbed_runtime
from slurmbed_images.files import File, pack
from slurmbed_images.protocol import LIB

SUITES = {"24.11": "trixie", "26.05": "forky"}

_HERE = Path(__file__).parent
_LIB = f"root{LIB}"


@dataclass(frozen=True)
class Layer:
    """A build context whose Dockerfile starts `FROM ${BASE}`."""

    name: str
    files: Mapping[str, bytes] = field(repr=False)
    args: Mapping[str, str] = field(default_factory=dict)

    def context(self) -> bytes:
        return pack({name: File.of(content) for name, content in self.files.items()}, dated=False)


def layers(
    slurm: str,
    *,
    mirror: str = "",
    packages: Sequence[str] = (),
    below_bridge: Sequence[Layer] = (),
    above_bridge: Sequence[Layer] = (),
) -> list[Layer]:
    """Return an image's layers from the bottom up: what changes most often comes last."""
    base_args = {"SUITE": SUITES[slurm], "SLURM": slurm, "MIRROR": mirror}
    chain = [Layer("base", own_files("base"), base_args)]
    if packages:
        names = " ".join(sorted(set(packages)))
        chain.append(Layer("packages", own_files("packages"), {"PACKAGES": names}))
    return [*chain, *below_bridge, Layer("bridge", own_files("bridge")), *above_bridge, _top()]


def tags(chain: Sequence[Layer]) -> list[str]:
    """Return each layer's tag, which changes with that layer and with any below it."""
    running = hashlib.sha256()
    result = []
    for layer in chain:
        arguments = {key: value.encode() for key, value in layer.args.items()}
        for name, content in (*sorted(layer.files.items()), *sorted(arguments.items())):
            running.update(f"{name!r} {len(content)}\n".encode())
            running.update(content)
        result.append(f"slurmbed-{layer.name}:{running.hexdigest()[:16]}")
    return result


@cache
def own_files(folder: str) -> Mapping[str, bytes]:
    """Return the contents of one of this package's folders."""
    return _read_tree(_HERE / folder)


@cache
def _top() -> Layer:
    files = {"Dockerfile": (_HERE / "top" / "Dockerfile").read_bytes()}
    trees = {_LIB: _HERE / "top" / "host"}
    for package in (slurmbed_runtime, slurmbed_configless):
        trees[f"{_LIB}/python/{package.__name__}"] = Path(package.__path__[0])
    for prefix, folder in trees.items():
        files |= {f"{prefix}/{name}": content for name, content in _read_tree(folder).items()}
    return Layer("top", files)


def _read_tree(folder: Path) -> dict[str, bytes]:
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if "__pycache__" not in path.parts and path.is_file()
    }
