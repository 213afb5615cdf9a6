"""What goes wrong at a site: nodes fail, a policy is in the way, and Slurm takes a start back."""

import pytest
from by_hand import HEAD, START
from made_capture import event, reserved, write_capture
from test_carried_jobs import COLUMNS, find, row, starts

import slurmbed

pytestmark = [pytest.mark.slow, pytest.mark.needs("accounting")]

NODES = {
    "fail": 2,
    "once": 1,
    "tough": 2,
    "saved": 2,
    "barred": 1,
    "tight": 1,
    "held": 1,
    "booked": 1,
}
SITE = "\n".join(
    [
        HEAD,
        "AccountingStorageType=accounting_storage/slurmdbd",
        "JobSubmitPlugins=lua\nCliFilterPlugins=lua",
        *(f"NodeName={name}[1-{count}] CPUs=1" for name, count in NODES.items()),
        *(
            f"PartitionName={name} Nodes={name}[1-{count}] MaxTime={10 if name == 'tight' else -1}"
            for name, count in NODES.items()
        ),
    ]
)
JOB_SUBMIT = """#!/usr/bin/lua
function slurm_job_submit(job)
    if job.name == "held" then job.priority = 0 end
    return job.name == "barred" and slurm.ERROR or slurm.SUCCESS
end
function slurm_job_modify() return slurm.ERROR end
return slurm.SUCCESS
"""
CLI_FILTER = """
function slurm_cli_pre_submit(options)
    return options["job-name"] == "barred" and slurm.ERROR or slurm.SUCCESS
end
function slurm_cli_setup_defaults() return slurm.SUCCESS end
function slurm_cli_post_submit() return slurm.SUCCESS end
"""
ROWS = [
    row(1, "fail", -100, -100, 300, limit=30, on="fail2", state="NODE_FAIL"),
    row(1, "fail", 300, 430, 1430, eligible=421, limit=30),
    row(2, "barred", -100, -100, 500, name="barred"),
    row(3, "tight", -100, -100, 2000),
    row(4, "barred", 10, 500, 600),
    row(5, "barred", 700, 700, 800, name="barred"),
    row(6, "once", 10, 10, 900, line="--no-requeue"),
    row(7, "held", 10, 400, 500, eligible=400, name="held"),
    row(8, "held", 600, 600, 700, name="held"),
    row(10, "tough", 10, 10, 900, nodes=2, on="tough[1-2]", line="--no-kill"),
    row(11, "saved", 10, 10, 300, limit=30, state="NODE_FAIL"),
    row(11, "saved", 300, 430, 480, eligible=421, limit=30, on="saved2"),
    row(9, "booked", 1100, 1100, 1200),
]


@pytest.fixture(scope="module", params=["22.05", "24.11", "26.05"])
def report(request, tmp_path_factory):
    capture = write_capture(
        tmp_path_factory.mktemp("mishaps") / "capture",
        SITE,
        jobs_txt="\n".join([COLUMNS, *ROWS, ""]),
        events_txt=[
            event(node, 300, 2000, "DOWN") for node in ("fail2", "once1", "tough1", "saved1")
        ],
        past_reservations_txt=[reserved("odd", 1, 1000, 2000, "booked1", "NO_SUCH_FLAG")],
    )
    (capture / "slurm/job_submit.lua").write_text(JOB_SUBMIT)
    (capture / "slurm/cli_filter.lua").write_text(CLI_FILTER)
    return slurmbed.replay(capture, start=START, slurm=request.param)


def test_a_carried_job_is_on_the_node_that_then_fails(report):
    first, second = find(report, 1).history
    assert (first.nodes, first.end - START) == ("fail2", 300)
    assert (second.nodes, second.end - second.start) == ("fail1", 1000)


def test_a_job_with_a_checkpoint_has_each_of_its_runs(report):
    first, second = find(report, 11).history
    assert (first.end - START, first.end - first.start + second.end - second.start) == (300, 340)


def test_a_job_that_cannot_be_requeued_fails_with_its_node(report):
    assert (find(report, 6).fate, find(report, 6).end - START) == ("node failed", 300)


def test_a_job_ends_though_it_has_outlived_its_first_node(report):
    job = find(report, 10)
    assert (job.fate, job.end - job.start, job.history[0].nodes) == ("completed", 890, "tough2")


def test_no_policy_keeps_a_carried_job_from_running_on(report):
    assert [find(report, id).end - START for id in (2, 3)] == [500, 2000]
    assert starts(report, 4) == [500]
    assert find(report, 5).fate == "refused"


def test_a_policy_holds_a_job_for_as_long_as_the_record_shows(report):
    assert starts(report, 7) == [400]
    assert (find(report, 8).fate, find(report, 8).reason[:7]) == ("never started", "JobHeld")


def test_jobs_run_without_a_reservation_that_slurm_refuses(report):
    assert any(note.startswith("Slurm did not take the reservation odd") for note in report.notes)
    assert starts(report, 9) == [1100]


def test_a_het_job_runs_once_though_slurm_takes_back_its_first_start(tmp_path, slurm):
    (tmp_path / "slurm.conf").write_text(
        f"""{HEAD}PreemptType=preempt/partition_prio\nPreemptMode=CANCEL
        NodeName=low[1-2] CPUs=1
        PartitionName=low Nodes=ALL
        PartitionName=high Nodes=ALL PriorityTier=2"""
    )
    rows = [row(1, "low", 0, 0, 5000), *(row(f"2+{n}", "high", 100, 300, 400) for n in (0, 1))]
    (tmp_path / "jobs").write_text("\n".join([COLUMNS, *rows, ""]))
    report = slurmbed.replay(tmp_path, tmp_path / "jobs", slurm=slurm)
    assert [(job.fate, job.runs) for job in report.jobs[1:]] == [("completed", 1)] * 2
    assert report.jobs[1].start == report.jobs[2].start > report.jobs[0].end
    assert {job.wait for job in report.jobs[1:]} == {report.jobs[1].start - START - 100}
