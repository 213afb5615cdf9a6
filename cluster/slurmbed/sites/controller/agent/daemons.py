"""Start Slurm's daemons for a site, and ask them how they read it."""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

HOME = Path("/var/lib/trial")
STATE = Path("/var/lib/memory/state")
NOTES = HOME / "notes"
OURS = os.environ["BENCH_LIB"]
ENV = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    # It has no nodes, which every command would take long to read.
    "SLURM_CONF": "/etc/slurm/client.conf",
    "TZ": "UTC0",
    "MYSQL_UNIX_PORT": "/run/mysqld/mysqld.sock",
}
PATIENCE = 120

# slurmctld schedules batch jobs once a second, so its clock runs fast.
_FAST = {
    "LD_PRELOAD": f"{OURS}/libfaketimeMT.so.1",
    "FAKETIME": "+0 x100",
    "FAKETIME_DISABLE_SHM": "1",
}
_FIRST_ID = 20001
_MORE_OF_QOS = "GrpJobsAccrue,MaxJobsAccruePU,MaxJobsAccruePA,MinPrioThreshold,LimitFactor"
_OF_ASSOCIATIONS = (
    "format=Account,User,Partition,ParentName,Share,Priority,GrpJobs,GrpJobsAccrue,GrpTRES,"
    "GrpSubmit,GrpWall,GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxJobsAccrue,MaxTRES,MaxTRESPerNode,"
    "MaxSubmit,MaxWall,MaxTRESMins,MinPrioThreshold,QOS,DefaultQOS"
)
_TABLES = {
    "qos": ["qos"],
    "more_qos": ["qos", f"format=Name,{_MORE_OF_QOS}"],
    "own": ["associations", "woplimits", _OF_ASSOCIATIONS],
    "inherited": ["associations", _OF_ASSOCIATIONS],
    "users": ["users", "withcoord", "format=User,DefaultAccount,AdminLevel,Coordinators"],
}


class Failure(Exception):
    """The work cannot go on, for a reason that the user is told."""


def survey(order: Mapping[str, Any]) -> dict[str, str]:
    """Fill the database, and return what Slurm's commands print of the configuration."""
    enrol(order["users"])
    NOTES.touch()
    NOTES.chmod(0o666)
    if "before" in order:
        _start_database()
        manage(order["before"])
    controller = start_controller({})
    shown = {"config": run("scontrol", "show", "config")}
    shown |= {kind: run("scontrol", "-ao", "show", kind) for kind in ("nodes", "partitions")}
    controller.terminate()
    controller.wait()
    if "before" in order:
        shown["unloaded"] = "\n".join(manage(order["after"]))
        shown |= {name: run("sacctmgr", "-P", "show", *words) for name, words in _TABLES.items()}
    return shown


def open_for_requests(order: Mapping[str, Any]) -> None:
    enrol(order["users"])
    manage(order["commands"])
    NOTES.write_text("")
    start_controller(_FAST)


def enrol(users: Mapping[str, Sequence[str]]) -> None:
    """Make the Unix accounts that are missing. Each has a group of its own, and those given."""
    known = {each.pw_name for each in pwd.getpwall()}
    groups = {each.gr_name: (each.gr_gid, each.gr_mem) for each in grp.getgrall()}
    number = max(_FIRST_ID, *(gid + 1 for gid, _ in groups.values() if gid not in (65534, 64030)))
    with open("/etc/passwd", "a") as passwd:
        for name, own in users.items():
            for group in (name, *own):
                if group not in groups:
                    number += 1 + (number + 1 in (65534, 64030))
                    groups[group] = number, []
            for group in own:
                groups[group][1].append(name)
            if name not in known:
                gid = groups[name][0]
                uid = gid if gid >= _FIRST_ID else 1_000_000 + gid
                passwd.write(f"{name}:*:{uid}:{gid}::/tmp:/bin/sh\n")
    lines = (f"{name}:x:{gid}:{','.join(members)}\n" for name, (gid, members) in groups.items())
    Path("/etc/group").write_text("".join(lines))


def run(*argv: str, harmless: Sequence[str] = ()) -> str:
    done = subprocess.run(
        argv, env=ENV, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    said = done.stdout + done.stderr
    if done.returncode and not any(words in said for words in harmless):
        raise Failure(f"{' '.join(argv)[:200]}: {' '.join(said.split())[-300:]}")
    return done.stdout


def wait(what: str, holds: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise Failure(f"waited {PATIENCE} s for {what}")
        time.sleep(pause)


def manage(commands: Sequence[Sequence[str]]) -> list[str]:
    """Run sacctmgr, and return the settings of QOS that it did not take."""
    unloaded = []
    for command in commands:
        if list(command[:2]) != ["modify", "qos"]:
            run("sacctmgr", "-i", *command, harmless=("Nothing new added", "lready exist"))
        elif not _succeeds(["sacctmgr", "-i", *command]):
            for setting in command[4:]:
                try:
                    run("sacctmgr", "-i", *command[:4], setting, harmless=("Nothing modified",))
                except Failure:
                    unloaded.append(f"{setting} of {command[2]}")
    return unloaded


def _start_database() -> None:
    data = HOME / "database"
    run("cp", "-aT", f"{OURS}/database", str(data))
    run("install", "-d", "-o", "slurm", "-g", "slurm", "/run/mysqld")
    shutil.chown("/etc/slurm/slurmdbd.conf", "slurm", "slurm")
    options = f"--defaults-file={OURS}/mariadb.cnf", f"--datadir={data}"
    ask = [f"{OURS}/bin/mariadb", "--no-defaults", "--skip-ssl", "-e", ""]
    _start([f"{OURS}/bin/mariadbd", *options], {}, lambda: _succeeds(ask))
    _start(["slurmdbd", "-D"], {}, lambda: _listens(6819))


def start_controller(
    env: Mapping[str, str], stdin: int = subprocess.DEVNULL
) -> "subprocess.Popen[bytes]":
    shutil.rmtree(STATE, ignore_errors=True)
    STATE.mkdir()
    shutil.chown(STATE, "slurm", "slurm")
    ask = ["scontrol", "show", "partitions"]
    return _start(["slurmctld", "-D"], env, lambda: _listens(6817) and _succeeds(ask), stdin)


def _start(
    argv: Sequence[str],
    env: Mapping[str, str],
    answers: Callable[[], bool],
    stdin: int = subprocess.DEVNULL,
) -> "subprocess.Popen[bytes]":
    name = os.path.basename(argv[0])
    log = HOME / f"{name}.out"
    with log.open("wb") as output:
        process = subprocess.Popen(
            argv,
            env={**ENV, "SLURM_CONF": "/etc/slurm/slurm.conf", **env},
            stdin=stdin,
            stdout=output,
            stderr=output,
            user="slurm",
            group="slurm",
            extra_groups=[],
            start_new_session=True,
        )
    wait(f"{name} to start", lambda: process.poll() is not None or answers())
    if process.poll() is not None:
        last = log.read_text(errors="replace").splitlines()[-3:]
        raise Failure(f"{name} does not start: {'; '.join(last)}")
    return process


def _succeeds(argv: Sequence[str]) -> bool:
    return subprocess.run(argv, env=ENV, capture_output=True).returncode == 0


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
