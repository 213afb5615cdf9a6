"""Parsl on the submit host, where its workers can reach it. In this folder:

slurmbed run -- python /project/cubes.py
"""

import parsl
from parsl.addresses import address_by_hostname
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def cube(n: int) -> int:
    return n**3


@parsl.python_app
def total(inputs: tuple[int, ...] = ()) -> tuple[int, str]:
    import os

    return sum(inputs), os.environ["SLURM_JOB_NODELIST"]


if __name__ == "__main__":
    provider = SlurmProvider(nodes_per_block=2, max_blocks=1, launcher=SrunLauncher())
    executor = HighThroughputExecutor(
        address=address_by_hostname(), max_workers_per_node=1, provider=provider
    )
    with parsl.load(parsl.Config(executors=[executor])):
        result, nodes = total(inputs=[cube(n) for n in range(20)]).result()
    print(f"the cubes add up to {result}, says a job on {nodes}")
