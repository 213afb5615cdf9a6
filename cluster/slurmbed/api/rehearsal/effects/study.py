"""Start a controller for each side, send all the same requests, and gather what they show."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import methodcaller

from slurmbed.api.rehearsal.bench import open_bench
from slurmbed.api.rehearsal.differences import Behaviour, Difference
from slurmbed.api.rehearsal.effects import behaviour, changes, lua, people, policy
from slurmbed.api.rehearsal.effects.controller import Controller, Side, Unanswered
from slurmbed.api.rehearsal.effects.derive import Deriver
from slurmbed.api.rehearsal.effects.expectations import Expectations
from slurmbed.api.rehearsal.effects.policy import Case
from slurmbed.api.rehearsal.effects.reading import Reading
from slurmbed.api.rehearsal.effects.requests import Request
from slurmbed.api.rehearsal.report import Check
from slurmbed.base import parallel, progress
from slurmbed.model.site.notes import Finding
from slurmbed.model.site.reader import MAIN

MOST_REQUESTS = 5000

# So many go in one order, after which Ctrl-C is heard.
_BATCH = 200


@dataclass
class Study:
    """`findings` has a list for each side. The checks are of the last side."""

    findings: list[list[Finding]]
    checks: list[Check] = field(default_factory=list)
    changes: list[Difference] = field(default_factory=list)
    behaviour: list[Behaviour] = field(default_factory=list)
    requests: int = 0
    unrehearsed: list[str] = field(default_factory=list)


def study(sides: Sequence[Side], expected: Expectations | None) -> Study:
    """`sides` has the new side last, after the old one if there is any."""
    result = Study([[] for _ in sides])
    with contextlib.ExitStack() as stack:
        controllers = [
            Controller(side, stack.enter_context(open_bench(side.spec, side.wishes.engine)))
            for side in sides
        ]
        try:
            _Inquest(controllers, expected, result).run()
        except Unanswered as error:
            message = f"what the site does to requests is not known: {error}"
            result.findings[-1].append(Finding("error", MAIN, None, message))
    for controller, findings in zip(controllers, result.findings, strict=True):
        for script in controller.side.policies[:1]:
            findings += lua.errors(controller.side.running.folder, controller.answers, script)
    result.requests = len(controllers[-1].answers)
    return result


class _Inquest:
    def __init__(
        self, controllers: Sequence[Controller], expected: Expectations | None, result: Study
    ) -> None:
        self._controllers, self._result = controllers, result
        self._sides = [each.side for each in controllers]
        self._expected = expected or Expectations("", (), {})

    def run(self) -> None:
        controllers, sides, result = self._controllers, self._sides, self._result
        progress.phase("a controller with every node reads the site")
        # The same order gives a user the same id on each side.
        users = sorted({user for side in sides for user in side.users})
        groups = sorted({group for side in sides for group in side.groups})
        readings = parallel.each(lambda each: each.survey(users, groups), controllers)
        exports = [e for e in ("accounts", "qos") if any(getattr(s.wishes.site, e) for s in sides)]
        if len(sides) == 2:
            tables = [*exports, "qos"] if exports else []
            result.changes = changes.of_readings(*readings, sides[-1].written, tables)  # type: ignore[call-arg]
        cases = [*self._cases()]
        deriver = Deriver(readings, cast := self._open(readings, cases, "accounts" in exports), sides[-1].wishes.job_options)
        self._check_expectations(cast.all[0].user)
        deriver.find_ways(self._send, cases)
        requests = deriver.requests(cases)
        if (left := len(requests) - MOST_REQUESTS) > 0:
            result.unrehearsed.append(f"{left} requests beyond the first {MOST_REQUESTS}")
        self._send(requests[:MOST_REQUESTS])
        for controller, findings in zip(controllers, result.findings, strict=True):
            side = controller.side
            findings += lua.unreached(side.running.folder, side.policies, controller.notes)
        if len(sides) == 2:
            result.behaviour = self._compare()

    def _cases(self) -> Iterator[Case]:
        for side in reversed(self._sides):
            for source in lua.scripts(side.running.folder, side.policies).values():
                yield from policy.cases(source)

    def _open(self, readings: Sequence[Reading], cases: Sequence[Case], dumped: bool) -> people.People:
        def named(option: str) -> list[str]:
            return [value for case in cases if (value := case.options.get(option))]

        cast, expected = people.People(readings, dumped, named("account")), self._expected
        guests = [*named(policy.USER), *(each.request.user for each in expected.all)]
        guests = [name for name in dict.fromkeys(guests) if name not in ("", "root")]
        unix = dict.fromkeys(guests, cast.groups) | cast.unix() | expected.groups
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
                result.findings[-1].append(Finding("error", expected.file, each.line, message, fix))
            outcome = "failed" if objection else "passed"
            result.checks.append(Check(name, outcome, objection or str(answer.fate)))

    def _send(self, requests: Sequence[Request]) -> list[tuple[bool, ...]]:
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
        self._result.unrehearsed += [
            f"a job's {key}, which varies when a request is repeated" for key in sorted(unsteady)
        ]
        return [*behaviour.compare(old, new, unsteady).values()]
