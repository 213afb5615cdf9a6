"""The recorded requests, as far as one side's Slurm can take them."""

from dataclasses import replace
from functools import cache

from slurmbed.model.release import Release
from slurmbed.sites.workload.records import Workload


def for_release(workload: Workload, release: Release, *, qos_known: bool) -> Workload:
    """Return the workload without the options that a release lacks.

    Of several QOS a job keeps only the one that it got, unless the site's QOS are known.
    """

    @cache
    def taken(options: tuple[str, ...]) -> tuple[str, ...]:
        if not release.has_segments:
            newer = ("--segment=", "--exclusive=topo")
            options = tuple(option for option in options if not option.startswith(newer))
        if qos_known and release.takes_several_qos:
            return options
        return tuple(o.partition(",")[0] if o.startswith("--qos=") else o for o in options)

    pairs = ((old, tuple(map(taken, old.components))) for old in workload.submissions)
    kept = (old if new == old.components else replace(old, components=new) for old, new in pairs)
    return replace(workload, submissions=tuple(kept))
