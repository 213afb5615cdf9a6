"""Start a controller for each side, send all the same requests, and gather what they show."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from slurmbed.base import parallel, progress
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.sites.controller import people
from slurmbed.sites.controller.container import StepFailed, lone_controller
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.checks import Check, Outcome
from slurmbed.sites.rehearse.differences import Behaviour, Difference
from slurmbed.sites.rehearse.requests import behaviour, changes, lua, policy
from slurmbed.sites.rehearse.requests.derive import Deriver
from slurmbed.sites.rehearse.requests.expectations import Expectations
from slurmbed.sites.rehearse.requests.policy import Case
from slurmbed.sites.rehearse.requests.requests import JobRequest
from slurmbed.sites.rehearse.requests.target import Target

MOST_REQUESTS = 5000

# So many go in one step, after which Ctrl-C is heard.
_BATCH = 200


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

    def miss(self, why: str, what: str) -> None:
        """Note that `what` was not rehearsed."""
        self.unrehearsed.append(Change(MAIN, None, why, what))


def send_requests(
    new: SiteUnderTest, old: SiteUnderTest | None, expected: Expectations | None
) -> RequestResults:
    """Send the requests to each side that starts, and compare the sides.

    If the new side's controller fails, that is an error. If the old side's does, the new side is
    tried alone.
    """
    result, why = RequestResults(), "Slurm does not start"
    if old and old.starts and new.starts:
        try:
            _run([old, new], expected, result)
        except StepFailed as error:
            why = str(error)
            result = RequestResults({old: result.of_scripts.get(old, [])}, changes=result.changes)
        else:
            return _with_files(result, old, new)
    if old:
        message = f"the two sides were not compared by their requests: {why}"
        result.miss(message, "what the change does to requests")
        if new.starts:
            where = f"with the old side, {old.run_options.site.name}"
            result.findings.append(Finding("warning", MAIN, None, f"{message} ({where})"))
    if new.starts and (expected or new.policies):
        _run([new], expected, result)
    return _with_files(result, old, new) if old else result


def _run(
    sides: Sequence[SiteUnderTest], expected: Expectations | None, result: RequestResults
) -> None:
    """Add what the sides show to `result`. Raise StepFailed if one before the last fails."""
    with contextlib.ExitStack() as stack:
        targets = [
            Target(side, stack.enter_context(lone_controller(side.spec, side.run_options.engine)))
            for side in sides
        ]
        try:
            _Sender(targets, expected, result).run()
        except StepFailed as error:
            if error.controller is not targets[-1].lone:
                raise
            message = f"what the site does to requests is not known: {error}"
            result.findings.append(Finding("error", MAIN, None, message))
        finally:
            result.requests = len(targets[-1].answers)
            for side, target in zip(sides, targets, strict=True):
                found = result.of_scripts.setdefault(side, [])
                for script in side.policies[:1]:
                    found += lua.errors(side.running.folder, target.answers, script)


def _with_files(result: RequestResults, old: SiteUnderTest, new: SiteUnderTest) -> RequestResults:
    files = changes.of_files(old, new, main=result.changes is None)
    result.changes = [*(result.changes or ()), *files]
    return result


class _Sender:
    def __init__(
        self, targets: Sequence[Target], expected: Expectations | None, result: RequestResults
    ) -> None:
        self._targets, self._result = targets, result
        self._sides = [target.side for target in targets]
        self._expected = expected or Expectations("", (), {})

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
            result.changes = changes.of_states(old, new, sides[1].written, dumped, exported)
        cases = [*self._cases()]
        senders = self._start(states, cases, dumped)
        self._check_expectations(senders.all[0].user)
        deriver = Deriver(states, senders, sides[-1].run_options.job_options)
        deriver.find_ways(self._send, cases)
        requests = deriver.requests(cases)
        if (left := len(requests) - MOST_REQUESTS) > 0:
            result.miss(f"{MOST_REQUESTS} derived requests were sent", f"{left} more")
        self._send(requests[:MOST_REQUESTS])
        for side, target in zip(sides, targets, strict=True):
            unreached = lua.unreached(side.running.folder, side.policies, target.notes)
            result.of_scripts[side] = list(unreached)
        if len(sides) == 2:
            result.behaviour = self._compare()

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
            self._targets[index].add_users(unix, senders.commands(states[index], guests))
            self._targets[index].start()

        expected = self._expected
        senders = people.People(states, dumped, named("account"), expected.groups)
        guests = [*named(policy.USER), *(wanted.request.user for wanted in expected.all)]
        guests = [name for name in dict.fromkeys(guests) if name not in ("", "root")]
        unix = {**dict.fromkeys(guests, senders.groups), **senders.unix(), **expected.groups}
        parallel.each(start, range(len(states)))
        for target in self._targets:
            for loss in target.losses:
                why = f"for {target.side.run_options.site.name}, {loss}"
                self._result.miss(why, "what that limit does to requests")
        return senders

    def _check_expectations(self, ordinary: str) -> None:
        expected, result = self._expected, self._result
        requests = [replace(e.request, user=e.request.user or ordinary) for e in expected.all]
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
        for start in range(0, len(fresh), _BATCH):
            progress.phase(f"sending requests: {start} of {len(fresh)}")
            parallel.each(partial(Target.send, requests=fresh[start : start + _BATCH]), targets)
        return [
            tuple(target.answers[request].fate.outcome == "accepted" for target in targets)
            for request in requests
        ]

    def _compare(self) -> list[Behaviour]:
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
        return [*behaviour.compare(old, new, unsteady).values()]
