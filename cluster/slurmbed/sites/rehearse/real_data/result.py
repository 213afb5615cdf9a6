"""The size of a site's data, and how long the new release took over it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conversion:
    """What was not given, or not reached, is None."""

    dump_bytes: int | None = None
    jobs: int | None = None
    steps: int | None = None
    associations: int | None = None
    queued_jobs: int | None = None
    # From each daemon's start until it serves.
    slurmdbd_seconds: float | None = None
    slurmctld_seconds: float | None = None
