"""What `--against` and `--requests` show, from real controllers."""

import json
from html.parser import HTMLParser

import pytest

from slurmbed import Cluster, rehearse

CONF = """
    ClusterName=c
    SlurmctldHost=ctl
    SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    DefMemPerCPU=100
    GresTypes=gpu
    NodeName=w[1-40] CPUs=4 RealMemory=4000
    NodeName=g1 CPUs=4 RealMemory=4000 Gres=gpu:{gpus}
    PartitionName=batch Nodes=w[1-{nodes}] Default=YES MaxTime={days}-0
    PartitionName=gpu Nodes=g1 AllowGroups={group}
    """
MORE = """\
    AccountingStorageType=accounting_storage/slurmdbd
    AccountingStorageEnforce=associations,limits,qos
    JobSubmitPlugins=lua
    CliFilterPlugins=lua
    ProctrackType=proctrack/{tracker}
    """
POLICY = """
    local LONG = 2 * 60
    function slurm_job_submit(job, partitions, uid)
        if job.partition == "gpu" then
            if job.time_limit ~= slurm.NO_VAL and job.time_limit > LONG then
                job.comment = {comment}
            end
        end
        if os.getenv("NEVER_SET") then
            slurm.log_info("{never}")
        end
        job.admin_comment = "at " .. os.time()
        return slurm.SUCCESS
    end
    function slurm_job_modify(request, job, partitions, uid)
        if request.name == "renamed" then return {modify} end
        return slurm.SUCCESS
    end
    """
FILTER = """
    function slurm_cli_setup_defaults(options) return slurm.SUCCESS end
    function slurm_cli_post_submit() return slurm.SUCCESS end
    function slurm_cli_pre_submit(options)
        if options["job-name"] == "{banned}" then
            slurm.log_error("not <b>that</b> name")
            return slurm.ERROR
        end
        return slurm.SUCCESS
    end
    """
DUMP = """\
Cluster - 'c':QOS='normal'
Parent - 'root'
Account - 'art':GrpTRES=cpu={cpus}
Account - 'law':QOS='normal,long'
Parent - 'art'
User - 'ann':DefaultAccount='art'
Parent - 'law'
User - 'bob':DefaultAccount='law':MaxJobs={jobs}
"""
REQUESTS = """\
version = 1
groups = {visitors = ["bob"]}

[[request]]
name = "the name is banned"
user = "ann"
command = "sbatch -J banned"
fate = "refused"
message = "that</b> name"

[[request]]
name = "a day is the default"
user = "bob"
command = "srun -N2 hostname"
fate = "accepted"
job = {TimeLimit = "1-00:00:00", Account = "law"}

[[request]]
name = "a week is allowed"
command = "sbatch -t 7-0"
fate = "accepted"

[[request]]
name = "a typing error"
command = "sbatch --partiton=gpu"
fate = "refused"

[[request]]
name = "visitors have no GPUs"
user = "bob"
command = "sbatch -p gpu"
fate = "held"
"""
OLD = {"gpus": 4, "nodes": 40, "days": 7, "group": "staff,guests", "tracker": "cgroup"}
OLD |= {"comment": '"long"', "never": "old", "modify": "slurm.SUCCESS", "banned": "nobody's"}
NEW = {"gpus": 2, "nodes": 30, "days": 1, "group": "staff", "tracker": "pgid"}
NEW |= {"comment": "job.x.y", "never": "new", "modify": "slurm.ERROR", "banned": "banned"}


