"""The files beside slurm.conf: ours merged with the user's."""

import re
from pathlib import PurePosixPath

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import cgroup_conf, project
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import SLURM_UID
from slurmbed_configless import envelope
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR

_LUA_PLUGINS = {"job_submit.lua": "JobSubmitPlugins", "cli_filter.lua": "CliFilterPlugins"}
_PLUGSTACK = ("plugstack.conf", f"{CONF_DIR}/plugstack.conf")
_SENT = ("cli_filter.lua", "scrun.lua", "topology.yaml")
_SCRIPTS = ("prolog", "epilog", "prologslurmctld", "epilogslurmctld")
_RESERVED = {"slurm.conf": "conf=, nodes= and partitions=", envelope.NAME: "runtime= and plugins="}


def finish(draft: Draft) -> None:
    """Settle the user's files, then write the envelope and slurm.conf."""
    files, conf = draft.conf_files, draft.conf
    # Slurm opens a named stack as it is, and takes a missing one for empty. Only the default
    # is looked up among the files that configless mode sent.
    if (stack := conf.take("PlugStackConfig")) not in (None, *_PLUGSTACK):
        raise SpecError(
            f"conf sets PlugStackConfig={stack}, but slurmbed needs the default: "
            'add plugins with files={"plugstack.conf": ...}'
        )
    files["plugstack.conf"] = File("".join(f"{line}\n" for line in draft.plugstack).encode())

    for path, content in draft.user_files.items():
        name = path.removeprefix(f"{CONF_DIR}/")
        file = File.of(content)
        # A file that has a mode is one of a site's, which all its hosts have.
        everywhere = path in draft.spec.modes and name not in _SENT
        if everywhere:
            mode = draft.spec.modes[path]
            # Its owner is not known. This one lets both daemons read it, and no user.
            file = File(content, mode, 0 if mode & 0o004 else SLURM_UID)
        if name in _RESERVED:
            raise SpecError(f"files cannot replace {name}; use {_RESERVED[name]}")
        if name.startswith("/"):
            draft.common_files[name] = file
        elif name in files:
            files[name] = File(files[name].content + content)
        else:
            files[name] = file
            # Configless sends neither scripts that are named by path nor files in folders.
            if everywhere or "/" in name or (file.mode & 0o100 and not name.endswith(".lua")):
                draft.common_files[f"{CONF_DIR}/{name}"] = file
        if name in _LUA_PLUGINS and draft.spec.defaults and not conf.get(_LUA_PLUGINS[name]):
            draft.need("lua", name)
            conf.default(_LUA_PLUGINS[name], "lua")

    given = files.get(cgroup_conf.NAME, File(b"")).content
    files[cgroup_conf.NAME] = File(cgroup_conf.settle(draft, given))

    for key in _LUA_PLUGINS.values():
        if re.search(r"\blua\b", conf.get(key) or ""):
            draft.need("lua", f"{key}=lua")

    if draft.spec.defaults:
        _check_scripts(draft)
    try:
        packed = envelope.pack(draft.envelope_settings, draft.envelope_files)
    except envelope.EnvelopeError as error:
        raise SpecError(str(error)) from None
    files[envelope.NAME] = File(packed.encode())
    conf.append(f"Include {envelope.NAME}")
    files["slurm.conf"] = File(conf.render().encode())
    _check_mounts(draft)


def in_mount(path: str, mount: str) -> SpecError:
    return SpecError(
        f"cannot put a file at {path}: that would change your own files, which the hosts mount "
        f"at {mount}. Give the file or the mount another path"
    )


def _check_mounts(draft: Draft) -> None:
    """Refuse a file in a mount. `live.mounts` finds those that get there through a link."""
    for mount in project.mounts(draft.spec):
        beside_conf = (f"{CONF_DIR}/{name}" for name in draft.conf_files)
        own = (path for host in draft.hosts.values() for path in host.files)
        for path in dict.fromkeys([*draft.common_files, *beside_conf, *own]):
            if PurePosixPath(path).is_relative_to(mount.target):
                raise in_mount(path, mount.target)


def _check_scripts(draft: Draft) -> None:
    """Refuse what an older Slurm would take in silence, and then not run."""
    release = draft.release
    for key, paths in draft.spec.conf.items():
        if key.lower() not in _SCRIPTS or not draft.conf.get(key):
            continue
        if len(paths) > 1 and not release.runs_several_scripts:
            raise SpecError(f"Slurm {release} runs one {key}, not {len(paths)}")
        if not paths[0].strip('"').startswith("/") and not release.finds_node_scripts:
            raise SpecError(f"Slurm {release} needs a full path: {key}={CONF_DIR}/{paths[0]}")
