"""What a publication changes: in the spec, and then in each host's files. All of it is pure."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.runtime import SCRIPT
from slurmbed.model.spec import scripts
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike, make_spec, overlay, resolve
from slurmbed_configless.envelope import SIZE_LIMIT
from slurmbed_images.files import File

OPTIONS = ("runtime", "plugins", "files", "conf")
FIELDS = (*OPTIONS, "private")
# By host and then by path. None removes the file.
Changes = dict[str, dict[str, File | None]]

_SLURMS_SCRIPTS = ("job_submit.lua", "cli_filter.lua", "scrun.lua", "burst_buffer.lua")


def read(path: PathLike | None, **options: Any) -> dict[str, Any]:
    """Return the arguments of `Cluster.publish` as resolved options."""
    if wrong := [name for name in options if name not in OPTIONS]:
        raise SpecError(unknown("option", wrong[0], OPTIONS))
    given = resolve(options, Path())
    if path is None:
        return given
    script = resolve({"runtime": path}, Path())["runtime"]
    if (name := Path(path).name) in _SLURMS_SCRIPTS:
        return overlay(given, {"files": {name: script}})
    if name.endswith(".py"):
        return overlay(given, {"plugins": {name.removesuffix(".py"): script}})
    return {**given, "runtime": script}


def apply(spec: Spec, edit: Mapping[str, Any]) -> Spec:
    """Return the spec after an edit, in which a file or a setting that is None is taken out."""
    merged = overlay({name: getattr(spec, name) for name in FIELDS}, edit)
    tables = [merged[name] for name in ("files", "plugins", "conf")]
    if all(isinstance(table, Mapping) for table in tables):
        files, plugins, conf = map(dict, tables)
        if "runtime" in edit and SCRIPT not in edit.get("files", ()):
            files.pop(SCRIPT, None)
        elif "runtime" not in edit and spec.runtime is not None and SCRIPT in files:
            merged["runtime"] = files.pop(SCRIPT)
        for name in plugins:
            plugins[name] = files.pop(f"{name}.py", plugins[name])
        for name, table in (("files", files), ("plugins", plugins), ("conf", conf)):
            merged[name] = {key: value for key, value in table.items() if value is not None}
    checked = make_spec(merged)
    return spec.model_copy(update={name: getattr(checked, name) for name in FIELDS})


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
