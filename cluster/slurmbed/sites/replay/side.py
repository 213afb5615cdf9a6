"""One replay of a workload on one site."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.model.site import model
from slurmbed.model.site.layout import Layout
from slurmbed.sites.controller import people
from slurmbed.sites.controller.client import INSIDE, Controller, Unanswered
from slurmbed.sites.controller.container import LoneController
from slurmbed.sites.controller.overrides import HOME
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SlurmState
from slurmbed.sites.replay import accounts, setup
from slurmbed.sites.replay.records import Outcome, Run, Schedule, Submission, Workload

# The controller boots so many seconds before the first job.
_HEAD_START = 600


@dataclass(frozen=True)
class Turn:
    """The controller's timers are `phase` seconds early. Replays at consecutive `seat`s get
    different CPUs. `tell` hears how many jobs are done."""

    phase: int
    seat: int
    tell: Callable[[int], None]


def run(side: SiteUnderTest, bench: LoneController, workload: Workload, turn: Turn) -> Schedule:
    site, options, jobs = side.written, side.run_options.site, workload.jobs
    controller = Controller(side, bench)
    groups = [*filter(people.is_name, controller.groups)]
    reading = _survey(controller, groups)
    made = setup.make(site, model.contain(site, options).site, reading)
    enrolled = accounts.enrol(jobs, reading, qos_known=options.qos is not None)
    # Slurm's database keeps names in lower case, and finds the Unix user by that name.
    spell = str.lower if site.has_accounting else str
    order = {
        **made.order,
        "users": {spell(job.user): groups for job in jobs},
        "commands": enrolled.commands,
        "boot": jobs[0].submit - _HEAD_START - turn.phase,
        "seat": turn.seat,
        "last_eligible": max(job.eligible for job in jobs),
        "submissions": [_order(each, spell) for each in workload.submissions],
    }
    sent = {**made.files, f"{HOME}/order.json": json.dumps(order).encode()}
    reply = bench.drive(sent, [f"{__package__}.inside", INSIDE, "slurmbed.slurm_text"], turn.tell)
    if "failure" in reply:
        raise SlurmbedError(f"the replay on {options.path} failed: {reply['failure']}")
    turn.tell(len(jobs))
    result, layout = reply["result"], Layout(site)
    cpus = {name: int(reading.nodes[name]["CPUTot"]) for name in made.order["in_service"]}
    members = layout.members
    return Schedule(
        str(options.path),
        reading.version,
        {
            name: Outcome(**each | {"runs": tuple(Run(*run) for run in each["runs"])})
            for name, each in result["outcomes"].items()
        },
        len(cpus),
        sum(cpus.get(name, 0) for name in {name for nodes in members.values() for name in nodes}),
        {name: sum(cpus.get(node, 0) for node in nodes) for name, nodes in members.items()},
        setup.interval(site),
        result["simulated_seconds"],
        result["real_seconds"],
        (*made.notes, *enrolled.notes),
    )


def _survey(controller: Controller, groups: list[str]) -> SlurmState:
    options = controller.side.run_options.site
    try:
        reading = controller.survey([user for user in controller.users if ":" not in user], groups)
    except Unanswered as error:
        advice = f"`slurmbed rehearse {options.path}` looks for the cause"
        raise SpecError(f"Slurm does not take {options.path}: {error}. {advice}") from None
    if reading.unloaded:
        where = options.qos or options.accounts
        raise SpecError(f"{where}: sacctmgr does not take {', '.join(reading.unloaded)}")
    return reading


def _order(submission: Submission, spell: Callable[[str], str]) -> dict[str, Any]:
    jobs, het = submission.jobs, len(submission.components) > 1
    longest = max(job.duration for job in jobs)
    return {
        "at": jobs[0].submit,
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
        yield f"--array={_ranges([job.task or 0 for job in submission.jobs])}"
    for index, options in enumerate(submission.components):
        yield from [":"] * bool(index)
        # Slurm's records have a job on each line.
        yield from (each.replace("\n", " ") for each in options)
        if first.eligible > first.submit:
            yield f"--begin={datetime.fromtimestamp(first.eligible, UTC):%Y-%m-%dT%H:%M:%S}"


def _ranges(numbers: list[int]) -> str:
    present = {*numbers}
    firsts = sorted(each for each in present if each - 1 not in present)
    lasts = sorted(each for each in present if each + 1 not in present)
    return ",".join(f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True))
