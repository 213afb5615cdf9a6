"""Reading all tasks of a large array, beside one command that does the same."""

from collections.abc import Iterator

from measure import Row, medians, ratio, timed
from slurmbed import Cluster, Job

SIZES = (500, 5000)
SCRIPT = "#!/bin/sh\necho $SLURM_ARRAY_TASK_ID"


def arrays(slurm: str, rounds: int, sizes: tuple[int, ...] = SIZES) -> Iterator[Row]:
    conf = {"MaxArraySize": max(sizes) + 1, "MinJobAge": 86400}
    for size in sizes:
        with Cluster(nodes=[{"count": 2, "cpus": 32}], slurm=slurm, conf=conf) as cluster:
            job = cluster.sbatch(SCRIPT, f"--array=1-{size}")
            # A wait that asks more often would slow the array down.
            cluster.run("while [[ $(squeue -h) ]]; do sleep 1; done", timeout=None)
            yield from _measure(cluster, job.wait("COMPLETED"), size, rounds)


def _measure(cluster: Cluster, job: Job, size: int, rounds: int) -> Iterator[Row]:
    lines = [f"{index}\n" for index in range(1, size + 1)]

    def states() -> None:
        assert [task.state for task in job.tasks.values()] == ["COMPLETED"] * size

    def outputs() -> None:
        assert [task.output for task in job.tasks.values()] == lines

    def output() -> None:
        assert job.output == "".join(lines)

    def squeue() -> None:
        cluster.run(f"squeue --array --states=all --jobs={job.id}", check=True)

    def cat() -> None:
        cluster.run("cat slurm-*.out", check=True)

    actions = (states, outputs, output, squeue, cat)
    timers = (lambda action=action: timed(action) for action in actions)
    of_states, of_outputs, of_output, of_squeue, of_cat = medians(3 * rounds, *timers)
    yield ratio(f"Each `state` in an array of {size:,}", of_states, of_squeue, "`squeue`", 5)
    yield ratio(f"Each `output` in an array of {size:,}", of_outputs, of_cat, "`cat`", 5)
    yield ratio(f"The `output` of an array of {size:,}", of_output, of_cat, "`cat`", 5)
