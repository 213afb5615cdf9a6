"""A replay starts from the site's state, counts every job, and leaves eligibility to Slurm."""

import pytest
from by_hand import HEAD, START

import slurmbed

DAY = 86400
COLUMNS = (
    "JobID|JobName|User|Partition|QOS|State|Submit|Eligible|Start|End|Timelimit|ReqTRES|NodeList"
    "|SubmitLine"
)
# Each partition has its own nodes, and so tells its own story.
NODES = {
    **dict.fromkeys(("age", "tight", "limit", "gone", "ghost", "queue", "room", "far"), 1),
    **dict.fromkeys(("pin", "fill", "after", "capped"), 2),
    **dict.fromkeys(("tasks", "throttle"), 4),
}
SITE = "\n".join(
    [
        HEAD,
        "PriorityType=priority/multifactor\nPriorityWeightAge=100000\nPriorityMaxAge=100-0",
        *(f"NodeName={name}[1-{count}] CPUs=1" for name, count in NODES.items()),
        *(
            f"PartitionName={name} Nodes={name}[1-{count}] MaxTime={10 if name == 'tight' else -1}"
            for name, count in NODES.items()
            if name != "gone"
        ),
        "PartitionName=heir Nodes=gone1",
    ]
)
ACCOUNTING = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=limits\n"


