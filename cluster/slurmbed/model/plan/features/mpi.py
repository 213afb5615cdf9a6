"""An MPI library with its compilers, whose programs srun starts across nodes."""

from slurmbed.model.plan.draft import Draft


def add(draft: Draft) -> None:
    # Open MPI speaks nothing but PMIx.
    pmix = draft.all_have("pmix")
    packages = ("openmpi-bin", "libopenmpi-dev") if pmix else ("mpich", "libmpich-dev")
    draft.provide("mpicc", "the feature mpi", *packages, "g++")
    draft.conf.default("MpiDefault", "pmix" if pmix else "pmi2")
