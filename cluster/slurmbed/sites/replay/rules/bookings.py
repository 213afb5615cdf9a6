"""The life of each reservation, from a capture or else from the jobs that ran in it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from slurmbed.model.site import ranges
from slurmbed.model.site.capture import Capture, PastReservation
from slurmbed.model.site.capture_state import read_reservations, reserved_gres
from slurmbed.model.spec.state import SavedReservation
from slurmbed.sites.replay.rules.timeline import Stay, last_start, soon_after, stays_on
from slurmbed.sites.workload.records import RecordedJob, Workload
from slurmbed.slurm_text import tres
from slurmbed.slurm_text.records import Fields

RECURRING = {"HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"}
# Within so many seconds of a reservation's end, Slurm has purged it or moved it to its next time.
PURGED = 90
# Jobs that are further apart are taken to have run in separate reservations of one name.
_PAUSE = 3600


@dataclass
class Booking:
    """One reservation, with a form for each change and recurrence. Their times are absolute.

    It was `made` at that time, and got an `id` that grows with that. It is `guessed` if only its
    `jobs` tell of it, and `lives_on` if it was there at the capture.
    """

    name: str
    forms: list[SavedReservation]
    id: int | None = None
    guessed: bool = False
    lives_on: bool = False
    jobs: list[RecordedJob] = field(default_factory=list)
    made: int = 0

    @property
    def start(self) -> int:
        return self.forms[0].start

    @property
    def end(self) -> int:
        return self.forms[-1].end

    @property
    def flags(self) -> set[str]:
        return {*self.forms[0].flags}


def read_bookings(capture: Capture | None, workload: Workload) -> list[Booking]:
    """Return the reservations that bear on the period, in the order in which they were made."""
    first, last = workload.period
    named = defaultdict[str, list[Booking]](list)
    for booking in _captured(capture, first) if capture else ():
        named[booking.name].append(booking)
    for row in (capture.past_reservations() if capture else None) or ():
        named.setdefault(row.name, [])
    unknown = defaultdict[str, list[RecordedJob]](list)
    for job in workload.jobs:
        if job.reservation in named:
            time = job.submit if job.start is None else job.start
            # Only with FLEX does a job start after the end.
            over = (b for b in reversed(named[job.reservation]) if job.submit < b.end)
            own = next((b for b in named[job.reservation] if time < b.end), next(over, None))
            if own:
                own.jobs.append(job)
        elif job.reservation and "," not in job.reservation:
            unknown[job.reservation].append(job)
    bookings = [booking for same in named.values() for booking in same]
    bookings += [booking for name, jobs in unknown.items() for booking in _guessed(name, jobs)]
    _adopt(bookings, workload)
    _date(bookings, workload)
    return sorted((one for one in bookings if one.made <= last), key=lambda one: one.made)


def _captured(capture: Capture, since: int) -> Iterator[Booking]:
    present = {one.name: one for one in read_reservations(capture, origin=0)}
    nodes = capture.nodes() or {}
    rows = defaultdict[str, list[PastReservation]](list)
    for row in sorted(capture.past_reservations() or (), key=lambda row: row.start):
        if row.end > max(row.start, since):
            rows[row.name].append(row)
    for name in dict.fromkeys([*rows, *present]):
        bookings, now, last_id = list[Booking](), present.get(name), None
        for row in rows[name]:
            form = _form(row, nodes)
            if bookings and (row.id == last_id or _recurs(bookings[-1], form)):
                bookings[-1].forms.append(form)
            else:
                bookings.append(Booking(name, [form], row.id))
            last_id = row.id
        if now and "TIME_FLOAT" in now.flags:
            times = {"start": now.start - capture.time, "end": now.end - capture.time}
            bookings.append(Booking(name, [now.model_copy(update=times)], lives_on=True))
        elif now:
            if bookings and bookings[-1].end > now.start:
                bookings[-1].forms[-1] = now.model_copy(
                    update={"start": bookings[-1].forms[-1].start}
                )
            elif bookings and _recurs(bookings[-1], now):
                bookings[-1].forms.append(now)
            else:
                bookings.append(Booking(name, [now]))
            # The database has a reservation's users only as ids, and few of its other settings.
            forms, bookings[-1].lives_on = bookings[-1].forms, True
            forms[:] = [
                form.model_copy(update={"settings": {**now.settings, **form.settings}})
                for form in forms
            ]
        yield from bookings


def _recurs(booking: Booking, form: SavedReservation) -> bool:
    return bool(RECURRING & {*booking.forms[-1].flags} & {*form.flags})


def _form(row: PastReservation, known: Mapping[str, Fields]) -> SavedReservation:
    nodes, held = ranges.expand(row.nodes), tres.amounts(row.tres)
    records = [known[name] for name in nodes if name in known]
    whole = sum(int(node.get("CPUEfctv") or node.get("CPUTot") or 0) for node in records)
    cores = 0
    if 0 < held.get("cpu", 0) < whole:
        cores = math.ceil(held["cpu"] / int(records[0].get("ThreadsPerCore") or 1))
    licenses = (f"{key[8:]}:{n}" for key, n in held.items() if key.startswith("license/"))
    return SavedReservation(
        name=row.name,
        start=row.start,
        end=row.end,
        nodes=nodes,
        flags=row.flags,
        cores=cores,
        gres=reserved_gres(held),
        settings={"Licenses": listed} if (listed := ",".join(licenses)) else {},
    )


def _guessed(name: str, jobs: Sequence[RecordedJob]) -> Iterator[Booking]:
    """Yield a reservation for each time that jobs ran under this name, on the nodes they had."""
    spells, end = list[list[RecordedJob]](), 0
    for job in sorted((j for j in jobs if j.start is not None), key=lambda job: job.start or 0):
        if not spells or (job.start or 0) > end + _PAUSE:
            spells.append([])
        spells[-1].append(job)
        end = max(end, job.end)
    for spell in spells:
        nodes = dict.fromkeys(node for job in spell for node in ranges.expand(job.nodes))
        start, end = spell[0].start or 0, max(job.end for job in spell)
        # Nodes that Slurm chooses may not suit the jobs, which must not be refused for that.
        flags = () if nodes else ("FLEX",)
        end = max(end, start + PURGED)
        form = SavedReservation(name=name, start=start, end=end, nodes=(*nodes,), flags=flags)
        yield Booking(name, [form], guessed=True, jobs=spell)


def nodes_needed(jobs: Sequence[RecordedJob], cpus_per_node: int) -> int:
    """Return how many nodes hold the most that these jobs used at once."""
    changes = Counter[int]()
    for job in jobs:
        changes[job.start or 0] += job.cpus
        changes[max(job.end, (job.start or 0) + 1)] -= job.cpus
    peak = max(accumulate(changes[time] for time in sorted(changes)))
    widest = max(tres.amounts(job.tres).get("node", 1) for job in jobs)
    return max(math.ceil(peak / cpus_per_node), widest)


def _adopt(bookings: Sequence[Booking], workload: Workload) -> None:
    """Give each reservation the jobs that started on its nodes while it had them.

    sacct shows no reservation for a job that was submitted before that began.
    """
    on_node = defaultdict[str, list[tuple[SavedReservation, Booking]]](list)
    for booking in sorted(bookings, key=lambda one: not one.flags & {"MAINT", "OVERLAP"}):
        for form in booking.forms:
            for node in form.nodes:
                on_node[node].append((form, booking))
    for job in workload.jobs if on_node else ():
        if job.start is None or job.reservation or not (nodes := ranges.expand(job.nodes)):
            continue
        for form, booking in on_node.get(nodes[0], ()):
            # Others may use the rest of a node, but only its own jobs wait for its start.
            waited = job.submit < form.start == job.eligible
            if form.start <= job.start < form.end and (waited or not (form.cores or form.gres)):
                booking.jobs.append(job)
                break


def _date(bookings: Sequence[Booking], workload: Workload) -> None:
    """Set when each was made: as early as the record allows, which then explains every wait.

    That is after the last job that ran into it, after those with lower ids, and after its name
    was free. It is no later than its start, or than the first job that named it.
    """
    first = workload.period[0]
    stays = stays_on({node for one in bookings for node in one.forms[0].nodes}, workload)
    of_lower_ids, free = first, dict[str, int]()
    for booking in bookings:
        booking.made = free.get(booking.name, first)
        free[booking.name] = booking.end + PURGED
    for booking in sorted(bookings, key=lambda one: one.id or 0):
        form, floats = booking.forms[0], "TIME_FLOAT" in booking.flags
        # A magnetic reservation also takes jobs that did not name it.
        naming = () if "MAGNETIC" in booking.flags else booking.jobs
        begins = workload.period[1] if floats else max(form.start, first + 1)
        latest = min([begins, *(job.submit for job in naming)])
        others = (stay for node in form.nodes for stay in stays[node])
        intruder = last_start((one for one in others if _runs_into(one, form)), first)
        made = booking.made
        if intruder:
            made = max(made, soon_after(intruder, latest, first))
        if booking.id is not None:
            made = max(min(made, latest), of_lower_ids)
            # One that only follows the carried jobs was made before the period.
            of_lower_ids = made if made > first + 1 else first
        booking.made = max(min(made, latest), first)


def _runs_into(stay: Stay, form: SavedReservation) -> bool:
    """Say whether Slurm would not have started this run, had the reservation been there."""
    if stay.reservation or form.cores or form.gres:
        return False
    if "TIME_FLOAT" in form.flags:
        return stay.limit > form.start
    return stay.start < form.start < stay.start + stay.limit
