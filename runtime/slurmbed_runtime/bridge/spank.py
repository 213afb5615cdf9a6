"""The handle that a SPANK callback is given."""

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime.bridge import slurm

_TYPES = {"S_JOB_NCPUS": "uint16_t *", "S_STEP_ALLOC_MEM": "uint64_t *"}


class Spank:
    """Valid until the callback returns."""

    def __init__(self, address: int) -> None:
        self._handle = ffi.cast("spank_t", address)

    def number(self, item: str) -> int:
        """A numeric item by its name in spank.h. Raises LookupError where Slurm has none."""
        value = ffi.new(_TYPES.get(item, "uint32_t *"))
        if lib.spank_get_item(self._handle, getattr(lib, item), value):
            raise LookupError(f"SPANK has no {item} here")
        return int(value[0])

    def argv(self) -> list[str]:
        count, array = ffi.new("int *"), ffi.new("char ***")
        lib.spank_get_item(self._handle, lib.S_JOB_ARGV, count, array)
        return slurm.strings(array[0], count[0])

    def environment(self) -> dict[str, str]:
        """A copy of the job's environment; empty outside slurmstepd's step."""
        array = ffi.new("char ***")
        lib.spank_get_item(self._handle, lib.S_JOB_ENV, array)
        return slurm.environment(array[0])

    def update_environment(self, before: dict[str, str], after: dict[str, str]) -> None:
        if after == before:
            return
        for name in before.keys() - after.keys():
            lib.spank_unsetenv(self._handle, slurm.encode(name))
        for name, value in after.items() - before.items():
            if lib.spank_setenv(self._handle, slurm.encode(name), slurm.encode(value), 1):
                raise ValueError(f"Slurm refused the variable {name}")
