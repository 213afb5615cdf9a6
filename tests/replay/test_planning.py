"""The calls of sbatch that a workload becomes."""

from slurmbed.sites.replay.inside.calls import Parent
from slurmbed.sites.replay.planning import make_plan
from slurmbed.sites.workload.records import (
    Dependency,
    EarlierRun,
    RecordedJob,
    Submission,
    Workload,
)

T = 1_700_000_000


def job(id, submit=0, start=None, name="job", **more):
    times = T + submit, T + submit, T + (submit if start is None else start)
    task = int(id.partition("_")[2]) if "_" in id else None
    return RecordedJob(id, name, "ann", "", "", "", *times, 600, 1, task, **more)


def call(*jobs, **more):
    return Submission((("--time=20",),), jobs, **more)


def plan(*submissions, seed=None):
    return make_plan(Workload("", submissions, period=(T, T + 999)), ["n1"], str, seed).calls


def test_a_running_job_keeps_only_nodes_that_the_side_has():
    kept, gone = plan(call(job("1", -100, nodes="n1")), call(job("2", -90, nodes="n[1-2]")))
    assert kept.underway[:3] == (T + 500, T + 1100, ["n1"])
    assert gone.underway.nodes == [""]


def test_a_job_resumes_if_it_was_cut_short_after_longer_than_its_last_run():
    def cut(id, start, end):
        return call(
            job(id, start, 2000, earlier=(EarlierRun(T + start, T + start, T + end, "n1"),))
        )

    carried, anew, resumed = plan(cut("1", -500, 300), cut("2", 0, 599), cut("3", 0, 900))
    assert (carried.underway.end, carried.underway.nodes) == (T + 900, ["n1"])
    lengths = [(one.jobs[0].duration, one.jobs[0].resumes) for one in (carried, anew, resumed)]
    assert lengths == [(900, True), (600, False), (1500, True)]


def test_each_task_awaits_the_call_that_has_its_counterpart():
    first = call(job("1_0", -100), job("1_1", -100, start=50))
    second = call(job("2_0", 10), job("2_1", 10), after=(Dependency("aftercorr", "1"),))
    last = call(job("3", 20), after=(Dependency("afterany", "1"), Dependency("afterany", "2_1")))
    assert [(one.array, [*one.parents]) for one in plan(first, second, last)[2:]] == [
        ("0", [Parent("aftercorr", 0, None, 0)]),
        ("1", [Parent("aftercorr", 1, None, 0)]),
        ("", [Parent("afterany", at, task, 0) for at, task in ((0, None), (1, None), (3, 1))]),
    ]


def test_a_delay_after_a_start_before_the_period_counts_from_that_start():
    after = (Dependency("after", "1", 300), Dependency("afterany", "unknown"))
    child = plan(call(job("1", -100)), call(job("2", 10), after=after))[1]
    assert (child.begin, child.parents) == (T + 200, [])


def test_jitter_delays_about_half_and_keeps_each_job_behind_what_it_awaits():
    submissions = []
    for n in range(0, 800, 4):
        submissions += [
            call(job(f"{n}", n)),
            call(job(f"{n + 1}", n), after=(Dependency("afterany", f"{n}"),)),
            call(job(f"{n + 2}", n, name="one")),
            call(job(f"{n + 3}", n, name="one"), singleton=True),
        ]
    calls = plan(*submissions, seed=1)
    assert calls == plan(*submissions, seed=1) != plan(*submissions, seed=2)
    assert [one.at for one in calls] == sorted(one.at for one in calls)
    place = {int(one.jobs[0].name): at for at, one in enumerate(calls)}
    delays = [calls[place[n]].at - T - n for n in range(0, 800, 4)]
    assert {*delays} == {0, 1} and 80 < sum(delays) < 120
    for n in range(0, 800, 4):
        assert calls[place[n + 1]].parents[0].call == place[n] < place[n + 1]
        assert place[n + 2] < place[n + 3]
