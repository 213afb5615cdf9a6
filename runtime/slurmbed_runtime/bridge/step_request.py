"""Finds the fields of srun's request for a step, which is in no installed header."""

from __future__ import annotations

import posix

from _slurmbed_ffi import ffi, lib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The column of _OFFSETS for each release.
_COLUMNS = {
    (22, 5): 0,
    (23, 2): 1,
    (23, 11): 1,
    (24, 5): 1,
    (24, 11): 2,
    (25, 5): 3,
    (25, 11): 3,
    (26, 5): 4,
    (26, 11): 4,
}
_SIZES = (248, 264, 272, 304, 320)
# For LP64.
_OFFSETS = {
    "cpus": ("uint32_t *", 8, 16, 16, 16, 24),
    "exclude": ("char **", 40, 48, 48, 48, 56),
    "features": ("char **", 48, 56, 56, 56, 64),
    "memory": ("uint64_t *", 80, 88, 88, 88, 104),
    "name": ("char **", 88, 96, 96, 96, 112),
    "min_nodes": ("uint32_t *", 104, 112, 112, 112, 128),
    "max_nodes": ("uint32_t *", 108, 116, 116, 116, 132),
    "nodelist": ("char **", 120, 128, 128, 128, 144),
    "tasks": ("uint32_t *", 128, 136, 136, 136, 152),
    "time_limit": ("uint32_t *", 180, 196, 204, 236, 252),
    "step_id": ("slurm_step_id_t *", 152, 160, 160, 160, 176),
    "srun_pid": ("uint32_t *", 164, 176, 188, 188, 204),
    "async_launch": ("slurm_step_launch_params_t **", None, None, None, None, 96),
}
RELEASE = (lib.SLURM_VERSION_NUMBER >> 16, lib.SLURM_VERSION_NUMBER >> 8 & 0xFF)


def pointers(address: int) -> dict[str, Any]:
    """Typed pointers to the fields whose place is certain.

    Of an unknown release, or one whose request was patched, that is at most the step's id: it
    holds no pointer, is only read, and lies just before srun's pid, which can be recognised.
    """
    size = lib.slurm_xsize(ffi.cast("void *", address))
    column = _COLUMNS.get(RELEASE)
    if column is not None and size == _SIZES[column] and (found := _by(column, address, size)):
        return found
    for column in reversed(range(len(_SIZES))):
        if found := _by(column, address, size):
            return {"step_id": found["step_id"]}
    return {}


def _by(column: int, address: int, size: int) -> dict[str, Any]:
    """The fields by one layout, if srun's pid is where that has it."""
    found = {
        name: ffi.cast(kind, address + offset)
        for name, (kind, *offsets) in _OFFSETS.items()
        if isinstance(offset := offsets[column], int) and offset < size
    }
    pid = found.pop("srun_pid", None)
    return found if pid is not None and pid[0] == posix.getpid() else {}
