"""What a site has apart from its files: its people, usage, reservations and outages.

`read_rules` takes these from the record once, and `apply` gives them to each side alike.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from slurmbed.base.errors import SpecError
from slurmbed.model.plan.usage_files import ID_QUERIES, usage_files
from slurmbed.model.release import Release
from slurmbed.model.site import capture_options
from slurmbed.model.site.capture import Capture, read_capture
from slurmbed.model.site.exported import read_exports
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.controller.agent.processes import run
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.rules import accounts, licenses, outages, reservations, timing, usage
from slurmbed.sites.replay.rules.accounts import Former, some
from slurmbed.sites.replay.rules.bookings import Booking, read_bookings
from slurmbed.sites.replay.rules.charging import Decay
from slurmbed.sites.replay.rules.groups import UserGroups
from slurmbed.sites.replay.rules.partitions import drifted
from slurmbed.sites.replay.rules.time_limits import Longest, as_submitted, longest_at
from slurmbed.sites.replay.rules.timeline import TimedCommand
from slurmbed.sites.workload import read_workload
from slurmbed.sites.workload.records import Submission, Workload

_DAY = 86400
# An export that ends within so many seconds of a capture was made together with it.
_TOGETHER = 3600
_HISTORY = {
    "events.txt": "node outages",
    "past_reservations.txt": "reservations that had ended",
    "reservations.txt": "reservations that were still to come",
}


@dataclass(frozen=True)
class SiteRules:
    """`licenses` are those that the site had before the change, and `groups` are by each side's
    capture. slurmctld starts `phase` nanoseconds into the second `boot`."""

    former: Former
    licenses: set[str]
    groups: Mapping[Path | None, UserGroups]
    bookings: Sequence[Booking]
    outages: Sequence[outages.StateChange]
    usage: usage.WoundBack | None
    notes: Sequence[str]
    boot: int
    phase: int
    ends_wake_scheduler: bool
    longest: Longest


@dataclass(frozen=True)
class Applied:
    """The `workload` as this side is to get it, and the `files` for its StateSaveLocation."""

    workload: Workload
    timeline: list[TimedCommand]
    files: Mapping[str, bytes]
    notes: list[str]
    lacks: tuple[Literal["accounts", "usage"], ...]


def read_rules(sides: Sequence[SiteUnderTest], workload: Workload) -> SiteRules:
    """Return the rules for the new side and, if there is one after it, the old."""
    before = [(side.written, side.run_options.site) for side in sides[1:]]
    paths = [side.run_options.site.capture for side in sides]
    captures = {path: read_capture(path) if path else None for path in paths}
    capture, oldest = captures[paths[0]], captures[paths[-1]]
    if capture:
        options = capture_options.with_capture(SiteOptions(path=capture.path))
        before.append((read_site(capture.conf, capture.path), options))
    recorded = before[-1][0] if before else sides[0].written
    history = capture if capture and _covers(capture, workload) else None
    out = outages.read_outages(history) if history else {}
    # What slurm.conf kept out of service is for each side's slurm.conf to decide.
    out = {node: times for node, times in out.items() if node not in recorded.layout.unusable}
    bookings = read_bookings(history, workload)
    used = _usage(history, workload) if history else None
    notes = []
    if capture and not history:
        notes.append("the capture is of another time, so its reservations and outages are left out")
    for name, what in _HISTORY.items() if history else ():
        if history and not history.is_whole(name):
            notes.append(f"the capture lacks {name} or a part of it, so {what} may be missing")
    if guessed := {booking.name for booking in bookings if booking.guessed}:
        how = "so each lasts as long as they ran, on the nodes that they needed"
        notes.append(f"only their jobs tell of these reservations, {how}: {some(guessed)}")
    if bookings:
        notes.append("each reservation is taken to have been made as early as the record allows")
    if used and used.estimated:
        why = "a reset or many half-lives have passed since the period's start"
        notes.append(f"{why}, so the usage then is estimated from the jobs that followed")
    if not used and recorded.has_accounting:
        notes.append("no capture tells of the usage at the period's start, so it starts at zero")
    step = Decay.of((history.config() if history else None) or {}).step
    return SiteRules(
        Former.of(read_exports(*side) for side in before),
        {name for site, _ in before for name in licenses.of_site(site, capture)},
        {
            path: UserGroups(workload.jobs, own, recorded.layout, oldest)
            for path, own in captures.items()
        },
        bookings,
        outages.state_changes(out, workload),
        used,
        notes,
        timing.boot_time(workload, history.boot_time if history else 0, step),
        timing.PHASE if history and history.boot_time else 0,
        timing.ends_wake_scheduler(workload.jobs),
        _longest(oldest, workload),
    )


def apply(
    rules: SiteRules, controller: SiteController, state: SiteState, workload: Workload, boot: int
) -> Applied:
    """Make a side's users and accounts, and return the rest. Its slurmctld starts at `boot`."""
    site, layout = controller.side.written, controller.site.layout
    options = controller.side.run_options.site
    qos_known = options.qos is not None
    additions, notes = accounts.enrol(workload.jobs, state, rules.former, qos_known=qos_known)
    membership = rules.groups[options.capture]
    groups = membership.of_all(controller.groups)
    users = {controller.side.unix_name(user): own for user, own in groups.items()}
    controller.add_users(users, additions)
    notes += [*membership.notes(controller.groups), *rules.notes]

    capture = controller.capture
    is_captured = capture and capture.conf.resolve() == options.path.resolve()
    if capture and is_captured and (names := drifted(capture.partitions() or {}, state.partitions)):
        why = "the controller had other settings for these partitions than slurm.conf"
        notes.append(f"{why}, which is what the replay follows: {some(names)}")

    files = {}
    if rules.usage and site.has_accounting:
        shown = [controller.lone.call(run, *query) for query in ID_QUERIES]
        totals = usage.on_side(rules.usage, state, workload.period[0] - boot)
        files = usage_files(totals, shown, Release.parse(state.version))

    own = licenses.of_site(site, capture)
    first, last = workload.period
    # A floating time counts from the command, and those of the period's start run at the boot.
    bookings = [
        replace(one, made=boot) if one.made == first and "TIME_FLOAT" in one.flags else one
        for one in rules.bookings
    ]
    reserved = reservations.reserve(bookings, layout, state, own, last)
    if reserved.lost:
        why = "the site lacks their nodes, so these reservations are left out"
        notes.append(f"{why}, and their jobs run without them: {some({*reserved.lost})}")
    timeline = [*outages.commands(rules.outages, {*layout.in_service}), *reserved.commands]

    unknown = set()

    def is_unknown(name: str) -> bool:
        if name not in own and name not in rules.licenses and (rules.former.known or "@" in name):
            unknown.add(name)
        return name in unknown

    submitted = [as_submitted(one, rules.longest) for one in workload.submissions]
    if raised := [job.id for one in submitted if one.raised for job in one.jobs]:
        how = "so they ask for less, and get it as they start"
        notes.append(f"these jobs' time limit was raised after submission, {how}: {some(raised)}")
    changed = (_request(one, reserved.names, is_unknown) for one in submitted)
    workload = replace(workload, submissions=tuple(changed))
    if unknown:
        notes.append(f"nothing tells of these licenses, so no job waits for them: {some(unknown)}")
    timeline.sort(key=lambda command: command["at"])
    return Applied(workload, timeline, files, notes, tuple(_lacks(rules, controller.side)))