def site_of(make_site, values, more=MORE):
    files = {
        "job_submit.lua": POLICY,
        "cli_filter.lua": FILTER,
        "gres.conf": f"NodeName=g1 Name=gpu File=/dev/nvidia[1-{values['gpus']}]",
    }
    conf = (CONF + more.removeprefix("    ")).format(**values)
    return make_site(conf, {name: text.format(**values) for name, text in files.items()})


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_change_shows_in_settings_and_in_fates(make_site, cli, slurm, tmp_path):
    old, new = site_of(make_site, OLD), site_of(make_site, NEW)
    for name, text in {
        "old.cfg": DUMP.format(cpus=100, jobs=5),
        "new.cfg": DUMP.format(cpus=50, jobs=2),
        "old.txt": "Name|MaxWall|MaxJobsPU\nnormal||\nlong|10:00:00|many",
        "new.txt": "Name|MaxWall\nnormal|\nlong|05:00:00",
        "requests.toml": REQUESTS,
        "whoami.sh": "#!/bin/sh\nid ann && id bob",
    }.items():
        (tmp_path / name).write_text(text)
    done = cli(
        *("rehearse", new, "--against", old, "--slurm", slurm, "--max-nodes", 1, "--json"),
        *("--accounts", "new.cfg", "--old-accounts", "old.cfg", "--job", "whoami.sh"),
        *("--qos", "new.txt", "--old-qos", "old.txt", "--requests", "requests.toml"),
        *("--html", "report.html", "--strict"),
        cwd=tmp_path,
    )
    report = json.loads(done.stdout)
    assert (done.returncode, report["version"]) == (1, 1)

    changes = {(e["kind"], e["name"], e["key"]): (e["old"], e["new"]) for e in report["changes"]}
    expected = {
        ("setting", "ProctrackType", ""): ("proctrack/cgroup", "proctrack/pgid"),
        ("node", "g1", "Gres"): ("gpu:4", "gpu:2"),
        ("partition", "batch", "MaxTime"): ("7-00:00:00", "1-00:00:00"),
        ("partition", "batch", "Nodes"): ("w[1-40]", "w[1-30]"),
        ("partition", "batch", "TotalNodes"): ("40", "30"),
        ("partition", "batch", "TotalCPUs"): ("160", "120"),
        ("partition", "gpu", "AllowGroups"): ("staff,guests", "staff"),
        ("qos", "long", "MaxWall"): ("10:00:00", "05:00:00"),
        ("association", "art", "GrpTRES"): ("cpu=100", "cpu=50"),
        ("association", "bob@law", "MaxJobs"): ("5", "2"),
    }
    assert {key: changes.pop(key, None) for key in expected} == expected
    assert [key[:2] for key in changes] == [
        *(("script", "cli_filter.lua"), ("file", "gres.conf"), ("script", "job_submit.lua"))
    ]

    rows = {(each["user"], each["request"]): each for each in report["behaviour"]}
    for user, request, outcome, why in (
        ("ann", "sbatch --partition=batch --time=1441", "held", "PartitionTimeLimit"),
        ("ann", "sbatch --partition=gpu --gres=gpu:3 --nodes=1", "refused", "node configuration"),
        ("in-guests", "sbatch --partition=gpu", "held", "not_in_group"),
        ("ann", "sbatch --ntasks=51", "held", "AssocGrpCpuLimit"),
        ("bob", "sbatch --array=0-2", "held", "AssocMaxJobsLimit"),
        ("bob", "sbatch --qos=long --time=301", "held", "QOSMaxWallDurationPerJobLimit"),
        ("ann", "sbatch --job-name=banned", "refused", "not <b>that</b> name"),
        ("ann", "sbatch; scontrol update job JobName=renamed", "refused", "Unspecified error"),
    ):
        assert (user, request) in rows, sorted(rows)
        before, after = rows[user, request]["old"], rows[user, request]["new"]
        assert (before["outcome"], after["outcome"]) == ("accepted", outcome), request
        assert why in after["reason"] + after["message"]
    assert rows["ann", "sbatch"]["rewritten"] == ["TimeLimit"]
    assert rows["ann", "sbatch --partition=gpu --time=121"]["rewritten"] == ["Comment"]
    assert ("ann", "sbatch --partition=gpu --time=120") not in rows
    assert ("ann", "sbatch --partition=batch --time=1440") not in rows

    losses = [e for e in report["causes"] if e["kind"] == "loss"]
    assert sorted((e["file"], e["subject"].partition(", such as")[0]) for e in losses) == [
        ("cli_filter.lua", "requests of ann in partition batch,gpu"),
        ("job_submit.lua", "requests of ann in partition batch,gpu"),
        ("new.cfg", "association art GrpTRES cpu: 100 -> 50"),
        ("new.cfg", "association bob@law MaxJobs: 5 -> 2"),
        ("new.txt", "QOS long MaxWall: 10:00:00 -> 05:00:00"),
        ("slurm.conf", "node g1 Gres gpu: 4 -> 2"),
        ("slurm.conf", "node w[31-40]: out of the partition batch"),
        ("slurm.conf", "partition batch MaxTime: 7-00:00:00 -> 1-00:00:00"),
        ("slurm.conf", "partition gpu AllowGroups: guests,staff -> staff"),
    ]
    others = [e for e in report["findings"] if e["message"] not in {f["message"] for f in losses}]
    assert [(e["file"], e["line"], e["severity"]) for e in others] == [
        ("job_submit.lua", 5, "error"),
        ("job_submit.lua", 9, "warning"),
        ("old.txt", None, "warning"),
        ("requests.toml", 18, "error"),
        ("requests.toml", 23, "error"),
    ]
    assert {each["name"]: each["outcome"] for each in report["checks"]} == {
        "request the name is banned": "passed",
        "request a day is the default": "passed",
        "request a week is allowed": "failed",
        "request a typing error": "failed",
        "request visitors have no GPUs": "passed",
        "strict": "failed",
    }
    missed = "\n".join(report["unrehearsed"])
    assert "no request reached line 9" in missed and "AdminComment varies" in missed
    assert f"what that limit does to requests (for {old}, sacctmgr" in missed
    assert "maxjobspu=many of the QOS long" in missed

    page = Page((tmp_path / "report.html").read_text())
    assert "not <b>that</b> name" in page.text and "b" not in page.tags
    assert "sbatch --ntasks=51" in page.text and "1-00:00:00" in page.text


