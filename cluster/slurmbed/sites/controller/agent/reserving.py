"""The step that makes reservations. Their times are exact only while slurmctld has a real clock."""

import contextlib
import re
import subprocess
import time
from collections.abc import Sequence

from slurmbed.sites.controller.agent import daemons
from slurmbed.sites.controller.agent.places import STATE
from slurmbed.sites.controller.agent.processes import ENV, Failure, wait
from slurmbed.slurm_text.messages import Phrase


def save(commands: Sequence[Sequence[str]]) -> list[str]:
    """Run `scontrol create` commands, and leave slurmctld a state with only their reservations.

    A time that they give as `uts...` counts from the moment when the command runs. Return for
    each what it said if it failed, and else an empty text.
    """
    controller, saved = daemons.start_controller({}), STATE / "resv_state"
    try:
        said = [_create(command) for command in commands]
        made = (
            word for command, why in zip(commands, said, strict=True) if not why for word in command
        )
        names = [word.partition("=")[2] for word in made if word.startswith("ReservationName=")]

        def has_all() -> bool:
            # slurmctld saves by itself within seconds, and for a moment there is then no file.
            with contextlib.suppress(FileNotFoundError):
                content = saved.read_bytes()
                return all(f"{name}\0".encode() in content for name in names)
            return not names

        wait("slurmctld to save its reservations", has_all, 0.05)
    finally:
        controller.kill_all()
    for path in {*STATE.glob("*_state*")} - {saved}:
        path.unlink()
    return said


def _create(command: Sequence[str]) -> str:
    now = int(time.time())
    argv = [re.sub(r"(?<=Time=uts)\d+$", lambda n: str(now + int(n[0])), word) for word in command]
    done = subprocess.run(argv, env=ENV, input="", capture_output=True, text=True, errors="replace")
    if done.returncode and Phrase.NO_ANSWER.search(done.stderr):
        raise Failure(f"slurmctld does not answer `{' '.join(argv[:3])}`")
    return done.stderr.strip().partition("\n")[0] or "it failed" if done.returncode else ""
