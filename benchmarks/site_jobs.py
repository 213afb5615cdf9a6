"""A made-up history and queue for the large site of rehearsal.py, as varied as a real site's."""

import random
from collections.abc import Iterator
from typing import NamedTuple

NOW = 1_790_000_000
HEADER = (
    "JobID|JobIDRaw|JobName|State|User|Group|Account|Partition|QOS|WCKey|Reservation|Constraints|"
    "Submit|Eligible|Start|End|Elapsed|Suspended|Timelimit|Licenses|ReqCPUS|ReqNodes|ReqMem|"
    "ReqTRES|AllocTRES|NodeList|Priority|Reason|Flags|ExitCode|WorkDir|Comment|SubmitLine"
)
_MINUTES = (10, 15, 30, 60, 120, 240, 360, 480, 720, 1440, 2160, 2880, 4320, 5760, 8640, 10080)


class MadeUpJob(NamedTuple):
    """`cpus`, `mem` and `gpus` are for each node."""

    user: str
    account: str
    partition: int
    qos: str
    minutes: int
    nodes: int
    cpus: int
    mem: int
    gpus: int

    @property
    def limit(self) -> str:
        return f"{self.minutes // 1440}-{self.minutes // 60 % 24:02}:{self.minutes % 60:02}:00"

    @property
    def tres(self) -> str:
        cpus, gpus = self.nodes * self.cpus, self.nodes * self.gpus
        gres = f"gres/gpu={gpus}," if gpus else ""
        return f"billing={cpus},cpu={cpus},{gres}mem={self.nodes * self.mem}M,node={self.nodes}"

    @property
    def hosts(self) -> str:
        return f"r{self.partition:02}n[001-{self.nodes:03}]"


def jobs(partitions: int, accounts: int, users_each: int) -> Iterator[MadeUpJob]:
    """Yield jobs that the old site runs. Some users submit far more than others, and a user's next
    job mostly repeats one of their own, or else has another time, size and memory."""
    rng = random.Random(1)
    habits: dict[int, list[MadeUpJob]] = {}
    while True:
        number = int(accounts * users_each * rng.random() ** 2)
        own = habits.setdefault(number, [])
        if not own or rng.random() < 0.25:
            account, user = number % accounts, number // accounts
            partition = (number + rng.choice((0, 0, 0, 1, 7))) % partitions
            own.append(_job(rng, f"u{account}x{user}", f"a{account}", partition))
        yield rng.choice(own)


def _job(rng: random.Random, user: str, account: str, partition: int) -> MadeUpJob:
    qos = rng.choices(("normal", "long", "debug"), (8, 2, 1))[0]
    longest = 30 if qos == "debug" else 10080 if partition % 2 else 2880
    minutes = rng.choice([minutes for minutes in _MINUTES if minutes <= longest])
    minutes = rng.randint(1, longest) if rng.random() < 0.15 else minutes
    width = 32 << partition % 3
    nodes = min(
        rng.choices((1, 2, 3, 4, 6, 8, 16, 24), (70, 10, 3, 7, 2, 4, 3, 1))[0], 1000 // width
    )
    nodes = min(nodes, 2) if qos == "debug" else nodes
    cpus = min(rng.choice((1, 1, 1, 2, 4, 4, 6, 8, 12, 16, 20, 24, 32, 64, 128)), width)
    mem = rng.choice(
        (2000 * cpus, 1000 * cpus, 1024 * rng.randint(1, 250), 500 * rng.randint(1, 64))
    )
    gpus = rng.randint(1, 4) if partition % 5 == 4 else 0
    return MadeUpJob(user, account, partition, qos, minutes, nodes, cpus, mem, gpus)


def history(made: Iterator[MadeUpJob], count: int) -> Iterator[str]:
    """Yield sacct's lines. Every fiftieth submission is an array of 20."""
    yield HEADER
    number = 0
    while number < count:
        job, first = next(made), number + 1
        tasks = min(20, count - number) if first % 50 == 0 else 0
        for task in range(tasks or 1):
            number += 1
            at = NOW - 25 * (count - number) - 600
            cells = [f"{first}_{task}" if tasks else number, number, f"run-{first % 977}"]
            cells += ["COMPLETED", job.user, job.user, job.account, f"p{job.partition}", job.qos]
            cells += ["", "", "", at, at, at + 1, at + 61, "00:01:00", "00:00:00", job.limit, ""]
            cells += [job.nodes * job.cpus, job.nodes, f"{job.nodes * job.mem}M", job.tres]
            cells += [job.tres, job.hosts, 1, "None", "SchedMain", "0:0", f"/home/{job.user}", ""]
            yield "|".join(map(str, [*cells, "sbatch"]))


def queue(made: Iterator[MadeUpJob], first: int, count: int) -> Iterator[str]:
    """Yield scontrol's records. Every other job runs."""
    for number, job in zip(range(first, first + count), made, strict=False):
        state, hosts = ("RUNNING", job.hosts) if number % 2 else ("PENDING", "")
        cpus = job.nodes * job.cpus
        yield (
            f"JobId={number} JobName=run\n   UserId={job.user}(1) Account={job.account} "
            f"QOS={job.qos}\n   JobState={state} Reason=None Dependency=(null)\n"
            f"   TimeLimit={job.limit} Partition=p{job.partition} NodeList={hosts}\n"
            f"   NumNodes={job.nodes}-{job.nodes} NumCPUs={cpus} NumTasks={cpus} CPUs/Task=1\n"
            f"   MinCPUsNode=1 MinMemoryNode={job.mem}M OverSubscribe=OK\n"
            + (f"   TresPerNode=gres/gpu:{job.gpus}\n" if job.gpus else "")
        )
