"""scontrol's commands that make and change the recorded reservations on one side."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from slurmbed.model.plan.restoring import reservation_commands
from slurmbed.model.release import Release
from slurmbed.model.site import ranges
from slurmbed.model.site.capture_state import cut_state
from slurmbed.model.site.layout import Layout
from slurmbed.model.spec.state import SavedReservation, SavedState
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.rules.bookings import PURGED, RECURRING, Booking, nodes_needed
from slurmbed.sites.replay.rules.timeline import TimedCommand
from slurmbed.sites.workload.records import RecordedJob

_ACCESS = ("Users", "Groups", "Accounts")
_KEPT = ("PartitionName", "Licenses", "MaxStartDelay")
# The replay's own jobs may be in the way. One that is late runs outside, and is not stranded.
_ALWAYS = ("IGNORE_JOBS", "NO_HOLD_JOBS_AFTER_END")
# `scontrol update` can set and clear these.
_CHANGEABLE = {"MAINT", "FLEX", "MAGNETIC"}
# One that lasts for so long after the period is a part of the site: no job waits for its end.
_LASTING = 30 * 86400


@dataclass
class Reserved:
    """`names` has the reservation that each job is to name, by the job's id. The side has
    nothing of those that are `lost`."""

    commands: list[TimedCommand] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)


def reserve(
    bookings: Sequence[Booking],
    layout: Layout,
    state: SiteState,
    licenses: Collection[str],
    period_end: int,
) -> Reserved:
    """Return as much of the reservations as a side with these nodes and licences can have."""
    result, taken = Reserved(), dict[str, int]()
    for number, booking in enumerate(bookings):
        forms = [kept for form in booking.forms if (kept := _on_side(form, layout, licenses))]
        if booking.guessed and not booking.forms[0].nodes:
            forms = _by_count(booking, layout, state)
        if not forms:
            result.lost.append(booking.name)
            continue
        name = booking.name
        if booking.made < taken.get(name, 0):
            name = f"{name}.{number}"
        taken[name] = booking.end + PURGED
        create = _create(name, booking, forms, bookings, Release.parse(state.version))
        what = f"the reservation {booking.name}"
        made: TimedCommand = {"at": booking.made, "argv": create, "what": what}
        jobs = [job.id for job in booking.jobs if _names_it(job, booking)]
        if jobs:
            made["what"] += ", whose jobs then run without it"
            made["enables"] = f"--reservation={name}"
        result.names |= dict.fromkeys(jobs, name)
        result.commands.append(made)
        for at, settings in _updates(booking, forms):
            if at < period_end + _LASTING:
                argv = ["scontrol", "update", f"ReservationName={name}", *settings]
                what = f"a change to the reservation {booking.name}"
                result.commands.append({"at": max(at, booking.made), "argv": argv, "what": what})
    return result


def _names_it(job: RecordedJob, booking: Booking) -> bool:
    """A magnetic one may have drawn in a job that is older than itself, or a part of an array."""
    return "MAGNETIC" not in booking.flags or (job.submit >= booking.made and job.task is None)


def _on_side(
    form: SavedReservation, layout: Layout, licenses: Collection[str]
) -> SavedReservation | None:
    settings = dict(form.settings)
    items = settings.pop("Licenses", "").split(",")
    if kept := [item for item in items if item.partition(":")[0].lower() in licenses]:
        settings["Licenses"] = ",".join(kept)
    whole = SavedState(reservations=(form.model_copy(update={"settings": settings}),))
    return next(iter(cut_state(whole, layout.nodes, layout.partitions).reservations), None)


def _by_count(booking: Booking, layout: Layout, state: SiteState) -> list[SavedReservation]:
    """Return a reservation of as many nodes as its jobs needed, in the partition of the first."""
    partition = booking.jobs[0].partition or layout.default_partition or ""
    nodes = [name for name in layout.members.get(partition, ()) if name not in layout.unusable]
    if not nodes:
        return []
    size = max(int(state.nodes[name]["CPUTot"]) for name in nodes)
    count = min(nodes_needed(booking.jobs, size), len(nodes))
    settings = {"PartitionName": partition, "NodeCnt": str(count)}
    return [booking.forms[0].model_copy(update={"settings": settings})]


def _create(
    name: str,
    booking: Booking,
    forms: Sequence[SavedReservation],
    bookings: Sequence[Booking],
    release: Release,
) -> list[str]:
    form = forms[0]
    # The record has the end that PURGE_COMP brought about.
    flags = [flag for flag in form.flags if not flag.startswith("PURGE_COMP")]
    if not _recurs(booking, forms):
        flags = [flag for flag in flags if flag not in RECURRING]
    # Slurm would see a clash with the form that another has now, and will not have by then.
    if form.nodes and not any(_clash(booking, other) for other in bookings):
        flags.append("OVERLAP")
    settings = {key: text for key, text in form.settings.items() if key in (*_KEPT, "NodeCnt")}
    times = {"start": max(form.start, booking.made), "end": _end_of_spell(forms, 0)}
    if "TIME_FLOAT" in flags:
        times = {"start": form.start + booking.made, "end": form.end + booking.made}
    update = {
        "name": name,
        "flags": tuple(dict.fromkeys([*flags, *_ALWAYS])),
        "settings": settings | _access(booking),
    }
    return reservation_commands([form.model_copy(update=update | times)], release, 0)[0]


def _access(booking: Booking) -> dict[str, str]:
    """Return who may use it. Only jobs that did will name it, so it is open unless magnetic."""
    if "MAGNETIC" not in booking.flags:
        return {"Users": "-root"}
    settings = booking.forms[0].settings
    users = ",".join(sorted({job.user for job in booking.jobs}))
    return {key: settings[key] for key in _ACCESS if key in settings} or {"Users": users or "root"}


def _clash(one: Booking, other: Booking) -> bool:
    """Say whether two reservations really had a node at the same time."""
    if one is other or one.end <= other.start or other.end <= one.start:
        return False
    return any(
        a.start < b.end and b.start < a.end and not {*a.nodes}.isdisjoint(b.nodes)
        for a in one.forms
        for b in other.forms
    )


def _pauses(before: SavedReservation, after: SavedReservation) -> bool:
    return after.start > before.end + PURGED


def _recurs(booking: Booking, forms: Sequence[SavedReservation]) -> bool:
    """Say whether Slurm must move it to another time when it has ended."""
    if not RECURRING & booking.flags:
        return False
    return any(_pauses(*pair) for pair in pairwise(forms)) or booking.lives_on


def _end_of_spell(forms: Sequence[SavedReservation], index: int) -> int:
    """Return the end of a form, or of the last that follows it without a pause."""
    pairs = pairwise(forms[index:])
    return next((before for before, after in pairs if _pauses(before, after)), forms[-1]).end


def _updates(
    booking: Booking, forms: Sequence[SavedReservation]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the time and the settings of each change."""
    for index, (before, after) in enumerate(pairwise(forms), 1):
        settings = [*_differences(before, after)]
        if _pauses(before, after):
            # Slurm has advanced it in UTC, and knows of no skipped or shortened time.
            times = [f"StartTime=uts{after.start}", f"EndTime=uts{_end_of_spell(forms, index)}"]
            yield before.end + PURGED, [*times, *settings]
        elif settings:
            yield after.start, settings
    recurs = _recurs(booking, forms)
    if not ("TIME_FLOAT" in booking.flags or (recurs and booking.lives_on)):
        # It may have been deleted once its jobs were done, so its end kills none that is late.
        cleared = {*forms[-1].flags} & {"MAGNETIC", *(RECURRING if recurs else ())}
        yield forms[-1].end - 1, [",-".join(["Flags=FLEX", *sorted(cleared)])]


def _differences(before: SavedReservation, after: SavedReservation) -> Iterator[str]:
    # Slurm cannot change the nodes of a reservation of cores.
    if after.nodes and before.nodes != after.nodes and not (after.cores or after.gres):
        yield f"Nodes={ranges.collect(after.nodes)}"
    if (licenses := after.settings.get("Licenses", "")) != before.settings.get("Licenses", ""):
        yield f"Licenses={licenses}"
    if changed := sorted(_CHANGEABLE & ({*before.flags} ^ {*after.flags})):
        yield "Flags=" + ",".join(name if name in after.flags else f"-{name}" for name in changed)