def row(id, partition, submit, start, end, *, eligible=None, limit=None, nodes=1, **more):
    """A row of sacct's. Times are from the period's start, and `limit` is in minutes."""
    hours, minutes = divmod(limit or (end - (start or 0)) // 60 + 1, 60)
    eligible = submit if eligible is None else eligible
    times = [
        START + time if isinstance(time, int) else "None" for time in (submit, eligible, start)
    ]
    cells = [id, more.get("name", f"job{id}"), "user1", partition, more.get("qos", "")]
    cells += [more.get("state", "CANCELLED" if start is None else "COMPLETED"), *times, START + end]
    cells += [f"{hours // 24}-{hours % 24:02}:{minutes:02}:00", f"cpu={nodes},node={nodes}"]
    on = "None assigned" if start is None else more.get("on", f"{partition}1")
    return "|".join(map(str, [*cells, on, f"sbatch {more.get('line', '')} job.sh"]))


ROWS = [
    row(1, "ghost", -400 * DAY, -400 * DAY, 500),
    # The later job has been eligible for longer, which counts only with accounting.
    row(2, "age", -70 * DAY, 600, 700, eligible=-DAY),
    row(3, "age", -60 * DAY, 500, 600),
    row(4, "age", -1000, -1000, 500),
    row(10, "pin", -900, -900, 700, on="pin2"),
    row(11, "tight", -900, -900, 2000),
    row(12, "gone", -900, -900, 800),
    row(13, "limit", -630, -630, 5000, limit=20),
    # Backfill can tell that the third would keep the second waiting, and the fourth would not.
    row(14, "fill", -3000, -3000, 1000, limit=67),
    row(15, "fill", -500, 1000, 1100, nodes=2, on="fill[1-2]"),
    row(16, "fill", -400, 1100, 2600, on="fill2"),
    row(17, "fill", -300, 0, 600, on="fill2"),
    *(
        row(
            f"18_{task}",
            "tasks",
            -200,
            start,
            end,
            eligible=start,
            limit=30,
            line="-a 1-4%2",
            on=on,
        )
        for task, start, end, on in (
            (1, -200, 300, "tasks3"),
            (2, -200, 600, "tasks4"),
            (3, 300, 1300, "tasks1"),
            (4, 600, 1300, "tasks1"),
        )
    ),
    row(19, "heir", 0, 800, 900, on="gone1"),
    row(20, "queue", 0, 0, 1000),
    row(21, "queue", 100, None, 400, limit=10),
    row(22, "room", 100, None, 400, limit=10),
    row(23, "room", 500, None, 900, limit=10, eligible="never", line="--hold"),
    # On the recorded site, the first started later.
    row(30, "after", 100, 400, 700),
    row(31, "after", 110, 700, 800, eligible=700, line="-d afterok:30"),
    row(32, "after", 1000, 1300, 1500, name="one"),
    row(33, "after", 1010, 1500, 1600, eligible=1500, name="one", line="-d singleton"),
    *(
        row(f"34_{task}", "throttle", 100, at, at + 200, eligible=eligible, line="-a 1-3%1")
        for task, eligible, at in ((1, 100, 400), (2, 600, 600), (3, 800, 800))
    ),
    row(40, "tight", 100, 100, 2000),
    row(41, "after", 2100, 2100, 2200, line="-d afterany:40"),
    row(50, "far", 2200, 90 * DAY, 90 * DAY + 60, eligible=90 * DAY),
]


def run(folder, conf, rows, slurm, **options):
    (folder / "slurm.conf").write_text(conf)
    (folder / "jobs").write_text("\n".join([COLUMNS, *rows, ""]))
    return slurmbed.replay(folder, folder / "jobs", start=START, slurm=slurm, **options)


OTHERS = [pytest.param(each, marks=pytest.mark.slow) for each in ("22.05", "26.05")]


@pytest.fixture(scope="module", params=["tested", *OTHERS])
def report(request, tmp_path_factory, slurm):
    source = slurm if request.param == "tested" else request.param
    return run(tmp_path_factory.mktemp("carried"), SITE, ROWS, source)


def find(report, id):
    return next(job for job in report.jobs if job.id == str(id))


def starts(report, *ids):
    """Return the jobs' starts, down to the hundred seconds that the schedulers may take."""
    return [(find(report, id).start - START) // 100 * 100 for id in ids]


def test_a_running_job_has_its_node_and_the_rest_of_its_time(report):
    runs = [find(report, id).history[0] for id in (1, 10, "18_1")]
    assert [(run.start - START, run.end - START, run.nodes) for run in runs] == [
        (0, 500, "ghost1"),
        (0, 700, "pin2"),
        (0, 300, "tasks3"),
    ]


def test_a_running_job_has_the_rest_of_its_limit(report):
    assert find(report, 13).fate == "timed out"
    assert 570 <= find(report, 13).end - START <= 600
    assert starts(report, 15, 16, 17) == [1000, 1100, 0]


def test_a_running_job_goes_on_whatever_the_rules_now_say(report):
    ends = {id: (find(report, id).end - START, find(report, id).partition) for id in (11, 12)}
    assert ends == {11: (2000, "tight"), 12: (800, "gone")}
    assert starts(report, 19) == [800]
    assert [note[-4:] for note in report.notes if "ran when the period began" in note] == [": 12"]


def test_a_waiting_job_keeps_its_place_and_its_wait(report):
    assert starts(report, 2, 3) == [500, 600]
    assert find(report, 3).wait == find(report, 3).start - START + 60 * DAY


def test_a_throttle_counts_the_tasks_that_were_running(report):
    assert starts(report, "18_3", "18_4") == [300, 600]


def test_a_withdrawn_job_waits_or_runs_until_then(report):
    waited, ran, held = (find(report, id) for id in (21, 22, 23))
    assert (waited.fate, waited.wait, waited.reason) == ("cancelled", 300, "Resources")
    assert (ran.fate, ran.end - START) == ("completed", 400)
    assert (held.fate, held.wait, held.runs) == ("cancelled", None, 0)


def test_slurm_decides_when_a_job_is_eligible(report):
    ids = 31, 33, "34_2", "34_3"
    assert starts(report, *ids) == [400, 1200, 300, 500]
    assert all(find(report, id).wait <= report.site.interval for id in ids)


def test_the_child_of_a_stranded_job_is_stranded(report):
    fates = [(find(report, id).fate, find(report, id).reason) for id in (40, 41)]
    assert fates == [("never started", "PartitionTimeLimit"), ("never started", "Dependency")]


def test_a_begin_time_far_ahead_is_waited_for(report):
    assert starts(report, 50) == [90 * DAY]


@pytest.mark.slow
@pytest.mark.needs("accounting")
def test_age_and_running_jobs_under_limits(tmp_path, slurm):
    (tmp_path / "qos").write_text("Name|MaxJobsPU|GrpWall\nsingle|1|\nbudget||00:05:00\n")
    rows = [
        *ROWS[1:4],
        *(row(5 + n, "capped", -90, -90, 300, on=f"capped{n}", qos="single") for n in (1, 2)),
        row(8, "queue", 0, 0, 600, qos="budget"),
        row(9, "queue", 900, 900, 960, qos="budget"),
    ]
    conf = f"{SITE}\n{ACCOUNTING}AccountingStorageEnforce=limits,qos\nPriorityDecayHalfLife=10-0"
    report = run(tmp_path, conf, rows, slurm, qos=tmp_path / "qos")
    assert starts(report, 3, 2, 6, 7) == [500, 600, 0, 0]
    assert [find(report, id).history[0].nodes for id in (6, 7)] == ["capped1", "capped2"]
    # The first job has used up the budget, which takes more than the quiet hours to decay.
    assert find(report, 9).wait > 4 * 3600 and find(report, 9).fate == "completed"


@pytest.mark.slow
def test_a_carried_job_that_is_requeued_runs_whole_and_anywhere(tmp_path, slurm):
    conf = f"""{HEAD}PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE
        NodeName=low[1-2],het[1-2] CPUs=1
        PartitionName=low Nodes=low[1-2]
        PartitionName=high Nodes=low1 PriorityTier=2
        PartitionName=het Nodes=het[1-2]"""
    rows = [
        row(1, "low", -2000, -2000, 1000),
        *(row(f"2+{part}", "het", -500, -500, 700, on=f"het{2 - part}") for part in (0, 1)),
        row(3, "high", 300, 300, 9000, on="low1"),
    ]
    report = run(tmp_path, conf, rows, slurm)
    first, second = find(report, 1).history
    assert (first.nodes, second.nodes, second.end - second.start) == ("low1", "low2", 3000)
    assert first.end < second.eligible <= second.start
    runs = [find(report, id).history[0] for id in ("2+0", "2+1")]
    assert [(run.nodes, run.end - START) for run in runs] == [("het2", 700), ("het1", 700)]
