"""Reading a capture's jobs, and choosing the requests that answer for them all."""

from dataclasses import replace

import pytest

from rehearsal.made_up_jobs import HEADER, record, row
from slurmbed.lua import Chunk
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.differences import Fate
from slurmbed.sites.rehearse.requests.captured.fates import Causes, JobJudge
from slurmbed.sites.rehearse.requests.captured.findings import doubts, with_jobs
from slurmbed.sites.rehearse.requests.captured.jobs import CapturedJobs
from slurmbed.sites.rehearse.requests.captured.plan import make_job_plan
from slurmbed.sites.rehearse.requests.captured.room import size_of
from slurmbed.sites.rehearse.requests.captured.rules import Rulebook
from slurmbed.sites.rehearse.requests.captured.scripts import script_use
from slurmbed.sites.workload.past import read_past
from slurmbed.sites.workload.queue import read_queue
from slurmbed.sites.workload.reading import Tally

NODE = {"CPUTot": "8", "Sockets": "1", "CoresPerSocket": "8", "RealMemory": "8000"}
BATCH = {"Nodes": "n[1-4]", "State": "UP", "MaxTime": "10:00:00", "Default": "YES"}
STATE = SiteState(
    {"DefMemPerCPU": "500"},
    {f"n{number}": NODE for number in range(1, 5)},
    {"batch": BATCH, "other": {"Nodes": "n[1-4]", "State": "UP"}},
    {"normal": {}},
    {},
    {("a", user, ""): {"QOS": "normal"} for user in ("ann", "bob")},
    {user: {"Def Acct": "a"} for user in ("ann", "bob")},
)


def changed(state=STATE, **batch):
    return replace(state, partitions={**state.partitions, "batch": BATCH | batch})


def use_of(body):
    return script_use([Chunk(f"function slurm_job_submit(job, parts, uid)\n{body}\nend".encode())])


def planned(rows, new, old=STATE, lua="", same_site=True, reserved=()):
    history = read_past([HEADER, *rows], Tally("jobs.txt"))
    books = tuple(Rulebook(state, (), {}, reserved=reserved) for state in (old, new))
    jobs = CapturedJobs([], history, {}, {})
    return make_job_plan(jobs, books, use_of(lua), same_site=same_site), books


def together(*arguments, **options):
    """Return the ids of the jobs that are sent, grouped by the requests that stand for them."""
    groups = {}
    for kind in planned(*arguments, **options)[0].kinds:
        groups.setdefault(kind.trials[0][0], []).extend(map(int, kind.jobs))
    return sorted(map(sorted, groups.values()))


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"NumNodes": 2, "NumTasks": 9}, "--ntasks=9 --mem=100M"),
        ({"NumNodes": "2-4", "NumTasks": 2}, "--nodes=2-4 --mem=100M"),
        ({"MinMemoryNode": "", "MinMemoryCPU": "1.50G"}, "--ntasks=1 --mem-per-cpu=1536M"),
        ({"TresPerNode": "gres:gpu:a100:2"}, "--ntasks=1 --mem=100M --gres=gpu:a100:2"),
        ({"TresPerTask": "cpu=2,gres/gpu=1"}, "--ntasks=1 --mem=100M --gpus-per-task=1"),
        (
            {"TresPerJob": "gres/gpu:3", "MemPerTres": "gres/gpu:9"},
            "--ntasks=1 --gpus=3 --mem-per-gpu=9",
        ),
        (
            {"NumNodes": "4-4", "NumTasks": 40, "NumCPUs": 1, "ReqTRES": "cpu=1,node=1"},
            "--nodes=1 --ntasks=40 --mem=100M --overcommit",
        ),
        ({"OverSubscribe": "NO"}, "--ntasks=1 --mem=100M --exclusive"),
        ({"OverSubscribe": "NO", "Exclusive": "NO"}, "--mem=100M"),
        (
            {"Features": "a|b", "Licenses": "m:2"},
            "--ntasks=1 --mem=100M --constraint=a|b --licenses=m:2",
        ),
    ],
)
def test_a_waiting_job_becomes_options(fields, options):
    (job,) = read_queue(record(1, **fields), Tally("queue.txt"))
    assert " ".join(job.asked.options) == f"--partition=batch --time=60 {options}"


def test_no_row_is_dropped_in_silence():
    tally = Tally("file")
    rows = [row(1), row(1), row(2, tres="cpu=x"), row(3, "a:b"), "4|x", row(5, State="PENDING")]
    assert [*read_past([HEADER, *rows], tally).values()] == [["1"]]
    assert not read_queue(record(6, JobState="COMPLETED") + record(7, NumTasks="x"), tally)
    assert not read_queue("slurm_load_jobs error", tally)
    assert len(tally.unreadable) == 5
    assert tally.left_out == {"still pending": 1, "had just ended": 1}


