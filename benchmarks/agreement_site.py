"""A small busy site and what its people do. The same size gives the same commands.

Jobs last about half a minute, so the scheduler's timers and the half-life are short too.
"""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

CPUS, GPUS = 8, 4
ACCOUNTS = {"physics": 50, "biology": 20, "vision": 30}
# Each user's account and shares.
USERS = {
    "ada": ("physics", 3),
    "bob": ("physics", 1),
    "cy": ("biology", 1),
    "dee": ("biology", 2),
    "eve": ("vision", 2),
    "fay": ("vision", 1),
}
_CONF = {
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core_Memory",
    "DefMemPerCPU": 1024,
    "SchedulerParameters": "bf_interval=10,bf_resolution=10,bf_window=60,bf_continue,"
    "sched_interval=20,batch_sched_delay=1",
    "PriorityType": "priority/multifactor",
    "PriorityDecayHalfLife": 10,
    "PriorityCalcPeriod": 1,
    "PriorityMaxAge": 10,
    "PriorityWeightFairshare": 10_000,
    "PriorityWeightAge": 20_000,
    "PriorityWeightJobSize": 2_000,
    "PriorityWeightQOS": 20_000,
    "PreemptType": "preempt/qos",
    "PreemptMode": "REQUEUE",
    "AccountingStorageEnforce": "associations,limits,qos",
    "AccountingStorageTRES": "gres/gpu",
    # A requeued job waits for this long.
    "AuthInfo": "cred_expire=20",
}
_CANCELLED = 0.06


@dataclass(frozen=True)
class Size:
    """Jobs arrive for `seconds`, in which they need the share `load` of the nodes. That is more
    than Slurm can pack. The share `backlog` of them comes at the very start."""

    jobs_per_user: int
    seconds: int
    nodes: int
    gpu_nodes: int
    load: float = 0.98
    backlog: float = 0.12


SIZES = {
    "short queue": Size(200, 1150, 20, 3),
    "long queue": Size(200, 900, 20, 3, load=1.25, backlog=0.5),
}
# That of tests/replay/true-run.
SMALL = Size(18, 180, 10, 1)


@dataclass(frozen=True)
class Command:
    """In `argv`, `{NAME}` is the id of the job that the command with that `name` submitted."""

    at: float
    user: str
    argv: list[str]
    name: str = ""


@dataclass(frozen=True)
class _Request:
    """It takes `width` of its partition's CPUs or GPUs. One that `follows` needs the one before."""

    options: str
    width: int
    tasks: int = 1
    partition: str = "cpu"
    follows: bool = False


def cluster_options(size: Size) -> dict[str, Any]:
    cpu, gpu = f"n[01-{size.nodes:02}]", f"g[1-{size.gpu_nodes}]"
    before = ["add qos scavenger", "add qos urgent Priority=10 Preempt=scavenger"]
    before += [f"add account {name} Fairshare={shares}" for name, shares in ACCOUNTS.items()]
    before += [
        f"add user {name} Account={account} Fairshare={shares} "
        "QOS=normal,scavenger,urgent DefaultQOS=normal"
        for name, (account, shares) in USERS.items()
    ]
    return {
        "nodes": [{"names": cpu, "cpus": CPUS}, {"names": gpu, "cpus": CPUS, "gpus": GPUS}],
        "partitions": [{"name": "cpu", "nodes": cpu}, {"name": "gpu", "nodes": gpu}],
        "light": True,
        "defaults": False,
        "conf": _CONF,
        "users": list(USERS),
        "accounting": {"before": before, "enroll": False},
    }


