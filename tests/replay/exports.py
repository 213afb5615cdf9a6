"""Files of sacct's, for the tests of what is read from several rows together."""

from slurmbed.sites.workload import read_workload

T = 1_767_225_600
HOUR, DAY = 3600, 86400
HEADER = (
    "JobID|JobName|User|State|Submit|Eligible|Start|End|ElapsedRaw|TimelimitRaw|NCPUS|SubmitLine"
)


def row(id, submit, start, end, *, eligible=..., state=None, user="ann", line="", name="a", now=0):
    """Times are from T, or None. A job that still runs has run until `now`."""
    states = {(True, True): "PENDING", (True, False): "CANCELLED", (False, True): "RUNNING"}
    state = state or states.get((start is None, end is None), "COMPLETED")
    times = (submit, submit if eligible is ... else eligible, start, end)
    shown = ["Unknown" if time is None else T + time for time in times]
    ran = 0 if start is None else (now if end is None else end) - start
    cells = [id, name, user, state, *shown, ran, "UNLIMITED", 1, line and f"sbatch {line} job.sh"]
    return "|".join(map(str, cells))


def read(folder, rows, *period, **options):
    (path := folder / "jobs.txt").write_text("\n".join([HEADER, *rows]))
    return read_workload(path, *period, **options)
