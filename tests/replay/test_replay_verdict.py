"""Which jobs count, the default rule, and figures that are unknown."""

from dataclasses import replace

import pytest
from made_up import REFUSED, STARVED, T, group, job, ran, report, side, workload

from slurmbed.sites.replay.gates import parse_gate
from slurmbed.sites.replay.records import Outcome, Run, UnknownRequests
from slurmbed.sites.replay.report import make_report
from slurmbed.sites.workload.records import Dependency, EarlierRun, Submission

PERIOD = (T, T + 1000)
WAITING = Outcome("cancelled", reason="Resources", partition="cpu", eligible=T)


def withdrawn(number, after, **fields):
    return job(number, start=None, duration=0, withdrawn=T + after, **fields)


def test_a_job_that_never_started_waits_until_it_was_withdrawn():
    jobs = [job(1), withdrawn(2, 400), withdrawn(3, 1000), withdrawn(4, 500, held=True)]
    new = [0, WAITING, replace(WAITING, eligible=T + 50), replace(WAITING, eligible=None)]
    replay = report(jobs, new, gates=["wait.max > 5m"], period=PERIOD)
    assert [(one.fate, one.recorded_wait, one.wait) for one in replay.jobs[1:]] == [
        ("cancelled", 400, 400),
        ("never started", 1000, 950),
        ("cancelled", None, None),
    ]
    for figures in (replay.overall.new, replay.overall.recorded):
        assert (figures["cancelled"], figures["never_started"]) == (2, 1)
        assert figures["slowdown.max"] == 1
    assert (replay.gates[0].detail, replay.failures) == ("it is 15m50s", ())
    assert str(replay).endswith("1 of 4 jobs started. 1 of 1 gate FAILED.")


@pytest.mark.parametrize("outcome", [REFUSED, STARVED, replace(WAITING, eligible=None)])
def test_refusing_or_holding_a_withdrawn_job_spares_it_no_wait(outcome):
    replay = report([job(1), withdrawn(2, 400)], [0, outcome], [0, WAITING], period=PERIOD)
    assert (replay.overall.change("wait.max"), replay.jobs[1].wait, replay.status) == (0, 400, 0)


@pytest.mark.parametrize(("after", "wait"), [((), 5010), ((Dependency("afterany", "7"),), 10)])
def test_putting_a_job_off_spares_it_no_wait(after, wait):
    jobs = [job(1)]
    late = Outcome("completed", (Run(T + 5010, T + 5110, 1, eligible=T + 5000),))
    record = replace(workload(jobs), submissions=(Submission(((),), (*jobs,), after=after),))
    assert make_report(record, side(jobs, [late])).jobs[0].wait == wait


def test_a_withdrawn_job_may_start_on_one_side():
    jobs = [job(1), withdrawn(2, 400)]
    started = Outcome("completed", (Run(T + 50, T + 400, 1, eligible=T),))
    replay = report(jobs, [0, WAITING], [0, started], period=PERIOD)
    assert (replay.overall.change("wait.max"), replay.status) == (350, 0)
    (failure,) = report(jobs, [0, REFUSED], [0, started], period=PERIOD).failures
    assert (failure.kind, failure.old_ran, failure.record_ran) == ("refused", 1, 0)


def test_a_stranded_job_waits_longer_than_on_any_side_that_runs_it():
    replay = report([job(1), job(2)], [0, STARVED], [0, 5000], period=PERIOD)
    assert (replay.overall.compared, replay.overall.change("wait.max")) == (2, 100)
    assert replay.overall.change("slowdown.max") == 1


def test_figures_are_of_the_period():
    before = EarlierRun(T - 900, T - 800, T - 700)
    jobs = [
        job(1, at=-9000, start=T - 5000, duration=5500, cpus=10),
        job(2, at=-900, eligible=T - 300, start=T + 500, earlier=(before,)),
    ]
    running = Outcome("completed", (Run(T, T + 500, 10, eligible=T),))
    waiting = Outcome("completed", (Run(T + 500, T + 600, 1, eligible=T),))
    replay = report(jobs, [running, waiting], period=PERIOD)
    assert [(one.recorded_wait, one.wait) for one in replay.jobs] == [(None, None), (800, 800)]
    assert replay.overall.new["utilisation"] == replay.overall.recorded["utilisation"] == 0.51
    assert (replay.timeline.start, replay.timeline.end) == replay.window == PERIOD
    assert replay.agreement.overall.jobs == 1


@pytest.mark.parametrize(
    ("gates", "kinds"),
    [
        ([], ["refused", "stranded"]),
        (["partition.cpu.refused > 9", "timed_out > 0"], ["refused", "stranded"]),
        (["refused > 2"], ["stranded"]),
        (["change.never_started > 1"], ["refused"]),
        (["change.refused > 1", "never_started > 25%"], []),
    ],
)
def test_a_gate_replaces_its_half_of_the_default_rule(gates, kinds):
    jobs = [job(n) for n in range(4)]
    replay = report(jobs, [0, REFUSED, REFUSED, STARVED], [0, 0, REFUSED, 0], gates=gates)
    assert [failure.kind for failure in replay.failures] == kinds
    assert (replay.status, replay.to_json()["passed"]) == (1 if kinds else 0, not kinds)


def test_the_default_rule_says_who_ran_the_jobs_and_how_to_allow_it():
    jobs = [job(n, start=None) for n in range(3)]
    replay = report(jobs, [0, REFUSED, REFUSED], [0, 0, REFUSED])
    assert (
        "refuses 2 jobs, of which the old side ran 1 and the record ran 2: Invalid qos "
        "specification (2). The old side loses 1 of them too, which the change does not explain. "
        "To allow that, set your own limit, such as --fail-if 'refused > 2'"
    ) in str(replay)
    assert report(jobs, [0, REFUSED, 0]).status == 1
    assert report(jobs, [0, 0, 0], [0, REFUSED, STARVED]).status == 0


def test_no_gate_allows_a_replay_in_which_nothing_starts():
    replay = report([job(1)], [REFUSED], gates=["refused > 9"])
    assert (replay.status, [one.kind for one in replay.failures]) == (1, ["nothing started"])


@pytest.mark.parametrize(
    ("gates", "status"),
    [
        ([], 0),
        (["partition.cpu.wait.max > 1h", "user.ann.wait.max > 1h"], 0),
        (["wait.max > 1h"], 3),
        (["user.bob.wait.max > 1s"], 3),
        (["change.partition.gpu.utilisation < -50%"], 3),
        (["wait.max > 1h", "partition.cpu.wait.max > 1s"], 1),
    ],
)
def test_a_gate_on_an_unknown_figure_cannot_tell(gates, status):
    jobs = [job(1), job(2, user="bob", partition="")]
    untold = UnknownRequests("gres", ("gpu",), ("gpu",), "Export SubmitLine.")
    new = side(jobs, [9, replace(ran(jobs[1], 900), partition="gpu")], unknown=(untold,))
    old = side(jobs, [9, replace(ran(jobs[1], 0), partition="gpu")])
    parsed = [parse_gate(gate, against=True) for gate in gates]
    replay = make_report(workload(jobs), new, old, [old, old], parsed)
    assert (replay.status, replay.passed) == (status, not status)
    assert (group(replay, "user", "bob").unknown, group(replay, "user", "ann").unknown) == (
        ("gres",),
        (),
    )
    assert replay.to_json()["overall"]["unknown"] == ["gres"] and not replay.movers(1)
    for text in (str(replay), replay.to_html()):
        assert "15m00s?" in text and "Export SubmitLine." in text