def test_a_bar_in_a_text_stays_in_that_text():
    line = row(1, JobName="a|b", Constraints="c|d", SubmitLine="srun --constraint=c|d")
    ((asked, *_),) = read_past([HEADER, line], Tally("jobs.txt"), ["job-name"])
    assert (asked.command, asked.options[-2:]) == ("salloc", ("--constraint=c|d", "--job-name=a|b"))


@pytest.mark.parametrize(
    ("tres", "typed", "added"),
    [
        ("", "--gres=gpu:a100:2 --time=5", "--gres=gpu:a100:2"),
        ("", "--gpus-per-node=2", "--gres=gpu:2"),
        ("", "--gpus=2 --exclude=n[3-4]", "--gpus=2 --exclude=n[3-4]"),
        (",gres/gpu=2", "--gpus=2 --nodelist=n1", "--gpus=2 --nodelist=n1"),
        (",gres/gpu=2", "--gres=gpu:2,scratch:9K", "--gres=gpu:2,scratch:9216"),
    ],
)
def test_a_command_line_tells_what_the_record_lacks(tres, typed, added):
    line = row(1, tres=f"cpu=1,mem=100M,node=1{tres}", SubmitLine=f"sbatch {typed}")
    (past,) = read_past([HEADER, line], Tally("jobs.txt"))
    assert " ".join(past.asked.size) == f"--nodes=1 --ntasks=1 --mem=100M {added}"


@pytest.mark.parametrize(
    ("lua", "typed", "splits"),
    [
        ("", "", [(1, 8)]),
        ("x = job.num_tasks > 4", "", [(1, 8), (8, 0)]),
        ("x = job.cpus_per_task > 4", " --ntasks=8", [(8, 0)]),
        ("x = job.cpus_per_task > 4", " --cpus-per-task=2", [(4, 2)]),
        ("x = job.num_tasks > 4 job.time_limit = 60", " --ntasks=8", [(8, 0)]),
    ],
)
def test_lua_that_counts_tasks_meets_each_split_that_a_job_may_have_had(lua, typed, splits):
    rows = [row(1, tres="cpu=8,mem=100M,node=1", SubmitLine=f"sbatch{typed}")]
    plan, _ = planned(rows, STATE, lua=lua, same_site=False)
    sizes = (size_of(asked.size) for asked in plan.requests.values())
    assert sorted({(size.tasks, size.width) for size in sizes}) == splits


def test_a_job_with_more_tasks_than_cpus_still_meets_the_limits():
    waiting = record(1, NumNodes="9-9", NumTasks=72, NumCPUs=1, TRES="node=1", TimeLimit="9:00:00")
    jobs = CapturedJobs(read_queue(waiting, Tally("queue.txt")), {}, {}, {})
    books = tuple(Rulebook(state, (), {}) for state in (STATE, changed(MaxTime="04:00:00")))
    assert make_job_plan(jobs, books, use_of(""), same_site=True).requests


def test_jobs_between_the_same_limits_share_a_request_and_the_untouched_need_none():
    rows = [row(1), row(2, time="04:00:00"), row(3, partition="other", time="09:00:00")]
    rows += [row(4, time="04:01:00"), row(5, "bob", time="09:00:00", tres="cpu=9,mem=3G,node=3")]
    assert together(rows, changed(MaxTime="04:00:00")) == [[4, 5]]
    assert together(rows, changed(MaxTime="04:00:00"), same_site=False) == [[1, 2], [3], [4, 5]]
    assert together(rows, changed(Nodes="n[1-2]")) == [[5]]
    assert together(rows[:1], changed(Nodes="n[1-2]"), reserved=["n1", "n2"]) == [[1]]
    assert together(rows, changed(NewKey="1")) == [[1, 2, 4, 5]]


def test_a_job_meets_the_limits_of_the_alternate_to_a_closed_partition():
    closed = {"Nodes": "n1", "State": "DRAIN", "Alternate": "batch"}
    old = replace(STATE, partitions={"batch": BATCH, "other": closed})
    rows = [row(1, partition="other"), row(2, partition="other", time="09:00:00")]
    assert together(rows, changed(old, MaxTime="04:00:00"), old) == [[2]]


