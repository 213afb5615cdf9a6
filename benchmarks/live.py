"""What a running cluster costs."""

import contextlib
import itertools
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from measure import Row, Timer, medians, ratio, timed
from slurmbed import Cluster
from slurmbed.base import parallel
from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.model.plan import runtime
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.model import Plan
from slurmbed_images.layers import Layer

SCRIPT = Path(__file__).parents[1] / "cluster/slurmbed/cli/demo.lua"
STEP = "srun -N3 -n24 true"
BATCH = 10


def changes(slurm: str, rounds: int) -> Iterator[Row]:
    with (
        Cluster(slurm=slurm) as used,
        Cluster(slurm=slurm, runtime=SCRIPT) as scripted,
        tempfile.TemporaryDirectory() as folder,
    ):
        edits, edited = itertools.count(), Path(folder, "runtime.lua")

        def publish() -> float:
            edited.write_text(f"{SCRIPT.read_text()}-- edit {next(edits)}\n")
            return timed(lambda: scripted.publish(edited))

        timers = _reset_timer(used), _first_reset_timer(slurm), publish, _boot_timer(slurm)
        resets, firsts, publishes, boots = medians(2 * rounds, *timers)
    yield ratio("`reset()` with a job running", resets, boots, "boot", 0.25)
    yield ratio("A cluster's first `reset()`, with a job running", firsts, boots, "boot", 0.25)
    yield ratio("`publish()`, confirmed on 3 nodes and submit", publishes, boots, "boot", 0.3)

    with Cluster(slurm=slurm, features=["accounting"]) as used:
        resets, boots = medians(2 * rounds, _reset_timer(used), _boot_timer(slurm, "accounting"))
    yield ratio("`reset()` with a job running, and accounting", resets, boots, "boot", 0.25)


def commands(slurm: str, rounds: int) -> Iterator[Row]:
    with Cluster(slurm=slurm) as cluster:
        api, container = discovery.connect().api, f"slurmbed.{cluster.name}.submit"
        ours, reference = medians(
            20 * rounds,
            _timer(cluster, "true"),
            lambda: timed(lambda: api.exec_start(api.exec_create(container, ["true"])["Id"])),
        )
    yield ratio('`run("true")`', ours, reference, "Docker exec", 0.3)


def steps(slurm: str, rounds: int) -> Iterator[Row]:
    with (
        _stock(slurm) as stock,
        Cluster(slurm=slurm) as plain,
        Cluster(slurm=slurm, runtime=SCRIPT) as scripted,
    ):
        timers = [_step_timer(cluster) for cluster in (scripted, stock, plain)]
        with_lua, reference, without = medians(20 * rounds, *timers)
        ours, theirs = medians(rounds, _processor_timer(scripted), _processor_timer(stock))
        if sum(call.hook == "run" for call in scripted.calls()) != 24 * (20 + BATCH) * rounds:
            raise RuntimeError("the trace lacks calls of the script")
    yield ratio(f"`{STEP}` under runtime.lua, traced", with_lua, reference, "stock Slurm", 1.35)
    yield ratio("The same, in processor time", ours, theirs, "stock Slurm", 1.8)
    yield ratio(f"`{STEP}` with no runtime", without, reference, "stock Slurm", 1.05)


def megabytes(cluster: Cluster, machine: str) -> float:
    return container_megabytes(f"slurmbed.{cluster.name}.{machine}")


def container_megabytes(container: str) -> float:
    """The figure of `docker stats`: the container's charge, less inactive file cache."""
    stats = discovery.connect().api.stats(container, stream=False)["memory_stats"]
    return float(stats["usage"] - stats["stats"]["inactive_file"]) / 1e6


def memory(slurm: str, rounds: int) -> Iterator[Row]:
    with Cluster(10, slurm=slurm) as cluster:
        cluster.run("srun -N10 true", check=True)
        size = statistics.median(parallel.each(lambda n: megabytes(cluster, n), cluster.nodes))
    yield Row("Memory per idle node", f"{size:.1f} MB", "", "", "12 MB", size <= 12)


def _processor_timer(cluster: Cluster) -> Timer:
    """What a step uses on all hosts, less what logging in and waiting for its job's end use."""

    def used(command: str) -> float:
        before = _processor_time(cluster)
        for _ in range(BATCH):
            _step_timer(cluster, command)()
        return (_processor_time(cluster) - before) / BATCH

    return lambda: used(STEP) - used("true")


def _processor_time(cluster: Cluster) -> float:
    """The seconds that all hosts have used so far."""
    api = discovery.connect().api

    def used(host: str) -> float:
        stats = api.stats(f"slurmbed.{cluster.name}.{host}", stream=False, one_shot=True)
        return float(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9

    return sum(parallel.each(used, cluster.hosts))


def _boot_timer(slurm: str, *features: str) -> Timer:
    def timer() -> float:
        with contextlib.ExitStack() as stack:
            return timed(lambda: stack.enter_context(Cluster(slurm=slurm, features=features)))

    return timer


def _reset_timer(cluster: Cluster) -> Timer:
    def timer() -> float:
        cluster.run("srun -N3 touch file", check=True)
        cluster.sbatch("#!/bin/sh\nsleep 600", "-N2").wait("RUNNING")
        return timed(cluster.reset)

    return timer


def _first_reset_timer(slurm: str) -> Timer:
    def timer() -> float:
        with Cluster(slurm=slurm) as cluster:
            return _reset_timer(cluster)()

    return timer


def _timer(cluster: Cluster, command: str) -> Timer:
    return lambda: timed(lambda: cluster.run(command, check=True))


def _step_timer(cluster: Cluster, command: str = STEP) -> Timer:
    """Time a step, then let its job finish, so that none of it falls on the next."""

    def timer() -> float:
        seconds = _timer(cluster, command)()
        cluster.run('while [ "$(squeue -h)" ]; do sleep 0.02; done', check=True)
        return seconds

    return timer


@contextlib.contextmanager
def _stock(slurm: str) -> Iterator[Cluster]:
    """A cluster with Debian's programs as they come: no bridge in the image or the plugstack."""
    whole_chain = provision.chain

    def chain(plan: Plan, slurm: str) -> list[Layer]:
        return [layer for layer in whole_chain(plan, slurm) if layer.name != "bridge"]

    def add_no_bridge(draft: Draft) -> None:
        # The bridge's layer would set this, which saves each slurmstepd some work.
        for host in draft.with_role("node"):
            host.env["HWLOC_PLUGINS_PATH"] = ""

    with (
        mock.patch.object(provision, "chain", chain),
        mock.patch.object(runtime, "add", add_no_bridge),
    ):
        cluster = Cluster(slurm=slurm).start()
    with cluster:
        if "slurmbed" in cluster.run("ldd /usr/bin/srun /usr/sbin/slurmstepd", check=True).stdout:
            raise RuntimeError("the reference cluster has the bridge")
        environment = "tr '\\0' '\\n' </proc/$(pgrep -ox slurmd)/environ"
        cluster.run(
            f"{environment} | grep -x HWLOC_PLUGINS_PATH=", on="n1", user="root", check=True
        )
        yield cluster
