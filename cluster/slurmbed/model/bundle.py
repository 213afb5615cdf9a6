"""A bundle's format, and the options in one, which may be damaged or come from a stranger."""

import gzip
import io
import json
import os
import secrets
import tarfile
import zlib
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from slurmbed.base import progress
from slurmbed.base.errors import SpecError
from slurmbed.base.secrets import MASK
from slurmbed.base.text import cut, plain
from slurmbed.model.build import is_image
from slurmbed.model.spec import privacy, scripts
from slurmbed.model.spec.base import words
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike

FORMAT = "slurmbed-bundle"
VERSION = 1
INDEX = "bundle.json"
# The index is sought within this much of the unpacked archive, which is never written to disk.
SIZE_LIMIT = 64 * 1024 * 1024
# The options whose effects stay inside the cluster. Others would let a bundle's author mount or
# copy the reader's files, or run commands in a build, which has the network.
CONFINED = (
    *("version", "slurm", "versions", "nodes", "partitions", "controller", "backup", "submit"),
    *("runtime", "plugins", "conf", "files", "features", "configless", "defaults"),
    *("users", "groups", "accounting", "notifier", "shared", "auth", "light", "modes", "state"),
)
_OF_IMAGE = ("apt", "python")
_MOST_MEMBERS = 20_000


def is_bundle(path: PathLike) -> bool:
    """No text starts as gzip does. A pipe is left alone, as it can be read only once."""
    try:
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return file.read(2) == b"\x1f\x8b"
    except OSError:
        return False


def read(path: PathLike) -> dict[str, Any]:
    """Return resolved options, and say on standard error what they leave out."""
    match index := _index(path):
        case {"format": name, "version": int(version)} if name == FORMAT:
            if version != VERSION:
                raise SpecError(
                    f"{path} is a bundle of version {version}; this slurmbed reads {VERSION}"
                )
        case _:
            raise SpecError(f"{path} is not a bundle: its {INDEX} names no format and version")
    stored, withheld = index.get("spec"), index.get("withheld", [])
    if not isinstance(stored, dict) or not isinstance(withheld, list):
        raise SpecError(f"{path} is damaged: its {INDEX} holds no spec")

    kept, left_out = _confine(stored)
    try:
        spec = Spec.model_validate_json(json.dumps(kept))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise SpecError(
            f"{path} holds an unusable spec: {plain(where)}: {plain(first['msg'])}"
        ) from None
    if images := list(filter(is_image, (spec.source, *spec.versions.values()))):
        raise SpecError(f"{path} names the image {images[0]}; a bundle may name only releases")
    names, digests = list(map(str, withheld)), index.get("digests")
    fresh = {name: secrets.token_hex(64).encode() for name in filter(is_made_anew, names)}
    known = digests if isinstance(digests, dict) else {}
    missing = [
        f"{name} (sha256:{str(known[name])[:12]})" if name in known else name
        for name in names
        if name not in fresh
    ]
    for parts, fate in (
        (left_out, "could reach outside the cluster, and are left out"),
        (missing, "were secret, and are missing unless you give them"),
        (list(fresh), "were secret, and are made anew"),
        (masked_parts(kept), f"have {MASK} in place of a secret"),
    ):
        if parts:
            progress.say(f"these parts of {path} {fate}: {cut(plain(', '.join(parts)), 2000)}")
    options = {name: getattr(spec, name) for name in spec.model_fields_set}
    options["image"] = spec.image.model_dump(exclude_defaults=True)
    return options | {"files": {**spec.files, **fresh}}


def is_made_anew(name: str) -> bool:
    """Say whether a withheld file is a key. Any will do where all hosts only need to share it."""
    return name.endswith(".key")


def masked_parts(stored: dict[str, Any]) -> list[str]:
    """Return the files and the options of a stored spec in which a secret is masked."""
    own = {key: value for key, value in stored.items() if key in privacy.CONTENTS}
    files = scripts.contents(Spec.model_validate_json(json.dumps(own)))
    names = [name for name, content in files.items() if MASK.encode() in content]
    return names + [key for key, value in stored.items() if key not in own and MASK in str(value)]


def _confine(stored: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the options that a bundle may set, and the names of the others."""
    kept = {key: value for key, value in stored.items() if key in CONFINED}
    left_out = [key for key in stored if key not in (*CONFINED, "image")]
    if isinstance(image := stored.get("image"), dict):
        left_out += [f"image.{key}" for key in image if key not in (*_OF_IMAGE, "stamp", "exclude")]
        kept["image"] = {key: image[key] for key in _OF_IMAGE if key in image}
    # Root on such a node is root on the engine's machine, and a bundle can bring a prolog.
    if isinstance(features := words(stored.get("features")), list) and "cgroups" in features:
        left_out.append("the feature cgroups")
        kept["features"] = [name for name in features if name != "cgroups"]
    return kept, left_out


def _index(path: PathLike) -> Any:
    try:
        with gzip.open(path) as file:
            start = file.read(SIZE_LIMIT)
        with tarfile.open(fileobj=io.BytesIO(start), mode="r:") as archive:
            for _, member in zip(range(_MOST_MEMBERS), archive, strict=False):
                name = PurePosixPath(member.name)
                if name.name == INDEX and len(name.parts) <= 2:
                    if not member.isreg() or member.issparse() or member.size > SIZE_LIMIT:
                        raise ValueError(f"{INDEX} is not a file of at most {SIZE_LIMIT} bytes")
                    return json.loads(start[member.offset_data : member.offset_data + member.size])
    except (OSError, EOFError, zlib.error, tarfile.TarError, ValueError, RecursionError) as error:
        raise SpecError(f"{path} is damaged, or not a bundle: {plain(error)}") from None
    except (OverflowError, MemoryError):
        raise SpecError(f"{path} is damaged, or not a bundle: it states an absurd size") from None
    raise SpecError(f"{path} is not a bundle: it has no {INDEX}")