def commands(size: Size) -> list[Command]:
    """Return all that the users and root do, in order of time."""
    chance = random.Random(size.jobs_per_user)
    asked: list[tuple[float, str, _Request, float]] = []
    for user in USERS:
        jobs, at = 0, 0.0
        for request in _requests(user, chance):
            if request.follows:
                at += 0.1
            elif jobs >= size.jobs_per_user:
                break
            else:
                early = chance.random() < size.backlog
                at = chance.uniform(0, size.seconds * (0.02 if early else 1))
            asked.append((at, user, request, min(chance.lognormvariate(0, 0.6), 3)))
            jobs += request.tasks
    scales = {
        partition: size.load
        * capacity
        * size.seconds
        / sum(r.width * r.tasks * length for _, _, r, length in asked if r.partition == partition)
        for partition, capacity in (("cpu", size.nodes * CPUS), ("gpu", size.gpu_nodes * GPUS))
    }
    made = list(_administration(size))
    for number, (at, user, request, length) in enumerate(asked):
        seconds = length * scales[request.partition]
        limit = math.ceil(seconds * chance.uniform(1.3, 4) / 60)
        options = [f"--partition={request.partition}", f"--time={limit}", *request.options.split()]
        if request.follows:
            options.append(f"--dependency=afterok:{{j{number - 1}}}")
        made.append(_sbatch(at, user, f"j{number}", options, seconds))
        # Cancelling a stage of a pipeline would leave the next to wait for ever.
        if user != "dee" and chance.random() < _CANCELLED:
            later = at + chance.uniform(0.01, 0.12) * size.seconds
            made.append(Command(later, user, ["scancel", "--quiet", f"{{j{number}}}"]))
    return sorted(made, key=lambda command: command.at)


def _requests(user: str, chance: random.Random) -> Iterator[_Request]:
    for turn in itertools.count():
        cpus, gpus = chance.choice([2, 4, 8]), chance.choice([1, 1, 1, 2])
        if user == "ada":
            nodes = chance.choice([1, 1, 2, 2, 4])
            yield _Request(f"--nodes={nodes} --exclusive", nodes * CPUS)
        elif user == "bob":
            qos = "normal" if turn % 4 else "urgent"
            yield _Request(f"-c{cpus} --mem={cpus * chance.choice([1, 2])}G --qos={qos}", cpus)
        elif user == "cy":
            tasks, throttle = chance.randint(6, 14), "" if turn % 2 else "%3"
            yield _Request(f"--array=1-{tasks}{throttle} -c2", 2, tasks)
        elif user == "dee":
            yield _Request("-c1", 1)
            yield _Request(f"--ntasks={cpus}", cpus, follows=True)
            yield _Request("-c2", 2, follows=True)
        elif user == "fay" and turn % 2:
            yield _Request(f"-c{cpus} --qos=scavenger", cpus)
        else:
            yield _Request(f"--gres=gpu:{gpus} -c{gpus}", gpus, partition="gpu")


def _administration(size: Size) -> Iterator[Command]:
    """Yield a reservation with its own jobs, nodes that fail, and one that is drained."""

    def scontrol(share: float, words: str) -> Command:
        return Command(share * size.seconds, "root", ["scontrol", *words.split()])

    start, length = round(0.35 * size.seconds), max(round(0.15 * size.seconds), 70)
    times = f"StartTime=now+{start} EndTime=now+{start + length}"
    yield scontrol(0, f"create ReservationName=course Accounts=biology Nodes=n[01-03] {times}")
    for number in range(4):
        options = ["--time=1", "-c4", "--reservation=course"]
        yield _sbatch(start - 5.3 + 3.1 * number, "cy", f"r{number}", options, length / 5)
    yield scontrol(0.55, "update NodeName=n[07-08] State=DOWN Reason=power")
    yield scontrol(0.75, "update NodeName=n[07-08] State=RESUME")
    yield scontrol(0.8, "update NodeName=n05 State=DRAIN Reason=disk")
    yield scontrol(0.95, "update NodeName=n05 State=RESUME")


def _sbatch(at: float, user: str, name: str, options: list[str], seconds: float) -> Command:
    argv = ["sbatch", "--parsable", f"--job-name={name}", "--output=/dev/null", *options]
    return Command(at, user, [*argv, f"--wrap=sleep {seconds:.2f}"], name)
