"""Made-up workloads, as sacct would print them. The same arguments give the same file.

That of examples/replay is `generate(300, 3, 16, 32, 0.8, 1 / 3)`.
"""

import math
import random

# A Monday.
START = 1_767_571_200
DAY = 86_400
USERS, ACCOUNTS = 40, 8
_HEADER = "JobID|User|Account|State|Submit|Elapsed|Timelimit|ReqTRES"
_LONGEST = 2 * DAY


def generate(jobs: int, days: float, nodes: int, cpus: int, load: float, tide: float = 0) -> str:
    """Return jobs that need the share `load` of all CPUs. Half of them take whole nodes, and each
    asks for up to four times the time that it takes. They arrive at random, and more often by the
    share `tide` at noon."""
    chance = random.Random(jobs)
    times: list[int] = []
    while len(times) < jobs:
        time = chance.randrange(round(days * DAY))
        if chance.uniform(0, 1 + tide) < 1 - tide * math.cos(time / DAY * math.tau):
            times.append(time)
    widest = int(math.log2(nodes / 4))
    sizes = [
        cpus << int(chance.triangular(0, widest + 1, 0))
        if chance.random() < 0.5
        else 1 << chance.randrange(int(math.log2(cpus)))
        for _ in times
    ]
    lengths = [min(chance.lognormvariate(0, 1.2), 12) for _ in times]
    scale = load * nodes * cpus * days * DAY / sum(map(math.prod, zip(sizes, lengths, strict=True)))
    rows = [_HEADER]
    for number, (time, size, length) in enumerate(
        zip(sorted(times), sizes, lengths, strict=True), 1
    ):
        seconds, user = round(length * scale), int(chance.triangular(0, USERS, 0))
        limit = 900 * math.ceil(min(seconds * chance.uniform(1, 4), max(seconds, _LONGEST)) / 900)
        cells = [number, f"user{user + 1}", f"lab{user % ACCOUNTS + 1}", "COMPLETED", START + time]
        cells += [_span(seconds), _span(limit), f"cpu={size},node={math.ceil(size / cpus)}"]
        rows.append("|".join(map(str, cells)))
    return "\n".join([*rows, ""])


def _span(seconds: int) -> str:
    return f"{seconds // DAY}-{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
