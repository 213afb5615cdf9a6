"""Reading sacct's output. The rows have the forms that Slurm 24.11 prints."""

import gzip
import re

import pytest

from slurmbed import SpecError
from slurmbed.sites.workload import lines, read_workload
from slurmbed.sites.workload.columns import COMMAND
from slurmbed.sites.workload.records import RecordedJob

T = 1_767_225_600
COLUMNS = re.sub(r"\$\(.*\)", "Licenses,", COMMAND).split()[-1].split(",")
ONE_CPU = "billing=1,cpu=1,mem=500M,node=1"
ROW = dict.fromkeys(COLUMNS, "") | {
    **{"JobID": 1, "JobName": "a", "User": "ann", "Account": "lab", "Partition": "cpu"},
    **{"QOS": "normal", "State": "COMPLETED", "Submit": T, "Eligible": T, "Start": T + 5},
    **{"End": T + 65, "Elapsed": "00:01:00", "Suspended": "00:00:00", "Timelimit": "01:00:00"},
    **{"ReqTRES": ONE_CPU, "AllocTRES": ONE_CPU},
}
UNSTARTED = {"Start": "None", "Elapsed": "00:00:00", "AllocTRES": ""}
RUNNING = {"State": "RUNNING", "End": "Unknown"}


def export(*rows, columns=None, without=()):
    columns = columns or [name for name in ROW | rows[0] if name not in without]
    lines = [columns, *([str((ROW | row)[name]) for name in columns] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


@pytest.fixture
def read(tmp_path):
    def read(content, *period, **options):
        path = tmp_path / "jobs.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_workload(path, *period, **options)

    return read


def test_a_row_is_a_job_and_a_request(read):
    found = read(export({"Eligible": T + 2}))
    job = RecordedJob("1", "a", "ann", "lab", "cpu", "normal", T, T + 2, T + 5, 60, 1, tres=ONE_CPU)
    assert found.jobs == [job._replace(untold={"gres"})]
    assert " ".join(*found.submissions[0].components) == (
        "--job-name=a --partition=cpu --account=lab --qos=normal "
        "--nodes=1 --ntasks=1 --mem=500M --time=60"
    )
    assert (found.left_out, found.notes) == ({}, ())


TWO = [{"JobName": "x|y", "Constraints": "ib|opa"}, {"JobID": 2, "JobName": "two\nlines"}]
CLEAN = export(*TWO)
ISO = {"Submit": "2026-01-01T00:00:00", "Start": "2026-01-01T02:00:05+0200"}
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "upper case": CLEAN.replace("|".join(COLUMNS), "|".join(COLUMNS).upper()),
    "blank rows": f"\n\nsacct: warning: slow\n{CLEAN}\n|||\n  \n",
    "gzip": gzip.compress(CLEAN.encode()),
    "joined gzip": gzip.compress(export(TWO[0]).encode()) + gzip.compress(export(TWO[1]).encode()),
    "no last line end": CLEAN.rstrip(),
    "-p": CLEAN.replace("\n", "|\n").replace("two|\n", "two\n"),
    "reversed": export(*TWO, columns=COLUMNS[::-1]),
    "name last": export(*TWO, columns=[COLUMNS[0], *COLUMNS[:1:-1], "JobName"]),
    "joined": export(TWO[1]) + "\ufeff" + export(TWO[0], columns=COLUMNS[::-1]),
    "twice": CLEAN + CLEAN,
    "steps": export(*TWO, {"JobID": "2.batch", "User": ""}, {"JobID": "2.0", "Submit": ""}),
    "iso": export(*(row | ISO for row in TWO)),
    "no elapsed": export(*TWO, without=["Elapsed"]),
    "every column": export(
        *(row | {"Comment": "a|b", "WorkDir": "/", "SubmitLine": "a\nb"} for row in TWO),
        columns=["Comment", "Submit", "JobID", "JobName", "State", "SubmitLine"]
        + [name for name in COLUMNS[3:-1] if name != "Submit"]
        + ["WorkDir"],
    ),
    "raw": export(
        *(row | {"JobIDRaw": row.get("JobID", 1), "ElapsedRaw": 60} for row in TWO),
        columns=["JobIDRaw", *(each.replace("Elapsed", "ElapsedRaw") for each in COLUMNS[1:])],
    ),
    "more texts": export(
        TWO[0] | {"SubmitLine": "sbatch --wrap=a | ls -C\nc | d\n\n2"},
        columns=COLUMNS,
    )
    + export(TWO[1]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, form):
    clean = read(CLEAN)
    assert [job.name for job in clean.jobs] == ["x|y", "two\nlines"]
    assert "--constraint=ib|opa" in clean.submissions[0].components[0]
    assert read(SAVED[form]).submissions == clean.submissions


ANY = "--ntasks-per-core=65535"


# What the user typed, ReqTRES, AllocTRES, and the options that get the same.
@pytest.mark.parametrize(
    ("typed", "asked", "got", "options"),
    [
        ("-N3 -n11 --mem=3000", "cpu=11,mem=9000M,node=3", "", "-N=3 -n=11 --mem=3000M"),
        (
            "-N3 -n10 --mem-per-cpu=1000",
            *("cpu=10,mem=10000M,node=3", "", f"-N=3 -n=10 {ANY} --mem-per-cpu=1000M"),
        ),
        (
            "-n20",
            *("cpu=20,mem=10000M,node=1", "cpu=20,mem=10000M,node=3"),
            f"-n=20 {ANY} --mem-per-cpu=500M",
        ),
        (
            "-n21 --mem=1G --gres=gpu:1",
            *("cpu=21,gres/gpu=1,mem=1G,node=1", "cpu=21,gres/gpu=3,mem=3G,node=3"),
            "-n=21 --mem=1024M --gres=gpu:1",
        ),
        ("-N2-4 -n3", "cpu=3,node=2", "cpu=3,node=3", "-N=2-3 -n=3"),
        (
            "-N2 --exclusive",
            *("cpu=2,mem=1000M,node=2", "cpu=16,gres/gpu=8,mem=8000M,node=2"),
            "-N=2 -n=8 -c=2 --mem=4000M",
        ),
        ("-N2 --exclusive, on 7 CPUs", "cpu=2,node=2", "cpu=14,node=2", "-N=2 -n=14"),
        ("-c4 --mem=1.5G", "cpu=4,mem=1.50G,node=1", "", "-N=1 -n=1 -c=4 --mem=1536M"),
        (
            "-N2 --gres=gpu:2",
            *("cpu=2,gres/gpu=4,node=2", "cpu=2,gres/gpu:a100=4,gres/gpu=4,node=2"),
            "-N=2 -n=2 --gres=gpu:2",
        ),
        (
            "-N2 --gpus=a100:5 --gres=tmp:1K",
            *("cpu=2,gres/gpu:a100=5,gres/gpu=5,gres/tmp=2K,node=2", ""),
            "-N=2 -n=2 --gpus=a100:5 --gres=tmp:1024",
        ),
        (
            "-L matlab:2",
            "cpu=1,gres/gpumem=1G,license/matlab=2,node=1",
            "",
            "-N=1 -n=1 --licenses=matlab:2",
        ),
    ],
)
def test_a_request_gets_what_the_job_had(read, typed, asked, got, options):
    found = read(export({"ReqTRES": asked, "AllocTRES": got or asked}))
    for short, long in {"-N=": "--nodes=", "-n=": "--ntasks=", "-c=": "--cpus-per-task="}.items():
        options = options.replace(short, long)
    sent = found.submissions[0].components[0][4:]
    assert [each for each in sent if each != "--time=60"] == options.split()


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ({"NCPUS": 3, "NNodes": 3, "ReqMem": "2Gn"}, "--nodes=3 --ntasks=3 --mem=2048M"),
        ({"AllocCPUS": 3, "ReqMem": "500Mc"}, "--ntasks=3 --mem-per-cpu=500M"),
        ({"NCPUS": 3, "NNodes": 3, "ReqMem": "6G"}, "--nodes=3 --ntasks=3 --mem=2048M"),
        ({"ReqCPUS": "1.50K", "NNodes": "1.50K", "ReqMem": "0n"}, "--nodes=1536 --ntasks=1536"),
        ({"ReqCPUS": 3, "ReqNodes": 3, "NCPUS": 4}, "--nodes=3 --ntasks=4"),
        ({"ReqCPUS": 99, "ReqNodes": 1, "ReqMem": "0?"}, "--ntasks=99"),
        (
            {"AllocTRES": "cpu=1,gres/gpu:a100=1,gres/gpu=1,node=1"},
            "--nodes=1 --ntasks=1 --gres=gpu:1",
        ),
        ({"NCPUS": 3, "Timelimit": "1-02:03:00"}, "--ntasks=3 --time=1563"),
        ({"NCPUS": 3, "Timelimit": "05:30"}, "--ntasks=3 --time=6"),
        ({"NCPUS": 3, "TimelimitRaw": 90}, "--ntasks=3 --time=90"),
        ({"NCPUS": 3, "Timelimit": "UNLIMITED"}, "--ntasks=3 --time=UNLIMITED"),
        ({"NCPUS": 3, "Timelimit": "365-00:00:00"}, "--ntasks=3 --time=UNLIMITED"),
        ({"NCPUS": 3, "TimelimitRaw": "Partition_Limit"}, "--ntasks=3"),
        ({"NCPUS": 3, "Licenses": "a:2,b"}, "--ntasks=3 --licenses=a:2,b"),
    ],
)
def test_other_columns_make_a_request(read, cells, options):
    found = read(export(cells, columns=["JobID", "Submit", "Elapsed", *cells]))
    assert found.submissions[0].components == (tuple(options.split()),)


