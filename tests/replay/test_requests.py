"""What a job asks for, from its command line and its totals, and what cannot be known of that."""

import pytest

from slurmbed.model.release import Release
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.requests import for_release
from slurmbed.sites.replay.unknown import unknown_requests
from slurmbed.sites.workload import read_workload
from slurmbed.sites.workload.records import RecordedJob, Submission, Workload
from slurmbed.sites.workload.request import request

JOB = RecordedJob("1", "a", "ann", "", "", "", 0, 0, 0, 60, 1)
ONE = "--nodes=1 --ntasks=1"


def options(line="", asked="cpu=1,node=1", got=None, **cells):
    row = {"SubmitLine": line, "ReqTRES": asked, "AllocTRES": asked if got is None else got}
    return " ".join(request(row | cells).options)


@pytest.mark.parametrize(
    ("line", "asked", "got", "expected"),
    [
        (
            *("sbatch -N2 --ntasks-per-node=2 -c3 --mem-per-cpu=1G x", "cpu=12,mem=12G,node=2"),
            None,
            "--nodes=2 --ntasks=4 --ntasks-per-node=2 --cpus-per-task=3 --mem-per-cpu=1024M",
        ),
        # The script had the rest.
        ("sbatch -n2 x", "cpu=8,node=1", None, "--nodes=1 --ntasks=2 --cpus-per-task=4"),
        (
            *("sbatch -n2 --wrap=true", "cpu=2,mem=2G,node=1", None),
            "--ntasks=2 --mem-per-cpu=1024M",
        ),
        (
            *("sbatch -N1-3 --ntasks-per-node=2 x", "cpu=2,node=1", "cpu=6,node=3"),
            "--nodes=1-3 --ntasks-per-node=2",
        ),
        (
            *("sbatch --exclusive --mem=0 x", "cpu=1,mem=9G,node=1"),
            *("cpu=8,gres/gpu=2,mem=9G,node=1", f"{ONE} --mem=0M --exclusive"),
        ),
        (
            "srun --gres=gpu:a100 true",
            "cpu=1,node=1",
            None,
            f"{ONE} --gres=gpu:a100:1 --no-requeue",
        ),
        ("sbatch -G a100:2 x", "cpu=1,gres/gpu=2,node=1", None, f"{ONE} --gpus=a100:2"),
        (
            *("sbatch -n2 --gpus-per-task=1 --mem-per-gpu=1G x", "cpu=2,gres/gpu=2,mem=2G,node=1"),
            *(None, "--nodes=1 --ntasks=2 --mem-per-gpu=1024M --gpus-per-task=1"),
        ),
        # Only the types are tracked.
        ("", "cpu=1,node=1", "cpu=1,gres/gpu:a100=1,node=1", f"{ONE} --gres=gpu:a100:1"),
        # job_submit.lua or scontrol changed each of these.
        (
            *("sbatch -N4 -n8 --mem=9G --gres=gpu:4 x", "cpu=1,gres/gpu=1,mem=1G,node=1", None),
            f"{ONE} --mem=1024M --gres=gpu:1",
        ),
        (
            *("sbatch --gres=gpu:k80:1 x", "cpu=1,gres/gpu:a100=1,gres/gpu=1,node=1", None),
            f"{ONE} --gres=gpu:a100:1",
        ),
        (
            *(
                "sbatch --nice=5 --switches=1@10 --export=A=b --uid=0 -o /x -w ./f x",
                "cpu=1,node=1",
            ),
            *(None, f"{ONE} --switches=1@10 --nice=5"),
        ),
        ("sbatch --nice=-5 --mem=lots x", "cpu=1,node=1", None, ONE),
        (
            "sbatch -N1 -c4 --gres=gpu:2 x",
            "cpu=4,node=1",
            "",
            f"{ONE} --cpus-per-task=4 --gres=gpu:2",
        ),
    ],
)
def test_the_line_tells_how_the_totals_were_split(line, asked, got, expected):
    assert options(line, asked, got) == expected


@pytest.mark.parametrize(
    ("line", "cells", "added"),
    [
        ("-p a,b", {"Partition": "b"}, "--partition=a,b"),
        ("-p a,b", {"Partition": "c"}, ""),
        ("", {"QOS": "b", "QOSREQ": "a,b", "WCKey": "key"}, "--qos=b,a --wckey=key"),
        ("", {"QOS": "b", "QOSREQ": "b", "WCKey": "*default"}, ""),
        ("-w n1 -x n[2-3]", {"NodeList": "n1"}, "--nodelist=n1 --exclude=n[2-3]"),
        ("-w n1 -x n[2-3]", {"NodeList": "n2"}, ""),
        ("--exclusive", {"Exclusive": "NO", "OverSubscribe": "YES"}, "--oversubscribe"),
        ("", {"Exclusive": "USER", "SegmentSize": "2"}, "--exclusive=user --segment=2"),
        ("-C a&b -L x:2", {}, "--licenses=x:2 --constraint=a&b"),
        ("-C a -L x:2", {"Constraints": "", "Licenses": ""}, ""),
        ("-C a --prefer b", {"Constraints": "b"}, "--constraint=a --prefer=b"),
        ("-t 1-0 --time-min=1:30", {"Timelimit": "00:10:00"}, "--time=1440 --time-min=2"),
        ("-t 1-0", {"Timelimit": "00:10:00"}, "--time=10"),
        ("", {"ReqGRES": "gpu:2"}, "--gres=gpu:2"),
        ("", {"ReqGRES": "PER_JOB:gpu:k80:2 PER_NODE:tmp:3"}, "--gres=gpu:k80:2,tmp:3"),
        ("", {"ReqGRES": "PER_TASK:gpu:1", "AllocGRES": "7696487:2"}, "--gres=gpu:2"),
        ("", {"ReqGRES": "NONE"}, ""),
        ("", {"AllocTRES": "cpu=1,gres/gpu=2,mem=1G,node=1"}, "--mem=1024M --gres=gpu:2"),
        ("", {"ReqMem": "2147484648Mn"}, "--mem-per-cpu=1000M"),
        ("", {"ReqMem": "9Gn", "AllocTRES": "cpu=1,mem=1G,node=1"}, "--mem=1024M"),
    ],
)
def test_other_columns_add_to_the_line_or_overrule_it(line, cells, added):
    assert options(f"sbatch {line} x", **cells) == f"{ONE} {added}".strip()


