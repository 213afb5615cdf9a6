import pytest

from slurmbed import Cluster

PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int rank, size, sum, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d/%d %s %d\n", rank, size, host, sum);
    return MPI_Finalize();
}
"""


@pytest.mark.slow
def test_ranks_on_two_nodes_add_up(slurm):
    with Cluster(nodes=2, slurm=slurm, features=["mpi"]) as cluster:
        cluster.host("submit").write("sum.c", PROGRAM)
        cluster.run("mpicc -o sum sum.c", check=True)
        expected = ["0/4 n1 6", "1/4 n1 6", "2/4 n2 6", "3/4 n2 6"]
        kind = {"24.11": "pmix", "26.05": "pmi2"}[slurm]
        for start in ("srun", f"srun --mpi={kind}", "salloc -Q -N2 --ntasks-per-node=2 mpirun"):
            shape = " -Q -N2 --ntasks-per-node=2" if start.startswith("srun") else ""
            done = cluster.run(f"{start}{shape} ./sum", timeout=180)
            assert (sorted(done.stdout.splitlines()), done.stderr) == (expected, ""), start
