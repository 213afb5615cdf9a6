"""How one plugin's call ended."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """`status` is the exit status for Slurm, and `to_slurm` what Slurm reads as our output.

    `printed` and `error` are for the trace.
    """

    status: int = 0
    to_slurm: bytes = b""
    printed: bytes = b""
    error: str | None = None
    skipped: bool = False