def test_a_job_that_never_started_waits_until_it_was_withdrawn(read):
    pending = {"State": "PENDING", **UNSTARTED, "Start": "Unknown", "End": "Unknown"}
    found = read(
        export(
            {"State": "CANCELLED by 1001"},
            {"JobID": 2, "Elapsed": "00:00:00", "End": T + 5},
            {"JobID": 3, "State": "CANCELLED by 1001", **UNSTARTED, "End": T + 30},
            {"JobID": 4, "State": "CANCELLED+", **UNSTARTED, "Start": T + 40, "End": T + 40},
            {"JobID": 5, **pending},
            {"JobID": 6, **pending, "Eligible": "Unknown"},
            {"JobID": 7, **pending, "Eligible": 7_000_000_000},
            {"JobID": 8, "State": "DEADLINE", **UNSTARTED, "End": T + 50},
            {"JobID": 9, "State": "CANCELLED", **UNSTARTED, "End": T + 9, "Eligible": "None"},
        )
    )
    assert [(job.start, job.duration, job.withdrawn) for job in found.jobs[:2]] == [
        (T + 5, 60, None),
        (T + 5, 0, None),
    ]
    assert [(job.start, job.eligible - T, job.withdrawn - T) for job in found.jobs[2:]] == [
        *((None, 0, 30), (None, 0, 40), (None, 0, 65), (None, 65, 65), (None, 65, 65)),
        *((None, 0, 50), (None, 9, 9)),
    ]
    assert [call.jobs[0].id for call in found.submissions if call.held] == ["6", "7", "9"]
    assert (found.period, found.left_out) == ((T, T + 65), {})


