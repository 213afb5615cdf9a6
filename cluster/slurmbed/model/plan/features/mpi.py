"""An MPI library with its compilers, whose programs srun starts across nodes."""

from slurmbed.model.plan.draft import Draft


def add(draft: Draft) -> None:
    if all(build.pmix for build in draft.builds.values()):
        draft.packages += ["openmpi-bin", "libopenmpi-dev", "g++"]
        draft.conf.default("MpiDefault", "pmix")
    else:
        # Open MPI speaks nothing but PMIx.
        draft.packages += ["mpich", "libmpich-dev", "g++"]
        draft.conf.default("MpiDefault", "pmi2")
