"""An image as a chain of layers, each named by the digest of all that goes into it."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import slurmbed_configless
import slurmbed_runtime
from slurmbed_images.files import File, pack
from slurmbed_images.protocol import LIB

SUITES = {"22.05": "bookworm", "24.11": "trixie", "26.05": "forky"}
# The kit is made in this release's image, and its Python has that image's version.
_KIT, _KIT_PYTHON = "24.11", "3.13"
_KIT_PACKAGES = """mariadb-server-core mariadb-client-core dnsmasq-base python3-pip
python3-pyelftools liblua5.2-dev liblua5.3-dev liblua5.4-dev"""

_HERE = Path(__file__).parent
_LIB = f"root{LIB}"


@dataclass(frozen=True)
class Layer:
    """A build context whose Dockerfile starts `FROM ${BASE}`: the layer below, unless in `args`.

    It can copy from the images of the chains `beside` it, whose names it gets as arguments.
    A layer that is not `useful_alone` is removed again if the next one fails.
    `hint` is added to the error if its own build fails, and is no part of its name.
    """

    name: str
    files: Mapping[str, bytes] = field(repr=False)
    args: Mapping[str, str] = field(default_factory=dict)
    beside: Mapping[str, Sequence["Layer"]] = field(default_factory=dict)
    useful_alone: bool = True
    hint: str = ""

    def context(self) -> bytes:
        return pack({name: File.of(content) for name, content in self.files.items()}, dated=False)

    def upon(self, image: str) -> "Layer":
        return replace(self, args={**self.args, "BASE": image})


def built_in(slurm: str, mirror: str = "", own: Mapping[str, bytes] | None = None) -> list[Layer]:
    """Return the layers up to the bridge for Debian's Slurm, or for `own` packages in its place."""
    # The plan of a built-in release counts on the bridge without a look.
    bridge = replace(_bridge("bridge", "Dockerfile"), args={"NEEDED": "" if own else "1"})
    return [_debian(slurm, mirror), _slurm(own), bridge]


def adopted(
    image: str,
    env: Sequence[str],
    mirror: str = "",
    own: Mapping[str, bytes] | None = None,
    release: str = "",
) -> list[Layer]:
    """Return the layers up to the bridge for a user's image, which has these variables.

    `release` chooses among several Slurms in it.
    """
    prefixes = {
        f"{LIB}/conda": [f"python {_KIT_PYTHON}.*", "cffi", "pyyaml", "pip"],
        "/opt/sysroot": ["sysroot_{platform} 2.28.*"],
    }
    kit = [*_tools(mirror), database(), _conda(prefixes), Layer("kit", own_files("kit"))]
    files = {**own_files("adopted"), "env.json": json.dumps(list(env)).encode()}
    below = [Layer("adopted", files, {"BASE": image}, {"KIT": kit}, False), _slurm(own, release)]
    # The base need have no compiler, so the kit's makes the bridge.
    compiled = [*kit, _bridge("compiled", "Dockerfile.compiled", SLURM=below)]
    return [*below, _bridge("bridge", "Dockerfile.bridge", COMPILED=compiled)]


def trust(root: str, authorities: bytes) -> Layer:
    return Layer("trust", {**own_files("trust"), "authorities.crt": authorities}, {"BASE": root})


def packages(names: Iterable[str]) -> Layer:
    return Layer("packages", own_files("packages"), {"PACKAGES": " ".join(sorted(set(names)))})


def database() -> Layer:
    return Layer("database", own_files("database"))


def python(version: str, mirror: str = "") -> Layer:
    chain = [*_tools(mirror), _conda({"/opt/python": [f"python {version}.*", "pip"]})]
    return Layer("python", own_files("python"), beside={"PYTHON": chain})


def gateway(mirror: str = "") -> list[Layer]:
    """Return the layers of what shares folders between engines, whatever the hosts' image."""
    below = [_debian(_KIT, mirror), packages(["glusterfs-server"])]
    return [*below, Layer("gateway", own_files("gateway"))]


def tags(chain: Sequence[Layer]) -> list[str]:
    """Return each layer's tag, which changes with that layer and with any below or beside it."""
    running = hashlib.sha256()
    result = []
    for layer in chain:
        named = {**layer.args, **{key: tags(side)[-1] for key, side in layer.beside.items()}}
        arguments = {key: value.encode() for key, value in named.items()}
        for name, content in (*sorted(layer.files.items()), *sorted(arguments.items())):
            running.update(f"{name!r} {len(content)}\n".encode())
            running.update(content)
        result.append(f"slurmbed-{layer.name}:{running.hexdigest()[:16]}")
    return result


def _debian(slurm: str, mirror: str) -> Layer:
    args = {"SUITE": SUITES[slurm], "SLURM": slurm, "MIRROR": mirror}
    return Layer("base", own_files("base"), args)


def _slurm(own: Mapping[str, bytes] | None, release: str = "") -> Layer:
    brought = {f"packages/{name}": content for name, content in (own or {}).items()}
    if release:
        brought["release"] = release.encode()
    return Layer("slurm", {**own_files("slurm"), **brought})


def _tools(mirror: str) -> list[Layer]:
    return [_debian(_KIT, mirror), packages(_KIT_PACKAGES.split())]


def _conda(prefixes: Mapping[str, Sequence[str]]) -> Layer:
    return Layer("conda", {**own_files("conda"), "wanted.json": json.dumps(prefixes).encode()})


def _bridge(name: str, dockerfile: str, **beside: Sequence[Layer]) -> Layer:
    files = {
        f"{folder}/{file}": content
        for folder in ("bridge", "notifier", "preload")
        for file, content in own_files(folder).items()
    }
    return Layer(name, {**files, "Dockerfile": files[f"bridge/{dockerfile}"]}, beside=beside)


@cache
def own_files(folder: str) -> Mapping[str, bytes]:
    """Return the contents of one of this package's folders."""
    return _read_tree(_HERE / folder)


@cache
def top() -> Layer:
    """Return the last layer of every image: slurmbed's own Python and scripts."""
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