@pytest.mark.parametrize(("without", "duration"), [([], 40), (["Elapsed"], 60)])
def test_a_running_job_runs_for_its_time_so_far(read, without, duration):
    found = read(export({**RUNNING, "Elapsed": "00:00:40"}, {"JobID": 2}, without=without))
    assert found.jobs[0].duration == duration
    assert found.notes[0].startswith("1 job had not ended")


@pytest.mark.parametrize("without", [[], ["Elapsed"]])
def test_a_suspended_job_did_not_run_meanwhile(read, without):
    (job,) = read(export({"Suspended": "00:00:20", "Elapsed": "00:00:40"}, without=without)).jobs
    assert (job.duration, job.suspended) == (40, 20)


def test_alike_tasks_go_together_and_keep_their_indices(read):
    rows = [{"JobID": f"9_{task}"} for task in (1000, 2, 10)]
    rows += [{"JobID": "9_3", "Eligible": T + 1}, {"JobID": "9_4", "Timelimit": "02:00:00"}]
    found = read(export({"JobID": "10_1"}, *rows))
    tasks = [[job.task for job in each.jobs] for each in found.submissions]
    assert tasks == [[2, 10, 1000], [3], [4], [1]]


def test_a_het_job_is_one_submission(read):
    second = {"JobID": "7+1", "Submit": T + 1, "Eligible": T + 1, "Timelimit": "00:02:00"}
    (het,) = read(export(second, {"JobID": "7+0"})).submissions
    assert [(job.id, job.submit, job.eligible) for job in het.jobs] == [
        ("7+0", T, T + 1),
        ("7+1", T, T + 1),
    ]
    assert [options[-1] for options in het.components] == ["--time=60", "--time=2"]