@pytest.mark.slow
def test_the_same_site_written_otherwise_has_no_rows_and_passes_strict(make_site, slurm):
    head = "ClusterName=c\nSlurmctldHost=ctl\nProctrackType=proctrack/linuxproc\n"
    old = make_site(head + "NodeName=n[1-2] CPUs=2\nPartitionName=p Nodes=n[1-2] MaxTime=1-0")
    new = make_site(
        head + "include n.conf\npartitionname=p nodes=n1,n2 maxtime=1440 State=UP\nKillWait=30",
        {"n.conf": "NodeName=DEFAULT Procs=2\r\nNodeName=n1\r\nNodeName=n2 # The second.\r\n"},
    )
    report = rehearse(new, against=old, slurm=slurm, strict=True)
    assert (report.changes, report.behaviour, report.unrehearsed) == ((), (), ())
    assert report.ready and report.requests > 20
    assert f"0 changes, 0 of {report.requests} requests" in str(report).splitlines()[-1]


@pytest.mark.slow
def test_the_fates_are_those_on_running_nodes_and_repeat(make_site, slurm):
    old = site_of(make_site, OLD | {"nodes": 4}, "")
    new = site_of(make_site, NEW | {"nodes": 2}, "")
    rows = rehearse(new, against=old, slurm=slurm, max_nodes=1).behaviour
    assert rows == rehearse(new, against=old, slurm=slurm, max_nodes=1).behaviour
    ours = [e for e in rows if e.user == "someone" and e.old.outcome != e.new.outcome]
    assert {each.new.outcome for each in ours} == {"held", "refused"}
    with Cluster(site={"path": new, "include": ["w[1-5]", "g1"]}, nodes=6, slurm=slurm) as cluster:
        for row in ours:
            done = cluster.run(f"{row.request} --parsable --wrap 'sleep 60'")
            if row.new.outcome == "refused":
                assert row.new.message.rpartition("; ")[2] in done.stderr, row
            else:
                reason = f"squeue -h -o %r -j {done.stdout.strip()}"
                cluster.run(f"until {reason} | grep -x {row.new.reason}; do sleep 0.2; done")
            cluster.run("scancel --me", check=True)


@pytest.mark.slow
def test_a_script_that_never_ends_is_an_error_only_where_it_still_is(make_site, slurm):
    policy = """
        function slurm_job_submit(job)
            if job.min_nodes ~= slurm.NO_VAL and job.min_nodes > 2 then
                while {} do local spin = 1 end
            end
            return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end
        """
    conf = CONF.format(**OLD) + "JobSubmitPlugins=lua"
    conf = conf.replace(
        "NodeName=g1 CPUs=4 RealMemory=4000 Gres=gpu:4", "NodeName=g1 RealMemory=999"
    )
    old, new = (make_site(conf, {"job_submit.lua": policy.format(e)}) for e in ("true", "false"))
    report = rehearse(new, against=old, slurm=slurm, max_nodes=1)
    assert [cause.kind for cause in report.causes] == ["untried"], str(report)
    assert [e.line for e in report.resolved if "still runs" in e.message] == [3]
    assert any("what the change does to requests" in each for each in report.unrehearsed)
