"""The step that makes reservations. Their times are exact only while slurmctld has a real clock."""

import contextlib
import re
import shutil
import subprocess
import time
from collections.abc import Sequence

from slurmbed.sites.controller.agent import daemons
from slurmbed.sites.controller.agent.places import STATE
from slurmbed.sites.controller.agent.processes import ENV, Failure, wait
from slurmbed.slurm_text.messages import Phrase

_FILE = STATE / "resv_state"


def save(commands: Sequence[Sequence[str]]) -> list[str]:
    """Run `scontrol create` commands, and leave slurmctld a state with only their reservations.

    A time that they give as `uts...` counts from the moment when the command runs. Return for
    each what it said if it failed, and else an empty text.
    """
    controller = daemons.start_controller({})
    try:
        said = [_create(command) for command in commands]
        made = (command for command, why in zip(commands, said, strict=True) if not why)
        saved = _saved([command[2].partition("=")[2] for command in made])
    finally:
        controller.kill_all()
    # To a newer slurmctld, a state is damaged if it has the cluster's name and lacks any file.
    daemons.clear_state("slurm")
    if saved:
        _FILE.write_bytes(saved)
        shutil.chown(_FILE, "slurm", "slurm")
    return said


def _saved(names: Sequence[str]) -> bytes:
    """Return the file with these reservations, which slurmctld writes within seconds."""
    content = b""

    def has_all() -> bool:
        nonlocal content
        # While it replaces the file, there is none.
        with contextlib.suppress(FileNotFoundError):
            content = _FILE.read_bytes()
        return all(f"{name}\0".encode() in content for name in names)

    wait("slurmctld to save its reservations", has_all, 0.05)
    return content


def _create(command: Sequence[str]) -> str:
    now = int(time.time())
    argv = [re.sub(r"(?<=Time=uts)\d+$", lambda n: str(now + int(n[0])), word) for word in command]
    done = subprocess.run(argv, env=ENV, input="", capture_output=True, text=True, errors="replace")
    if done.returncode and Phrase.NO_ANSWER.search(done.stderr):
        raise Failure(f"slurmctld does not answer `{' '.join(argv[:3])}`")
    if not done.returncode:
        return ""
    return (done.stderr + done.stdout).strip().partition("\n")[0] or f"status {done.returncode}"