def later(seconds, **cells):
    times = ("Submit", "Eligible", "Start", "End")
    return {name: ROW[name] + seconds for name in times} | cells


def test_overlapping_exports_keep_the_last_word_on_a_job(read):
    found = read(export({}) + export({**RUNNING, "Elapsed": "00:00:10"}))
    assert [job.duration for job in found.jobs] == [60]
    assert (found.left_out, found.notes) == ({"repeats another row": 1}, ())


@pytest.mark.parametrize("state", ["PREEMPTED", "NODE_FAIL"])
def test_a_run_that_the_replay_ends_by_itself_is_an_earlier_one(read, state):
    rows = later(65, Elapsed="00:03:00"), {"State": state, "Eligible": T + 1}
    (call,) = read(export(*rows), outages_known=True).submissions
    (job,) = call.jobs
    assert (job.submit, job.eligible, job.start, job.duration) == (T, T + 65, T + 70, 180)
    assert (call.begin, job.earlier) == (T + 1, ((T + 1, T + 5, T + 65, job.nodes),))


@pytest.mark.parametrize("state", ["REQUEUED", "NODE_FAIL"])
def test_any_other_run_is_a_job_with_a_wait_of_its_own(read, state):
    first, second = read(export({"State": state}, later(9000, Submit=T + 65))).submissions
    assert [(job.id, job.start - job.eligible) for job in first.jobs + second.jobs] == [
        ("1", 5),
        ("1@2", 5),
    ]
    assert (second.begin, second.after) == (T + 9000, (("afterany", "1", 0),))


def test_a_resized_job_runs_for_all_of_its_time(read):
    (job,) = read(export({"State": "RESIZING"}, later(65))).jobs
    assert (job.start, job.duration) == (T + 5, 120)


def test_an_id_that_is_used_again_is_another_job(read):
    found = read(export({}, later(9000), later(9000, User="bob")))
    assert [job.id for job in found.jobs] == ["1", "1@2", "1@3"]


