"""The page of a long trace, beside parsing that trace's JSON. The records are made up."""

import json
from collections.abc import Iterator

from measure import Row, medians, ratio, timed
from slurmbed.actions.trace.page import render
from slurmbed.actions.trace.timeline import Timeline

CALLS = 120_000
HOOKS = ("setup", "task_init", "run", "cleanup")
LARGEST_MB = 2


def page(slurm: str, rounds: int) -> Iterator[Row]:
    for nodes in (1000, 3):
        yield from _measure(slurm, rounds, nodes)


def _measure(slurm: str, rounds: int, nodes: int) -> Iterator[Row]:
    hosts = [f"n{number}" for number in range(1, nodes + 1)]
    lines = [json.dumps(record).encode() for record in records(hosts)]
    sizes = []

    def draw() -> None:
        timeline = Timeline()
        timeline.feed(b"\n".join(lines))
        sizes.append(len(render("bench", slurm, hosts, timeline.ordered(), []).encode()) / 1e6)

    ours, parsing = medians(
        rounds, lambda: timed(draw), lambda: timed(lambda: [*map(json.loads, lines)])
    )
    name = f"The page of {CALLS:,} calls on {nodes:,} nodes"
    yield ratio(name, ours, parsing, "parsing the JSON", 4)
    yield Row("Its size", f"{sizes[0]:.2f} MB", "", "", f"{LARGEST_MB} MB", sizes[0] <= LARGEST_MB)


def records(hosts: list[str]) -> Iterator[dict[str, object]]:
    """One step after another on all hosts. One `run` in a thousand fails."""
    time = 1.8e9
    for count in range(CALLS):
        job, rest = divmod(count, len(hosts) * len(HOOKS))
        hook, host = HOOKS[rest // len(hosts)], hosts[rest % len(hosts)]
        time += 0.002
        who = {"v": 1, "host": host, "program": "slurmstepd", "uid": 0, "pid": job}
        who["call"] = f"{host}-{count}"
        what = {"runtime": "runtime/lua", "hook": hook, "id": f"{job + 1}.0", "digest": "0" * 64}
        yield {**who, **what, "kind": "enter", "time": time}
        result = 13 if hook == "run" and count % 997 == 0 else 0
        yield {**who, "kind": "return", "time": time + 0.001, "result": result}
