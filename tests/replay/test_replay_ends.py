"""A replay always ends, and strands a job only when nothing to come can start it."""

import pytest
from by_hand import HEAD, START, job, write

import slurmbed
from slurmbed.sites.controller.agent.processes import Failure
from slurmbed.sites.replay.inside import pacing
from slurmbed.sites.replay.inside.queue import Queued

HOUR, DAY = 3600, 86400
SITE = f"{HEAD}NodeName=n[1-2] CPUs=1\nPartitionName=queue Nodes=ALL Default=YES\n"


def waiting(reason, eligible=None):
    return Queued(None, True, eligible, None, (), reason)


@pytest.mark.parametrize(
    ("row", "reservations", "last"),
    [
        (waiting("PartitionTimeLimit", START - DAY), [], 0),
        (waiting("ReqNodeNotAvail"), [START + HOUR, START + 5 * DAY], 5 * DAY),
        (waiting("ReqNodeNotAvail"), [START - DAY, START + 364 * DAY], 0),
        (waiting("BeginTime", START + 90 * DAY), [], 90 * DAY),
        (waiting("BeginTime", START + 900 * DAY), [], 0),
        (waiting("AssocGrpCPUMinutesLimit"), [], 31 * DAY),
        (waiting("AssocMaxWallDurationPerJobLimit"), [], 0),
    ],
)
def test_how_long_a_job_is_waited_for(row, reservations, last):
    outlook = pacing.look_out([row], reservations, START, 0, coming=False)
    assert outlook.moments[-1] == START + last
    assert outlook.next_moment(START + last + HOUR) is None


def test_leaps_grow_and_stop_short_of_their_goal():
    now, goal, leaps = START + 77, START + 400 * DAY, 0
    while time := pacing.leap(now, goal, now - START, START):
        now, leaps = time, leaps + 1
    assert now == goal - HOUR and leaps < 500


def test_turns_without_progress_stop_a_replay():
    dog = pacing.Watchdog("stuck", 45)
    for second in range(1000):
        dog.turn(second // 40, second)
    # One long pass of a scheduler is no proof.
    dog.turn("same", 1000)
    dog.turn("same", 2000)
    with pytest.raises(Failure, match="stuck"):
        for _ in range(100):
            dog.turn("same", 2000)


def policy(line):
    submit = f"function slurm_job_submit(job) {line} return slurm.SUCCESS end"
    return {"job_submit.lua": f"{submit}\nfunction slurm_job_modify() return slurm.SUCCESS end"}


@pytest.mark.slow
def test_a_policy_that_hangs_stops_the_replay_at_its_job(cli, make_site, tmp_path, slurm):
    hangs = policy('while job.name == "hang" do os.execute("sleep 1") end')
    jobs = write(tmp_path / "jobs", [job(1, 0, 60), job(77, 100, 60, name="hang")])
    site = make_site(f"{SITE}JobSubmitPlugins=lua", hangs)
    done = cli("replay", site, "--workload", jobs, "--slurm", slurm)
    assert done.returncode == 3 and "did not finish: at the job 77: " in done.stderr


@pytest.mark.slow
def test_years_pass_quickly(make_site, tmp_path, slurm):
    defers = policy('if job.name == "late" then job.begin_time = os.time() + 900 * 86400 end')
    rows = [job(1, 0, 300 * DAY).replace("7200:01:00", "UNLIMITED"), job(2, 9, 60, name="late")]
    site = make_site(f"{SITE}JobSubmitPlugins=lua", defers)
    report = slurmbed.replay(site, write(tmp_path / "jobs", rows), slurm=slurm)
    long, late = report.jobs
    assert (long.fate, long.end - long.start) == ("completed", 300 * DAY)
    assert (late.fate, late.reason) == ("never started", "BeginTime")


@pytest.mark.slow
def test_a_think_time_follows_the_end_in_the_replay(make_site, tmp_path, slurm):
    lines = [
        f"; UnixStartTime: {START}",
        "1 0 0 500 2 -1 -1 2 600 -1 1 1 1 -1 1 -1 -1 -1",
        "2 10 0 60 1 -1 -1 1 120 -1 1 1 1 -1 1 -1 -1 -1",
        "3 110 0 60 1 -1 -1 1 120 -1 1 1 1 -1 1 -1 2 40",
    ]
    (tmp_path / "jobs.swf").write_text("\n".join([*lines, ""]))
    report = slurmbed.replay(make_site(SITE), tmp_path / "jobs.swf", slurm=slurm)
    _, parent, child = report.jobs
    assert 40 <= child.start - parent.end <= 45 and child.wait <= 5
