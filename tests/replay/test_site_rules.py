"""A captured site's rules bind in a replay. Each partition tells its own story."""

import pytest
from by_hand import HEAD, START, late
from made_capture import DAY, event, ran, reserved, shown, write_capture

import slurmbed

CONF = f"""{HEAD}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=associations,safe,qos
Licenses=solver:1
PriorityType=priority/multifactor
PriorityWeightFairshare=10000
PriorityDecayHalfLife=7-0
NodeName=course1,drain1,daily1,moved[1-2],ahead1,down[1-2],share1,budget1,closed1 CPUs=1
NodeName=carried[1-4],magnet[1-2],float1,nightly1,poor1 CPUs=1
NodeName=names[1-8],misc[1-2] CPUs=1
NodeName=brief1 CPUs=1
PartitionName=brief Nodes=brief1 MaxTime=10
NodeName=cores1 CPUs=4
PartitionName=cores Nodes=cores1
PartitionName=course Nodes=course1
PartitionName=drain Nodes=drain1
PartitionName=daily Nodes=daily1
PartitionName=moved Nodes=moved[1-2]
PartitionName=ahead Nodes=ahead1
PartitionName=down Nodes=down[1-2]
PartitionName=share Nodes=share1
PartitionName=budget Nodes=budget1
PartitionName=carried Nodes=carried[1-4]
PartitionName=magnet Nodes=magnet[1-2]
PartitionName=float Nodes=float1
PartitionName=nightly Nodes=nightly1
PartitionName=poor Nodes=poor1
PartitionName=names Nodes=names[1-8]
PartitionName=closed Nodes=closed1 AllowGroups=chem
PartitionName=misc Nodes=misc[1-2] Default=YES
"""
ODD_USERS = ("1234567", "Ann@ad.example.org", r"AD\bob")
ACCOUNTS = """Cluster - 'site':QOS='normal'
Parent - 'root'
Account - 'lab'
Account - 'snic/5:a b':QOS='normal,lcls:hi 1'
Account - 'poor':GrpTRESMins=cpu=1000
Parent - 'lab'
User - 'ann':DefaultAccount='lab'
User - 'heavy':DefaultAccount='lab'
User - 'light':DefaultAccount='lab'
Parent - 'poor'
User - 'pat':DefaultAccount='poor'
Parent - 'snic/5:a b'
""" + "".join(f"User - '{user}':DefaultAccount='snic/5:a b':MaxJobs=1\n" for user in ODD_USERS)
POOR = "poor||||54000|0|cpu=900", "poor|pat|||54000|0|cpu=900"
ODD = {"account": "snic/5:a b", "qos": "lcls:hi 1", "partition": "names"}
JOBS = [
    # The first ran into the reservation, which so was made later, and held back the second.
    ran(1, 0, 300, limit=60, partition="course", on="course1"),
    ran(2, 400, 100, start=2000, limit=60, partition="course", on="course1"),
    ran(3, 500, 200, start=1000, partition="course", on="course1", reservation="course"),
    # The drain was recorded when the first had ended.
    ran(10, 0, 500, partition="drain", on="drain1"),
    ran(11, 100, 100, start=1500, partition="drain", on="drain1"),
    # Its second time came late, and its third was deleted.
    ran(20, 1500, 100, start=4800, partition="daily", on="daily1", reservation="hourly"),
    ran(21, 4700, 100, start=5200, limit=120, partition="daily", on="daily1"),
    ran(30, 0, 100, start=1000, partition="moved", on="moved1", reservation="moved", limit=10),
    ran(31, 1100, 100, start=2000, nodes=2, partition="moved", on="moved[1-2]"),
    ran(32, 1600, 100, partition="moved", on="moved2", reservation="moved"),
    ran(50, 0, 1000, nodes=2, partition="down"),
    ran(60, 0, 600, partition="share"),
    ran(61, 100, 600, start=1200, user="heavy", partition="share"),
    ran(62, 200, 600, start=600, user="light", partition="share"),
    *(ran(70 + n, 0, 600, user=user, **ODD) for n, user in enumerate(ODD_USERS)),
    *(ran(75 + n, 10, 60, start=600, user=user, **ODD) for n, user in enumerate(ODD_USERS)),
    ran(79, 0, 60, user="New", account="Made/1:a b", qos="Gone:1 a", partition="names"),
    ran(80, 0, 500, licenses="ansys@flex:5"),
    ran(81, 10, 100, start=500, licenses="ansys@flex"),
    ran(82, 20, 100, licenses="lost@flex", qos="retired"),
    ran(90, 0, 100, partition="closed"),
    ran(100, 0, 900, partition="cores", tres="cpu=2,node=1", on="cores1"),
    ran(101, 200, 100, start=900, partition="cores", on="cores1"),
    ran(102, 300, 100, partition="cores", on="cores1", reservation="half"),
    ran(110, 0, 100, partition="budget", reservation="unmade"),
    # At the start, these ran in a reservation, into one, and on a node that was draining.
    ran(120, -500, 1000, partition="carried", on="carried1", reservation="active"),
    ran(121, -500, 1100, partition="carried", on="carried2", limit=60),
    ran(122, -500, 1200, partition="carried", on="carried3"),
    ran(123, -400, 100, start=900, partition="carried", on="carried3"),
    ran(124, -400, 100, start=500, partition="carried", on="carried1", reservation="active"),
    # sacct shows no reservation for a job that was submitted before it began.
    ran(130, 100, 100, start=500, partition="magnet", on="magnet1"),
    ran(131, 0, 2000, partition="magnet", on="magnet2"),
    ran(132, 700, 100, start=2000, partition="magnet", on="magnet2"),
    ran(140, 0, 100, start=DAY - 100, partition="float", limit=61),
    ran(141, 10, 100, partition="float"),
    ran(150, 0, 100, start=3000, licenses="solver"),
    ran(160, 0, 100, start=DAY - 100, partition="ahead", limit=1500),
    ran(170, 100, 100, start=2000, partition="nightly", on="nightly1", limit=60),
    ran(171, 3000, 100, start=DAY - 100, partition="nightly", limit=1440),
    ran(180, 0, 60, start=DAY - 100, user="pat", account="poor", partition="poor", limit=50),
    ran(181, 10, 60, user="pat", account="poor", partition="poor"),
    ran(190, 0, 3000, partition="brief"),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory, slurm):
    capture = write_capture(
        tmp_path_factory.mktemp("rules"),
        CONF,
        accounts_cfg=ACCOUNTS,
        qos_txt="Name|Priority\nnormal|0\nlcls:hi 1|5\n",
        config_txt="PriorityDecayHalfLife = 7-00:00:00\n",
        nodes_txt="NodeName=cores1\n   CPUTot=4\n",
        partitions_txt="PartitionName=brief\n   MaxTime=00:10:00\n",
        jobs_txt=JOBS,
        usage_txt=["lab||||900000|0|", "lab|heavy|||800000|0|", *POOR],
        resources_txt=["ansys|flex|License|10|50|flexlm|site|50"],
        groups_txt=["chem|3000|ann"],
        users_txt=["ann|2001|2001"],
        events_txt=[
            event("drain1", 500, 1500, "DRAIN"),
            event("down2", 400, 800, "DOWN*"),
            event("share1", -500, 5000, "IDLE~"),
            event("carried3", 700, 900, "DRAIN"),
            event("gone1", 100, 200, "DOWN"),
        ],
        past_reservations_txt=[
            reserved("active", 1, -900, 3000, "carried1"),
            reserved("over", 1, -100, 3000, "carried[2,4]", "MAINT,IGNORE_JOBS"),
            reserved("magnet", 1, 500, 2500, "magnet1", "MAGNETIC"),
            reserved("tokens", 1, -100, 3000, "", "ANY_NODES", "license/solver=1"),
            reserved("nightly", 1, 1000, 2000, "nightly1", "DAILY"),
            reserved("moved", 1, 1000, 1500, "moved1"),
            reserved("moved", 1, 1500, 2000, "moved2"),
            reserved("half", 2, 0, 2000, "cores1", tres="cpu=2"),
            reserved("unmade", 3, 0, 2000, "budget1", "NO_SUCH_FLAG"),
            reserved("hourly", 4, 1000, 1300, "daily1", "HOURLY,SPEC_NODES"),
            reserved("course", 5, 1000, 2000, "course1"),
            reserved("hourly", 6, 4800, 5200, "daily1", "HOURLY,SPEC_NODES"),
        ],
        reservations_txt=[
            shown("maintenance", DAY + 600, DAY + 900, "ahead1", "MAINT"),
            shown("short", DAY + 3600, 2 * DAY, "float1", "TIME_FLOAT"),
            shown("nightly", DAY + 1000, DAY + 2000, "nightly1", "DAILY"),
        ],
    )
    return slurmbed.replay(capture, slurm=slurm)


