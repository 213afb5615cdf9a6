"""The replay of a run that a real cluster made in real time.

true-run is the last capture of `record(SMALL, "24.11", ...)` in benchmarks/agreement_recording.py,
without queue.txt and slurmbed's own plugin.
"""

import re
from pathlib import Path

import pytest

import slurmbed
from slurmbed.model.site import ranges
from slurmbed.model.site.capture import read_capture

pytestmark = pytest.mark.needs("accounting")

CAPTURE = Path(__file__).with_name("true-run")


def test_a_replay_agrees_with_a_true_run():
    report = slurmbed.replay(CAPTURE)
    jobs = {job.id: job for job in report.jobs}
    assert report.passed, report
    assert len(jobs) == report.overall.compared == 114

    # 98 are. Without any one of backfill, fair share, GPUs, preemption, the reservation, the
    # outage, the timers' phase and the wait for a tick, at most 89 are.
    assert sum(abs(job.wait - job.recorded_wait) <= 2 for job in jobs.values()) >= 95

    runs = [run for job in jobs.values() for run in job.history]
    for node, start, end, _ in read_capture(CAPTURE).events():
        there = [run for run in runs if node in ranges.expand(run.nodes)]
        assert max(run.end for run in there if run.start < end) == start

    withdrawn = [job for job in jobs.values() if job.fate == "cancelled"]
    assert [job.wait for job in withdrawn] == [job.recorded_wait for job in withdrawn] != []

    # Slurm decides these, and not the recorded times of eligibility.
    rows = (CAPTURE / "jobs.txt").read_text()
    stages = dict(re.findall(r"(?m)^(\d+)\|.*afterok:(\d+)", rows))
    assert len(stages) == 12
    for child, parent in stages.items():
        assert 0 <= jobs[child].history[0].eligible - jobs[parent].end <= 1
    tasks = [jobs[id] for id in {*re.findall(r"(?m)^(\d+_\d+)\|.*%3", rows)}]
    released = sorted(task.history[0].eligible for task in tasks)[3:]
    ends = sorted(run.end for task in tasks for run in task.history)
    assert len(released) == 3
    assert all(0 <= time - end <= 1 for time, end in zip(released, ends, strict=False))
