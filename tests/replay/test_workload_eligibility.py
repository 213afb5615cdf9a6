"""Dependencies, throttles and ranges of tasks, as far as the record bears them out."""

import pytest
from exports import HOUR, T, read, row

from slurmbed.sites.workload import arrays

BEFORE = [
    row(1, 0, 10, 1000),
    row(2, 0, 20, 2000, state="FAILED"),
    row("3_1", 0, 0, 3000, name="b"),
    row("3_2", 0, 0, 4000, name="b"),
    row("4+0", 0, 0, 500, name="b"),
    row("4+1", 0, 0, 500, name="b"),
]


@pytest.mark.parametrize(
    ("line", "eligible", "after", "begin"),
    [
        ("-d afterok:1", 1001, [("afterany", "1", 0)], None),
        ("-d 1", 1001, [("afterany", "1", 0)], None),
        ("-d afterok:1,afternotok:2", 2000, [("afterany", "1", 0), ("afterany", "2", 0)], None),
        ("-d afterany:1:3", 4000, [("afterany", "1", 0), ("afterany", "3", 0)], None),
        ("-d afterany:3_1", 3000, [("afterany", "3_1", 0)], None),
        ("-d afterany:3_*", 4000, [("afterany", "3", 0)], None),
        ("-d afterok:4", 500, [("afterany", "4+0", 0)], None),
        ("-d after:2+10", 620, [("after", "2", 600)], None),
        ("-d afterok:1?afterok:3", 1000, [("afterany", "1", 0)], None),
        ("-d afterok:2?afterok:3_1", 3000, [("afterany", "3_1", 0)], None),
        # It was also held, had its dependency taken away, or names a job that the file lacks.
        ("-d afterok:1", 2500, [("afterany", "1", 0)], 2500),
        ("-d afterok:3", 700, [], 700),
        ("-d afterok:8", 700, [], 700),
        ("-d afterok:9", 700, [], 700),
        ("-d nonsense:1,afterok:", 700, [], 700),
        ("-d afterok:1 --begin=now+5minutes", 1000, [("afterany", "1", 0)], 305),
        ("-d afterok:1 --begin=teatime", 1000, [("afterany", "1", 0)], 1000),
        ("--begin=now+60", 65, [], 65),
    ],
)
def test_a_job_waits_for_what_explains_its_eligibility(tmp_path, line, eligible, after, begin):
    job = row(9, 5, 5000, 5001, eligible=eligible, line=line)
    call = read(tmp_path, [*BEFORE, job]).submissions[-1]
    assert (list(call.after), call.begin) == (after, begin and T + begin)
    assert call.jobs[0].eligible == T + eligible


def test_an_id_names_the_job_that_had_it_last(tmp_path):
    jobs = [row(1, 0, 0, 10), row(1, 5000, 5000, 6000, user="bob"), row(1, 9000, 9000, 9001)]
    job = row(2, 5500, 6000, 6001, eligible=6000, line="-d afterok:1")
    assert read(tmp_path, [*jobs, job]).submissions[2].after == (("afterany", "1@2", 0),)


def test_a_singleton_waits_for_its_namesakes(tmp_path):
    job = row(9, 5, 5000, 5001, eligible=2001, line="-d singleton")
    call = read(tmp_path, [*BEFORE, job]).submissions[-1]
    assert (call.singleton, call.after, call.begin) == (True, (), None)


def test_a_job_whose_dependency_was_never_met_is_held(tmp_path):
    job = row(9, 5, None, 3000, eligible=None, line="-d afterok:2")
    call = read(tmp_path, [*BEFORE, job]).submissions[-1]
    assert (call.held, call.after) == (True, ())


def test_a_record_without_eligibility_takes_it_from_the_dependency(tmp_path):
    call = read(tmp_path, [*BEFORE, row(9, 5, 1500, 1501, line="-d afterok:1")]).submissions[-1]
    assert (call.jobs[0].eligible, call.begin) == (T + 1000, None)


