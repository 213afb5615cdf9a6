"""Sort events into a lane for each host: bars for steps and commands, spans for faults."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import hostlist

from slurmbed.actions.trace.filters import CLIENTS
from slurmbed.actions.trace.text import failed
from slurmbed.actions.trace.timeline import Event, ends_processes
from slurmbed.live.slurm.records import Record
from slurmbed.slurm_text.states import FINAL

# These kinds of fault are over as soon as they are done, and no heal follows.
BRIEF_FAULTS = ("reboot", "restart-daemon")


@dataclass(eq=False)
class Bar:
    """`style` is `step`, `command` or `job`. `fate` is `done`, `failed`, `lost` or `running`."""

    style: str
    label: str
    start: float
    end: float
    fate: str = "done"
    calls: list[Event] = field(default_factory=list)
    row: int = 0
    # When the next bar in the row starts.
    room: float = math.inf
    # How many hosts of a folded lane it stands for.
    hosts: int = 1


@dataclass
class Span:
    """A fault, until it was healed or the trace ends."""

    event: Event
    end: float


@dataclass
class Lane:
    bars: list[Bar]
    faults: list[Span]
    points: list[Event]
    hosts: int = 1

    @property
    def rows(self) -> int:
        return max((bar.row for bar in self.bars), default=0) + 1


def arrange(
    events: Sequence[Event], hosts: Sequence[str], jobs: Sequence[Record]
) -> dict[str, Lane]:
    # Until a job has nodes or has ended, its times are only those that Slurm expects.
    starts = {job.id: job.start_time for job in jobs if job.nodes}
    ends = {job.id: job.end_time for job in jobs if job.state in FINAL}
    times = [*map(end_of, events), *filter(None, (*starts.values(), *ends.values()))]
    last = max(times, default=0)
    names = {job.id: job.name for job in jobs}
    by_host: dict[str, list[Event]] = {host: [] for host in hosts}
    for event in events:
        by_host.setdefault(event["host"], []).append(event)
    lanes = {
        host: Lane(_bars(own, names, last), *_marks(own, last)) for host, own in by_host.items()
    }

    steps = (event for event in events if event.get("program") == "slurmstepd")
    traced = {_job_of(event.get("id")) for event in steps}
    for job in jobs:
        start, end = starts.get(job.id), ends.get(job.id)
        if start is not None and job.id not in traced:
            fate = "running" if end is None else "done" if job.state == "COMPLETED" else "failed"
            for node in lanes.keys() & set(hostlist.expand_hostlist(job.nodes)):
                lanes[node].bars.append(
                    Bar("job", f"{job.id} {job.name}", start, end or last, fate)
                )
    for lane in lanes.values():
        stack(lane.bars)
    return lanes


def end_of(event: Event) -> float:
    return float(event["time"] + max(event.get("duration", 0), 0))


def _bars(events: list[Event], names: dict[str, str], last: float) -> list[Bar]:
    bars: list[Bar] = []
    current: dict[str, Bar] = {}
    # Those that have begun something that has not ended: a step, or a call.
    running: set[Bar] = set()
    for event in events:
        if ends_processes(event):
            for bar in running:
                bar.end, bar.fate = event["time"], "lost"
            current.clear()
            running.clear()
        if event["kind"] != "call":
            continue
        program, hook = event["program"], event["hook"]
        key = f"{program} {event.get('pid') if program in CLIENTS else event['id']}"
        # A job that is requeued runs again under the same id.
        if key not in current or (hook == "setup" and _has_setup(current[key])):
            style = "step" if program == "slurmstepd" else "command"
            current[key] = Bar(style, str(program), event["time"], event["time"])
            bars.append(current[key])
        bar = current[key]
        bar.calls.append(event)
        bar.end = max(bar.end, end_of(event))
        if id := event["id"]:
            name = names.get(_job_of(id), "")
            bar.label = f"{id} {name}" if bar.style == "step" else f"{program} {id}"
        if failed(event):
            bar.fate = "failed"
        if "duration" not in event or (hook == "setup" and not failed(event)):
            running.add(bar)
        elif hook == "cleanup":
            running.discard(bar)
    for bar in running:
        bar.end, bar.fate = last, "failed" if bar.fate == "failed" else "running"
    return bars


def _marks(events: list[Event], last: float) -> tuple[list[Span], list[Event]]:
    """Return the faults, and the events that are neither those nor part of a call."""
    spans: dict[str, Span] = {}
    points = []
    for event in events:
        key = str(event.get("fault_id", id(event)))
        if event["kind"] == "fault":
            spans[key] = Span(event, event["time"] if event.get("fault") in BRIEF_FAULTS else last)
        elif event["kind"] == "heal" and key in spans:
            spans[key].end = event["time"]
        elif event["kind"] != "call" and (event["kind"] != "log" or "call" not in event):
            points.append(event)
    return list(spans.values()), points


def stack(bars: list[Bar]) -> None:
    """Give each bar the first row that is free when it starts."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    latest: dict[int, Bar] = {}
    for bar in sorted(bars, key=lambda bar: bar.start):
        while busy and busy[0][0] < bar.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        bar.row = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (bar.end, bar.row))
        if bar.row in latest:
            latest[bar.row].room = bar.start
        latest[bar.row] = bar


def _has_setup(bar: Bar) -> bool:
    return any(call["hook"] == "setup" for call in bar.calls)


def _job_of(id: object) -> str:
    return str(id).partition(".")[0]
