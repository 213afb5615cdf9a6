"""Steps that send requests to the controller, each as its user and each to an empty cluster."""

import contextlib
import grp
import pwd
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from slurmbed.sites.controller.agent import daemons, places
from slurmbed.sites.controller.agent.places import LUA_NOTES, UNFILTERED
from slurmbed.sites.controller.agent.processes import (
    ENV,
    TIMEOUT,
    Failure,
    LoggedProcess,
    LogSearch,
    SiteFault,
    start_as,
    tail,
    wait,
)
from slurmbed.slurm_text.messages import Phrase
from slurmbed_images.protocol import ASSOCIATION, FAKETIME

# slurmctld schedules batch jobs once a second, so its clock runs fast.
_FAST = {
    "LD_PRELOAD": f"{FAKETIME} {ASSOCIATION}",
    "FAKETIME": "+0 x100",
    "FAKETIME_DISABLE_SHM": "1",
}
_STATES = re.compile(r"JobState=(\S+) Reason=(\S+)")
_MOST_TRIES = _MOST_ENDLESS = 3
_MOST_PASSES = 50

# The slurmctld that `start` has started, as each step is a call of its own.
_started: list[LoggedProcess] = []


def start(on_saved_state: bool = False) -> None:
    """Start the slurmctld that takes the requests."""
    begin = daemons.resume_controller if on_saved_state else daemons.start_controller
    _started[:] = [begin(_FAST)]


def stop() -> None:
    while _started:
        _started.pop().kill_all()


