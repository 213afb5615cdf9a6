"""How near a replay is to the record, and the cause that is named where it is not."""

from dataclasses import replace

import pytest
from made_up import REFUSED, STARVED, T, job, ran, report, side, workload

from slurmbed.sites.replay.records import Outcome, Run, UnknownRequests
from slurmbed.sites.replay.report import make_report


def test_the_report_opens_with_the_agreement_of_the_old_side():
    waits = {"cpu": [1000, 1000, 10_000], "gpu": [2000]}
    jobs = [
        job(f"{name}{n}", start=T + wait, partition=name)
        for name, some in waits.items()
        for n, wait in enumerate(some)
    ]
    replay = report(jobs, [0, 0, 0, REFUSED], [400, 1600, 11_000, 2601])
    data = replay.to_json()
    agreement = data["agreement"]
    assert (list(data)[:2], agreement["side"]) == (["version", "agreement"], "old")
    overall, (cpu, gpu) = agreement["overall"], agreement["partitions"]
    assert overall["mean"] == {"recorded": 3500, "replayed": 3900.25, "error": 400.25 / 3500}
    assert (overall["p95"]["error"], overall["close"], overall["poor"]) == (0.1, 0.75, True)
    assert (cpu["close"], cpu["poor"], cpu["first_difference"]) == (1, False, None)
    assert (gpu["close"], gpu["first_difference"]["job"]) == (0, "gpu0")
    assert str(replay).split("\n\n")[1].startswith("Agreement of the old side's waits")
    assert replay.to_html().partition("<h2>")[2].startswith("Agreement")
    assert "WARNING: The old side agrees poorly" in str(replay)


def test_a_file_without_starts_has_no_agreement():
    assert report([job(1, start=None)], [0]).to_json()["agreement"] is None


def test_seconds_are_no_disagreement():
    overall = report([job(1), job(2)], [1, 30]).agreement.overall
    assert (overall.mean.error, overall.close, overall.poor) == (None, 1, False)


def test_a_mean_that_is_off_is_poor_though_each_job_is_close():
    overall = report([job(1), job(2, at=50)], [0, 500]).agreement.overall
    assert (overall.close, overall.poor, overall.first_difference.job) == (1, True, "2")


def long(number, start, at=0, nodes="n1", **fields):
    return job(number, at, start=T + start, duration=1000, nodes=nodes, **fields)


FIRST = long(1, 0)
QUEUE = [FIRST, long(2, 1000, at=100), long(3, 2000, at=200)]
SWAPPED = [0, 1900, 800]
CUT_SHORT = Outcome("timed out", (Run(T, T + 200, 1, eligible=T, nodes="n1"),))


@pytest.mark.parametrize(
    ("jobs", "new", "expected"),
    [
        (QUEUE, [0, REFUSED, 800], ("2", "refused", None)),
        (QUEUE, [0, 900, STARVED], ("3", "stranded", None)),
        (QUEUE, SWAPPED, ("2", "priority", "3")),
        ([*QUEUE[:2], long(3, 2000, at=1005)], [0, 1910, 5], ("2", "timing", "3")),
        ([*QUEUE[:2], long(3, 2000, at=1005)], [0, 9000, 5], ("2", "unclear", "3")),
        ([FIRST, long(2, 5000, at=100)], [0, 900], ("2", "idle", None)),
        ([FIRST, long(2, 5000, at=100, nodes="")], [0, 900], ("2", "idle", None)),
        # The second job's small lead keeps the third from its node.
        (
            [job(1), long(2, 700, at=200), job(3, at=400, nodes="n1")],
            [0, 0, 800],
            ("3", "idle", "2"),
        ),
        (QUEUE[:2], [0, 4000], ("2", "configuration", None)),
        (QUEUE[:2], [CUT_SHORT, 100], ("2", "configuration", "1")),
        (QUEUE[:2], [0, replace(ran(QUEUE[1], 0), qos="high")], ("2", "configuration", None)),
        # The replay makes room with a node that the record never uses, or that it does use.
        (QUEUE[:2], [ran(FIRST, 0, "n2"), 0], ("2", "idle", None)),
        (
            [*QUEUE[:2], job(3, 500, nodes="n2")],
            [ran(FIRST, 0, "n2"), 0, 0],
            ("2", "placement", "1"),
        ),
    ],
)
def test_the_likely_cause(jobs, new, expected):
    replay = report(jobs, new)
    first = replay.agreement.overall.first_difference
    assert (first.job, first.cause, first.other) == expected
    assert f"job {first.job} is the first to differ" in str(replay)
    assert f"Likely cause: {first.likely}." in str(replay)


def test_what_the_replay_was_not_given_is_named():
    def first(jobs, new, file=(), **fields):
        replay = make_report(workload(jobs, **dict(file)), side(jobs, new, **fields))
        return replay.agreement.overall.first_difference

    assert "has no usage" in first(QUEUE, SWAPPED, lacks=("usage",)).likely
    late = long(1, 5000, untold=frozenset(["gres"]))
    assert first([late], [0]).cause == "idle"
    assert first([late], [0], {"has_eligible": False}).cause == "eligibility"
    untold = UnknownRequests("gres", ("gpu",), ("cpu",), "Export SubmitLine.")
    assert first([late], [0], unknown=(untold,)).cause == "untold"


def test_a_control_that_agrees_with_the_record_shows_timing():
    replay = report(QUEUE, SWAPPED, SWAPPED, [[0, 900, 1800], SWAPPED])
    assert replay.agreement.overall.first_difference.cause == "timing"
