"""Start a controller for each side, send all the same requests, and gather what they show."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import methodcaller

from slurmbed.base import parallel, progress
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.sites.controller import people
from slurmbed.sites.controller.client import Controller, Unanswered
from slurmbed.sites.controller.container import lone_controller
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SlurmState
from slurmbed.sites.rehearse.checks import Check, Outcome
from slurmbed.sites.rehearse.differences import Behaviour, Difference
from slurmbed.sites.rehearse.requests import behaviour, changes, lua, policy
from slurmbed.sites.rehearse.requests.derive import Deriver
from slurmbed.sites.rehearse.requests.expectations import Expectations
from slurmbed.sites.rehearse.requests.policy import Case
from slurmbed.sites.rehearse.requests.requests import JobRequest

MOST_REQUESTS = 5000

# So many go in one order, after which Ctrl-C is heard.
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
        self.unrehearsed.append(Change(MAIN, None, why, what))


def send_requests(
    new: SiteUnderTest, old: SiteUnderTest | None, expected: Expectations | None
) -> RequestResults:
    """A side that Slurm does not run is left out. Only the new one is at fault for that."""
    result, why = RequestResults(), "Slurm does not start"
    if old and old.starts and new.starts:
        try:
            _run([old, new], expected, result)
        except Unanswered as error:
            why = str(error)
            if error.side is new:
                return _with_files(_failed(result, error), old, new)
            result = RequestResults({old: result.of_scripts[old]}, changes=result.changes)
        else:
            return _with_files(result, old, new)
    if old:
        message = f"the two sides were not compared by their requests: {why}"
        result.miss(message, "what the change does to requests")
        if new.starts:
            where = f"with the old side, {old.run_options.site.path}"
            result.findings.append(Finding("warning", MAIN, None, f"{message} ({where})"))
    if new.starts and (expected or new.policies):
        try:
            _run([new], expected, result)
        except Unanswered as error:
            _failed(result, error)
    return _with_files(result, old, new) if old else result


def _run(
    sides: Sequence[SiteUnderTest], expected: Expectations | None, result: RequestResults
) -> None:
    with contextlib.ExitStack() as stack:
        controllers = [
            Controller(
                side, stack.enter_context(lone_controller(side.spec, side.run_options.engine))
            )
            for side in sides
        ]
        try:
            _Inquest(controllers, expected, result).run()
        finally:
            result.requests = len(controllers[-1].answers)
            for each in controllers:
                found = result.of_scripts.setdefault(each.side, [])
                for script in each.side.policies[:1]:
                    found += lua.errors(each.side.running.folder, each.answers, script)


def _failed(result: RequestResults, error: Unanswered) -> RequestResults:
    message = f"what the site does to requests is not known: {error}"
    result.findings.append(Finding("error", MAIN, None, message))
    return result


def _with_files(result: RequestResults, old: SiteUnderTest, new: SiteUnderTest) -> RequestResults:
    files = changes.of_files(old, new, main=result.changes is None)
    result.changes = [*(result.changes or ()), *files]
    return result


class _Inquest:
    def __init__(
        self,
        controllers: Sequence[Controller],
        expected: Expectations | None,
        result: RequestResults,
    ) -> None:
        self._controllers, self._result = controllers, result
        self._sides = [each.side for each in controllers]
        self._expected = expected or Expectations("", (), {})

    def run(self) -> None:
        controllers, sides, result = self._controllers, self._sides, self._result
        progress.phase("a controller with every node reads the site")
        # The same order gives a user the same id on each side.
        users = sorted({user for each in controllers for user in each.users if ":" not in user})
        groups = sorted({g for each in controllers for g in each.groups if people.is_name(g)})
        readings = parallel.each(methodcaller("survey", users, groups), controllers)
        dumped = any(side.run_options.site.accounts for side in sides)
        if len(sides) == 2:
            exported = dumped or any(side.run_options.site.qos for side in sides)
            old, new = readings
            result.changes = changes.of_readings(old, new, sides[1].written, dumped, exported)
        cases = [*self._cases()]
        cast = self._open(readings, cases, dumped)
        self._check_expectations(cast.all[0].user)
        deriver = Deriver(readings, cast, sides[-1].run_options.job_options)
        deriver.find_ways(self._send, cases)
        requests = deriver.requests(cases)
        if (left := len(requests) - MOST_REQUESTS) > 0:
            result.miss(f"{MOST_REQUESTS} derived requests were sent", f"{left} more")
        self._send(requests[:MOST_REQUESTS])
        for each in controllers:
            folder, policies = each.side.running.folder, each.side.policies
            result.of_scripts[each.side] = [*lua.unreached(folder, policies, each.notes)]
        if len(sides) == 2:
            result.behaviour = self._compare()

    def _cases(self) -> Iterator[Case]:
        for side in reversed(self._sides):
            for source in lua.scripts(side.running.folder, side.policies).values():
                yield from policy.cases(source)

    def _open(
        self, readings: Sequence[SlurmState], cases: Sequence[Case], dumped: bool
    ) -> people.People:
        def named(option: str) -> list[str]:
            return [value for case in cases if (value := case.options.get(option))]

        expected = self._expected
        cast = people.People(readings, dumped, named("account"), expected.groups)
        guests = [*named(policy.USER), *(each.request.user for each in expected.all)]
        guests = [name for name in dict.fromkeys(guests) if name not in ("", "root")]
        unix = {**dict.fromkeys(guests, cast.groups), **cast.unix(), **expected.groups}
        parallel.each(
            lambda pair: pair[0].open(unix, cast.commands(pair[1], guests)),
            [*zip(self._controllers, readings, strict=True)],
        )
        return cast

    def _check_expectations(self, ordinary: str) -> None:
        expected, result = self._expected, self._result
        requests = [replace(e.request, user=e.request.user or ordinary) for e in expected.all]
        self._send(requests)
        for each, request in zip(expected.all, requests, strict=True):
            answer, name = self._controllers[-1].answers[request], f"request {each.name}"
            if objection := each.objection(answer):
                fix = "Correct the site, or what the request expects."
                message = f"{name}: {objection}"
                result.findings.append(Finding("error", expected.file, each.line, message, fix))
            outcome: Outcome = "failed" if objection else "passed"
            result.checks.append(Check(name, outcome, objection or str(answer.fate)))

    def _send(self, requests: Sequence[JobRequest]) -> list[tuple[bool, ...]]:
        """Send those that are new, and say for each request which sides would start it."""
        controllers = self._controllers
        fresh = [each for each in dict.fromkeys(requests) if each not in controllers[0].answers]
        for start in range(0, len(fresh), _BATCH):
            progress.phase(f"sending requests: {start} of {len(fresh)}")
            parallel.each(methodcaller("send", fresh[start : start + _BATCH]), controllers)
        return [
            tuple(each.answers[request].fate.outcome == "accepted" for each in controllers)
            for request in requests
        ]

    def _compare(self) -> list[Behaviour]:
        """A script may write the time or a job's id into a job, so a row of each group is sent
        again. What then differs on one side is no difference between the sides."""
        old, new = (each.answers for each in self._controllers)
        rows = behaviour.compare(old, new)
        again = [*{row.summary: request for request, row in rows.items()}.values()]
        unsteady: set[str] = set()
        for controller in self._controllers:
            for request, answer in zip(again, controller.send(again), strict=True):
                unsteady.update(behaviour.differing(controller.answers[request].fate, answer.fate))
        for key in sorted(unsteady):
            self._result.miss(f"a job's {key} varies when a request is repeated", "a change in it")
        return [*behaviour.compare(old, new, unsteady).values()]


Study = RequestResults
study = send_requests
