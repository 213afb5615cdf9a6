"""Where a Slurm comes from, and which of the optional parts it was compiled with.

A *source* is the name of a built-in release, or of an image.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from slurmbed.base.errors import SpecError
from slurmbed.model.release import OLDEST, Release
from slurmbed_images.layers import SUITES

DEFAULT = "24.11"

# The last step of an image's build looks for each. The last row is the image's, not Slurm's.
Ability = Literal[
    "munge", "auth_slurm", "sackd", "json", "lua", "runtime_lua", "pmix", "accounting", "rest",
    "bridge",
    "apt-get", "mpicc", "sudo", "mariadbd", "dnsmasq", "pip",
]  # fmt: skip


@dataclass(frozen=True)
class Build:
    """A release as someone compiled it. `lacks` has the reason for each ability that is missing.

    Once it has been looked at, `version` is exact, `digest` is that of Slurm's programs,
    `plugins` are the names of the files that load, and `image` is the id of the image.
    """

    version: str
    origin: str
    lacks: Mapping[str, str] = field(default_factory=dict)
    digest: str = ""
    image: str = ""
    plugins: Sequence[str] = field(default=(), repr=False)

    @property
    def release(self) -> Release:
        return Release.parse(self.version)

    def has(self, ability: Ability) -> bool:
        return ability not in self.lacks

    def __str__(self) -> str:
        build = f", build {self.digest}" if self.digest else ""
        return f"{self.version} ({self.origin}{build})"


def _debians(release: str, *lacks: Ability) -> Build:
    always = ("runtime_lua", "mpicc", "mariadbd", "dnsmasq", "pip")
    reasons = {name: f"it has no {name}" for name in (*always, *lacks)}
    return Build(release, f"Debian {SUITES[release]}", reasons)


# Known beforehand, so that their plans need no engine. A test compares them with their images.
BUILT_IN = {
    "22.05": _debians("22.05", "auth_slurm", "sackd", "json"),
    "24.11": _debians("24.11"),
    "26.05": _debians("26.05", "pmix"),
}


def is_image(source: str) -> bool:
    return bool(re.search("[:/@]", source))


def image_name(name: str) -> str:
    """Return an image's name with its tag, which may be left out."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]{0,511}", name, re.ASCII):
        raise SpecError(f"{name!r} is not the name of an image")
    if re.fullmatch("[0-9a-f]{12,64}", name):
        return f"sha256:{name}"
    return name if re.search("[:@]", name.rpartition("/")[2]) else f"{name}:latest"


def source_name(value: object) -> str:
    """Return a release or an image's name, as a user may write it, in its one spelling."""
    # Unquoted in TOML, a version is a number.
    text = f"{value:.2f}" if isinstance(value, float) else str(value)
    if is_image(text):
        return image_name(text)
    if not re.fullmatch(r"\d\d\.(02|05|08|11)", text):
        raise SpecError(f"unknown Slurm version {text!r}. {_choices()}")
    if Release.parse(text) < OLDEST:
        raise SpecError(f"Slurm {text} is too old: slurmbed runs {OLDEST} and later")
    return text


def built_in(name: str) -> Build:
    if name not in BUILT_IN:
        raise SpecError(f"Slurm {name} is not built in. {_choices()}")
    return BUILT_IN[name]


def _choices() -> str:
    return (
        f"The built-in releases are {', '.join(BUILT_IN)}. For any other, name an image that has "
        'it as image.base: image={"base": "my-slurm:25.05"}, or --base my-slurm:25.05'
    )