def send(requests: Sequence[Mapping[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the answers, and all that watch.lua has noted so far.

    The answers stop short once the site's Lua has several times failed to end.
    """
    answers = []
    with LUA_NOTES.open(errors="replace") as notes:
        noted = notes.read().splitlines()
        for request in requests:
            answer = _answer(request)
            fresh = notes.read().splitlines()
            answers.append({**answer, "errors": [n for n in fresh if n.startswith("error\t")]})
            noted += fresh
            if "endless" in fresh and noted.count("endless") >= _MOST_ENDLESS:
                break
    return answers, list(dict.fromkeys(noted))


def take_as_waiting(draining: Sequence[str]) -> None:
    """From now on, treat a request as a job that is in the queue already.

    The site's Lua does not see such a job again, and a partition that drains still runs it.
    """
    UNFILTERED.touch()
    for name in draining:
        _as_root("scontrol", "update", f"PartitionName={name}", "State=UP")


def groups_of_users() -> dict[str, list[str]]:
    """Return the names of each user's groups."""
    groups = grp.getgrall()
    names = {group.gr_gid: group.gr_name for group in groups}
    found = {user.pw_name: [names.get(user.pw_gid, "")] for user in pwd.getpwall()}
    for group in groups:
        for member in group.gr_mem:
            found.setdefault(member, []).append(group.gr_name)
    return found


def _answer(request: Mapping[str, Any]) -> dict[str, Any]:
    """Send a request, and again if the connection is lost, as that is no refusal."""
    for _ in range(_MOST_TRIES):
        if not Phrase.NO_ANSWER.search((answer := _submit(request))["said"]):
            return answer
        _as_root("scancel", "--quiet", f"--user={request['user']}")
    _check_alive()
    said = f"{answer['said'].strip()}; {tail(places.log('slurmctld'))}"
    raise Failure(f"slurmctld does not answer `{' '.join(request['argv'])}`: {said}")


def _submit(request: Mapping[str, Any]) -> dict[str, Any]:
    user, (command, *options) = request["user"], request["argv"]
    # A job that is to be updated must still be waiting then.
    argv = [command, "--hold", *options] if request["update"] else request["argv"]
    if command != "sbatch":
        with _interactive(user, argv) as (job, said):
            return _follow(job, said, request)
    _, said = _command(user, argv, request["script"])
    job = match[1] if (match := Phrase.SUBMITTED.search(said)) else ""
    return _follow(job, Phrase.SUBMITTED.remove(said), request)


def _follow(job: str, said: str, request: Mapping[str, Any]) -> dict[str, Any]:
    """Update a job if that is the request, show it, and cancel it. A refusal shows nothing."""
    if not job:
        return {"job": "", "said": said, "shown": "", "updated": False}
    status = 0
    if update := request["update"]:
        status, said = _update(request["user"], ["scontrol", "update", f"JobId={job}", *update])
    shown = "" if status else _settled(job)
    _as_root("scancel", "--quiet", job)
    return {"job": job, "said": said, "shown": shown, "updated": bool(update)}


def _update(user: str, argv: Sequence[str]) -> tuple[int, str]:
    """Change a job, and again for as long as slurmctld puts that off, which changes nothing.

    Where a job has no association, slurmctld answers a new partition or account with whatever its
    thread last had in errno. preload/association.c clears that, unless Slurm is linked statically.
    """
    deadline = time.monotonic() + TIMEOUT
    while True:
        status, said = _command(user, argv)
        if not (status and Phrase.NO_ANSWER.search(said)):
            return status, said
        if time.monotonic() > deadline:
            raise Failure(f"slurmctld puts off `{' '.join(argv)}`: {said.strip()}")


def _settled(job: str) -> str:
    """Show a job once it has started, or once a pass of the scheduler changes nothing about it."""
    before = None
    for _ in range(_MOST_PASSES):
        # A pass holds a lock from before this line to its end, so a question then sees its work.
        search = LogSearch(places.SCHEDULER_LOG, Phrase.SCHEDULER_PASS.value)
        _wait("a pass of slurmctld's scheduler", search.match)
        shown = _as_root("scontrol", "-a", "show", "job", job)
        states = sorted(_STATES.findall(shown))
        if states == before or "PENDING" not in dict(states):
            return shown
        before = states
    raise Failure(f"the scheduler does not come to rest over a job: {before}")


def _command(user: str, argv: Sequence[str], script: str = "") -> tuple[int, str]:
    with tempfile.TemporaryFile(dir=places.MEMORY) as stdin:
        stdin.write(script.encode(errors="surrogateescape"))
        stdin.seek(0)
        process = start_as(user, argv, subprocess.PIPE, stdin=stdin)
    said, _ = _output(process, argv)
    return process.returncode, said


def _as_root(*argv: str) -> str:
    """Return the output of a command of slurmbed's own, which has to succeed."""
    pipe = subprocess.PIPE
    for _ in range(_MOST_TRIES):
        process = subprocess.Popen(
            argv, env=ENV, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        shown, errors = _output(process, argv)
        if not process.returncode:
            return shown
    _check_alive()
    raise Failure(f"{' '.join(argv)}: {' '.join((shown + errors).split())[-300:]}")


def _output(process: subprocess.Popen[bytes], argv: Sequence[str]) -> tuple[str, str]:
    """Return a command's output and errors. By itself it would wait hours for a dead slurmctld."""
    for _ in range(TIMEOUT):
        with contextlib.suppress(subprocess.TimeoutExpired):
            output, errors = process.communicate(timeout=1)
            return output.decode(errors="replace"), (errors or b"").decode(errors="replace")
        _check_alive()
    raise SiteFault(f"`{' '.join(argv)}` got no answer in {TIMEOUT} s")


def _wait(what: str, holds: Callable[[], object]) -> None:
    """Wait for slurmctld to do something, for as long as it lives."""
    try:
        wait(what, lambda: holds() or _started[0].ended(), 0.002)
    except Failure as hang:
        raise SiteFault(str(hang)) from None
    _check_alive()


def _check_alive() -> None:
    """Raise if slurmctld has ended. SIGKILL comes from outside, as when memory is short."""
    if (status := _started[0].poll()) is not None:
        how = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        kind = Failure if status == -signal.SIGKILL else SiteFault
        raise kind(f"slurmctld ended {how}: {tail(_started[0].log)}")


@contextlib.contextmanager
def _interactive(user: str, argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Run salloc or srun, and yield its job's id, or else what it printed."""
    # They wait for their nodes, so only the controller's log tells of the job.
    search = LogSearch(places.log("slurmctld"), Phrase.ALLOCATED.value)
    with tempfile.TemporaryFile() as output, start_as(user, argv, output) as process:
        try:
            what = f"an answer to `{' '.join(argv)}`"
            _wait(what, lambda: process.poll() is not None or search.match())
            if process.returncode is None and (match := search.match()):
                yield match[1], ""
            else:
                output.seek(0)
                yield "", output.read().decode(errors="replace")
        finally:
            process.kill()
