"""Slurm's changeable state, as the image's `survey` script prints it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from slurmbed.base.errors import SlurmbedError
from slurmbed.slurm_text import records
from slurmbed.slurm_text.records import Fields

# These move by themselves.
_VOLATILE = ("BOOT_TIME", "HASH_VAL", "NEXT_JOB_ID")


@dataclass(frozen=True)
class SlurmState:
    """`jobs` has an id and a state for each job that has not ended. `crontabs` has user ids."""

    next_job: int
    config: Fields
    jobs: frozenset[tuple[str, str]]
    nodes: Mapping[str, Fields]
    partitions: Mapping[str, Fields]
    reservations: Mapping[str, Fields]
    triggers: frozenset[str]
    crontabs: frozenset[str]


def parse(text: str) -> SlurmState:
    parts = re.split(r"(?m)^== (\w+)\n", text)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    shown = sections["scontrol"]
    config = records.config(shown)
    if "NEXT_JOB_ID" not in config:
        raise SlurmbedError("slurmctld does not answer")
    return SlurmState(
        next_job=int(config["NEXT_JOB_ID"]),
        config={key: value for key, value in config.items() if key not in _VOLATILE},
        jobs=frozenset(re.findall(r"(?m)^(\d+) (\S+)$", sections["jobs"])),
        nodes=records.by_name(shown, "NodeName"),
        partitions=records.by_name(shown, "PartitionName"),
        reservations=records.by_name(shown, "ReservationName"),
        triggers=frozenset(re.findall(r"(?m)^ *(\d+) ", sections["triggers"])),
        crontabs=frozenset(re.findall(r"(?m)^\d+$", sections["crontabs"])),
    )
