"""Replaying a month of a busy site, beside a tenth of it."""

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
from measure import Row, duration
from slurmbed.engine import discovery, labels, owner
from workloads import DAY, generate

NODES, CPUS, LOAD = 200, 32, 0.8
JOBS, DAYS, SPEED = 20_000, 30, 2000

_EXAMPLE = Path(__file__).parents[1] / "examples/replay/tomorrow/slurm.conf"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    utilisation: float


def month(slurm: str, rounds: int) -> Iterator[Row]:
    tenth, whole = (cost(slurm, JOBS // part, DAYS // part) for part in (10, 1))
    speed = DAYS * DAY / whole.seconds
    name = f"`replay`: {JOBS:,} jobs on {NODES} nodes, {whole.utilisation:.0%} busy"
    compared = f"{speed:,.0f} x as fast"
    yield Row(
        name, duration(whole.seconds), f"{DAYS} days", compared, f"{SPEED:,} x", speed >= SPEED
    )
    for what, large, small, shown in (
        ("time", whole.seconds, tenth.seconds, duration),
        ("memory", whole.megabytes, tenth.megabytes, "{:.0f} MB".format),
    ):
        reference, growth = f"{JOBS // 10:,} jobs {shown(small)}", large / small
        yield Row(f"Its {what}", shown(large), reference, f"{growth:.2f} x", "10 x", growth <= 10)


def cost(slurm: str, jobs: int, days: int) -> Cost:
    """The time is of the whole command. The memory is its peak, and that of its container."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        conf = _EXAMPLE.read_text().replace("n[01-16]", f"n[001-{NODES}]")
        Path(folder, "slurm.conf").write_text(conf)
        (workload := Path(folder, "jobs")).write_text(generate(jobs, days, NODES, CPUS, LOAD))
        argv = ["replay", folder, "--workload", str(workload), "--slurm", slurm, "--json"]
        began, inside = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, "-m", "slurmbed", *argv], stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            inside = max(inside, _megabytes_of_containers(process.pid))
            time.sleep(1)
        seconds = time.perf_counter() - began
        output.seek(0)
        overall = json.load(output)["overall"]
    if overall["compared"] != jobs:
        raise RuntimeError(f"only {overall['compared']} of {jobs} jobs started")
    return Cost(seconds, inside + ended[2].ru_maxrss * 1024 / 1e6, overall["new"]["utilisation"])


def _megabytes_of_containers(pid: int) -> float:
    engine = discovery.connect()
    own = (e for e in engine.containers(labels.OWNER) if owner.pid(e.labels[labels.OWNER]) == pid)
    # One may be starting or ending.
    with contextlib.suppress(KeyError, ValueError, NotFound):
        return sum(container_megabytes(each.id) for each in own)
    return 0
