"""The time of which a file has every job: given, chosen or estimated."""

import random

import pytest
from exports import DAY, HOUR, T, read, row

from slurmbed import SpecError
from slurmbed.sites.workload import read_workload


def steady(seed, jobs, days):
    """Return the id, the times and the user of jobs that last from minutes to days."""
    chance, made = random.Random(seed), []
    for id, submit in enumerate(sorted(chance.randrange(days * DAY) for _ in range(jobs)), 1):
        start = submit + int(chance.expovariate(1 / 600))
        end = start + int(min(chance.lognormvariate(9, 1.5), 7 * DAY))
        made.append((id, submit, start, end, f"user{chance.randrange(20)}"))
    return made


def rows(jobs):
    return [row(*job[:4], user=job[4]) for job in jobs]


def hourly(first_id=2):
    return [row(first_id + n, n * HOUR, n * HOUR, (n + 1) * HOUR - 60) for n in range(48)]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("jobs", "days"), [(30, 3), (300, 3), (300, 60)])
def test_a_file_that_is_complete_from_an_empty_cluster_keeps_every_job(tmp_path, seed, jobs, days):
    made = steady(seed, jobs, days)
    assert read(tmp_path, rows(made)).period[0] == T + made[0][1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("renumbered", [False, True])
def test_an_export_starts_near_the_time_that_sacct_was_given(tmp_path, seed, renumbered):
    exported = [job for job in steady(seed, 2000, 8) if job[3] >= 5 * DAY]
    if renumbered:
        exported = [(id, *job[1:]) for id, job in enumerate(exported, 1)]
    found = read(tmp_path, rows(exported))
    assert -2 * HOUR < found.period[0] - T - 5 * DAY < HOUR / 2
    assert len(found.jobs) == len(exported)
    assert any(note.startswith("The period starts at 2026-01-0") for note in found.notes)


@pytest.mark.parametrize(
    "old",
    [
        row(1, -13 * DAY, -13 * DAY, DAY),
        row(1, -60 * DAY, HOUR, 2 * HOUR),
        row(1, -400 * DAY, -400 * DAY, None, now=2 * DAY),
        row(1, -DAY, None, None),
    ],
)
def test_one_old_job_does_not_move_the_start(tmp_path, old):
    found = read(tmp_path, [old, *hourly()])
    assert (found.period[0], len(found.jobs)) == (T, 49)


def test_jobs_that_wait_behind_the_first_are_no_stragglers(tmp_path):
    times = [(n * 600, max(n * 600, 10 * HOUR)) for n in range(1, 400)]
    behind = [row(n, submit, start, start + 60) for n, (submit, start) in enumerate(times, 2)]
    assert read(tmp_path, [row(1, 0, 0, 10 * HOUR), *behind]).period[0] == T


def test_the_period_ends_with_the_export_or_long_after_it_with_the_arrivals(tmp_path):
    waiting = row(99, 47 * HOUR, None, None)
    found = read(tmp_path, [*hourly(), waiting, row(1, 0, 0, None, now=50 * HOUR)])
    assert found.period == (T, T + 50 * HOUR)
    found = read(tmp_path, [*hourly(), waiting, row(1, 0, 0, 9 * DAY)])
    assert (found.period, found.jobs[-1].withdrawn) == ((T, T + 47 * HOUR), T + 9 * DAY)


def test_a_known_period_starts_no_earlier_than_the_first_job(tmp_path):
    jobs = [row(1, -100, -100, 500), row(2, 50, None, None)]
    found = read(tmp_path, jobs, (T, T + 900))
    assert (found.period, found.jobs[1].withdrawn) == ((T, T + 900), T + 900)
    assert read(tmp_path, jobs, (T - DAY, T + 900)).period == (T - 100, T + 900)


def test_a_chosen_start_leaves_out_what_had_ended(tmp_path):
    found = read(tmp_path, hourly(1), start=T + 10 * HOUR + 5)
    assert (found.period[0], found.jobs[0].id) == (T + 10 * HOUR + 5, "11")
    assert found.left_out == {"ended before the period": 10}
    with pytest.raises(SpecError, match=r"the start is too late: .* 2026-01-02T23:59:00 UTC"):
        read(tmp_path, hourly(), start=T + 3 * DAY)


def test_a_chosen_start_in_the_standard_workload_format_leaves_no_dangling_dependency(tmp_path):
    (path := tmp_path / "jobs.swf").write_text(
        f"""; UnixStartTime: {T}
        1 0  0 10 1 -1 -1 1 60 -1 1 7 1 -1 1 1 -1 -1
        2 5 45 10 1 -1 -1 1 60 -1 1 7 1 -1 1 1  1 30"""
    )
    (call,) = read_workload(path, start=T + 20).submissions
    assert (call.after, call.begin) == ((), T + 40)


@pytest.mark.parametrize(
    ("queue", "kept"),
    [
        ("JobId=4\nJobId=9 ArrayJobId=3 ArrayTaskId=1", ["3_1", "4"]),
        ("JobId=9 ArrayJobId=3 ArrayTaskId=1", ["1", "2", "3_1", "4"]),
        ("", ["1", "2", "3_1", "4"]),
    ],
)
def test_an_old_job_that_the_queue_lacks_is_a_runaway(tmp_path, queue, kept):
    jobs = [row(1, -DAY, None, None), row(2, -DAY, -DAY, None, now=60)]
    jobs += [row("3_1", -DAY, None, None), row(4, 50, None, None)]
    assert [job.id for job in read(tmp_path, jobs, (T, T + 60), queue=queue).jobs] == kept


def test_a_job_had_ended_when_its_id_was_used_again(tmp_path):
    found = read(tmp_path, [row(1, 0, 0, None, now=900), row(1, 300, 300, 900)])
    assert [job.duration for job in found.jobs] == [300, 600]


def test_a_job_of_no_length_ran_unless_a_column_says_otherwise(tmp_path):
    (path := tmp_path / "jobs").write_text(f"JobID|Submit|ElapsedRaw|NCPUS\n1|{T}|0|1\n2|{T}|9|1\n")
    assert [(job.duration, job.withdrawn) for job in read_workload(path).jobs] == [
        (0, None),
        (9, None),
    ]
