"""Versions of a runtime.lua, each of which says which one it is."""

import hashlib

_SCRIPT = b"""\
local function note() slurm.log_debug("version %s", VERSION) return slurm.SUCCESS end
slurm_runtime_setup, slurm_runtime_cleanup = note, note
slurm_runtime_task_init, slurm_runtime_run = note, note
slurm_runtime_apply_job_desc = note
"""


def script(version):
    return b"local VERSION = %d\n%s" % (version, _SCRIPT)


def sha(content):
    return hashlib.sha256(content).hexdigest()


def write(folder, content):
    path = folder / "new.lua"
    path.write_bytes(content)
    return path


def digests(cluster, name="runtime.lua"):
    return {host: copy.digest for host, copy in cluster.which(name).items()}


def ran(cluster, command="srun -N2 true", on="submit"):
    """Run a command, and return by host the digest of the script that its hooks came from."""
    earlier = len(cluster.calls())
    cluster.run(command, on=on, check=True)
    pairs = {(call.host, call.digest) for call in cluster.calls()[earlier:]}
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)