@pytest.mark.parametrize(
    ("cells", "untold"),
    [
        ({}, {"gres", "tres", "constraints"}),
        ({"ReqGRES": "", "Constraints": ""}, set()),
        ({"AllocTRES": "cpu=1", "Constraints": ""}, {"gres", "types"}),
        ({"ReqTRES": "cpu=1", "SubmitLine": "sbatch -C a x"}, {"gres"}),
        ({"SubmitLine": "sbatch -G1 x"}, {"constraints"}),
        ({"SubmitLine": "sbatch --gres=tmp:1 -C a x"}, {"gres", "tres"}),
        ({"SubmitLine": "srun --pty bash -l"}, set()),
        ({"SubmitLine": "sbatch --wrap=true -C a"}, {"gres", "tres", "constraints"}),
    ],
)
def test_a_script_may_have_asked_for_what_no_column_tells(cells, untold):
    assert request({"NCPUS": "1", **cells}).untold == untold


def test_the_queue_tells_what_the_script_of_a_waiting_job_asked_for(tmp_path):
    (tmp_path / "jobs.txt").write_text(
        "JobID|User|Partition|State|Submit|Elapsed|ReqTRES|SubmitLine\n"
        "7|ann|a,b|PENDING|1000|00:00:00|cpu=4,node=1|sbatch --partition=a,b --nice=3\n"
    )
    queue = (
        "JobId=7 JobName=x\n   UserId=ann(5) JobState=PENDING\n   Partition=a,b\n"
        "   NumNodes=1-1 NumCPUs=4 NumTasks=2 CPUs/Task=2\n   TresPerNode=gres/gpu:a100:2\n"
    )
    (call,) = read_workload(tmp_path / "jobs.txt", queue=queue).submissions
    assert " ".join(*call.components) == (
        "--partition=a,b --nodes=1 --ntasks=2 --cpus-per-task=2 --gres=gpu:a100:2 --nice=3"
    )
    assert not call.jobs[0].untold


@pytest.mark.parametrize(
    ("release", "qos_known", "kept"),
    [
        ("22.05", True, ("--qos=b", "--nice")),
        ("24.11", False, ("--qos=b", "--segment=2", "--exclusive=topo", "--nice")),
        ("24.11", True, ("--qos=b,a", "--segment=2", "--exclusive=topo", "--nice")),
    ],
)
def test_an_option_that_a_release_lacks_is_left_out(release, qos_known, kept):
    given = Submission((("--qos=b,a", "--segment=2", "--exclusive=topo", "--nice"),), (JOB,))
    found = for_release(Workload("", (given,)), Release.parse(release), qos_known=qos_known)
    assert found.submissions[0].components == (kept,)


NODES = {
    "g1": {"Gres": "gpu:a100:2(S:0),tmp:9", "AvailableFeatures": "ib"},
    "g2": {"Gres": "gpu:v100:2", "AvailableFeatures": "ib"},
    "c1": {"AvailableFeatures": "ib,big"},
    "c2": {"AvailableFeatures": "ib"},
    "c3": {},
}
MEMBERS = {"gpu": ["g1", "g2"], "mix": ["g2", "c1"], "big": ["c1"], "cpu": ["c2", "c3"]}
JOINED = ("big", "gpu", "mix")


def unknown(untold, where="gpu", tracked="cpu,mem", tres="cpu=1"):
    jobs = [JOB._replace(partition=name) for name in MEMBERS]
    jobs.append(JOB._replace(partition=where, untold=frozenset(untold), tres=tres))
    state = SiteState({"AccountingStorageTRES": tracked}, NODES, {}, {}, {}, {}, {})
    found, notes = unknown_requests(jobs, {}, state, MEMBERS)
    return [(part.kind, part.names, part.partitions) for part in found], notes


def test_gpus_that_are_not_tracked_are_unknown_wherever_nodes_are_shared():
    found, (note,) = unknown(["gres"])
    assert found == [("gres", ("gpu",), JOINED)]
    assert "tmp" in note
    assert unknown(["gres", "tres"], tracked="gres/gpu")[0] == found
    assert unknown(["gres"], tracked="gres/gpu,gres/tmp") == ([], [])
    assert unknown(["gres"], where="cpu") == unknown([]) == ([], [])


def test_types_are_unknown_only_where_a_job_had_a_choice():
    types = [("gres types", ("gpu:a100", "gpu:v100"), JOINED)]
    both = "gres/gpu:a100,gres/gpu:v100"
    assert unknown(["gres"], tres="gres/gpu=1")[0] == types
    assert unknown(["gres", "types"], tres="gres/gpu=1", tracked=both)[0] == types
    assert unknown(["gres"], tres="gres/gpu=1", tracked=both)[0] == []
    assert unknown(["gres"], tres="gres/gpu=1", where="mix")[0] == []


def test_constraints_are_unknown_only_among_nodes_that_differ():
    assert unknown(["constraints"], where="cpu")[0] == [("constraints", ("ib",), ("cpu",))]
    assert unknown(["constraints"], where="gpu")[0] == []
