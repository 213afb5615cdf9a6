"""Asks the controller about a job through libslurm: not every Slurm has JSON, or the same JSON."""

from __future__ import annotations

import grp
import os
import pwd

import _cffi_backend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LIBRARY = "/usr/lib/slurmbed/libslurm.so"


def record(job_id: int, nodes: str | None) -> dict[str, Any]:
    """Return the job's record. Call this in a process of its own, which it ends on failure.

    `nodes` is the job's whole list: the record of a completing job has only those that are left.
    """
    # A task's variables, such as SLURM_CONF, are the user's.
    os.environ.clear()
    _cffi_backend.FFI().dlopen(_LIBRARY, os.RTLD_GLOBAL | os.RTLD_LAZY | os.RTLD_NODELETE)
    from _slurmbed_jobs import ffi, lib

    def text(pointer: Any) -> str:
        return str(ffi.string(pointer).decode(errors="replace")) if pointer else ""

    lib.slurm_init(ffi.NULL)
    if not (job := lib.sb_load_job(job_id)):
        os.write(2, ffi.string(lib.slurm_strerror(ffi.errno)))
        os._exit(1)
    hosts = lib.slurm_hostlist_create((nodes or text(job.nodes)).encode())
    # The members that jobs.cdef declares.
    members = {name: getattr(job, name) for name in dir(job)}
    return {
        **{name: value if type(value) is int else text(value) for name, value in members.items()},
        "job_id": job_id,
        "job_state": text(lib.slurm_job_state_string(job.job_state & lib.JOB_STATE_BASE)),
        "nodes": list(iter(lambda: text(lib.slurm_hostlist_shift(hosts)), "")),
        "user_name": _name(pwd.getpwuid, job.user_id),
        "group_name": _name(grp.getgrgid, job.group_id),
    }


def _name(look_up: Callable[[int], Any], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)