def test_users_get_safe_and_distinct_names(read):
    users = ["root", "a b", "a:b", "u_a_b", "1001", "", "A@ad.org", "-rf"]
    found = read(export(*({"JobID": n, "User": user} for n, user in enumerate(users, 1))))
    assert [job.user for job in found.jobs] == [
        *("root", "u_a_b_2", "u_a_b_3", "u_a_b", "1001", "u_unknown", "A@ad.org", "u_-rf")
    ]
    assert "'a b' is u_a_b_2" in found.notes[0]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (export(ISO), "read as UTC"),
        (export({"AllocTRES": "cpu=8,node=1"}), "1 job got more CPUs"),
        (export({"Start": T - 3000}), "1 job started before being submitted"),
        (export({}, without=["Eligible"]), "no column Eligible"),
        (export({"ReqTRES": "cpu=9,node=1"}, without=["AllocTRES"]), "one node or any number"),
    ],
)
def test_what_is_assumed_is_noted(read, content, note):
    (only,) = read(content).notes
    assert note in only


REFUSED = {
    "is empty": "\n",
    "damaged or cut short: Compressed file ended": gzip.compress(CLEAN.encode())[:-20],
    "damaged or cut short: CRC": gzip.compress(CLEAN.encode())[:-8] + bytes(8),
    "no job to replay. Rows left out: a job's step (1)": export({"JobID": "1.0"}),
    "the file is not UTF-8": CLEAN.encode("utf-16"),
    ":1: there is no column Submit. Write the file with: SLURM": export({}, without=["Submit"]),
    ":1: there is no column Elapsed": export({}, without=["Elapsed", "End"]),
    ":1: there is no column ReqTRES": export({}, without=["ReqTRES", "AllocTRES"]),
    ":1: this is sacct's output in fixed widths": "JobID    JobName  Partition\n----- ---- ----\n",
    ":1: its columns are parted by ','": export({}).replace("|", ","),
    "leave out -n": export({}).partition("\n")[2],
    ":3: the header has 24 columns, this row 2": export({}) + "2|na\n" + export({}),
    ":2: the header has 24 columns, this row 5024": export({"JobName": "|" * 5000}),
    ":2: JobID is 'x1'": export({"JobID": "x1"}),
    ":2: Submit is '01/02/26'": export({"Submit": "01/02/26"}),
    ":2: Start is '2026-13-01T00:00:00'": export({"Start": "2026-13-01T00:00:00"}),
    ":2: End is '1767225600000'": export({"End": T * 1000}),
    ":2: Elapsed is '60'": export({"Elapsed": 60}),
    ":2: mem in ReqTRES is '1Q'": export({"ReqTRES": "cpu=1,mem=1Q"}),
    ":3: the file has jobs of the clusters 'a' and 'b'": export({"Cluster": "a"}, {"Cluster": "b"}),
    ":2: a job in the Standard Workload Format has 18 fields, this one 3": "; x\n1 2 3\n",
    ":2: field 18 is 'nan'": "; x\n" + "1 " * 17 + "nan",
    ":2: an earlier job has the number 1": "1 " * 18 + "\n1 2 " + "1 " * 16,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_the_cause(read, message):
    with pytest.raises(SpecError) as refusal:
        read(REFUSED[message])
    assert message in str(refusal.value)
    assert "jobs.txt" in str(refusal.value)


def test_a_missing_or_huge_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(SpecError, match="No such file"):
        read_workload(tmp_path / "none")
    with pytest.raises(SpecError, match="at most 2,000,000 lines"):
        read(CLEAN + "\n" * 2_000_000)
    monkeypatch.setattr(lines, "MOST_BYTES", len(CLEAN) - 1)
    for content in (CLEAN, gzip.compress(CLEAN.encode())):
        with pytest.raises(SpecError, match="too large"):
            read(content)


ODD = {
    "ran on another cluster": {"State": "REVOKED"},
    "has no CPU": {"State": "CANCELLED", **UNSTARTED, "ReqTRES": ""},
    "has no Submit": {"Submit": "Unknown"},
    "ended before it started": {"End": T, "Elapsed": "INVALID"},
    "more than ten years": {"Elapsed": "20454-00:00:00"},
    "after the year 2100": {"End": 2**32 - 3},
    "control character": {"Account": "a\x1b"},
    "runaway": {**RUNNING, "Elapsed": "400-00:00:00"},
    "not like 4-9": {"JobID": "2_[0x1F]", "State": "PENDING", **UNSTARTED},
}


@pytest.mark.parametrize("reason", ODD)
def test_a_row_that_cannot_be_replayed_is_counted(read, reason):
    found = read(export({}, {"JobID": 2} | ODD[reason]))
    ((why, count),) = found.left_out.items()
    assert (reason in why, count, len(found.jobs)) == (True, 1, 1)


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        ({"Account": "smith lab"}, "--account=smith lab"),
        ({"Account": "snic2022/5-12"}, "--account=snic2022/5-12"),
        ({"Account": "økonomi"}, "--account=økonomi"),
        ({"QOS": "lcls:hi"}, "--qos=lcls:hi"),
        ({"Partition": "gpu+"}, "--partition=gpu+"),
        ({"Timelimit": "4166-15:00:00"}, "--time=UNLIMITED"),
        ({"Timelimit": "2982616-04:13:00"}, "--time=UNLIMITED"),
        ({"Elapsed": "INVALID"}, "--time=60"),
        ({"Constraints": "a|b", "Licenses": "c|d", "JobName": "e|\nf"}, "--licenses=c|d"),
    ],
)
def test_an_odd_row_is_a_job(read, cells, option):
    (call,) = read(export(cells)).submissions
    assert option in call.components[0]
    assert call.jobs[0].duration == 60