@pytest.mark.parametrize(("user", "stored"), [("Ann", "ann"), ("Ann", "Ann")])
def test_a_user_meets_their_own_limits_in_either_case(user, stored):
    old, new = (
        replace(STATE, inherited={("a", stored, ""): {"QOS": "normal", "MaxWall": limit}})
        for limit in ("02:00:00", "00:30:00")
    )
    assert together([row(1, user, Account="a")], new, old) == [[1]]


def test_a_limit_that_a_qos_no_longer_overrides_is_met():
    new = replace(STATE, inherited={("a", "ann", ""): {"QOS": "normal", "MaxWall": "00:30:00"}})
    old = replace(new, qos={"normal": {"MaxWall": "05:00:00"}})
    assert together([row(1), row(2, time="00:10:00")], new, old) == [[1]]


@pytest.mark.parametrize(
    ("lua", "groups"),
    [
        ("if uid == 0 or job.time_limit == slurm.NO_VAL then return 0 end", [[1, 2, 3]]),
        ("slurm.log_info('%d %d', uid, job.time_limit)", [[1, 2, 3]]),
        ("for _, part in pairs(parts) do x = part.max_nodes * 2 end", [[1, 2, 3]]),
        ("if job.time_limit > 90 then return 1 end", [[1, 2], [3]]),
        ("if job.time_limit < 70 then return 1 end", [[1], [2, 3]]),
        ("if 70 < job.time_limit then return 1 end", [[1, 2], [3]]),
        ("if job.time_limit == 70 then return 1 end", [[1], [2], [3]]),
        ("if job['time_limit'] > 90 then return 1 end", [[1, 2], [3]]),
        ("if job.time_limit % 7 == 0 then return 1 end", [[1], [2], [3]]),
        ("local limit = job.time_limit", [[1], [2], [3]]),
        ("for _, key in ipairs({'time_limit'}) do x = job[key] end", [[1], [2], [3]]),
        ("x = job['time_' .. kind]", [[1], [2], [3]]),
        ("if banned[uid] then return 1 end", [[1, 3], [2]]),
        ("x = job.user_name", [[1, 3], [2]]),
    ],
)
def test_jobs_that_the_lua_can_tell_apart_are_sent_apart(lua, groups):
    rows = [row(1), row(2, "bob", time="01:10:00"), row(3, time="02:00:00")]
    assert together(rows, STATE, lua=lua, same_site=False) == groups


@pytest.mark.parametrize(
    "lua", ["job.partition = 'batch'", "job.partition = choose(job)", "job.partition = nil"]
)
def test_a_job_that_the_lua_may_move_meets_the_limits_there(lua):
    rows = [row(1, partition="other"), row(2, partition="other", time="09:00:00")]
    assert together(rows, changed(MaxTime="04:00:00"), lua=lua) == [[2]]


@pytest.mark.parametrize(
    ("test", "groups"),
    [
        ("job.partition == nil and job.nice", []),
        ("not job.partition or job.partition == ''", []),
        ("job.partition == nil or job.nice", [[1]]),
        ("job.partition ~= nil", [[1]]),
        ("job.partition == nil then else if job.nice then job.partition = 'batch' end --", [[1]]),
    ],
)
def test_lua_that_only_fills_in_a_partition_moves_no_job_that_has_one(test, groups):
    lua = f"if {test} then job.partition = 'batch'\nend"
    rows = [row(1, partition="other", time="09:00:00")]
    assert together(rows, changed(MaxTime="04:00:00"), lua=lua) == groups


def test_a_job_that_may_have_had_a_default_is_sent_without_it_and_is_a_doubt():
    new = replace(STATE, settings={"DefMemPerCPU": "2000"})
    rows = [row(1, tres="cpu=8,mem=4000M,node=1"), row(2, tres="cpu=8,mem=3000M,node=1")]
    plan, books = planned(rows, new, same_site=False)
    answers = {
        trial: (Fate("accepted"), Fate("accepted" if "--mem" in str(asked) else "refused"))
        for trial, asked in plan.requests.items()
    }
    causes = Causes(lambda _: ("why",), lambda *_: ())
    fates = JobJudge(books, answers, causes).fates(plan, [])
    assert [(one.jobs, one.sure) for one in fates.stranded] == [(("1",), False)]
    assert [(f.subject, f.doubt) for f in with_jobs([], fates.stranded)] == [("why", "untried")]


def test_what_is_not_sent_is_a_doubt():
    plan, books = planned([row(1), row(2)], STATE, same_site=False)
    fates = JobJudge(books, {}, Causes(None, None)).fates(plan, [])
    (finding,) = doubts(fates, {}, 0)
    assert (fates.unsent, finding.doubt) == (2, "untried")
