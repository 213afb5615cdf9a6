"""A user's project on the hosts: its mounts, its shared folders and its image layers."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from slurmbed.base import project_tree
from slurmbed.base.errors import SpecError
from slurmbed.model.plan.accounts import uids
from slurmbed.model.plan.container import volumes
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import USER
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.project import PROJECT, Image, Mount
from slurmbed_images import layers
from slurmbed_images.layers import Layer, own_files
from slurmbed_images.protocol import CONF_DIR, HOMES, LIB, MANIFEST, OWN, SHARED, SPOOL, Variable

# A mount there, or above, would hide what a host runs on, or let it overwrite the user's files.
_NEEDED = (
    *(CONF_DIR, LIB, MANIFEST, SHARED, SPOOL, HOMES),
    *("/bin", "/dev", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr/bin", "/usr/sbin"),
    *("/etc/group", "/etc/hosts", "/etc/munge", "/etc/passwd", "/var/log/slurm"),
    *("/etc/hostname", "/etc/resolv.conf", f"{CONF_DIR}/slurm.key", "/run/sshd", "/run/user"),
)
# Nor may one lie within these.
_OWN = (
    *("/dev", "/proc", "/sys", LIB, OWN, SHARED, SPOOL, "/etc/munge", "/var/lib/munge"),
    *("/run/munge", "/run/mysqld", "/run/slurm", "/run/slurmbed", "/run/slurmctld"),
    *("/run/slurmdbd", "/run/tmp", "/var/log/slurm", "/var/spool/slurm-jobs"),
)
_MOST_LISTED = 20


def mounts(spec: Spec) -> list[Mount]:
    return list(dict.fromkeys([*spec.mounts, *filter(None, [spec.workdir])]))


def common_folders(spec: Spec) -> list[str]:
    """Return the paths at which users find the same files on every host."""
    return [HOMES, *spec.shared, *(mount.target for mount in mounts(spec))]


def add(draft: Draft) -> None:
    """See that the user's packages can be installed, and mount the folders on every host."""
    if draft.spec.image.apt:
        draft.need("apt-get", "image.apt (image.run can call another installer)")
    if _pips(draft.spec.image) and not draft.spec.image.python:
        draft.provide("pip", "image.pip", "python3-pip", "python-is-python3")
    binds = {}
    for mount in mounts(draft.spec):
        if ":" in mount.source + mount.target:
            raise SpecError(f"cannot mount {mount.source!r} at {mount.target!r}: a path has a `:`")
        _check_target(mount.target, "mount")
        if mount.target in binds:
            raise SpecError(f"two mounts have the target {mount.target}")
        binds[mount.target] = f"{mount.source}:{mount.target}:{'ro' if mount.readonly else 'rw'}"
    _share(draft, binds)
    for host in draft.hosts.values():
        host.binds = tuple(binds.values())

    for target in map(PurePosixPath, draft.spec.image.copy):
        for hiding in (*volumes(draft.spec).values(), *binds):
            if target.is_relative_to(hiding):
                raise SpecError(
                    f"image.copy to {target} would be hidden, as hosts mount {hiding}; "
                    f"copy to a place such as {PROJECT}"
                )


def _share(draft: Draft, mounted: Iterable[str]) -> None:
    shared = draft.spec.shared
    for folder in shared:
        others = {*shared} - {folder} | {HOMES}
        if outer := next(filter(PurePosixPath(folder).is_relative_to, sorted(others)), None):
            raise SpecError(f"shared has {folder}, but all of {outer} is shared already")
        if mount := next(filter(PurePosixPath(folder).is_relative_to, mounted), None):
            raise SpecError(f"shared has {folder}, but the hosts mount your folder at {mount}")
        _check_target(folder, "shared folder")
    if shared:
        draft.hosts[draft.spec.controller].env[Variable.FOLDERS] = " ".join(shared)


def _check_target(target: str, kind: str) -> None:
    real = target.removeprefix("/var") if f"{target}/".startswith("/var/run/") else target
    for needed in map(PurePosixPath, _NEEDED):
        if needed.is_relative_to(real):
            raise SpecError(f"a {kind} at {target} would hide {needed}, which hosts need")
    if own := next(filter(PurePosixPath(real).is_relative_to, _OWN), None):
        raise SpecError(f"a {kind} cannot lie at {target}: {own} belongs to the host")


def layers_of(spec: Spec, mirror: str) -> list[Layer]:
    """Return the layers with the user's packages and code, what changes least first."""
    image, chain = spec.image, []
    if image.apt:
        chain.append(layers.packages(image.apt))
    if image.python:
        chain.append(layers.python(image.python, mirror))
    if image.pip:
        listed = "".join(f"{line}\n" for line in image.pip).encode()
        chain.append(Layer("project", {**own_files("project"), "requirements.txt": listed}))
    if image.copy or image.run:
        chain.append(_code_layer(image, uids(spec)[USER]))
    return chain


def _pips(image: Image) -> bool:
    return bool(image.pip) or any("pip" in command for command in image.run)


def _code_layer(image: Image, uid: int) -> Layer:
    files = {f"run/{number:04}": command.encode() for number, command in enumerate(image.run)}
    try:
        trees = {
            target: project_tree.Tree(Path(source), image.exclude)
            for target, source in image.copy.items()
        }
        files["copy.tar"] = project_tree.archive(trees, uid)
    except OSError as error:
        raise SpecError(f"image.copy: {error}") from None
    folders = [target for target, tree in trees.items() if tree.root.is_dir()]
    files["cwd"] = next(iter(folders), "/").encode()
    return Layer("project", {**own_files("project"), **files}, hint=_left_out(trees.values()))


def _left_out(trees: Collection[project_tree.Tree]) -> str:
    """Say what `copy` left out, the paths nearest the top first."""
    reasons = {path: reason for tree in trees for path, reason in tree.left_out.items()}
    named = {tree.root for tree in trees}
    paths = [path for path in reasons if Path(os.path.realpath(path)) not in named]
    if not paths:
        return ""
    paths.sort(key=lambda path: len(path.parts))
    lines = [f"  {path} ({reasons[path]})" for path in paths[:_MOST_LISTED]]
    if len(paths) > _MOST_LISTED:
        lines.append(f"  and {len(paths) - _MOST_LISTED} more")
    advice = 'If the build needs one, name it too: copy = {"/project" = ".", "/project/x" = "x"}'
    return "\n".join(["image.copy left out:", *lines, advice])
