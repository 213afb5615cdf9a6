"""Send requests to the controller, each as its user and each to an empty cluster."""

import contextlib
import os
import pwd
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import IO, Any

from .daemons import ENV, HOME, NOTES, PATIENCE, STATE, Failure, run, wait

_PASS = b"Running job scheduler"
_SUBMITTED = re.compile(r"(?m)^(?:Submitted batch job |(?=\d+(?:;\S+)?$))(\d+)")
_ALLOCATED = re.compile(rb"_slurm_rpc_allocate_resources:? JobId=(\d+)")
_STATES = re.compile(r"JobState=(\S+) Reason=(\S+)")
UNHEARD = re.compile(
    "Unable to contact slurm|Zero Bytes were|Socket timed out|Resource temporarily unavailable"
)
_MOST_TRIES = _MOST_ENDLESS = 3
_MOST_PASSES = 50


def send(order: Mapping[str, Any]) -> dict[str, Any]:
    """Return an answer to each request, and all that the site's Lua has noted so far."""
    answers = []
    with NOTES.open(errors="replace") as notes:
        noted = notes.read().splitlines()
        for request in order["requests"]:
            answer = _answer(request)
            fresh = notes.read().splitlines()
            answers.append({**answer, "errors": [e for e in fresh if e.startswith("error\t")]})
            noted += fresh
            if "endless" in fresh and noted.count("endless") >= _MOST_ENDLESS:
                break
    return {"answers": answers, "notes": list(dict.fromkeys(noted))}


def _answer(request: Mapping[str, Any]) -> dict[str, Any]:
    """`shown` is empty if the request was refused. A lost connection is no refusal."""
    for _ in range(_MOST_TRIES):
        if not UNHEARD.search((answer := _try(request))["said"]):
            return answer
        run("scancel", "--quiet", f"--user={request['user']}")
    last = (HOME / "slurmctld.out").read_text(errors="replace").splitlines()[-2:]
    said = "; ".join([answer["said"].strip(), *last])
    raise Failure(f"slurmctld does not answer `{' '.join(request['argv'])}`: {said}")


def _try(request: Mapping[str, Any]) -> dict[str, Any]:
    user, argv = request["user"], request["argv"]
    if argv[0] != "sbatch":
        with _interactive(user, argv) as (job, said):
            return _follow(job, said, request)
    _, said = _command(user, argv, request["script"])
    job = match[1] if (match := _SUBMITTED.search(said)) else None
    return _follow(job, re.sub(f"{_SUBMITTED.pattern}.*", "", said), request)


def _follow(job: str | None, said: str, request: Mapping[str, Any]) -> dict[str, Any]:
    if job is None:
        return {"job": "", "said": said, "shown": "", "updated": False}
    status = 0
    if update := request["update"]:
        status, said = _command(request["user"], ["scontrol", "update", f"JobId={job}", *update])
    shown = "" if status else _settled(job)
    run("scancel", "--quiet", job)
    return {"job": job, "said": said, "shown": shown, "updated": bool(update)}


def _settled(job: str) -> str:
    """Show a job once it has started, or once a pass of the scheduler changes nothing about it."""
    before = None
    for _ in range(_MOST_PASSES):
        _await_pass()
        shown = run("scontrol", "-a", "show", "job", job)
        states = sorted(_STATES.findall(shown))
        if states == before or "PENDING" not in dict(states):
            return shown
        before = states
    raise Failure(f"the scheduler does not come to rest over a job: {before}")


def _await_pass() -> None:
    """A pass holds a lock from before this line to its end, so a question then sees its work."""
    with (STATE / "sched.log").open("rb") as log:
        log.seek(0, os.SEEK_END)
        read = bytearray()

        def begun() -> bool:
            read.extend(log.read())
            return _PASS in read

        wait("a pass of slurmctld's scheduler", begun, 0.002)


def _command(user: str, argv: Sequence[str], script: str = "") -> tuple[int, str]:
    process = start_as(user, argv, subprocess.PIPE)
    try:
        said, _ = process.communicate(script.encode(errors="surrogateescape"), PATIENCE)
    except subprocess.TimeoutExpired:
        raise Failure(f"`{' '.join(argv)}` got no answer in {PATIENCE} s") from None
    return process.returncode, said.decode(errors="replace")


@contextlib.contextmanager
def _interactive(user: str, argv: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """salloc and srun wait for their nodes, so only the controller's log tells of the job."""
    with (HOME / "slurmctld.out").open("rb") as log, tempfile.TemporaryFile() as output:
        log.seek(0, os.SEEK_END)
        read = bytearray()
        process = start_as(user, argv, output)

        def decided() -> bool:
            read.extend(log.read())
            return process.poll() is not None or bool(_ALLOCATED.search(read))

        try:
            wait(f"an answer to `{' '.join(argv)}`", decided, 0.002)
            if process.returncode is None and (match := _ALLOCATED.search(read)):
                yield match[1].decode(), ""
            else:
                output.seek(0)
                yield None, output.read().decode(errors="replace")
        finally:
            process.kill()
            process.communicate()


def start_as(user: str, argv: Sequence[str], output: int | IO[bytes]) -> "subprocess.Popen[bytes]":
    """This process is the user for a moment. If Popen changed the user, it would copy the whole
    process first, which takes the longer the more this one holds."""
    uid, gid, groups = _identity(user)
    os.setgroups(groups)
    os.setresgid(gid, gid, 0)
    os.setresuid(uid, uid, 0)
    try:
        return subprocess.Popen(
            argv,
            env={**ENV, "USER": user, "LOGNAME": user, "HOME": "/tmp", "SHELL": "/bin/sh"},
            cwd="/tmp",
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


@cache
def _identity(user: str) -> tuple[int, int, list[int]]:
    account = pwd.getpwnam(user)
    return account.pw_uid, account.pw_gid, os.getgrouplist(user, account.pw_gid)
