"""Wind a capture's usage back to the period's start."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from slurmbed.model.site import dumps
from slurmbed.model.site.accounts import enforced, lineage
from slurmbed.model.site.capture import Capture
from slurmbed.model.spec.state import RawUsage
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.rules.charging import Decay, billing, last_reset
from slurmbed.sites.replay.rules.timeline import runs_of
from slurmbed.sites.workload.records import RecordedJob
from slurmbed.slurm_text import tres

# An association's account, user and partition, or else a QOS.
_Owner = tuple[str, str, str, str]
# Seconds of each resource, and under two names that no resource has, of usage and of wall time.
_Amounts = dict[str, float]
_RAW, _WALL = "=raw", "=wall"
# Undoing the decay multiplies every error. Beyond this factor the result is worth nothing.
_MOST_GROWTH = 100
# The usage is read within so many seconds of the capture's time.
_READING = 60


class _Sums(NamedTuple):
    """What jobs added to the usage at the capture, how far off that may be, and what they had
    added at the period's start. Jobs before the record are `guessed` to have added so much then."""

    added: float = 0
    doubt: float = 0
    early: float = 0
    guessed: float = 0

    def plus(self, other: "_Sums", times: float = 1) -> "_Sums":
        return _Sums(*(own + times * more for own, more in zip(self, other, strict=True)))


@dataclass(frozen=True)
class WoundBack:
    """`own` has each owner's usage without that of those below it. It is `estimated` if the
    capture shows too little of it."""

    own: Mapping[_Owner, _Amounts]
    estimated: bool


@dataclass(frozen=True)
class _Span:
    """The record has all jobs from `known` to the capture's `time`. The usage was cleared at
    `reset` before that time, and at `earlier_reset` before the period's `start`.

    Only a controller that enforces limits `charges_ends`: a job's time after the last step.
    """

    decay: Decay
    known: int
    start: int
    time: int
    reset: int
    earlier_reset: int
    charges_ends: bool
    # Whether any job ran in the record's first half. If none did, none is guessed before it.
    was_busy: bool

    @property
    def left(self) -> float:
        """The share of the usage at the start that the capture still shows."""
        seen = self.decay.last_step(self.time)
        return 0 if self.reset > self.start else self.decay.over(max(seen - self.start, 0))

    def sums(self, start: int, end: int) -> _Sums:
        """Return the sums for one unit that was in use for this time."""
        decay, seen = self.decay, self.decay.last_step(self.time)
        start = max(start, self.known)
        if end < self.time and not self.charges_ends:
            end = decay.last_step(end)
        added = decay.charged(max(start, self.reset), seen if end >= self.time else end, seen)
        # The times of the steps are not certain.
        doubt = added * (1 - decay.over(decay.step)) / 2
        if end >= self.time:
            doubt += decay.step / 2 + _READING
        step = decay.last_step(self.start)
        early = decay.charged(max(start, self.earlier_reset), min(end, self.start), step)
        # The time before the record is taken for a mirror image of the time after.
        mirrored = max(2 * self.known - end, self.earlier_reset), 2 * self.known - start
        guessed = decay.charged(*mirrored, step) if self.was_busy else 0
        since = decay.over(self.start - step)
        return _Sums(added, doubt, early * since, guessed * since)

    def at_start(self, captured: float, sums: _Sums, *, budget: bool) -> float:
        """Return an amount at the period's start. No guess uses up a `budget`."""
        rest, older = captured - sums.added, 0 if budget else sums.guessed
        # The capture has budgets in whole minutes.
        doubt = sums.doubt + (60 if budget and sums.added else 0)
        # Fair Tree would rank an account by what rounding leaves.
        if self.left * _MOST_GROWTH >= 1 and rest > max(doubt, 1):
            older = rest / self.left
        elif self.left:
            older = min(older, max(rest + doubt, 0) / self.left)
        return sums.early + older


