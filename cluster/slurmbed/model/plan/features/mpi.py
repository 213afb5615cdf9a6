"""An MPI library with its compilers, whose programs srun starts across nodes."""

from slurmbed.model.plan.draft import Draft

# The releases for which Debian builds Slurm's PMIx plugin.
_WITH_PMIX = {"24.11"}


def add(draft: Draft) -> None:
    spec = draft.spec
    if {spec.slurm, *spec.versions.values()} <= _WITH_PMIX:
        draft.packages += ["openmpi-bin", "libopenmpi-dev", "g++"]
        draft.conf.default("MpiDefault", "pmix")
    else:
        # Open MPI speaks nothing but PMIx.
        draft.packages += ["mpich", "libmpich-dev", "g++"]
        draft.conf.default("MpiDefault", "pmi2")
