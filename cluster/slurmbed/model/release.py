"""Slurm's releases, and what each can do. Nothing else compares versions."""

import re
from dataclasses import dataclass
from typing import Self

from slurmbed.base.errors import SpecError, unknown


@dataclass(frozen=True, order=True)
class Release:
    year: int
    month: int

    @classmethod
    def parse(cls, version: str) -> Self:
        """Return the release in a text such as `24.11` or `slurm-wlm 24.11.5`."""
        if not (match := re.search(r"\b(\d\d)\.(\d\d)\b", version)):
            raise SpecError(f"{version!r} is not a version of Slurm")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.year}.{self.month:02}"

    @property
    def times_prolog_and_epilog_apart(self) -> bool:
        """Whether it has PrologTimeout and EpilogTimeout."""
        return self >= Release(25, 5)

    @property
    def finds_task_scripts(self) -> bool:
        """Whether it looks for a relative TaskProlog or TaskEpilog beside slurm.conf."""
        return self >= Release(25, 11)

    def understands(self, peer: "Release") -> bool:
        """Say whether a daemon of this release can serve one of another."""
        return peer <= self


@dataclass(frozen=True)
class Build:
    """A release as someone compiled it, which decides the optional parts."""

    release: Release
    pmix: bool


# Debian's, by the names that the option `slurm` takes.
BUILT_IN = {
    "24.11": Build(Release(24, 11), pmix=True),
    "26.05": Build(Release(26, 5), pmix=False),
}


def built_in(name: str) -> Build:
    if name not in BUILT_IN:
        raise SpecError(unknown("Slurm version", str(name), BUILT_IN))
    return BUILT_IN[name]
