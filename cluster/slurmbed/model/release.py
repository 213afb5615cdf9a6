"""Slurm's releases, and what each can do. Nothing else compares versions."""

import re
from dataclasses import dataclass
from typing import Self

from slurmbed.base.errors import SpecError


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
    def has_settled_json(self) -> bool:
        """Whether `scontrol --json` has the shape that later releases have kept."""
        return self >= Release(23, 11)

    @property
    def restarts_to_reconfigure(self) -> bool:
        """Whether a reconfigure starts each daemon anew, and so can add nodes or change plugins."""
        return self >= Release(23, 11)

    @property
    def shares_nodes_by_default(self) -> bool:
        """Whether SelectType defaults to select/cons_tres."""
        return self >= Release(23, 11)

    @property
    def includes_fetched_files(self) -> bool:
        """Whether a command that fetches slurm.conf itself finds the files that it includes."""
        return self >= Release(23, 2)

    @property
    def hides_cloud_nodes(self) -> bool:
        """Whether it shows a cloud node that is powered down only with PrivateData=cloud."""
        return self < Release(23, 2)

    @property
    def finds_node_scripts(self) -> bool:
        """Whether it looks for a relative Prolog or Epilog beside slurm.conf."""
        return self >= Release(23, 11)

    @property
    def runs_several_scripts(self) -> bool:
        """Whether Prolog and its like can be given more than once."""
        return self >= Release(24, 5)

    @property
    def may_lose_push_to_sackd(self) -> bool:
        """Whether sackd now and then cannot read a reconfigure, which nothing then repeats."""
        return self < Release(24, 11)

    @property
    def can_disable_cgroups(self) -> bool:
        """Whether it has CgroupPlugin=disabled."""
        return self >= Release(24, 5)

    @property
    def times_prolog_and_epilog_apart(self) -> bool:
        """Whether it has PrologTimeout and EpilogTimeout."""
        return self >= Release(25, 5)

    @property
    def finds_task_scripts(self) -> bool:
        """Whether it looks for a relative TaskProlog or TaskEpilog beside slurm.conf."""
        return self >= Release(25, 11)

    @property
    def has_task_digit_pattern(self) -> bool:
        """Whether an output file's name can have %b."""
        return self >= Release(24, 11)

    @property
    def has_new_file_patterns(self) -> bool:
        """Whether it can have %r and %S too, which came with new rules for what is no pattern."""
        return self >= Release(25, 11)

    @property
    def gpu_detectors(self) -> list[str]:
        """The values of AutoDetect in gres.conf."""
        later = {"nrt": Release(23, 11), "nvidia": Release(24, 11), "full": Release(25, 11)}
        return ["nvml", "rsmi", "oneapi", *(name for name in later if self >= later[name])]

    @property
    def rest_plugins(self) -> tuple[str, str]:
        """slurmrestd's plugins for the controller and for the database."""
        if self >= Release(23, 11):
            return "slurmctld", "slurmdbd"
        version = "v0.0.39" if self >= Release(23, 2) else "v0.0.38"
        return version, f"db{version}"

    @property
    def has_runtimes(self) -> bool:
        """Whether it has DefRuntimePlugin and --runtime of its own."""
        return self >= Release(26, 11)

    def understands(self, peer: "Release") -> bool:
        """Say whether a daemon of this release can serve one of another, or read its state."""
        return 0 <= self.number - peer.number <= (3 if self >= Release(24, 11) else 2)

    def steps_from(self, old: "Release") -> list["Release"]:
        """Return the fewest releases that an upgrade from an older one must go through."""
        steps: list[Release] = []
        while not self.understands(last := steps[-1] if steps else old):
            later = map(_numbered, range(last.number + 1, self.number))
            steps.append(max(release for release in later if release.understands(last)))
        return steps

    @property
    def number(self) -> int:
        """Its place in the series, which has had a release every May and November since 2024."""
        return 2 * self.year + (self.month > 5) if self.year > 22 else 45


def _numbered(number: int) -> Release:
    year, late = divmod(number, 2)
    return Release(year, 11 if late else 2 if year == 23 else 5)


OLDEST = Release(22, 5)
