"""Slurm's releases, and what each can do. Nothing else compares versions."""

import re
from dataclasses import dataclass
from typing import Self

from slurmbed.base.errors import SpecError


@dataclass(frozen=True)
class _Trait:
    """An attribute of `Release` that is true from the release `since`, and `before` another."""

    since: tuple[int, int] = (0, 0)
    before: tuple[int, int] = (100, 0)

    def __get__(self, release: "Release", owner: type) -> bool:
        return self.since <= (release.year, release.month) < self.before


@dataclass(frozen=True, order=True)
class Release:
    year: int
    month: int

    # It shows a cloud node that is powered down only with PrivateData=cloud.
    hides_cloud_nodes = _Trait(before=(23, 2))
    # A command that fetches slurm.conf itself finds the files that it includes.
    includes_fetched_files = _Trait(since=(23, 2))
    # AllowAccounts and DenyAccounts name accounts of the database, with all below them. They bind
    # only where associations are enforced.
    looks_up_partition_accounts = _Trait(since=(23, 2))
    # `scontrol --json` has the shape that later releases have kept.
    has_settled_json = _Trait(since=(23, 11))
    # A reconfigure starts each daemon anew, and so can add nodes or change plugins.
    restarts_to_reconfigure = _Trait(since=(23, 11))
    # SelectType defaults to select/cons_tres.
    shares_nodes_by_default = _Trait(since=(23, 11))
    # It looks for a relative Prolog or Epilog beside slurm.conf.
    finds_node_scripts = _Trait(since=(23, 11))
    # A reservation's CoreCnt has a count for each of its nodes.
    reserves_cores_by_node = _Trait(before=(23, 11))
    # Prolog and its like can be given more than once.
    runs_several_scripts = _Trait(since=(24, 5))
    # It has CgroupPlugin=disabled.
    can_disable_cgroups = _Trait(since=(24, 5))
    # It has --segment and --exclusive=topo.
    has_segments = _Trait(since=(24, 5))
    # A job can name several QOS.
    takes_several_qos = _Trait(since=(24, 11))
    # sackd now and then cannot read a reconfigure, which nothing then repeats.
    may_lose_push_to_sackd = _Trait(before=(24, 11))
    # An output file's name can have %b.
    has_task_digit_pattern = _Trait(since=(24, 11))
    # tls/s2n works with certificates, where it had a shared key.
    uses_tls_certificates = _Trait(since=(25, 5))
    # It has PrologTimeout and EpilogTimeout.
    times_prolog_and_epilog_apart = _Trait(since=(25, 5))
    # It looks for a relative TaskProlog or TaskEpilog beside slurm.conf.
    finds_task_scripts = _Trait(since=(25, 11))
    # An output file's name can have %r and %S, which came with new rules for what is no pattern.
    has_new_file_patterns = _Trait(since=(25, 11))
    # slurmctld stops if AllowQos or DenyQos names a QOS that does not exist.
    refuses_unknown_partition_qos = _Trait(since=(25, 11))
    # Its job_container plugins are of the type namespace.
    has_namespace_plugins = _Trait(since=(25, 11))
    # It may have items in its lists, such as SchedulerParameters, that slurmbed does not know.
    has_unknown_items = _Trait(since=(26, 11))
    # It has DefRuntimePlugin and --runtime of its own.
    has_runtimes = _Trait(since=(26, 11))

    @classmethod
    def parse(cls, version: str) -> Self:
        """Return the release in a text such as `24.11` or `slurm-wlm 24.11.5`."""
        if not (match := re.search(r"\b(\d\d)\.(\d\d)\b", version)):
            raise SpecError(f"{version!r} is not a version of Slurm")
        return cls(int(match[1]), int(match[2]))

    @staticmethod
    def of_protocol(version: int) -> "Release":
        """Return the release whose messages and state files carry this version."""
        number = (version >> 8) + 7
        if number > OLDEST.number:
            return _numbered(number)
        return _BEFORE_23.get(number, Release(19, 5))

    def __str__(self) -> str:
        return f"{self.year}.{self.month:02}"

    @property
    def gpu_detectors(self) -> list[str]:
        """The values of AutoDetect in gres.conf."""
        later = {"nrt": Release(23, 11), "nvidia": Release(24, 11), "full": Release(26, 5)}
        return ["nvml", "rsmi", "oneapi", *(name for name in later if self >= later[name])]

    @property
    def exact_items(self) -> list[str]:
        """The items of lists that earlier releases find anywhere and in any case, and this one
        only as they are written."""
        later = {
            Release(24, 5): "Compression= DestDir=",
            Release(25, 5): "min_exempt_priority= node_reg_mem_percent=",
            Release(25, 11): "rl_bucket_size= rl_log_freq= rl_refill_period= rl_refill_rate= "
            "rl_table_size=",
        }
        return [item for since, items in later.items() if self >= since for item in items.split()]

    @property
    def rest_plugins(self) -> tuple[str, str]:
        """slurmrestd's plugins for the controller and for the database."""
        if self >= Release(23, 11):
            return "slurmctld", "slurmdbd"
        version = "v0.0.39" if self >= Release(23, 2) else "v0.0.38"
        return version, f"db{version}"

    def has_plugin(self, plugin: str) -> bool:
        """Say whether its source has one of the plugins that a build can be without."""
        since = {"jobcomp/kafka": Release(23, 2), "tls/s2n": Release(24, 5)}
        since |= dict.fromkeys(("auth/slurm", "cred/slurm"), Release(23, 11))
        return self >= since.get(plugin, self)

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
    def protocol(self) -> int:
        """The version at the head of its messages and state files."""
        return (self.number - 7) << 8

    @property
    def number(self) -> int:
        """Its place in the series, which has had a release every May and November since 2024."""
        return 2 * self.year + (self.month > 5) if self.year > 22 else 45


def _numbered(number: int) -> Release:
    year, late = divmod(number, 2)
    return Release(year, 11 if late else 2 if year == 23 else 5)


OLDEST = Release(22, 5)
_BEFORE_23 = {45: OLDEST, 44: Release(21, 8), 43: Release(20, 11), 42: Release(20, 2)}
