"""Make a spec from what a user wrote: `Cluster`'s arguments, or a slurmbed.toml."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed.base import private
from slurmbed.base.errors import SpecError, unknown
from slurmbed.base.text import of_file
from slurmbed.model.spec import project, site
from slurmbed.model.spec.model import INTERNAL, VERSION, Spec

PathLike = str | os.PathLike[str]


def make_spec(options: Mapping[str, Any], source: str = "") -> Spec:
    """Validate options whose files have been read already, as `resolve` and `read_toml` do."""
    return Spec.checked({**options, **_private(options)}, source=source)


def _private(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """Note which contents are private, as their type does not last in a stored spec."""
    tables = (options.get("files"), options.get("plugins"))
    contents = [options.get("runtime")]
    contents += [item for table in tables if isinstance(table, Mapping) for item in table.values()]
    found = {private.digest(item) for item in contents if isinstance(item, private.Private)}
    return {"private": sorted({*found, *options.get("private", ())})} if found else {}


def overlay(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Combine two sets of resolved options. Tables merge key by key; the rest is replaced."""
    merged = {**under, **over}
    for table in ("conf", "files", "plugins", "versions"):
        if isinstance(under.get(table), Mapping) and isinstance(over.get(table), Mapping):
            fold = str.lower if table == "conf" else str
            replaced = {fold(str(key)) for key in over[table]}
            kept = {key: value for key, value in under[table].items() if fold(key) not in replaced}
            merged[table] = {**kept, **over[table]}
    # The base is an option by itself, so that neither it nor the rest of `image` hides the other.
    if isinstance(old := under.get("image"), Mapping) and isinstance(over.get("image"), Mapping):
        inherited = old if set(over["image"]) == {"base"} else {"base": old.get("base")}
        merged["image"] = {**inherited, **over["image"]}
    return merged


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the resolved options in a slurmbed.toml. Its paths are relative to the file."""
    content = read_file(path, "the cluster's file")
    try:
        options = tomllib.loads(of_file(content, "strict"))
    except UnicodeDecodeError as error:
        raise SpecError(f"{path} is not UTF-8 text (byte {error.start})") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SpecError(f"{path} is not valid TOML: {error}") from None
    if (version := options.get("version", VERSION)) != VERSION:
        raise SpecError(f"{path} has version = {version!r}; this slurmbed reads version {VERSION}")
    if isinstance(content, private.Private) and isinstance(files := options.get("files"), dict):
        inline = {name: text for name, text in files.items() if isinstance(text, str)}
        files |= {name: private.Private(text.encode()) for name, text in inline.items()}
    return resolve(options, Path(path).parent)


def resolve(options: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """Replace each path among `options`, taken relative to `base`, with what it holds."""
    resolved = {key: value for key, value in options.items() if value is not None}
    for key in resolved.keys() & INTERNAL:
        raise SpecError(unknown("option", key, Spec.options()))
    if not isinstance(runtime := resolved.get("runtime", b""), bytes):
        resolved["runtime"] = read_file(_path(base, runtime, "runtime"), "runtime")
    if not isinstance(plugins := resolved.get("plugins", {}), Mapping):
        resolved["plugins"] = _read_plugins(plugins, base)
    if isinstance(files := resolved.get("files"), Mapping):
        resolved["files"] = {name: _content(name, value, base) for name, value in files.items()}
    if "site" in resolved:
        resolved["site"] = site.parse(resolved["site"], base)
    return project.resolve_paths(resolved, base)


def read_file(path: PathLike, what: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return private.read(file)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SpecError(f"cannot read {what} {os.fspath(path)!r}: {reason}") from None


def _path(base: Path, value: Any, option: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise SpecError(f"{option} takes a path, not {value!r}")
    if "\n" in os.fspath(value):
        raise SpecError(f"{option} takes the path of a file, not its text")
    return base / Path(value).expanduser()


def _read_plugins(paths: Any, base: Path) -> dict[str, bytes]:
    plugins: dict[str, bytes] = {}
    for given in paths if isinstance(paths, list | tuple) else [paths]:
        path = _path(base, given, "plugins")
        if path.suffix != ".py":
            raise SpecError(f"the plugin {os.fspath(given)!r} is not a .py file")
        if path.stem in plugins:
            raise SpecError(f"two plugins are named {path.stem!r}")
        plugins[path.stem] = read_file(path, "plugin")
    return plugins


def _content(name: str, value: Any, base: Path) -> Any:
    if isinstance(value, Mapping) and set(value) == {"path"}:
        value = _path(Path(), value["path"], f"files.{name}.path")
    if isinstance(value, os.PathLike):
        return read_file(base / value, "file")
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value
