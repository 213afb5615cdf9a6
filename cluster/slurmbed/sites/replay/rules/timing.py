"""What the record shows of when its controller acted."""

from collections.abc import Sequence

from slurmbed.sites.workload.records import RecordedJob, Workload

# The controller boots at least so many seconds before the period, unless the site's did not.
_HEAD_START = 600
# A recorded boot time is rounded down, on average by so many nanoseconds.
PHASE = 500_000_000


def boot_time(workload: Workload, recorded: int, step: int) -> int:
    """Return when to start slurmctld, so that its timers fire when the site's did.

    The site's started at the time `recorded`, or 0 if that is not known, and has calculated
    priorities every `step` seconds since.
    """
    start = workload.period[0]
    early = start - _HEAD_START
    if not recorded:
        return early
    # Backfill keeps its phase only while it has work. Carried jobs need the whole head start.
    if early < recorded <= start <= workload.submissions[0].jobs[0].submit:
        return recorded
    return early - (early - recorded) % step


def ends_wake_scheduler(jobs: Sequence[RecordedJob]) -> bool:
    """Say whether the main scheduler passed as soon as a job ended, or at slurmctld's next tick.

    slurm.conf cannot tell: an epilog wakes it but takes time, and time() may lag at a tick.
    """
    ends = {job.end for job in jobs if job.start is not None}
    starts = {job.start for job in jobs if job.start and job.scheduler == "main"}
    return len(starts & ends) >= len(starts & {end + 1 for end in ends})
