"""Send all sides' controllers the same requests, and gather what they show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from slurmbed.base import parallel, progress
from slurmbed.model.site.accounts import add_qos
from slurmbed.model.site.capture_state import named_in
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Doubt, Finding
from slurmbed.sites.controller import people
from slurmbed.sites.controller.membership import Membership
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse import export_gaps
from slurmbed.sites.rehearse.checks import Check, Outcome
from slurmbed.sites.rehearse.differences import Behaviour, Difference
from slurmbed.sites.rehearse.requests import (
    behaviour,
    changes,
    lua,
    policy,
    reserved,
    unknown_groups,
)
from slurmbed.sites.rehearse.requests.captured.sending import JobSender
from slurmbed.sites.rehearse.requests.derive import Deriver
from slurmbed.sites.rehearse.requests.expectations import Expectations
from slurmbed.sites.rehearse.requests.further import further_ways, qos_to_make
from slurmbed.sites.rehearse.requests.losses import judge
from slurmbed.sites.rehearse.requests.losses.reading import compared
from slurmbed.sites.rehearse.requests.policy import Case
from slurmbed.sites.rehearse.requests.requests import JobRequest
from slurmbed.sites.rehearse.requests.target import BATCH, Target
from slurmbed.sites.rehearse.stranded import JobCounts, StrandedJobs

MOST_REQUESTS = 5000


@dataclass
class RequestResults:
    """`of_scripts` has each side's findings in its Lua. The other findings are the new side's."""

    of_scripts: dict[SiteUnderTest, list[Finding]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    unrehearsed: list[Change] = field(default_factory=list)
    # None if Slurm has not read both sides.
    changes: list[Difference] | None = None
    behaviour: list[Behaviour] = field(default_factory=list)
    requests: int = 0
    stranded: tuple[StrandedJobs, ...] = ()
    captured_jobs: JobCounts | None = None

    def miss(self, why: str, what: str) -> None:
        """Note that `what` was not rehearsed."""
        self.unrehearsed.append(Change(MAIN, None, why, what))

    def doubt(self, subject: str, message: str, fix: str, doubt: Doubt = "untried") -> None:
        """Note why the rehearsal cannot tell."""
        finding = Finding("warning", MAIN, None, message, fix, doubt=doubt, subject=subject)
        self.findings.append(finding)


class Exchange:
    def __init__(
        self, targets: Sequence[Target], expected: Expectations | None, result: RequestResults
    ) -> None:
        self._targets, self._result = targets, result
        self._sides = [target.side for target in targets]
        self._expected = expected or Expectations("", (), {})
        self._groups: dict[str, Sequence[str]] = {}
        self._members = Membership.of_capture(*(target.capture for target in targets))
        capture = targets[0].capture if len(targets) == 2 else None
        self._jobs = JobSender(targets[0], targets[1], capture) if capture else None

    def run(self) -> None:
        targets, sides, result = self._targets, self._sides, self._result
        progress.phase("a controller with every node reads the site")
        # The same order gives a user the same id on each side.
        users = sorted({user for target in targets for user in target.users})
        groups = sorted({group for target in targets for group in target.groups})
        states = parallel.each(lambda target: target.read_state(users, groups), targets)
        dumped = any(side.run_options.site.accounts for side in sides)
        if len(sides) == 2:
            exported = dumped or any(side.run_options.site.qos for side in sides)
            old, new = states
            written = sides[0].written, sides[1].written
            result.changes = changes.of_states(old, new, written, dumped, exported)
            result.findings += export_gaps.of_change(targets, states)
        cases = [*self._cases()]
        senders = self._start(states, cases, dumped)
        if self._jobs:
            files = changes.of_files(sides[0], sides[1], main=False)
            self._jobs.prepare(states, [*(result.changes or ()), *files])
        self._check_expectations(senders.all[0].user)
        # On both sides alike, a maintenance would hold the very jobs that the change harms.
        parallel.each(partial(Target.meet, passing=False), targets)
        result.findings += reserved.findings(targets)
        deriver = Deriver(states, senders, sides[-1].run_options.job_options)
        deriver.find_ways(self._send, cases, partial(further_ways, targets, cases))
        requests = deriver.requests(cases)
        if (left := len(requests) - MOST_REQUESTS) > 0:
            result.miss(f"{MOST_REQUESTS} derived requests were sent", f"{left} more")
            subject = f"derived requests past the first {MOST_REQUESTS}"
            fix = "Put those that matter in the file of --requests, and accept this."
            result.doubt(subject, f"{left} {subject} were not sent", fix)
        self._send(requests[:MOST_REQUESTS])
        for side, target in zip(sides, targets, strict=True):
            unreached = lua.unreached(side.running.folder, side.policies, target.notes)
            result.of_scripts[side] = list(unreached)
        if len(sides) == 2:
            rows = self._compare()
            result.behaviour = [*rows.values()]
            before, after = (compared(sides[at], states[at], self._groups) for at in (0, 1))
            answers = targets[0].answers, targets[1].answers
            result.findings += judge.losses(before, after, rows, answers)
            result.findings += unknown_groups.doubts(before, after, self._members)
            if self._jobs:
                found = self._jobs.send((before, after), rows, result.findings)
                result.findings, result.stranded, result.captured_jobs = found
            folder, policies = sides[1].running.folder, sides[1].policies
            result.findings += lua.new_refusals(folder, policies, targets[1].notes, before.scripts)

    def _cases(self) -> Iterator[Case]:
        for side in reversed(self._sides):
            for source in lua.scripts(side.running.folder, side.policies).values():
                yield from policy.cases(source)

    def _start(
        self, states: Sequence[SiteState], cases: Sequence[Case], dumped: bool
    ) -> people.People:
        """Start each side's slurmctld, with the users who send the requests. Return those."""

        def named(option: str) -> list[str]:
            return [value for case in cases if (value := case.options.get(option))]

        def start(index: int) -> None:
            state = states[index]
            made = [name for name in qos_to_make(self._sides[index]) if name not in state.qos]
            state = replace(state, qos={**state.qos, **{name: {} for name in made}})
            self._targets[index].add_users(unix, add_qos(made) + senders.commands(state, guests))
            self._targets[index].start(passing=bool(expected.all))

        expected = self._expected
        senders = people.People(states, dumped, named("account"), expected.groups, self._members)
        guests = [*named(policy.USER), *(wanted.request.user for wanted in expected.all)]
        guests += named_in(self._targets[-1].reservations, "Users")
        guests = [name for name in dict.fromkeys(guests) if name not in ("", "root")]
        self._groups = unix = senders.unix([*guests, *(self._jobs.users if self._jobs else ())])
        parallel.each(start, range(len(states)))
        for target in self._targets:
            for loss in target.losses:
                why = f"for {target.side.run_options.site.name}, {loss}"
                self._result.miss(why, "what that limit does to requests")
        return senders

    def _check_expectations(self, ordinary: str) -> None:
        expected, result = self._expected, self._result
        requests = [
            replace(wanted.request, user=wanted.request.user or ordinary) for wanted in expected.all
        ]
        self._send(requests)
        for wanted, request in zip(expected.all, requests, strict=True):
            answer, name = self._targets[-1].answers[request], f"request {wanted.name}"
            if objection := wanted.objection(answer):
                fix = "Correct the site, or what the request expects."
                message = f"{name}: {objection}"
                result.findings.append(Finding("error", expected.file, wanted.line, message, fix))
            outcome: Outcome = "failed" if objection else "passed"
            result.checks.append(Check(name, outcome, objection or str(answer.fate)))

    def _send(self, requests: Sequence[JobRequest]) -> list[tuple[bool, ...]]:
        """Send those that are new, and say for each request which sides would start it."""
        targets = self._targets
        fresh = [
            request for request in dict.fromkeys(requests) if request not in targets[0].answers
        ]
        for start in range(0, len(fresh), BATCH):
            progress.phase(f"sending requests: {start} of {len(fresh)}")
            parallel.each(partial(Target.send, requests=fresh[start : start + BATCH]), targets)
        return [
            tuple(target.answers[request].fate.outcome == "accepted" for target in targets)
            for request in requests
        ]

    def _compare(self) -> dict[JobRequest, Behaviour]:
        """Return the requests whose fates differ, leaving out fields that vary on one side."""
        # A script may write the time or a job's id into a job, so one row a group is sent again.
        old, new = (target.answers for target in self._targets)
        rows = behaviour.compare(old, new)
        again = [*{row.summary: request for request, row in rows.items()}.values()]
        unsteady: set[str] = set()
        for target in self._targets:
            for request, answer in zip(again, target.send(again), strict=True):
                unsteady.update(behaviour.differing(target.answers[request].fate, answer.fate))
        for key in sorted(unsteady):
            self._result.miss(f"a job's {key} varies when a request is repeated", "a change in it")
        return behaviour.compare(old, new, unsteady)
