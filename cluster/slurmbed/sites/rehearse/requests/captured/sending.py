"""Send a capture's jobs to both sides' controllers, and gather what the change would strand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from slurmbed.base import parallel, progress
from slurmbed.model.site.capture import Capture
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.agent import sender
from slurmbed.sites.controller.reservations import is_passing
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate
from slurmbed.sites.rehearse.requests import lua
from slurmbed.sites.rehearse.requests.captured import findings
from slurmbed.sites.rehearse.requests.captured.causes import JobCauses
from slurmbed.sites.rehearse.requests.captured.fates import Causes, JobFates, JobJudge
from slurmbed.sites.rehearse.requests.captured.jobs import CapturedJobs, read_jobs
from slurmbed.sites.rehearse.requests.captured.plan import Trial, make_job_plan
from slurmbed.sites.rehearse.requests.captured.rules import Rulebook
from slurmbed.sites.rehearse.requests.captured.scripts import script_use
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide
from slurmbed.sites.rehearse.requests.requests import JobRequest
from slurmbed.sites.rehearse.requests.target import BATCH, Target
from slurmbed.sites.rehearse.stranded import JobCounts, StrandedJobs, in_order
from slurmbed.sites.workload.asked import TEXTS, Asked

MOST_KINDS = 5000

# The kinds of difference that the grounds of a request's fate hold.
_IN_GROUNDS = ("node", "partition", "qos", "association", "user")


class Stranding(NamedTuple):
    """`findings` are all those of the requests, with what the jobs add to them."""

    findings: list[Finding]
    stranded: tuple[StrandedJobs, ...]
    counts: JobCounts


class JobSender:
    """Reads and plans in threads, while the controllers start and take other requests."""

    def __init__(self, old: Target, new: Target, capture: Capture) -> None:
        self._targets = old, new
        self._sides = sides = old.side, new.side
        self._use = script_use(
            source for s in sides for source in lua.scripts(s.running.folder, s.policies).values()
        )
        texts = [*filter(self._use.mentions, TEXTS)]
        lasting = {one.name for one in old.reservations if not is_passing(one)}
        self._jobs = parallel.aside(partial(read_jobs, capture, texts, lasting))

    @property
    def users(self) -> list[str]:
        """Those who must have a Unix account when slurmctld starts."""
        return sorted(self._jobs.result().users)

    def prepare(self, states: Sequence[SiteState], changes: Sequence[Difference]) -> None:
        """Start to choose the requests. The controllers must have their users."""
        old, new = (
            _rulebook(target, state) for target, state in zip(self._targets, states, strict=True)
        )
        self._books = old, new
        first, second = ((side.slurm, side.run_options.site.capture) for side in self._sides)
        same = first == second and all(row.kind in _IN_GROUNDS or row.cosmetic for row in changes)
        self._plan = parallel.aside(
            partial(make_job_plan, self._jobs.result(), (old, new), self._use, same_site=same)
        )

    def send(
        self,
        sides: tuple[ComparedSide, ComparedSide],
        derived: Mapping[JobRequest, Behaviour],
        known: Sequence[Finding],
    ) -> Stranding:
        """Send the requests. No other may follow, as the controllers then filter no more."""
        jobs, plan = self._jobs.result(), self._plan.result()
        chosen = [*plan.requests.items()][:MOST_KINDS]
        sent = {trial: _request(asked) for trial, asked in chosen}
        answers = self._ask({trial: sent[trial] for trial in sent if not trial.waiting})
        waiting = {trial: sent[trial] for trial in sent if trial.waiting}
        # A job in an active reservation depends on its nodes, however soon it ends.
        active = {f"--reservation={r.name}" for r in self._targets[0].reservations if not r.start}
        for passing in (False, True):
            if some := {t: r for t, r in waiting.items() if active.isdisjoint(r.argv) != passing}:
                parallel.each(partial(Target.meet, passing=passing), self._targets)
                self._take_as_waiting()
                answers |= self._ask(some)
        causes = JobCauses(sides, derived, {finding.subject for finding in known}, sent, answers)
        judge = JobJudge(self._books, answers, Causes(causes.of_trial, causes.of_removal))
        fates = judge.fates(plan, jobs.queue)
        rows = in_order(fates.stranded)
        found = [*findings.with_jobs(known, rows)]
        found += findings.doubts(fates, jobs.unreadable, MOST_KINDS)
        return Stranding(found, rows, _counts(jobs, fates, len(sent)))

    def _take_as_waiting(self) -> None:
        for target, book in zip(self._targets, self._books, strict=True):
            partitions = book.state.partitions
            draining = [name for name in partitions if partitions[name].get("State") == "DRAIN"]
            target.lone.call(sender.take_as_waiting, draining)

    def _ask(self, requests: Mapping[Trial, JobRequest]) -> dict[Trial, tuple[Fate, Fate]]:
        trials, answers = [*requests], {}
        for start in range(0, len(trials), BATCH):
            progress.phase(f"sending the capture's jobs: {start} of {len(trials)} kinds")
            batch = trials[start : start + BATCH]
            ask = partial(Target.send, requests=[requests[trial] for trial in batch], of_jobs=True)
            for trial, old, new in zip(batch, *parallel.each(ask, self._targets), strict=True):
                answers[trial] = _of_first_task(old.fate), _of_first_task(new.fate)
        return answers


def _rulebook(target: Target, state: SiteState) -> Rulebook:
    site, groups = target.side.running, target.lone.call(sender.groups_of_users)
    reserved = {node for one in target.reservations if not is_passing(one) for node in one.nodes}
    plugin = site.value("topologyplugin").rpartition("/")[2]
    switched = plugin not in ("", "none", "default", "flat") or site.folder.has("topology.yaml")
    return Rulebook(state, site.layout.unusable, groups, reserved=reserved, switched=switched)


def _request(asked: Asked) -> JobRequest:
    last = ["--no-shell"] if asked.command == "salloc" else []
    return JobRequest(asked.user, (asked.command, *asked.options, *last))


def _of_first_task(fate: Fate) -> Fate:
    """Return an array as accepted if its first task runs. It is sent with one task at a time."""
    is_running = fate.reason == "JobArrayTaskLimit"
    return replace(fate, outcome="accepted", reason="") if is_running else fate


def _counts(jobs: CapturedJobs, fates: JobFates, requests: int) -> JobCounts:
    queue, history = len(jobs.queue), sum(map(len, jobs.history.values()))
    stranded = sum(len(row.jobs) for row in fates.stranded)
    not_known = fates.unsent + fates.refused.total()
    unreadable = sum(map(len, jobs.unreadable.values()))
    touched = stranded + fates.unharmed + fates.not_running + not_known
    return JobCounts(
        queue,
        history,
        requests,
        {**jobs.left_out, **({"cannot be read": unreadable} if unreadable else {})},
        queue + history - touched,
        fates.unharmed,
        stranded,
        fates.not_running,
        not_known,
    )
