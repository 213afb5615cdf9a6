"""Match each stranded job with the finding that already tells of its cause, if there is one."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property

from slurmbed.model.site import ranges
from slurmbed.sites.rehearse.differences import Behaviour, Fate
from slurmbed.sites.rehearse.requests.captured.plan import Trial
from slurmbed.sites.rehearse.requests.losses import judge
from slurmbed.sites.rehearse.requests.losses.harm import brief, listing
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide
from slurmbed.sites.rehearse.requests.requests import JobRequest


class JobCauses:
    """`derived` are the derived requests with two fates, and `reported` their findings' subjects.

    A subject that is made here names no job, user or number, so it lasts from capture to capture.
    """

    def __init__(
        self,
        sides: tuple[ComparedSide, ComparedSide],
        derived: Mapping[JobRequest, Behaviour],
        reported: Collection[str],
        sent: Mapping[Trial, JobRequest],
        answers: Mapping[Trial, tuple[Fate, Fate]],
    ) -> None:
        self._sides, self._derived, self._reported = sides, derived, reported
        self._sent, self._answers = sent, answers

    def of_trial(self, trial: Trial) -> tuple[str, ...]:
        request, (old, new) = self._sent[trial], self._answers[trial]
        if known := self._explained.get(request):
            return tuple(known)
        own = [request.user, old.job.get("Account", "")]
        why = re.sub(r"[\w.@-]*\w", lambda word: _without(word[0], own), new.why)
        place = old.job.get("Partition", "")
        return (f"captured jobs in partition {place}: now {new.outcome} ({brief(why)})",)

    def of_removal(self, kind: str, name: str) -> tuple[str, ...]:
        return (self._removals.get((kind, name)) or self._all_removed[kind],)

    @cached_property
    def _removals(self) -> Mapping[tuple[str, str], str]:
        return judge.removals(*self._sides)

    @cached_property
    def _all_removed(self) -> dict[str, str]:
        """For what is no loss to later jobs, such as a node that only has another name."""
        old, new = (side.state for side in self._sides)
        gone = {
            "node": brief(ranges.collect(sorted(old.nodes.keys() - new.nodes.keys()))),
            "partition": listing(old.partitions.keys() - new.partitions.keys()),
        }
        return {kind: f"{kind} {names}: removed under its jobs" for kind, names in gone.items()}

    @cached_property
    def _explained(self) -> dict[JobRequest, list[str]]:
        rows = {
            request: Behaviour("", request.user, str(request), *self._answers[trial])
            for trial, request in self._sent.items()
            if self._answers[trial][0].outcome != self._answers[trial][1].outcome
        }
        found: dict[JobRequest, list[str]] = {}
        for finding, requests in judge.by_cause(*self._sides, {**self._derived, **rows}).items():
            if finding.subject in self._reported:
                for request in requests:
                    found.setdefault(request, []).append(finding.subject)
                continue
            # No change explains these, but derived requests in the same partition may fare so too.
            subjects = {
                _partition(self._derived[request]): self._of_derived[request]
                for request in requests
                if request in self._of_derived
            }
            for request in requests:
                if request in rows and (subject := subjects.get(_partition(rows[request]))):
                    found.setdefault(request, []).append(subject)
        return found

    @cached_property
    def _of_derived(self) -> dict[JobRequest, str]:
        found = judge.by_cause(*self._sides, self._derived).items()
        known = ((finding, own) for finding, own in found if finding.subject in self._reported)
        return {request: finding.subject for finding, own in known for request in own}


def _partition(row: Behaviour) -> str:
    return row.old.job.get("Partition", "")


def _without(word: str, names: Collection[str]) -> str:
    return "NAME" if word in names else re.sub(r"\d+", "N", word)
