"""Steps that take in a site's database and saved state, and start the daemons on them."""

import base64
import grp
import pwd
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from slurmbed.sites.controller.agent import daemons, places
from slurmbed.sites.controller.agent.processes import (
    ENV,
    Failure,
    LoggedProcess,
    SiteFault,
    StartRefused,
    run,
)
from slurmbed_images.protocol import FAKETIME, MARIADB_CONF

_DATABASE = "slurm_acct_db"
_SPARE_IDS = 2_140_000_000
# A cluster's MariaDB is tiny and syncs nothing, which would make any time that it takes worthless.
_AS_IN_PRODUCTION = """
debug-no-sync = 0
innodb-doublewrite = 1
innodb-flush-log-at-trx-commit = 1
innodb-file-per-table = 1
innodb-buffer-pool-size = 1G
innodb-log-file-size = 256M
max-allowed-packet = 1G
"""


def start_mariadb() -> None:
    with open(MARIADB_CONF, "a") as conf:
        conf.write(_AS_IN_PRODUCTION)
    daemons.start_mariadb()


@cache
def _loader() -> LoggedProcess:
    # In binary mode, the client takes no text for a command of its own.
    argv = [*daemons.SQL, "--binary-mode", "--max-allowed-packet=1G", _DATABASE]
    return LoggedProcess(argv, places.log("load"), stdin=subprocess.PIPE, env=ENV, bufsize=-1)


def load(piece: str) -> None:
    """Give MariaDB the next piece of a dump, in base64. An empty piece ends it."""
    loader = _loader()
    assert loader.stdin
    try:
        if piece:
            loader.stdin.write(base64.b64decode(piece))
            return
        loader.stdin.close()
    except BrokenPipeError:
        pass
    if loader.wait():
        # The client also prints the statement, which can hold users' scripts.
        said = re.findall(r"(?m)^ERROR.*", loader.log.read_text(errors="replace"))
        raise Failure(re.sub(r" at line \d+| near '.*", "", said[-1]) if said else "no reason")


def query(sql: str) -> list[list[str]]:
    printed = run(*daemons.SQL, "--batch", "--skip-column-names", _DATABASE, stdin=sql)
    return [line.split("\t") for line in printed.splitlines()]


def start_slurmdbd() -> float:
    """Start slurmdbd, and return the seconds until it serves."""

    def converting() -> bool:
        return len(query("select id from information_schema.processlist where info != ''")) > 1

    return _seconds_to(partial(daemons.start_slurmdbd, converting))


def _seconds_to(start: Callable[[], object]) -> float:
    """Time a daemon's start. Only one that ends by itself is the fault of the site's data."""
    began = time.monotonic()
    try:
        start()
    except StartRefused as error:
        raise SiteFault(str(error)) from None
    return time.monotonic() - began


def add_users(users: Mapping[str, tuple[int, int]]) -> None:
    """Make Unix accounts with these uids and gids, but for names that the container has."""
    known = {user.pw_name for user in pwd.getpwall()}
    with open("/etc/passwd", "a") as passwd:
        for name in users.keys() - known:
            passwd.write("{}:*:{}:{}::/tmp:/bin/sh\n".format(name, *users[name]))


def _add_reserving_users() -> None:
    """Make a user and a group of each word in the saved reservations that could name one.

    slurmctld drops a reservation whose users or groups it cannot look up.
    """
    saved = places.STATE / "resv_state"
    words = re.findall(rb"\w[\w.@$-]*(?=[,\0])", saved.read_bytes()) if saved.exists() else []
    names = sorted({word.decode() for word in words})
    ids = {name: (number, number) for number, name in enumerate(names, _SPARE_IDS)}
    add_users(ids)
    known = {group.gr_name for group in grp.getgrall()}
    with open("/etc/group", "a") as groups:
        groups.writelines(f"{name}:x:{ids[name][1]}:{name}\n" for name in ids.keys() - known)


def add_to_state(name: str, piece: str) -> None:
    """Append a piece, in base64, to a file of the state folder."""
    places.STATE.mkdir(exist_ok=True)
    with open(places.STATE / name, "ab") as file:
        file.write(base64.b64decode(piece))


def start_slurmctld(job_folders: Sequence[str], saved: int) -> float:
    """Start slurmctld on the state, at the time when that was `saved`. Return the seconds until it
    serves.

    On today's date it would end the jobs and reservations whose time has run out since.
    """
    _add_reserving_users()
    for name in job_folders:
        (places.STATE / name).mkdir(parents=True)
    for path in (places.STATE, *places.STATE.rglob("*")):
        shutil.chown(path, "slurm", "slurm")
    clock = {"FAKETIME": f"{saved - int(time.time()):+}", "FAKETIME_DISABLE_SHM": "1"}
    env = {"LD_PRELOAD": FAKETIME, "DONT_FAKE_MONOTONIC": "1", **clock}
    return _seconds_to(partial(daemons.resume_controller, env))
