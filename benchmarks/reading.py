"""Reading a million recorded jobs, in rows as wide as a capture's."""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Row, duration
from workloads import DAY, START

ROWS, SECONDS = 1_000_000, 30

_HEADER = (
    "JobID|JobIDRaw|JobName|State|User|Group|Account|Partition|QOS|QOSREQ|WCKey|Reservation|"
    "ReqReservation|Constraints|Submit|Eligible|Start|End|Elapsed|Suspended|Timelimit|Licenses|"
    "ReqCPUS|ReqNodes|ReqMem|ReqTRES|AllocTRES|NodeList|Exclusive|OverSubscribe|SegmentSize|"
    "Restarts|Priority|Reason|Flags|ExitCode|WorkDir|Comment|SubmitLine"
)
_READ = (
    "import os, pathlib, sys; from slurmbed.sites.workload import read_workload; "
    "workload = read_workload(pathlib.Path(sys.argv[1])); "
    "os._exit(len(workload.jobs) != int(sys.argv[2]))"
)


def million(slurm: str, rounds: int) -> Iterator[Row]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{line}\n" for line in lines(ROWS))
        file.flush()
        size = Path(file.name).stat().st_size
        process = subprocess.Popen([sys.executable, "-c", _READ, file.name, str(ROWS)])
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("the rows were not read as so many jobs")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    name = f"Reading {ROWS:,} rows of a capture, in processor time"
    yield Row(name, duration(seconds), target=f"{SECONDS} s", met=seconds <= SECONDS)
    yield Row("Its memory", f"{megabytes:,.0f} MB", f"the file {size / 1e6:.0f} MB")


def lines(rows: int) -> Iterator[str]:
    """Yield a month of 1,000 users, each with ten kinds of job. A third of the rows are tasks of
    arrays. Of the submissions, one in 20 has a dependency, one in 20 is cancelled in the queue, and
    one in 50 has a | in its constraint."""
    chance = random.Random(rows)
    yield _HEADER
    number = 0
    while number < rows:
        first, submit = number + 1, START + number * 30 * DAY // rows
        user, kind = int(chance.triangular(0, 1000, 0)), chance.randrange(10)
        cpus, memory = 1 << (user + kind) % 7, 1000 * (1 + user % 40)
        tres = f"billing={cpus},cpu={cpus},mem={memory}M,node=1"
        tasks = min(50, rows - number) if chance.random() < 0.01 else 0
        line = f"sbatch --cpus-per-task={cpus} --mem={memory}M"
        line += f" --array=1-{tasks}%50" if tasks else ""
        line += f" --dependency=afterok:{number}" if chance.random() < 0.05 else ""
        constraint = "ib|opa" if chance.random() < 0.02 else ""
        cancelled = chance.random() < 0.05
        for task in range(1, max(tasks, 1) + 1):
            number += 1
            start = submit + int(chance.expovariate(1 / 600))
            ran = 0 if cancelled else min(int(chance.lognormvariate(7, 1.5)), DAY - 1)
            cells = [f"{first}_{task}" if tasks else first, number, f"sample{first}"]
            cells += ["CANCELLED by 1" if cancelled else "COMPLETED", f"user{user}", "users"]
            cells += [f"lab{user % 90}", "batch", "normal", "", "", "", "", constraint, submit]
            cells += [submit, "None" if cancelled else start, start + ran]
            cells += [f"{ran // 3600:02}:{ran // 60 % 60:02}:{ran % 60:02}", "00:00:00"]
            cells += [f"{1 + kind}-00:00:00", "", cpus, 1, f"{memory}M", tres]
            cells += ["", "None assigned"] if cancelled else [tres, f"n{chance.randrange(1000):04}"]
            cells += ["NO", "NO", "", 0, chance.randrange(10**6), "None"]
            cells += ["SchedMain,StartReceived", "0:0", f"/home/user{user}/run{first}", "", line]
            yield "|".join(map(str, cells))
