"""What a publication changes: in the spec, and then in each host's files. All of it is pure."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.spec import scripts
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike, make_spec, overlay, read_file, resolve
from slurmbed_configless.envelope import NAME, SIZE_LIMIT
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR

OPTIONS = ("runtime", "plugins", "files", "conf")
FIELDS = (*OPTIONS, "private")
ENVELOPE = f"{CONF_DIR}/{NAME}"
# By host and then by path. None removes the file.
Changes = dict[str, dict[str, File | None]]

# Slurm's Lua scripts, and how the names of their hooks start.
_HOOKS = {
    SCRIPT: b"slurm_runtime_",
    "job_submit.lua": b"slurm_job_",
    "cli_filter.lua": b"slurm_cli_",
    "scrun.lua": b"slurm_scrun_",
    "burst_buffer.lua": b"slurm_bb_",
}


def read(path: PathLike | None, **options: Any) -> dict[str, Any]:
    """Return the arguments of `Cluster.publish` as resolved options."""
    if wrong := [name for name in options if name not in OPTIONS]:
        raise SpecError(unknown("option", wrong[0], OPTIONS))
    given = resolve(options, Path())
    if path is None:
        return given
    if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path):
        raise SpecError("publish takes the path of a file; give a file's text in files=")
    content = read_file(Path(path).expanduser(), "file")
    if (name := installed_name(path)) == SCRIPT:
        _check_is_runtime(Path(path).name, content)
        return {**given, "runtime": content}
    is_program = content.startswith(b"#!") and b"slurmbed_runtime" not in content
    if name.endswith(".py") and not is_program:
        return overlay(given, {"plugins": {name.removesuffix(".py"): content}})
    return overlay(given, {"files": {name: content}})


def installed_name(path: PathLike) -> str:
    """Return a file's own name. Lua that has none of Slurm's is a version of runtime.lua."""
    name = Path(path).name
    return SCRIPT if name.endswith(".lua") and name not in _HOOKS else name


def _check_is_runtime(name: str, content: bytes) -> None:
    hooked = [script for script, prefix in _HOOKS.items() if prefix in content]
    # What does not compile cannot be told by its hooks, and may be broken on purpose.
    if SCRIPT in (name, *hooked) or not (hooked or _compiles(content)):
        return
    target = hooked[0] if hooked else f"{CONF_DIR}/{name}"
    raise SpecError(
        f"{name} is no {SCRIPT}, and Slurm would not load it under that name. Say where it goes, "
        f"as in `--as {target}` or files={{{target!r}: ...}}"
    )


def _compiles(source: bytes) -> bool:
    from lupa.lua54 import LuaRuntime, LuaSyntaxError  # Few publishes need it.

    if len(source) > SIZE_LIMIT:
        return False
    try:
        LuaRuntime(encoding=None).compile(re.sub(rb"\A(\xef\xbb\xbf)?(#.*)?", b"", source))
    except LuaSyntaxError:
        return False
    return True


def apply(spec: Spec, edit: Mapping[str, Any]) -> Spec:
    """Return the spec after an edit, in which a file or a setting that is None is taken out."""
    if isinstance(given := edit.get("files"), Mapping):
        edit = {**edit, "files": {_spelling(spec, name): data for name, data in given.items()}}
    merged = overlay({name: getattr(spec, name) for name in FIELDS}, edit)
    tables = [merged[name] for name in ("files", "plugins", "conf")]
    if all(isinstance(table, Mapping) for table in tables):
        files, plugins, conf = map(dict, tables)
        if "runtime" in edit and SCRIPT not in edit.get("files", ()):
            files.pop(SCRIPT, None)
        elif "runtime" not in edit and spec.runtime is not None and SCRIPT in files:
            merged["runtime"] = files.pop(SCRIPT)
        for name in plugins:
            if f"{name}.py" in edit.get("files", ()):
                plugins[name] = files.pop(f"{name}.py")
        for name, table in (("files", files), ("plugins", plugins), ("conf", conf)):
            merged[name] = {key: value for key, value in table.items() if value is not None}
    return with_files(spec, make_spec(merged))


def with_files(spec: Spec, source: Spec) -> Spec:
    """Return `spec` with the files and settings of `source`."""
    return spec.model_copy(update={name: getattr(source, name) for name in FIELDS})


def _spelling(spec: Spec, name: str) -> str:
    """Return a file's name as the spec has it: with Slurm's folder before it, or without."""
    bare = str(name).removeprefix(f"{CONF_DIR}/")
    return next((form for form in (name, bare, f"{CONF_DIR}/{bare}") if form in spec.files), name)


def new_files(old: Spec, new: Spec) -> dict[str, bytes]:
    """Return the files that an edit adds or changes. None may be too large to publish."""
    before = scripts.contents(old)
    files = {name: data for name, data in scripts.contents(new).items() if before.get(name) != data}
    for name, content in files.items():
        if len(content) > SIZE_LIMIT:
            raise SpecError(
                f"{name} has {len(content)} bytes; the limit is {SIZE_LIMIT} for a published file. "
                "Give a larger one to a new cluster as `files` or `mounts`, or copy it with `put`."
            )
    return files


def check_same_hosts(old: Plan, new: Plan) -> None:
    """Refuse a change that would need other containers."""

    def shape(plan: Plan) -> object:
        return plan.packages, [(host.daemons, host.env) for host in plan.hosts.values()]

    if shape(old) != shape(new):
        raise SpecError("that changes how the hosts start, so it needs a new cluster")


def difference(old: Plan, new: Plan) -> Changes:
    """Return what turns the files of `old`'s hosts into `new`'s."""
    changes: Changes = {}
    for name in [name for name in old.hosts if name in new.hosts]:
        before, after = old.hosts[name].files, new.hosts[name].files
        paths = [path for path in {**before, **after} if before.get(path) != after.get(path)]
        changes[name] = {path: after.get(path) for path in paths}
    return changes
