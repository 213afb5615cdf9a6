"""One replay of a workload on one site."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from slurmbed.base.errors import SpecError, Unfinished
from slurmbed.model.release import Release
from slurmbed.model.site.reader import Site
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.container import LoneController, StepFailed
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay import rules, setup
from slurmbed.sites.replay.inside import driver
from slurmbed.sites.replay.inside.calls import Habits
from slurmbed.sites.replay.planning import make_plan
from slurmbed.sites.replay.records import Jitter, Outcome, ReplayedSite, Run, Schedule
from slurmbed.sites.replay.requests import for_release
from slurmbed.sites.replay.rules.accounts import some
from slurmbed.sites.replay.unknown import unknown_requests
from slurmbed.sites.workload.records import Workload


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
    release = Release.parse(state.version)
    workload = for_release(workload, release, qos_known=options.qos is not None)
    boot = site_rules.boot - jitter.phase
    try:
        applied = rules.apply(site_rules, controller, state, workload, boot)
        # Waits without one of the site's limits would mislead.
        if controller.losses:
            losses = "; ".join(map(str, controller.losses))
            raise SpecError(f"{options.qos or options.accounts}: {losses}")
        cluster = setup.prepare(controller, state)
        plan = make_plan(applied.workload, cluster["in_service"], side.unix_name, jitter.seed)
        files, timeline = applied.files, applied.timeline
        cluster["state"] = {name: base64.b64encode(data).decode() for name, data in files.items()}
        cluster["phase"] = site_rules.phase
        cluster["ends_wake_scheduler"] = site_rules.ends_wake_scheduler
        result = lone.call(driver.replay, cluster, plan, _habits(site, state), timeline, boot, cpu)
    except StepFailed as error:
        raise Unfinished(f"the replay on {options.name} did not finish: {error}") from None
    if why := result.get("invalid"):
        advice = "Mend gres.conf, or leave it out to give each node the GPUs of its Gres="
        raise SpecError(f"Slurm does not take {options.name}: {why}. {advice}")
    members = site.layout.members
    cpus = {name: int(state.nodes[name]["CPUTot"]) for name in cluster["in_service"]}
    seconds = result["simulated_seconds"], result["real_seconds"], result["controller_seconds"]
    size = len(cpus), sum(cpus.get(node, 0) for node in set().union(*members.values()))
    outcomes = {
        name: Outcome(fate, tuple(Run(*run) for run in runs), *rest)
        for name, (fate, runs, *rest) in result["outcomes"].items()
    }
    unknown, doubts = unknown_requests(workload.jobs, outcomes, state, members)
    return Schedule(
        ReplayedSite(options.name, state.version, *size, setup.interval(site), *seconds),
        outcomes,
        {name: sum(cpus.get(node, 0) for node in nodes) for name, nodes in members.items()},
        (*setup.notes(controller), *applied.notes, *_notes(result), *doubts),
        unknown,
        lacks=applied.lacks,
    )


def _habits(site: Site, state: SiteState) -> Habits:
    given = dict(re.findall(r"(\w+)=(\d+)", site.value("schedulerparameters").lower()))
    pause = int(given.get("sched_min_interval", 0)) // 10**6
    ages: Literal["", "eligibility", "submission"] = ""
    if site.has_accounting and site.value("priorityweightage").strip("0"):
        always = "accrue_always" in site.value("priorityflags").lower()
        ages = "submission" if always else "eligibility"
    return Habits(
        suspends="GANG" in state.settings.get("PreemptMode", "").upper(),
        has_accounting=site.has_accounting,
        reaction=int(given.get("batch_sched_delay", 3)) + pause + 2,
        interval=setup.interval(site),
        ages=ages,
        partitions=[name for name, own in state.partitions.items() if own.get("State") == "UP"],
    )


def _notes(result: Mapping[str, Any]) -> Iterator[str]:
    for what, said in dict.fromkeys(map(tuple, result["failed"])):
        yield f"Slurm did not take {what}: {said}"
    ran = "these jobs ran when the period began"
    if names := result["stood_in"]:
        how = "so each holds its nodes outside the limits and the usage of its owner"
        yield f"{ran}, and the site would not start them, {how}: {some({*names})}"
    if names := result["cramped"]:
        yield f"{ran}, and the site has no room for them, so they wait: {some({*names})}"