def _request(
    submission: Submission, reserved: Mapping[str, str], is_unknown: Callable[[str], bool]
) -> Submission:
    """Return it with the reservation that its jobs name, and without unknown licences."""
    names = [reserved.get(job.id, "") for job in submission.jobs]
    if len(submission.components) == 1:
        names = [max(names)]
    components = []
    for name, options in zip(names, submission.components, strict=True):
        kept = []
        for option in options:
            key, _, value = option.partition("=")
            if key != "--licenses":
                kept.append(option)
            elif value := licenses.without(value, is_unknown):
                kept.append(f"{key}={value}")
        if name:
            kept.append(f"--reservation={name}")
        components.append(tuple(kept))
    same = tuple(components) == submission.components
    return submission if same else replace(submission, components=tuple(components))


def _lacks(rules: SiteRules, side: SiteUnderTest) -> Iterator[Literal["accounts", "usage"]]:
    """Yield what a side's priorities or limits depend on, and the replay does not have."""
    site = side.written
    fair = site.has_accounting and site.value("priorityweightfairshare").strip("0")
    if not side.run_options.site.accounts and (fair or site.enforces("limits")):
        yield "accounts"
    if fair and not rules.usage:
        yield "usage"


def _longest(capture: Capture | None, workload: Workload) -> Longest:
    """Only a capture shows the limits under which the jobs ran. A folder may have the change."""
    if not capture or not _covers(capture, workload):
        return longest_at({}, None)
    site = read_site(capture.conf, capture.path)
    exports = read_exports(site, capture_options.with_capture(SiteOptions(path=capture.path)))
    return longest_at(capture.partitions() or {}, exports if site.enforces("limits") else None)


def _covers(capture: Capture, workload: Workload) -> bool:
    """Say whether a capture was taken during the period, or looks back on it."""
    first, last = workload.period
    return first <= capture.time <= last + max(capture.days, 1) * _DAY


def _usage(capture: Capture, workload: Workload) -> usage.WoundBack | None:
    """Return the usage at the period's start, if the jobs from then to the capture are known."""
    if not capture.is_whole("usage.txt"):
        return None
    first, last = workload.period
    known, path = capture.time - capture.days * _DAY, capture.file("jobs.txt")
    if workload.path == str(path) and first <= known:
        return usage.wind_back(capture, workload.jobs, first, first)
    if path and known <= first:
        # A capture may have no job at all.
        with contextlib.suppress(SpecError):
            jobs = read_workload(path, (known, capture.time)).jobs
            return usage.wind_back(capture, jobs, known, first)
    if last + _TOGETHER >= capture.time:
        return usage.wind_back(capture, workload.jobs, first, first)
    return None
