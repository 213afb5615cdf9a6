"""What a user's project adds to every host."""

import os
import pwd
import re
import warnings
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from slurmbed.base import project_tree
from slurmbed.base.errors import SpecError
from slurmbed.model.build import image_name
from slurmbed.model.spec.base import Model, listed, matching, words

PROJECT = "/project"


def _absolute(value: str) -> str:
    path = PurePosixPath(value)
    if not path.is_absolute() or ".." in path.parts or not value.isprintable():
        raise ValueError(f"{value!r} is not an absolute path without `..`")
    return "/" + str(path).lstrip("/")


def _python(value: Any) -> str:
    # As a number, 3.10 is 3.1.
    text = f"{value:.2f}" if isinstance(value, float) and value in (3.1, 3.2) else str(value)
    if not (match := re.fullmatch(r"3\.(\d\d?)(\.\d+)?", text)) or int(match[1]) < 9:
        raise ValueError(f'{value!r} is not a version of Python from 3.9 on, such as "3.12"')
    return text


Target = Annotated[str, AfterValidator(_absolute)]
Package = Annotated[str, matching(r"[a-z0-9][a-z0-9+.:=~-]+", "the name of a Debian package")]
Line = Annotated[str, matching(r"[^\n\0]*\S[^\n\0]*", "one line of a requirements file")]
Text = Annotated[str, Field(min_length=1)]


# pydantic's deprecated method of that name is of no use here.
warnings.filterwarnings("ignore", 'Field name "copy" in "Image" shadows', UserWarning)


class Image(Model):
    """What the image is made of, built once and cached. The paths are the user's machine's."""

    base: Annotated[str, BeforeValidator(lambda name: image_name(str(name)))] | None = None
    debs: str | None = None
    rpms: str | None = None
    python: Annotated[str, BeforeValidator(_python)] | None = None
    apt: Annotated[tuple[Package, ...], BeforeValidator(words)] = ()
    pip: Annotated[tuple[Line, ...], BeforeValidator(listed)] = ()
    copy: dict[Target, str] = Field(default_factory=dict)  # type: ignore[assignment]
    exclude: Annotated[tuple[Text, ...], BeforeValidator(listed)] = ()
    run: Annotated[tuple[Text, ...], BeforeValidator(listed)] = ()
    # Tells apart two specs that name the same files, before and after an edit.
    stamp: str = ""


class Mount(Model):
    """A folder or file of the engine's machine, seen by every host."""

    source: str
    target: Target
    readonly: bool = False
    # The name and id of the account that owns `source`.
    owner: tuple[str, int] = ("root", 0)


def resolve_paths(options: dict[str, Any], base: Path) -> dict[str, Any]:
    """Make the paths under `image`, `mounts` and `workdir` absolute, and look at them."""
    resolved = dict(options)
    if isinstance(image := options.get("image"), Mapping):
        resolved["image"] = _image(dict(image), base)
    if "mounts" in options:
        resolved["mounts"] = [_mount(given, base, "mounts") for given in _mounts(options["mounts"])]
    if "workdir" in options:
        resolved["workdir"] = mount = _mount(options["workdir"], base, "workdir")
        if mount["source"] != mount["target"] or not Path(mount["source"]).is_dir():
            raise SpecError("workdir takes a folder, which has the same path on both sides")
    return resolved


def package_files(folder: Path, kind: str) -> list[Path]:
    """Return a folder's `debs` or `rpms`, but for those with sources or debugging symbols."""
    unneeded = re.compile(r"-dbgsym_|-debug(info|source)-|\.src\.rpm$")
    return sorted(path for path in folder.glob(f"*.{kind[:3]}") if not unneeded.search(path.name))


def _existing(base: Path, value: Any, option: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise SpecError(f"{option} takes a path, not {value!r}")
    path = Path(os.path.abspath(base / Path(value).expanduser()))
    if not os.path.exists(path):
        raise SpecError(f"{option}: {str(path)!r} does not exist")
    return path


def _image(image: dict[str, Any], base: Path) -> dict[str, Any]:
    watched = []
    for key in ("debs", "rpms"):
        if image.get(key) is not None:
            image[key] = str(folder := _existing(base, image[key], f"image.{key}"))
            if not (found := package_files(folder, key)):
                raise SpecError(
                    f"image.{key}: {str(folder)!r} is not a folder with .{key[:3]} files"
                )
            watched += found
    if "copy" in image:
        given = image["copy"] if isinstance(image["copy"], Mapping) else {PROJECT: image["copy"]}
        sources = {target: _existing(base, path, "image.copy") for target, path in given.items()}
        image["copy"] = {target: str(path) for target, path in sources.items()}
        watched += sources.values()
    exclude = listed(image.get("exclude", ()))
    if not isinstance(exclude, list | tuple) or not all(isinstance(item, str) for item in exclude):
        raise SpecError(f"image.exclude takes a list of patterns, not {exclude!r}")
    try:
        return image | ({"stamp": project_tree.stamp(watched, exclude)} if watched else {})
    except (OSError, ValueError) as error:
        raise SpecError(f"image.copy: {error}") from None


def _mounts(value: Any) -> list[Any]:
    if isinstance(value, Mapping) and "source" not in value:
        raise SpecError('mounts takes a list of paths, or of {"source": ..., "target": ...}')
    return list(value) if isinstance(value, list | tuple) else [value]


def _mount(value: Any, base: Path, option: str) -> dict[str, Any]:
    mount = dict(value) if isinstance(value, Mapping) else {"source": value}
    source = _existing(base, mount.get("source"), option)
    target = mount.get("target", source)
    uid = source.stat().st_uid
    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        name = ""
    return mount | {
        "source": str(source),
        "target": os.fspath(target) if isinstance(target, os.PathLike) else target,
        "owner": (name, uid),
    }
