"""A folder of Slurm's commands for this machine's PATH, each of which runs on the submit host."""

import json
import os
import shlex
import sys
from pathlib import Path

from slurmbed.base.errors import SpecError, unknown
from slurmbed.base.text import decode
from slurmbed.engine import health, removal
from slurmbed.live.deployment import Deployment
from slurmbed.model.plan import accounts, project
from slurmbed.model.plan.model import USER
from slurmbed_images.protocol import Script

COMMANDS = (
    *("sacct", "sacctmgr", "salloc", "sattach", "sbatch", "sbcast", "scancel", "scontrol"),
    *("scrontab", "sdiag", "sinfo", "sprio", "squeue", "sreport", "srun", "sshare", "sstat"),
    "strigger",
)


def write(deployment: Deployment, user: str | None) -> Path:
    """Make the folder, which is removed with the cluster, and return it."""
    spec, url = deployment.plan.spec, deployment.containers.url
    if not url.startswith("unix://"):
        raise SpecError(f"wrappers need an engine on this machine, not the one at {url}")
    known = ["root", *accounts.uids(spec)]
    if user is None:
        user = owner if (owner := _workdir_owner(deployment)) in known else USER
    elif user not in known:
        raise SpecError(unknown("user", user, known))
    settings = {
        "cluster": deployment.name,
        "socket": url.removeprefix("unix://"),
        "if_wedged": f"{health.wedged(url)} {health.remedy(url)}",
        "container": deployment.containers.id_of("submit"),
        "program": Script.WRAPPED,
        "user": user,
        "shared": [bind.target for bind in project.mounts(spec) if bind.source == bind.target],
        "fallback": spec.workdir.target if spec.workdir else f"/home/{user}",
    }
    folder = removal.local_folder(deployment.containers.id) / "wrappers" / user
    folder.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder.mkdir(parents=True, exist_ok=True)
    # Without site-packages and the user's PYTHON* variables, Python starts in a few milliseconds.
    client = [sys.executable, "-I", "-S", str(Path(__file__).with_name("client.py"))]
    for name in COMMANDS:
        line = shlex.join([*client, json.dumps(settings), name])
        draft = folder / f".{name}.{os.getpid()}"
        draft.write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        draft.chmod(0o755)
        draft.replace(folder / name)
    return folder


def _workdir_owner(deployment: Deployment) -> str | None:
    """Ask a host, as a rootless engine or one in a virtual machine maps the owners of files."""
    if deployment.plan.spec.workdir is None:
        return None
    argv = ["stat", "--format=%U", deployment.plan.spec.workdir.target]
    return decode(deployment.shell.run("submit", argv).stdout).strip()
