"""Steps that send requests to the controller, each as its user and each to an empty cluster."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from slurmbed.sites.controller.agent import daemons, places
from slurmbed.sites.controller.agent.places import LUA_NOTES
from slurmbed.sites.controller.agent.processes import (
    TIMEOUT,
    Failure,
    LogSearch,
    run,
    start_as,
    tail,
    wait,
)
from slurmbed.slurm_text.messages import Phrase
from slurmbed_images.protocol import FAKETIME

# slurmctld schedules batch jobs once a second, so its clock runs fast.
_FAST = {"LD_PRELOAD": FAKETIME, "FAKETIME": "+0 x100", "FAKETIME_DISABLE_SHM": "1"}
_STATES = re.compile(r"JobState=(\S+) Reason=(\S+)")
_MOST_TRIES = _MOST_ENDLESS = 3
_MOST_PASSES = 50


def start() -> None:
    """Start the slurmctld that takes the requests."""
    LUA_NOTES.touch()
    LUA_NOTES.chmod(0o666)
    daemons.start_controller(_FAST)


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


def _answer(request: Mapping[str, Any]) -> dict[str, Any]:
    """Send a request, and again if the connection is lost, as that is no refusal."""
    for _ in range(_MOST_TRIES):
        if not Phrase.NO_ANSWER.search((answer := _submit(request))["said"]):
            return answer
        run("scancel", "--quiet", f"--user={request['user']}")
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
        status, said = _command(request["user"], ["scontrol", "update", f"JobId={job}", *update])
    shown = "" if status else _settled(job)
    run("scancel", "--quiet", job)
    return {"job": job, "said": said, "shown": shown, "updated": bool(update)}


def _settled(job: str) -> str:
    """Show a job once it has started, or once a pass of the scheduler changes nothing about it."""
    before = None
    for _ in range(_MOST_PASSES):
        # A pass holds a lock from before this line to its end, so a question then sees its work.
        search = LogSearch(places.SCHEDULER_LOG, Phrase.SCHEDULER_PASS.value)
        wait("a pass of slurmctld's scheduler", search.match, 0.002)
        shown = run("scontrol", "-a", "show", "job", job)
        states = sorted(_STATES.findall(shown))
        if states == before or "PENDING" not in dict(states):
            return shown
        before = states
    raise Failure(f"the scheduler does not come to rest over a job: {before}")


def _command(user: str, argv: Sequence[str], script: str = "") -> tuple[int, str]:
    process = start_as(user, argv, subprocess.PIPE)
    try:
        said, _ = process.communicate(script.encode(errors="surrogateescape"), TIMEOUT)
    except subprocess.TimeoutExpired:
        raise Failure(f"`{' '.join(argv)}` got no answer in {TIMEOUT} s") from None
    return process.returncode, said.decode(errors="replace")


@contextlib.contextmanager
def _interactive(user: str, argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Run salloc or srun, and yield its job's id, or else what it printed."""
    # They wait for their nodes, so only the controller's log tells of the job.
    search = LogSearch(places.log("slurmctld"), Phrase.ALLOCATED.value)
    with tempfile.TemporaryFile() as output, start_as(user, argv, output) as process:
        try:
            what = f"an answer to `{' '.join(argv)}`"
            wait(what, lambda: process.poll() is not None or search.match(), 0.002)
            if process.returncode is None and (match := search.match()):
                yield match[1], ""
            else:
                output.seek(0)
                yield "", output.read().decode(errors="replace")
        finally:
            process.kill()