def test_tasks_that_follow_their_counterparts_are_one_array(tmp_path):
    times = {1: 3000, 2: 4000}
    line = "-a 1-2 -d aftercorr:3"
    tasks = [row(f"9_{n}", 5, at, at + 9, eligible=at, line=line) for n, at in times.items()]
    call = read(tmp_path, [*BEFORE, *tasks]).submissions[-1]
    assert (len(call.jobs), call.after, call.throttle) == (2, (("aftercorr", "3", 0),), None)


def two_at_a_time(line=""):
    starts = [n // 2 * HOUR for n in range(6)]
    return [
        row(f"7_{n}", 0, at, at + HOUR - 5, eligible=at, line=line) for n, at in enumerate(starts)
    ]


@pytest.mark.parametrize("line", ["", "--array=0-5%2", "--array=0-5%1", "--array=0-5%4"])
def test_the_throttle_is_the_one_that_the_record_bears_out(tmp_path, line):
    (call,) = read(tmp_path, two_at_a_time(line)).submissions
    assert (call.throttle, call.begin, len(call.jobs)) == (2, None, 6)


def test_a_throttle_that_was_never_reached_still_holds(tmp_path):
    tasks = [row(f"7_{n}", 0, n * 10, n * 10 + 5, line="--array=0-5%4") for n in range(6)]
    assert [call.throttle for call in read(tmp_path, tasks).submissions] == [4]


def test_tasks_that_were_released_by_hand_have_no_throttle(tmp_path):
    tasks = [row(f"7_{n}", 0, n * HOUR, n * HOUR + 60, eligible=n * HOUR) for n in range(3)]
    found = [(call.throttle, call.begin) for call in read(tmp_path, tasks).submissions]
    assert found == [(None, None), (None, T + HOUR), (None, T + 2 * HOUR)]


@pytest.mark.parametrize("eligible", [None, 0])
def test_tasks_that_a_throttle_keeps_back_have_no_wait_but_are_not_held_for_good(
    tmp_path, eligible
):
    tasks = [row(f"7_{n}", 0, 0, None, now=HOUR) for n in (1, 2)]
    rest = row("7_[3-5%2]", 0, None, None, eligible=eligible)
    (call,) = read(tmp_path, [*tasks, rest]).submissions
    assert (call.throttle, call.held) == (2, False)
    assert [job.held for job in call.jobs] == [False, False, True, True, True]


def test_tasks_that_the_user_held_are_apart_from_the_throttled(tmp_path):
    rest = row("7_[6-7%2]", 0, None, 9 * HOUR, eligible=None)
    calls = read(tmp_path, [*two_at_a_time(), rest]).submissions
    assert [(len(call.jobs), call.held) for call in calls] == [(6, False), (2, True)]


@pytest.mark.parametrize(
    ("tasks", "expected", "left_out"),
    [
        ("[4]", [4], 0),
        ("[0-2,9-15:3%7]", [0, 1, 2, 9, 12, 15], 0),
        ("[1,3,5-6,1...]", [1, 3, 5, 6], 1),
        ("[1,3,...%2]", [1, 3], 1),
        ("[1-4000000000]", [*range(1, 9)], 3_999_999_992),
    ],
)
def test_a_range_is_a_job_for_each_task(tmp_path, monkeypatch, tasks, expected, left_out):
    monkeypatch.setattr(arrays, "MOST_TASKS", 8)
    found = read(tmp_path, [row(f"7_{tasks}", 0, None, 60)])
    assert [(job.id, job.task) for job in found.jobs] == [(f"7_{n}", n) for n in expected]
    assert sum(found.left_out.values()) == left_out


def test_a_task_that_ran_replaces_its_place_in_an_older_export(tmp_path):
    found = read(tmp_path, [row("7_2", 0, 10, 20), row("7_[1-3]", 0, None, None)])
    assert {job.id: job.start for job in found.jobs} == {"7_1": None, "7_2": T + 10, "7_3": None}


def test_a_het_job_whose_start_slurm_took_back_is_one_job(tmp_path):
    rows = [
        row("1+0", 0, 50, 50, state="PENDING"),
        row("1+0", 50, 200, 300, eligible=171),
        row("1+1", 0, 200, 300),
    ]
    (call,) = read(tmp_path, rows).submissions
    assert [(job.id, job.start - job.eligible) for job in call.jobs] == [("1+0", 200), ("1+1", 200)]
