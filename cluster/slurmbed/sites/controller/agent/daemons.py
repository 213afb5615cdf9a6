"""Steps that start the daemons."""

import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from slurmbed.sites.controller.agent import places
from slurmbed.sites.controller.agent.places import HOME, STATE
from slurmbed.sites.controller.agent.processes import (
    ENV,
    Failure,
    LoggedProcess,
    LogSearch,
    StartRefused,
    run,
    succeeds,
    tail,
    wait,
)
from slurmbed.slurm_text.messages import Phrase
from slurmbed_images.protocol import BASH, DAEMON_SCRIPTS, HOST_FUNCTIONS, IP, MARIADB, SHARED

_AS_SLURM: dict[str, Any] = {"user": "slurm", "group": "slurm", "extra_groups": []}
_ENV = {**ENV, "SLURM_CONF": str(places.SLURM_CONF)}
SQL = MARIADB, "--no-defaults", "--skip-ssl"
_PING = ("scontrol", "show", "partitions")


def boot() -> None:
    """Give the container what all of Slurm's programs need: a name that resolves, and munged."""
    for folder in (HOME, Path(SHARED)):
        folder.mkdir(exist_ok=True)
    # watch.lua writes there as whoever loads it.
    places.LUA_NOTES.touch()
    places.LUA_NOTES.chmod(0o666)
    # With 127.0.0.1 alone, the C library takes the host for one without IPv4.
    succeeds(IP, "address", "add", "127.0.0.2/8", "dev", "lo")
    # Older releases write to slurmdbd in two parts, and the second would wait 40 ms for an ACK.
    succeeds(IP, "route", "replace", "local", "127.0.0.1", "dev", "lo", "quickack", "1")
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"127.0.0.1 localhost\n127.0.0.1 {places.HOST}\n")
    # Under auth/slurm, slurmctld must own the folder of its socket, and `try_start` is root.
    shutil.chown("/run/slurmctld", "root")
    Path("/etc/munge/munge.key").write_bytes(os.urandom(128))
    _start("munged", _image_script("munged"), Path("/run/munge/munge.socket.2").exists)


def try_start(argv: Sequence[str], success: str) -> dict[str, Any]:
    """Run a program until it ends, gives up, or prints a line that matches `success`. Kill it then.

    Return its `output` so far, and `accepted`, `crashed` (a signal's name) or `hung`.
    """
    clear_state("root")
    process = LoggedProcess(["env", *argv], places.log(argv[0]), start_new_session=True)
    # Slurm waits a minute for a missing file before it gives up.
    search = LogSearch(process.log, f"{success}|fatal:|{Phrase.AWAITS_FILE.value}", 0)
    result: dict[str, Any] = {}
    try:
        wait(argv[0], lambda: search.match() or process.ended(), 0.002)
        decisive = search.match()
        result["accepted"] = bool(decisive and re.search(success, decisive.string))
        # slurmctld says that it runs while its plugins' threads start, and one of those can end it.
        if result["accepted"] and argv[0] == "slurmctld":
            wait(argv[0], lambda: process.ended() or succeeds(*_PING, env=os.environ), 0.02)
            decisive = None if process.ended() else decisive
        if not decisive:
            result["accepted"] = process.returncode == 0
            if process.returncode < 0:
                result["crashed"] = signal.Signals(-process.returncode).name
    except Failure:
        decisive, result = None, {"hung": True}
    process.kill_all()
    output = process.log.read_bytes()[: search.offset if decisive else None]
    return {**result, "output": output.decode(errors="replace")}


def start_database() -> None:
    """Start MariaDB and slurmdbd, with an empty database."""
    start_mariadb()
    start_slurmdbd()


def start_mariadb() -> None:
    _start("mariadbd", _image_script("mariadbd"), lambda: succeeds(*SQL, "-e", ""))


def start_slurmdbd(busy: Callable[[], bool] = bool) -> None:
    """Start slurmdbd. It may take any time, for as long as it is `busy`."""
    shutil.chown(places.DATABASE_CONF, "slurm", "slurm")
    listens = partial(_listens, places.DATABASE_PORT)
    _start("slurmdbd", ["slurmdbd", "-D"], listens, busy=busy, **_AS_SLURM)


def start_controller(env: dict[str, str], stdin: int = subprocess.DEVNULL) -> LoggedProcess:
    """Start slurmctld with no saved state and these variables, and wait until it answers."""
    clear_state("slurm")
    return resume_controller(env, stdin)


def resume_controller(env: dict[str, str], stdin: int = subprocess.DEVNULL) -> LoggedProcess:
    """As `start_controller`, on the state that is there."""

    def answers() -> bool:
        return _listens(places.CONTROLLER_PORT) and succeeds(*_PING)

    return _start("slurmctld", ["slurmctld", "-D"], answers, _ENV | env, stdin=stdin, **_AS_SLURM)


def ask_controller(commands: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Start slurmctld, return what each command prints, and stop it."""
    controller = start_controller({})
    try:
        return {name: run(*argv) for name, argv in commands.items()}
    finally:
        controller.kill_all()


def _image_script(daemon: str) -> list[str]:
    """Return the command that starts a daemon as a cluster's hosts do."""
    return [BASH, "-ec", '. "$0"; . "$1"', HOST_FUNCTIONS, f"{DAEMON_SCRIPTS}/{daemon}"]


def _start(
    name: str,
    argv: Sequence[str],
    answers: Callable[[], bool],
    env: Mapping[str, str] = _ENV,
    busy: Callable[[], bool] = bool,
    **options: Any,
) -> LoggedProcess:
    process = LoggedProcess(argv, places.log(name), env=env, start_new_session=True, **options)
    while True:
        try:
            wait(f"{name} to start", lambda: process.ended() or answers(), 0.01)
            break
        except Failure:
            if not busy():
                raise
    if process.ended():
        failure = Failure if process.returncode == -signal.SIGKILL else StartRefused
        raise failure(f"{name} does not start: {tail(process.log)}")
    return process


def clear_state(owner: str) -> None:
    shutil.rmtree(STATE, ignore_errors=True)
    STATE.mkdir()
    shutil.chown(STATE, owner, owner)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
