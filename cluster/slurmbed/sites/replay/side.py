"""One replay of a workload on one site."""

import base64
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.model.release import Release
from slurmbed.model.site import ranges
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.container import LoneController, StepFailed
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.replay import rules, setup
from slurmbed.sites.replay.inside import driver
from slurmbed.sites.replay.records import Jitter, Outcome, ReplayedSite, Run, Schedule
from slurmbed.sites.replay.requests import for_release
from slurmbed.sites.replay.unknown import unknown_requests
from slurmbed.sites.workload.records import Submission, Workload

# The controller boots so many seconds before the first job.
_HEAD_START = 600


def run(
    side: SiteUnderTest,
    lone: LoneController,
    workload: Workload,
    site_rules: rules.SiteRules,
    jitter: Jitter,
    cpu: int,
) -> Schedule:
    """Replay a workload, with the controller's timers and the arrivals as `jitter` has them.

    slurmctld runs on one `cpu`, which is counted round the machine's.
    """
    site, options = side.written, side.run_options.site
    controller = SiteController(side, lone)
    try:
        state = controller.read_state(controller.users, controller.groups)
    except StepFailed as error:
        advice = f"`slurmbed rehearse {options.name}` looks for the cause"
        raise SpecError(f"Slurm does not take {options.name}: {error}. {advice}") from None
    # Slurm's database keeps names in lower case, and finds the Unix user by that name.
    spell = str.lower if site.has_accounting else str
    release = Release.parse(state.version)
    workload = for_release(workload, release, qos_known=options.qos is not None)
    boot = workload.period[0] - _HEAD_START - jitter.phase
    try:
        applied = rules.apply(site_rules, controller, state, workload, boot)
        # Waits without one of the site's limits would mislead.
        if controller.losses:
            losses = "; ".join(map(str, controller.losses))
            raise SpecError(f"{options.qos or options.accounts}: {losses}")
        cluster = setup.prepare(controller, state)
        submissions = [_as_json(submission, spell) for submission in applied.workload.submissions]
        files, timeline = applied.files, applied.timeline
        cluster["state"] = {name: base64.b64encode(data).decode() for name, data in files.items()}
        result = lone.call(driver.replay, cluster, submissions, timeline, boot, cpu)
    except StepFailed as error:
        raise SlurmbedError(f"the replay on {options.name} failed: {error}") from None
    members = site.layout.members
    cpus = {name: int(state.nodes[name]["CPUTot"]) for name in cluster["in_service"]}
    seconds = result["simulated_seconds"], result["real_seconds"], result["controller_seconds"]
    size = len(cpus), sum(cpus.get(node, 0) for node in set().union(*members.values()))
    outcomes = {
        name: Outcome(**fields | {"runs": tuple(Run(*run) for run in fields["runs"])})
        for name, fields in result["outcomes"].items()
    }
    unknown, doubts = unknown_requests(workload.jobs, outcomes, state, members)
    return Schedule(
        ReplayedSite(options.name, state.version, *size, setup.interval(site), *seconds),
        outcomes,
        {name: sum(cpus.get(node, 0) for node in nodes) for name, nodes in members.items()},
        (*setup.notes(controller), *applied.notes, *doubts),
        unknown,
        lacks=applied.lacks,
    )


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
