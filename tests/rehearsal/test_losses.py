"""What a change takes away, mostly decided from states and fates as Slurm shows them."""

import itertools

import pytest

from slurmbed import rehearse
from slurmbed.model.site import ranges
from slurmbed.model.site.reader import read_site
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.differences import Fate
from slurmbed.sites.rehearse.requests import behaviour
from slurmbed.sites.rehearse.requests.formatting import is_cosmetic
from slurmbed.sites.rehearse.requests.losses.judge import losses
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Export
from slurmbed.sites.rehearse.requests.requests import Answer, JobRequest

# Values are written as scontrol shows them, so that a state can be made from the text.
CONF = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
EnforcePartLimits=ANY
MaxArraySize=1001
DefMemPerCPU=1000
Licenses=ansys:10
JobSubmitPlugins=lua
TaskPlugin=task/cgroup
NodeName=n[1-20] CPUs=4 RealMemory=8000 Features=ib
NodeName=g1 CPUs=4 RealMemory=8000 Gres=gpu:a100:4
PartitionName=DEFAULT MaxTime=7-00:00:00
PartitionName=batch Nodes=n[1-20] Default=YES DenyAccounts=law
PartitionName=gpu Nodes=g1 QoS=gpu AllowAccounts=art AllowGroups=staff,guests
"""
FILES = {"job_submit.lua": "-- rules\n", "cgroup.conf": "ConstrainRAMSpace=yes"}
QOS = {"normal": {}, "gpu": {"MaxTRESPU": "cpu=8,gres/gpu=4"}}
ART, LAW, ANN, BOB = ("art", "", ""), ("law", "", ""), ("art", "ann", ""), ("law", "bob", "")
ASSOCIATIONS = {key: {"QOS": "normal"} for key in (("root", "", ""), ART, LAW, ANN, BOB)}
JOB = {"Partition": "batch", "Account": "art", "QOS": "normal", "TimeLimit": "01:00:00"}
JOB |= {"NumNodes": "1", "NumCPUs": "1", "MinMemoryCPU": "1000M"}
LUA = Fate("refused", message="not for ann, 12 times")


@pytest.fixture
def side(make_site):
    def make(*edits, qos=(), associations=(), files=FILES, version="24.11.5", exported=True):
        conf = CONF
        for was, now in zip(edits[::2], edits[1::2], strict=True):
            assert was in conf
            conf = conf.replace(was, now)
        site = read_site(make_site(conf, files))
        shown = {"cpus": "CPUTot", "features": "AvailableFeatures"}
        nodes, partitions = (
            {
                name: {shown.get(key, pair.key): pair.value for key, pair in record.pairs.items()}
                for name, record in records.items()
            }
            for records in (site.layout.nodes, site.layout.partitions)
        )
        for name, members in site.layout.members.items():
            partitions[name] = {"State": "UP", **partitions[name], "Nodes": ranges.collect(members)}
        all_qos, rows = (
            {key: row for key, row in (usual | dict(own)).items() if row is not None}
            for usual, own in ((QOS, qos), (ASSOCIATIONS, associations))
        )
        users = {user: {} for _, user, _ in rows if user}
        settings = {pair.key: pair.value for pair in site.heads()}
        state = SiteState(settings, nodes, partitions, all_qos, rows, rows, users, version)
        table = "\n".join("|".join([name, *row.values()]) for name, row in all_qos.items())
        exports = Export("dump", "Parent - 'root'\nAccount - 'art'"), Export("qos.txt", table)
        script = "job_submit.lua"
        scripts = {script: site.folder.read(script)} if site.value("jobsubmitplugins") else {}
        return ComparedSide(state, site, *(exports if exported else (None, None)), scripts)

    return make


def ran(**fields):
    return Fate("accepted", job=JOB | fields)


def held(reason, **fields):
    return Fate("held", reason, job=JOB | fields)


def judged(old, new, *fates):
    """Return the findings. Each of the `fates` is a user, options, and the fate on each side."""
    answers = {}, {}
    for user, options, *both in fates:
        for own, fate in zip(answers, both, strict=True):
            own[JobRequest(user, ("sbatch", *options.split()))] = Answer(fate)
    return losses(old, new, behaviour.compare(*answers), answers)


def subjects(old, new, *fates):
    return [finding.subject for finding in judged(old, new, *fates)]


@pytest.mark.parametrize(
    ("was", "now", "subject", "line"),
    [
        ("=7-00:00:00", "=00:07:00", "partition batch,gpu MaxTime: 7-00:00:00 -> 00:07:00", 12),
        ("YES", "YES MaxNodes=19", "partition batch MaxNodes: (unset) -> 19", 13),
        ("YES", "YES MinNodes=2", "partition batch MinNodes: (unset) -> 2", 13),
        ("YES", "YES DefaultTime=10:00", "partition batch DefaultTime: (unset) -> 10:00", 13),
        ("YES", "YES MaxMemPerCPU=2000", "partition batch MaxMemPerCPU: (unset) -> 2000", 13),
        ("YES", "YES State=DRAIN", "partition batch State: UP -> DRAIN", 13),
        ("YES", "YES RootOnly=YES", "partition batch RootOnly: (unset) -> YES", 13),
        ("YES", "YES AllocNodes=login1", "partition batch AllocNodes: (unset) -> login1", 13),
        (" Default=YES", "", "partition batch Default: YES -> NO", 13),
        ("=1001", "=100", "MaxArraySize: 1001 -> 100", 5),
        ("CPU=1000", "CPU=999", "DefMemPerCPU: 1000 -> 999", 6),
        ("CPU=1000", "Node=2000", "DefMemPerNode: DefMemPerCPU=1000 -> 2000", 6),
        ("ansys:10", "ansys:9", "Licenses ansys: 10 -> 9", 7),
        ("Nodes=n[1-20]", "Nodes=n[1-2]", "node n[3-20]: out of the partition batch", 13),
        ("n[1-20]", "n[1-18]", "node n[19-20]: removed", 13),
        ("a100:4", "a100:4\nDownNodes=n7", "node n7: out of service", 12),
        ("a100:4", "a100:2", "node g1 Gres gpu:a100: 4 -> 2", 11),
        ("a100:4", "4", "node g1 Gres gpu:a100: 4 -> 0", 11),
        ("=ib", "=eth", "node n[1-20] Features: loses ib", 10),
        ("=ib", "=ib MemSpecLimit=1000", "node n[1-20] memory: 8000 -> 7000", 10),
        ("g1 CPUs=4", "g1 CPUs=2", "node g1 CPUs: 4 -> 2", 11),
        (CONF.splitlines()[-1], "", "partition gpu: removed", None),
        ("staff,guests", "staff", "partition gpu AllowGroups: guests,staff -> staff", 14),
        ("=law", "=law,art", "partition batch DenyAccounts: shuts out the account art", 13),
        ("YES", "YES AllowQos=gpu", "partition batch AllowQos: shuts out the QOS normal", 13),
    ],
)
def test_what_slurm_conf_takes_away_is_one_error_at_its_line(side, was, now, subject, line):
    (found,) = judged(side(), side(was, now))
    assert (found.subject, found.file, found.line) == (subject, "slurm.conf", line)
    assert (found.severity, found.loss) == ("error", True) and found.fix
    if "Node=2000" not in now and "eth" not in now:
        assert subjects(side(was, now), side()) == []


@pytest.mark.parametrize(
    "edits",
    [
        (),
        ("n[1-20]", "node[01-20]"),
        ("n[1-20]", "m[1-30]", "=ib", "=ib,avx"),
        ("staff,guests", "guests,others,staff"),
        (" AllowGroups=staff,guests", ""),
        ("=art", "=art,law,not-yet"),
        (" DenyAccounts=law", ""),
        ("=law", "=law,not-yet"),
        (" MaxTime=7-00:00:00", ""),
        ("YES", "YES MaxNodes=20 MinNodes=1 MaxMemPerNode=8000 MaxCPUsPerNode=4"),
        ("DefMemPerCPU=1000\n", "", "=DEFAULT", "=DEFAULT DefMemPerCPU=1000"),
        ("guests\n", "guests\nPartitionName=short Nodes=n1 MaxTime=00:05:00"),
    ],
)
def test_a_change_that_only_gives_has_no_finding(side, edits):
    assert subjects(side(), side(*edits)) == []


def test_a_node_of_another_name_stands_in_only_with_all_that_the_old_one_had(side):
    assert subjects(side(), side("g1", "g2", "a100:4", "a100:3")) == ["node g1: removed"]


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (
            {"qos": {"gpu": {"MaxTRESPU": "cpu=16,gres/gpu=2", "MinTRES": "gres/gpu=1"}}},
            ["QOS gpu MaxTRESPU gres/gpu: 4 -> 2", "QOS gpu MinTRES gres/gpu: (unset) -> 1"],
        ),
        ({"qos": {"normal": {"Flags": "DenyOnLimit"}}}, ["QOS normal Flags: gains DenyOnLimit"]),
        ({"qos": {"normal": None}}, ["QOS normal: removed"]),
        (
            {"associations": {ART: {"QOS": "normal", "GrpTRESMins": "cpu=9000"}}},
            ["association art GrpTRESMins cpu: (unset) -> 9000"],
        ),
        (
            {"associations": {key: {"QOS": "normal", "MaxJobs": "2"} for key in (ART, ANN, BOB)}},
            ["association art,bob@law MaxJobs: (unset) -> 2"],
        ),
        (
            {"associations": {("art", "ann", "gpu"): {"QOS": "normal", "MaxWall": "01:00:00"}}},
            ["association ann@art/gpu MaxWall: (unset) -> 01:00:00"],
        ),
        ({"associations": {BOB: {"QOS": "gpu"}}}, ["association bob@law QOS: loses normal"]),
        ({"associations": {BOB: None}}, ["user bob: removed"]),
        ({"associations": {LAW: None, BOB: None}}, ["account law: removed"]),
        ({"qos": {"new": {"MaxJobsPU": "1"}}, "associations": {("art", "al", ""): {}}}, []),
    ],
)
def test_the_database_is_compared_limit_by_limit(side, change, wanted):
    assert subjects(side(), side(**change)) == wanted


def test_a_limit_is_placed_in_its_export(side):
    lower = {"qos": {"gpu": {"MaxTRESPU": "cpu=1"}}}
    lower["associations"] = {ART: {"QOS": "normal", "GrpJobs": "1"}}
    places = [(found.file, found.line) for found in judged(side(), side(**lower))]
    assert places == [("qos.txt", 2), ("dump", 2)]


@pytest.mark.parametrize(
    ("edits", "subject"),
    [
        (("=art", "=arts"), "partition gpu AllowAccounts: arts no longer binds"),
        (("=law", "=lwa"), "partition batch DenyAccounts: lwa no longer binds"),
        (("YES", "YES AllowAccounts=root"), "partition batch DenyAccounts: law no longer binds"),
        (("limits,", ""), "AccountingStorageEnforce: loses limits"),
        ((",qos", ""), "AccountingStorageEnforce: loses qos"),
        (("TRES=gres/gpu", "TRES=cpu"), "AccountingStorageTRES: loses gres/gpu"),
        (("JobSubmitPlugins=lua", ""), "JobSubmitPlugins: loses lua"),
        (("task/cgroup", "task/affinity"), "TaskPlugin: loses cgroup"),
        ((" QoS=gpu", ""), "partition gpu QOS: gpu -> (unset)"),
        (("=ANY", "=NO"), "EnforcePartLimits: ANY -> NO"),
        (
            (" MaxTime=7-00:00:00", "", "guests\n", "guests\nPartitionName=DEFAULT MaxTime=7-0"),
            "partition batch,gpu MaxTime: 7-0 no longer binds",
        ),
    ],
)
def test_a_restriction_that_is_still_written_must_still_bind(side, edits, subject):
    assert [(e.subject, e.severity) for e in judged(side(), side(*edits))] == [(subject, "error")]


def test_a_restriction_may_be_lifted_where_it_is_written(side):
    edits = "JobSubmitPlugins=lua", "", "limits,", "", " QoS=gpu", "", "task/cgroup", "task/none"
    assert subjects(side(), side(*edits, qos={"gpu": {}}, files={})) == []


def test_without_the_exports_it_is_not_known_whether_limits_lapse(side):
    made_up = {"exported": False, "qos": {"gpu": {}}}
    (found,) = judged(side(**made_up), side("limits,", "", **made_up))
    assert (found.severity, found.doubt, found.loss) == ("warning", "untried", False)


def test_a_release_that_ignores_a_list_of_accounts_is_found(side):
    edits = "associations,limits,qos", "none"
    assert subjects(side(*edits, version="22.05.8"), side(*edits)) == [
        "partition batch DenyAccounts: law no longer binds",
        "partition gpu AllowAccounts: art no longer binds",
    ]


def test_a_lowered_limit_has_its_requests_and_hides_no_others(side):
    week, day = "7-00:00:00", "1-00:00:00"
    long = {"TimeLimit": "2-00:00:00"}
    first, *others = judged(
        side(),
        side(week, day),
        ("ann", "--time=2880", ran(**long), held("PartitionTimeLimit", **long)),
        ("ann", "", ran(TimeLimit=week), ran(TimeLimit=day)),
        ("ann", "--comment=x", ran(TimeLimit=week), ran(TimeLimit="00:05:00")),
        ("ann", "--job-name=x", ran(TimeLimit=week), LUA),
    )
    assert "2 requests fare worse, such as `sbatch --time=2880` by ann" in first.message
    assert [found.subject.partition(", such as ")[2] for found in others] == [
        "`sbatch --comment=x`: less TimeLimit (TimeLimit 7-00:00:00 -> 00:05:00)",
        "`sbatch --job-name=x`: now refused (not for USER, N times)",
    ]


@pytest.mark.parametrize(
    ("edits", "script", "said", "place", "named"),
    [
        ((), "-- moved\nx = 2", "Invalid", ("job_submit.lua", 2), "job_submit.lua"),
        (("=1001", "=2001"), "-- a note\nx = 1", "Invalid", ("slurm.conf", None), "slurm.conf"),
        (
            ("=1001", "=2001"),
            "x = 2",
            "Invalid",
            ("slurm.conf", None),
            "slurm.conf, job_submit.lua",
        ),
        (
            ("=1001", "=2001"),
            "x = 1\nsay('%s may not run here')",
            "ann may not run here",
            ("job_submit.lua", 2),
            "slurm.conf, job_submit.lua",
        ),
    ],
)
def test_a_script_is_blamed_only_if_nothing_else_can_be(side, edits, script, said, place, named):
    old = side(files=FILES | {"job_submit.lua": "x = 1"})
    new = side(*edits, files=FILES | {"job_submit.lua": script})
    (found,) = judged(old, new, ("ann", "", ran(), Fate("refused", message=said)))
    assert (found.file, found.line) == place and f"changes to {named}, and" in found.fix


def test_a_refusal_covers_no_other_rule_with_the_same_words(side):
    same = side()

    def subject(*options):
        (found,) = subjects(same, same, *(("ann", own, ran(), LUA) for own in options))
        return found

    assert subject("--time=1") == subject("--time=1", "--time=1 --mem=5", "--time=1 --exclusive")
    assert subject("--time=1") != subject("--time=1", "--comment=x")
    assert subject("--time=1", "--time=9") != subject("--time=1", "--time=9", "--time=59")


@pytest.mark.parametrize(
    ("edits", "more", "wanted"),
    [
        ((), "AllowedRAMSpace=50", ["AllowedRAMSpace: (unset) -> 50"]),
        ((), "AllowedRAMSpace=110.5\nMaxSwapPercent=1", []),
        ((), "ConstrainDevices=yes", ["ConstrainDevices: starts to bind"]),
        (("MaxA", "VSizeFactor=110\nMaxA"), "", ["VSizeFactor: (unset) -> 110"]),
        (("MaxA", "VSizeFactor=0\nMaxA"), "", []),
        (("MaxA", "SchedulerType=sched/builtin\nMaxA"), "", ["SchedulerType: loses backfill"]),
        (
            ("MaxA", "JobAcctGatherParams=OverMemoryKill\nMaxA"),
            "",
            ["JobAcctGatherParams: gains OverMemoryKill"],
        ),
    ],
)
def test_what_binds_a_running_job_is_compared_too(side, edits, more, wanted):
    files = FILES | {"cgroup.conf": f"{FILES['cgroup.conf']}\n{more}"}
    assert subjects(side(), side(*edits, files=files)) == wanted


def test_memory_that_is_no_longer_shared_out_is_not_constrained(side):
    def sides(**files):
        return (side("MaxA", f"SelectTypeParameters=CR_Core{e}\nMaxA", **files) for e in ends)

    ends = "_Memory", ""
    assert subjects(*sides()) == ["SelectTypeParameters: CR_Core_Memory -> CR_Core"]
    assert subjects(*sides(files=FILES | {"cgroup.conf": ""})) == []


def test_fewer_nodes_explain_only_the_jobs_that_no_longer_fit(side):
    wide = "ann", "--nodes=20", ran(NumNodes="20", NumCPUs="20"), Fate("refused")
    found = judged(side(), side("n[1-20]", "n[1-19]"), wide, ("ann", "--nodes=1", ran(), LUA))
    assert len(found) == 2 and "--nodes=20" in found[0].message and "--nodes=1" in found[1].message


def test_a_refusal_covers_no_other_user_partition_or_threshold(side):
    same, ann = side(), ("ann", "--time=60", ran(), LUA)
    gpu = "ann", "--time=60 --partition=gpu", ran(Partition="gpu"), LUA
    bob = "bob", "--time=60", ran(), Fate("refused", message="not for bob, 7 times")
    sets = [ann], [ann, bob], [ann, gpu], [ann, ("ann", "--time=59", ran(), LUA)], [ann, bob, gpu]
    found = [subjects(same, same, *fates) for fates in sets]
    assert all(len(one) == 1 and one != other for one, other in itertools.permutations(found, 2))
    assert subjects(same, same, gpu, bob, ann) == found[-1]


def test_a_held_job_that_is_now_refused_is_a_loss_only_if_nodes_could_run_it(side):
    same = side()
    assert subjects(same, same, ("ann", "--nodes=21", held("PartitionNodeLimit"), LUA)) == []
    assert len(subjects(same, same, ("ann", "--nodes=20", held("QOSMaxNode"), LUA))) == 1
    stricter = side("=ANY", "=ALL"), ("ann", "--nodes=20", held("PartitionNodeLimit"), LUA)
    assert subjects(same, *stricter) == ["EnforcePartLimits: ANY -> ALL"]


@pytest.mark.parametrize(
    ("old", "new", "options", "count"),
    [
        ({}, {"MinMemoryCPU": "500M"}, "", 1),
        ({"NumNodes": "4"}, {"NumNodes": "2"}, "--nodes=4", 1),
        ({"TresPerNode": "gres/gpu:2"}, {"TresPerNode": "gres/gpu:1"}, "--gres=gpu:2", 1),
        ({"NumNodes": "4"}, {"NumNodes": "2"}, "--ntasks=16", 0),
        ({"NumCPUs": "4"}, {"NumCPUs": "1"}, "", 1),
        (
            {"NumCPUs": "2", "MinMemoryCPU": "1001M"},
            {"NumCPUs": "3", "MinMemoryCPU": "667M"},
            "",
            0,
        ),
        ({}, {"TimeLimit": "UNLIMITED", "Comment": "seen"}, "", 0),
    ],
)
def test_a_rewritten_job_is_a_loss_only_with_less(side, old, new, options, count):
    assert len(judged(side(), side(), ("ann", options, ran(**old), ran(**new)))) == count


def test_a_job_on_a_smaller_new_node_has_lost_nothing(side):
    wider = side("Nodes=n[1-20]", "Nodes=ALL", "a100:4", "a100:4\nNodeName=s1 CPUs=2 RealMemory=99")
    whole = ran(NumCPUs="4", MinMemoryNode="8000M"), ran(NumCPUs="2", MinMemoryNode="99M")
    assert subjects(side(), wider, ("ann", "--exclusive", *whole)) == []


def test_jobs_that_no_longer_get_whole_nodes_have_one_cause(side):
    old, new = (side("MaxA", f"SelectType=select/{e}\nMaxA") for e in ("linear", "cons_tres"))
    assert subjects(old, new, ("ann", "", ran(NumCPUs="4"), ran())) == [
        "SelectType: select/linear -> select/cons_tres"
    ]


def test_a_qos_that_only_a_partition_named_is_not_lost_with_that_line(side):
    old = side("YES", "YES AllowQos=high", qos={"high": {}}, exported=False)
    assert subjects(old, side(exported=False), ("ann", "--qos=high", ran(QOS="high"), LUA)) == []


def test_the_same_script_must_refuse_on_a_new_release_what_it_refused(side):
    old, fate = side(version="22.05.8"), ("ann", "--time=60", LUA, ran())
    (found,) = judged(old, side(), fate)
    assert found.file == "job_submit.lua" and "no longer refused" in found.subject
    assert subjects(old, side(files=FILES | {"job_submit.lua": "-- fewer rules"}), fate) == []
    longer = {"TimeLimit": "8-00:00:00"}
    fate = "ann", "--time=8-0", held("PartitionTimeLimit", **longer), ran(**longer)
    assert subjects(old, side("=7-", "=9-"), fate) == []


def test_thousands_of_users_with_a_limit_each_make_one_short_finding(side):
    def with_limits(less):
        rows = {("art", f"u{n}", ""): {"MaxJobs": str(n + 9 - less(n))} for n in range(2000)}
        return side(associations=rows)

    old = with_limits(lambda _: 0)
    (found,) = judged(old, with_limits(lambda _: 1))
    assert len(found.message) < 200
    assert subjects(old, with_limits(lambda n: 1 + (n == 1500))) != [found.subject]


def test_a_value_in_a_private_file_is_not_named(side):
    def with_limit(size):
        made = side("MaxArraySize=1001", "Include own", files={**FILES, "own": size})
        (made.site.folder.path / "own").chmod(0o600)
        return made

    (found,) = judged(with_limit("MaxArraySize=4321"), with_limit("MaxArraySize=1234"))
    assert found.file == "own" and "1234" not in repr(found) and "4321" not in repr(found)


@pytest.mark.parametrize(
    ("old", "new", "cosmetic"),
    [
        ({"SwitchType": "switch/none"}, {"SwitchType": ""}, True),
        ({"SelectType": "select/cons_tres"}, {"SelectType": "cons_tres"}, True),
        ({"GetEnvTimeout": "2 sec"}, {}, True),
        ({"Written": "2 sec"}, {}, False),
        ({"TreeWidth": "50"}, {"TreeWidth": "16"}, False),
        ({"Prolog": "/a/run"}, {"Prolog": "/b/run"}, False),
        ({"OverSubscribe": "EXCLUSIVE"}, {"OverSubscribe": "NO", "Exclusive": "NODE"}, True),
        ({"ExclusiveUser": "YES"}, {"Exclusive": "NO"}, False),
    ],
)
def test_only_how_a_release_prints_a_field_is_cosmetic(old, new, cosmetic):
    assert is_cosmetic(next(iter(old)), old, new, {"written"}) is cosmetic


@pytest.mark.slow
def test_slurm_lets_through_what_is_said_to_bind_no_longer(make_site, tmp_path):
    conf = """
        ClusterName=c
        SlurmctldHost=ctl
        ProctrackType=proctrack/linuxproc
        AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageEnforce=associations,limits
        Licenses=sim:9
        AccountingStorageTRES={}
        NodeName=n[1-2] CPUs=2
        PartitionName=main Nodes=ALL Default=YES MaxTime={}
        PartitionName=paid Nodes=ALL AllowAccounts={}
        PartitionName=own Nodes=ALL DenyAccounts={}
    """
    old = make_site(conf.format("license/sim", "1-0", "art", "law"))
    new = make_site(conf.format("cpu", "2-0", "arts", "lwa"))
    (dump := tmp_path / "dump").write_text(
        "Cluster - 'c'\nParent - 'root'\nAccount - 'art':GrpTRES=license/sim=2\nAccount - 'law'\n"
        "Parent - 'art'\nUser - 'ann':DefaultAccount='art'\n"
        "Parent - 'law'\nUser - 'bob':DefaultAccount='law'\n"
    )
    report = rehearse(new, against=old, accounts=dump, slurm="24.11", max_nodes=1)
    assert [cause.subject for cause in report.causes if cause.kind == "loss"] == [
        "AccountingStorageTRES: loses license/sim",
        "partition paid AllowAccounts: arts no longer binds",
        "partition own DenyAccounts: lwa no longer binds",
    ], str(report)
    gained = [row for row in report.behaviour if row.old.outcome != row.new.outcome == "accepted"]
    for user, option in (("ann", "sim:3"), ("bob", "=paid"), ("bob", "=own")):
        assert any(row.user == user and option in row.request for row in gained), str(report)
