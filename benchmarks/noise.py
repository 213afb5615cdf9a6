"""How often a replay whose jobs arrive a second late differs by more than what is called noise."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

from measure import Row
from slurmbed.sites.replay import run
from slurmbed.sites.replay.figures import COUNTS, NAMES
from slurmbed.sites.replay.records import Jitter
from slurmbed.sites.replay.report import make_report
from workloads import generate

TARGET = 0.05
_EXAMPLE = Path(__file__).parents[1] / "examples/replay"


def coverage(slurm: str, rounds: int) -> Iterator[Row]:
    shifts = [Jitter(seed=100 + number) for number in range(2 * rounds)]
    with tempfile.TemporaryDirectory() as folder:
        (busy := Path(folder, "jobs")).write_text(generate(300, 0.25, 16, 32, 0.95))
        for name, jobs in (("six busy hours", busy), ("the example", _EXAMPLE / "jobs.txt")):
            verdicts = _verdicts(_EXAMPLE / "tomorrow", jobs, slurm, shifts)
            share = verdicts.count(False) / len(verdicts)
            yield Row(
                f"Figures beyond noise when arrivals shift by a second: {name}",
                f"{share:.1%}",
                f"{len(verdicts):,} figures of {len(shifts)} replays",
                target=f"{TARGET:.0%}",
                met=share <= TARGET,
            )


def _verdicts(site: Path, jobs: Path, slurm: str, shifts: Sequence[Jitter]) -> list[bool]:
    """Return whether each figure of each group is noise, with each shifted replay as the new side.

    Counts are left out, as they seldom move at all.
    """
    own = len(run.CONTROLS)
    with (
        mock.patch.object(run, "CONTROLS", (*run.CONTROLS, *shifts)),
        mock.patch.object(run, "make_report") as made,
    ):
        run.replay(site, jobs, against=site, slurm=slurm)
    workload, _, old, controls, _ = made.call_args.args
    reports = (make_report(workload, new, old, controls[:own]) for new in controls[own:])
    groups = (group for report in reports for group in (report.overall, *report.groups))
    every = (group.is_noise(name) for group in groups for name in NAMES if name not in COUNTS)
    return [verdict for verdict in every if verdict is not None]