def test_a_row_tells_where_and_how_a_job_ran(read):
    cells = {"Group": "staff", "NodeList": "n[1-2]", "Reservation": "class"}
    (job,) = read(export(cells | {"Flags": "SchedBackfill,StartReceived"})).jobs
    assert (job.group, job.nodes, job.reservation, job.scheduler) == (*cells.values(), "backfill")


def test_the_standard_workload_format(read):
    found = read(
        f"""; UnixStartTime: {T}
        2 10 -1 50.4 -1 -1 -1 8 -1   -1 0 -1 1 -1 1 1 -1 -1
        1  0  5  100  4 -1 -1 3 61 2049 1  7 1 -1 1 1 -1 -1
        1  0  5   40  4 -1 -1 3 61 2049 2  7 1 -1 1 1 -1 -1
        3 20  9   -1 -1 -1 -1 2 60   -1 5  7 1 -1 1 1 -1 -1
        4 20  9   -1  2 -1 -1 2 60   -1 1  7 1 -1 1 1 -1 -1
        5 20  9   10 -1 -1 -1 -1 60  -1 1  7 1 -1 1 1 -1 -1
        6 30 99   10  1 -1 -1 -1 60  -1 2  7 1 -1 1 1  1 15
        6 30  9   20  1 -1 -1 -1 60  -1 3  7 1 -1 1 1  1 15
        """
    )
    assert {job.untold for job in found.jobs} == {frozenset(["gres", "tres", "constraints"])}
    assert [job._replace(untold=frozenset()) for job in found.jobs] == [
        RecordedJob("1", "", "u7", "", "", "", T, T, T + 5, 100, 4),
        RecordedJob("2", "", "u_unknown", "", "", "", T + 10, T + 10, None, 50, 8),
        RecordedJob("3", "", "u7", "", "", "", T + 20, T + 20, None, 0, 2, withdrawn=T + 29),
        RecordedJob("6", "", "u7", "", "", "", T + 30, T + 120, T + 129, 30, 1),
    ]
    assert [call.components for call in found.submissions[:2]] == [
        (("--ntasks=4", "--mem-per-cpu=3M", "--time=2"),),
        (("--ntasks=8",),),
    ]
    assert found.submissions[3].after == (("afterany", "1", 15),)
    assert found.period == (T, T + 159)
    assert found.left_out == {
        "a part of a job that was swapped out": 2,
        "has no run time": 1,
        "has no CPUs": 1,
    }
    assert "no name of a partition, QOS or account" in found.notes[0]
