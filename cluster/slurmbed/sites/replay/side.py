"""One replay of a workload on one site."""

import base64
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.model.site import ranges
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.container import LoneController, StepFailed
from slurmbed.sites.controller.membership import Membership
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.replay import accounts, setup
from slurmbed.sites.replay.inside import driver
from slurmbed.sites.replay.records import Jitter, Outcome, ReplayedSite, Run, Schedule
from slurmbed.sites.workload.records import RecordedJob, Submission, Workload

# The controller boots so many seconds before the first job.
_HEAD_START = 600


def run(
    side: SiteUnderTest, lone: LoneController, workload: Workload, jitter: Jitter, cpu: int
) -> Schedule:
    """Replay a workload, with the controller's timers and the arrivals as `jitter` has them.

    slurmctld runs on one `cpu`, which is counted round the machine's.
    """
    site, options, jobs = side.written, side.run_options.site, workload.jobs
    controller = SiteController(side, lone)
    try:
        state = controller.read_state(controller.users, controller.groups)
    except StepFailed as error:
        advice = f"`slurmbed rehearse {options.name}` looks for the cause"
        raise SpecError(f"Slurm does not take {options.name}: {error}. {advice}") from None
    additions, notes = accounts.enrol(jobs, state, qos_known=options.qos is not None)
    # Slurm's database keeps names in lower case, and finds the Unix user by that name.
    spell = str.lower if site.has_accounting else str
    users = {spell(name): groups for name, groups in _groups(controller, jobs).items()}
    submissions = [_as_json(submission, spell) for submission in workload.submissions]
    try:
        controller.add_users(users, additions)
        # Waits without one of the site's limits would mislead.
        if controller.losses:
            losses = "; ".join(map(str, controller.losses))
            raise SpecError(f"{options.qos or options.accounts}: {losses}")
        cluster = setup.prepare(controller, state)
        boot = jobs[0].submit - _HEAD_START - jitter.phase
        files: dict[str, bytes] = {}
        timeline: list[dict[str, Any]] = []
        cluster["state"] = {name: base64.b64encode(data).decode() for name, data in files.items()}
        result = lone.call(driver.replay, cluster, submissions, timeline, boot, cpu)
    except StepFailed as error:
        raise SlurmbedError(f"the replay on {options.name} failed: {error}") from None
    members = site.layout.members
    cpus = {name: int(state.nodes[name]["CPUTot"]) for name in cluster["in_service"]}
    seconds = result["simulated_seconds"], result["real_seconds"]
    size = len(cpus), sum(cpus.get(node, 0) for node in set().union(*members.values()))
    return Schedule(
        ReplayedSite(options.name, state.version, *size, setup.interval(site), *seconds),
        {
            name: Outcome(**fields | {"runs": tuple(Run(*run) for run in fields["runs"])})
            for name, fields in result["outcomes"].items()
        },
        {name: sum(cpus.get(node, 0) for node in nodes) for name, nodes in members.items()},
        (*setup.notes(controller), *notes),
    )


def _groups(controller: SiteController, jobs: Iterable[RecordedJob]) -> dict[str, list[str]]:
    """Return each user's groups. One who has left, or has a stand-in's name, is in all."""
    capture, named = controller.capture, controller.groups
    captured, known = Membership.of_capture(capture), (capture.users() if capture else None) or {}
    names = dict.fromkeys(job.user for job in jobs)
    return {name: captured.of(name, named) if name in known else named for name in names}


def _as_json(submission: Submission, spell: Callable[[str], str]) -> dict[str, Any]:
    jobs, het = submission.jobs, len(submission.components) > 1
    longest = max(job.duration for job in jobs)
    return {
        "at": jobs[0].submit,
        "eligible": jobs[0].eligible,
        "user": spell(jobs[0].user),
        "options": [*_options(submission)],
        "jobs": [
            (job.id, index, longest, index == 0)
            if het
            else (job.id, job.task or 0, job.duration, True)
            for index, job in enumerate(jobs)
        ],
    }


def _options(submission: Submission) -> Iterator[str]:
    first = submission.jobs[0]
    if first.task is not None:
        yield "--array=" + ranges.collect(str(job.task) for job in submission.jobs).strip("[]")
    for index, options in enumerate(submission.components):
        if index:
            yield ":"
        # Slurm's records have a job on each line.
        yield from (option.replace("\n", " ") for option in options)
        if first.eligible > first.submit:
            yield f"--begin={datetime.fromtimestamp(first.eligible, UTC):%Y-%m-%dT%H:%M:%S}"
