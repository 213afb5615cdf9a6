"""Read a recorded workload: sacct's output, or the Standard Workload Format."""

from itertools import chain
from pathlib import Path

from slurmbed.base.errors import SpecError
from slurmbed.base.garbage import without_collections
from slurmbed.sites.workload import sacct, swf
from slurmbed.sites.workload.columns import COMMAND
from slurmbed.sites.workload.lines import read_lines
from slurmbed.sites.workload.period import Given
from slurmbed.sites.workload.reading import Tally
from slurmbed.sites.workload.records import Workload


def read_workload(
    path: Path,
    period: tuple[int, int] | None = None,
    *,
    start: int | None = None,
    outages_known: bool = False,
    queue: str = "",
) -> Workload:
    """Raise SpecError, with the file and line, unless the file has a job to replay.

    `period` is the time that was exported, if that is known. With a `start`, the period starts
    then, and what had ended by then is left out. With `outages_known` the replay's nodes will fail
    as the site's did, so a run that lost its node is no job of its own. `queue` is what
    `scontrol show job` printed at the export, which tells all that a waiting job asked for.
    """
    lines, head = read_lines(path), []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    else:
        raise SpecError(f"{path} is empty. Write it with: {COMMAND}")
    lines, tally, given = chain(head, lines), Tally(str(path)), Given(period, start)
    with without_collections():
        if swf.begins(head[-1].strip()):
            return swf.read(lines, tally, given)
        return sacct.read(lines, tally, given, outages_known, queue)
