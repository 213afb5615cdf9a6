"""cgroup.conf: the user's, with what a container needs in it."""

import re

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.draft import Draft
from slurmbed.model.release import Release

NAME = "cgroup.conf"
HINT = 'features=["cgroups"]'
# The values that Slurm reads as true.
TRUE = ("yes", "true", "up", "1")

_TOP = "/sys/fs/cgroup"


def settle(draft: Draft, text: bytes) -> bytes:
    plugin = value(text, "CgroupPlugin")
    if not (feature := draft.spec.cgroup_feature):
        ours = idle_plugin(draft.release)
        if plugin not in ("", "disabled", ours):
            raise SpecError(f"{NAME} sets CgroupPlugin={plugin}, which needs {HINT}")
        return _with(text, "CgroupPlugin", ours)
    if plugin == "disabled":
        raise SpecError(f"{NAME} sets CgroupPlugin=disabled, but the cluster has {feature!r}")
    if feature != "cgroups" and (devices := value(text, "ConstrainDevices")) in TRUE:
        raise SpecError(f"{NAME} sets ConstrainDevices={devices}, which needs {HINT}")
    if (top := value(text, "CgroupMountpoint")).rstrip("/") not in ("", _TOP):
        raise SpecError(f"{NAME} sets CgroupMountpoint={top}, but nodes have theirs at {_TOP}")
    # Hosts have no systemd. Told to ignore it in a container, slurmd moves every process one
    # cgroup deeper at each start, and dies of that in its second reconfigure.
    text = _with(text, "IgnoreSystemd", "no") if value(text, "IgnoreSystemd") else text
    return _with(text, "IgnoreSystemdOnFailure", "yes")


def idle_plugin(release: Release) -> str:
    """Left to choose, slurmd may take cgroup/v2, which needs systemd. cgroup/v1 touches nothing
    until another plugin uses it, whichever version the machine has."""
    return "disabled" if release.can_disable_cgroups else "cgroup/v1"


def value(text: bytes, key: str) -> str:
    """Return a setting in lower case. As in Slurm, the last one counts."""
    given: list[bytes] = [found for _, found in _setting(key).findall(text)] or [b""]
    return given[-1].decode(errors="replace").strip('"').lower()


def _with(text: bytes, key: str, ours: str) -> bytes:
    changed, count = _setting(key).subn(rb"\1" + ours.encode(), text)
    return changed if count else f"{key}={ours}\n".encode() + text


def _setting(key: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?im)^([^#\n]*\b%b\s*=\s*)([^\s#]+)" % key.encode())