def wind_back(capture: Capture, jobs: Collection[RecordedJob], known: int, start: int) -> WoundBack:
    """Return the usage at `start`, given all jobs that ran from `known` to the capture."""
    resets = last_reset(capture, capture.time), last_reset(capture, start)
    config = capture.config() or {}
    decay = Decay.of(config, capture.time, capture.boot_time)
    limits = "limits" in enforced(config.get("AccountingStorageEnforce", "limits"))
    was_busy = any(2 * run[0] < known + capture.time for job in jobs for run in runs_of(job))
    span = _Span(decay, known, start, capture.time, *resets, limits, was_busy)
    lasting = replace(span, decay=replace(span.decay, factor=1))
    qos = dumps.read_qos(path) if (path := capture.file("qos.txt")) else {}
    no_decay = {name for name, own in qos.items() if "nodecay" in own.get("flags", "").lower()}
    captured = _captured(capture)

    alike: dict[tuple[str, ...], tuple[_Sums, _Sums]] = {}
    for job in jobs:
        held = job.tres or f"cpu={job.cpus}"
        key = job.account.lower(), job.user.lower(), job.partition, job.qos.lower(), held
        for began, ended, _ in runs_of(job):
            decayed, whole = alike.get(key, (_Sums(), _Sums()))
            whole = whole.plus(lasting.sums(began, ended)) if no_decay else whole
            alike[key] = decayed.plus(span.sums(began, ended)), whole

    partitions, flags = capture.partitions() or {}, config.get("PriorityFlags", "")
    sums = defaultdict[_Owner, dict[str, _Sums]](dict)
    for (account, user, name, own_qos, held), (decayed, whole) in alike.items():
        partition, amounts = partitions.get(name, {}), tres.amounts(held)
        rates = {key.lower(): float(count) for key, count in amounts.items() if key != "energy"}
        rates |= {_RAW: billing(amounts, partition, flags), _WALL: 1}
        factor = float(qos.get(own_qos, {}).get("usagefactor") or 1)
        both = {own_qos, partition.get("QoS", "").lower()} - {"", "n/a"}
        association = _association(account, user, name.lower(), captured)
        for owner in (association, *(("", "", "", one) for one in both)):
            unit = whole if owner[3] in no_decay else decayed
            for resource, rate in rates.items():
                sums[owner][resource] = sums[owner].get(resource, _Sums()).plus(unit, rate * factor)

    own = {
        owner: {
            resource: (lasting if owner[3] in no_decay else span).at_start(
                amount, sums[owner].get(resource, _Sums()), budget=resource != _RAW
            )
            for resource, amount in amounts.items()
        }
        for owner, amounts in captured.items()
    }
    return WoundBack(own, span.left * _MOST_GROWTH < 1)


def on_side(usage: WoundBack, state: SiteState, head_start: int) -> list[RawUsage]:
    """Return the totals in a side's tree, for a slurmctld that starts so long before the period.

    The usage of a user who is gone stays with the account.
    """
    growth = 1 / Decay.of(state.settings).over(head_start)
    totals = defaultdict[_Owner, _Amounts](lambda: defaultdict(float))
    for owner, amounts in usage.own.items():
        account, _, _, qos = owner
        above = [(name, "", "", "") for name in lineage(account, state.parents) if not qos]
        lasts = "nodecay" in state.qos.get(qos, {}).get("Flags", "").lower()
        for total in {owner, *above}:
            for resource, amount in amounts.items():
                totals[total][resource] += amount * (1 if lasts else growth)
    return [
        RawUsage(
            *owner,
            seconds=amounts.pop(_RAW),
            wall_minutes=amounts.pop(_WALL) / 60,
            tres_minutes={name: round(amount / 60) for name, amount in amounts.items()},
        )
        for owner, amounts in totals.items()
    ]


def _captured(capture: Capture) -> dict[_Owner, _Amounts]:
    """Return each owner's usage. An account's own is that of users who have been removed."""
    totals = {}
    for used in capture.usage() or ():
        amounts = {name.lower(): 60.0 * count for name, count in used.tres_minutes.items()}
        owner = used.account.lower(), used.user.lower(), used.partition.lower(), used.qos.lower()
        totals[owner] = amounts | {_RAW: used.seconds, _WALL: 60 * used.wall_minutes}
    if not (path := capture.file("accounts.cfg")):
        return {owner: amounts for owner, amounts in totals.items() if owner[1] or owner[3]}
    parents = dumps.read_dump(path).parents
    own = {owner: dict(amounts) for owner, amounts in totals.items()}
    for (account, user, _, _), amounts in totals.items():
        above = own.get((account if user else parents.get(account, ""), "", "", ""), {})
        for resource in above.keys() & amounts.keys():
            above[resource] = max(above[resource] - amounts[resource], 0)
    return own


def _association(account: str, user: str, partition: str, owners: Collection[_Owner]) -> _Owner:
    """Return who was charged for a job."""
    own = ((account, user, name, "") for name in (partition, ""))
    return next((owner for owner in own if owner in owners), (account, "", "", ""))