def fates(report, *ids):
    return [job.fate for job in report.jobs if int(job.id) in ids]


def test_reservations_hold_others_back_and_let_their_own_jobs_in(report):
    assert not late(report, {1: 0, 2: 2000, 3: 1000})
    assert not late(report, {100: 0, 101: 900, 102: 300})


def test_reservations_recur_and_change_as_they_did(report):
    assert not late(report, {20: 4800, 21: 5200, 30: 1000, 31: 2000, 32: 1600})


def test_reservations_of_licenses_and_those_to_come_hold_jobs_back(report):
    assert not late(report, {150: 3000, 160: DAY + 900, 141: 10, 170: 2000})
    assert fates(report, 140, 171) == ["never started"] * 2


def test_a_magnetic_reservation_draws_in_the_jobs_of_its_users(report):
    assert not late(report, {130: 500, 132: 700})


def test_jobs_that_ran_at_the_start_keep_their_nodes(report):
    assert not late(report, {123: 900, 124: 500})
    assert not [note for note in report.notes if "when the period began" in note]


def test_a_budget_starts_as_far_used_as_it_was(report):
    assert not late(report, {181: 10})
    # 992 minutes must decay to 950, which leaves room for its limit.
    assert next(job.wait for job in report.jobs if job.id == "180") == pytest.approx(38500, abs=900)


def test_jobs_run_without_a_reservation_that_slurm_refuses(report):
    assert not late(report, {110: 0})
    assert [note for note in report.notes if "reservation" in note and "unmade" in note]
    assert not [note for note in report.notes if "a change to" in note and "unmade" not in note]


def test_a_drained_node_keeps_its_job_and_a_failed_one_loses_it(report):
    assert not late(report, {10: 0, 11: 1500})
    requeued = next(job for job in report.jobs if job.id == "50")
    assert (requeued.runs, requeued.fate) == (2, "completed")
    assert 1800 <= requeued.end - START <= 1800 + report.site.interval


def test_fair_share_starts_from_the_captured_usage(report):
    assert not late(report, {62: 600})


def test_a_job_keeps_a_limit_that_an_operator_raised(report):
    assert not late(report, {190: 0})
    assert fates(report, 190) == ["completed"]


def test_odd_names_keep_their_limits(report):
    assert not late(report, {70: 0, 71: 0, 72: 0, 75: 600, 76: 600, 77: 600, 79: 0})


def test_remote_licenses_and_groups_apply(report):
    assert not late(report, {80: 0, 81: 500, 82: 20, 90: 0})
