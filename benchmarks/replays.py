"""What a replay costs beside its slurmctld's own work: for a job, a month and a large week."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from docker.errors import NotFound

from live import container_megabytes
from measure import Row, duration, ratio
from slurmbed.engine import discovery, labels, owner
from workloads import DAY, generate

CPUS, SPEED, JOB_SECONDS = 32, 2500, 0.003

_EXAMPLE = Path(__file__).parents[1] / "examples/replay/tomorrow/slurm.conf"


@dataclass(frozen=True)
class Cost:
    """`seconds` and the peak of `megabytes` are the whole command's, with its container's.

    While the jobs ran, slurmctld had a processor for `controller` seconds, and none for `outside`.
    """

    name: str
    seconds: float
    controller: float
    outside: float
    megabytes: float
    mean_wait: float


def job(slurm: str, rounds: int) -> Iterator[Row]:
    jobs = 3000
    whole = cost(slurm, jobs, days=0.25, nodes=200, load=0.3)
    each, own = whole.outside / jobs, whole.controller / jobs
    name, target = "`replay`: a job outside slurmctld", duration(JOB_SECONDS)
    yield Row(
        name,
        duration(each),
        f"in it {duration(own)}",
        f"{each / own:.2f} x",
        target,
        each <= JOB_SECONDS,
    )


def month(slurm: str, rounds: int) -> Iterator[Row]:
    tenth, whole = (cost(slurm, 20_000 // part, 30 // part, nodes=200) for part in (10, 1))
    yield ratio(whole.name, whole.seconds, whole.controller, "slurmctld", 1.2)
    speed = 30 * DAY / whole.seconds
    yield Row("Its speed", f"{speed:,.0f} x", "real time", "", f"{SPEED:,} x", speed >= SPEED)
    # The schedulers' work grows with the queue, which a tenth of the jobs has no time to fill.
    for what, large, small, shown, limit in (
        ("mean wait", whole.mean_wait, tenth.mean_wait, duration, None),
        ("time in slurmctld", whole.controller, tenth.controller, duration, None),
        (
            "time outside it",
            whole.seconds - whole.controller,
            tenth.seconds - tenth.controller,
            duration,
            10,
        ),
        ("memory", whole.megabytes, tenth.megabytes, "{:.0f} MB".format, 10),
    ):
        growth = large / small
        target, met = (f"{limit} x", growth <= limit) if limit else ("", None)
        yield Row(
            f"Its {what}", shown(large), f"a tenth {shown(small)}", f"{growth:.2f} x", target, met
        )


def week(slurm: str, rounds: int) -> Iterator[Row]:
    whole = cost(slurm, 100_000, days=7, nodes=1000)
    reference, compared = (
        f"slurmctld {duration(whole.controller)}",
        whole.seconds / whole.controller,
    )
    yield Row(whole.name, duration(whole.seconds), reference, f"{compared:.2f} x", "finishes", True)
    yield Row("Its memory", f"{whole.megabytes:.0f} MB")


def cost(slurm: str, jobs: int, days: float, nodes: int, load: float = 0.8) -> Cost:
    """Replay made-up jobs, and raise unless all start."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        conf = _EXAMPLE.read_text().replace("n[01-16]", f"n[0001-{nodes:04}]")
        Path(folder, "slurm.conf").write_text(conf)
        (workload := Path(folder, "jobs")).write_text(generate(jobs, days, nodes, CPUS, load))
        argv = ["replay", folder, "--workload", str(workload), "--slurm", slurm, "--json"]
        began, inside = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, "-m", "slurmbed", *argv], stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            inside = max(inside, _megabytes_of_containers(process.pid))
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        output.seek(0)
        report = json.load(output)
    overall, site = report["overall"], report["site"]
    if unstarted := sum(job["start"] is None for job in report["jobs"]):
        raise RuntimeError(f"{unstarted} of {jobs} jobs did not start")
    return Cost(
        f"`replay`: {jobs:,} jobs on {nodes:,} nodes, {overall['new']['utilisation']:.0%} busy",
        seconds,
        site["controller_seconds"],
        site["real_seconds"] - site["controller_seconds"],
        inside + ended[2].ru_maxrss * 1024 / 1e6,
        overall["new"]["wait.mean"],
    )


def _megabytes_of_containers(pid: int) -> float:
    engine = discovery.connect()
    own = (e for e in engine.containers(labels.OWNER) if owner.pid(e.labels[labels.OWNER]) == pid)
    # One may be starting or ending.
    with contextlib.suppress(KeyError, ValueError, NotFound):
        return sum(container_megabytes(each.id) for each in own)
    return 0
