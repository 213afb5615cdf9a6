"""The search for a way in, the choice of further rounds, and what stays in doubt, without Slurm."""

from pathlib import Path

import pytest

from slurmbed.base.errors import CommandError, WaitError, WaitTimeout
from slurmbed.engine.ssh import Disconnected
from slurmbed.lua import Chunk
from slurmbed.model.site import model
from slurmbed.model.site.islands import Islands
from slurmbed.model.site.reader import read_site
from slurmbed.model.site.sample import Shapes
from slurmbed.model.spec import site as site_options
from slurmbed.sites.rehearse import job_options
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.probing import coverage, stalls
from slurmbed.sites.rehearse.probing.coverage import Coverage
from slurmbed.sites.rehearse.requests import policy
from slurmbed.sites.rehearse.requests.ways_in import MOST_WAYS, WaySearch, demands, ways_in

HEAD = "ClusterName=c\nSlurmctldHost=ctl\n"
FOUR = "NodeName=a[1-2]\nNodeName=b[1-2] CPUs=2\nPartitionName=p Nodes=ALL Default=YES\n"
POLICY = b"""
function slurm_job_submit(job)
  if job.partition == "other" and job.qos ~= "theirs" then return slurm.ERROR end
  if not string.match(job.comment or "", "^proj%-%d%d$") then return slurm.ERROR end
  if job.time_limit < 120 then return slurm.ERROR end
  if job.pn_min_memory < 2 or job.array_inx or job.num_tasks > 5000 then return slurm.ERROR end
end
"""


def scaled(folder, **options):
    options = site_options.parse({"path": folder, **options}, Path())
    return model.scale(model.contain(read_site(folder), options), options)


def search(refusal, features=("ib",)):
    """Return the ways that are tried until `refusal` has nothing to say of one."""
    changes = demands("p", [*policy.cases(Chunk(POLICY))], [{"constraint": f} for f in features])
    tried, ways = [], WaySearch(ways_in("p", None, None, 1, gpus=False))
    for way in ways:
        tried.append({key: value for key, value in way.items() if value is not None})
        if not (said := refusal(tried[-1])):
            break
        ways.refused(way, said, changes)
    return tried


@pytest.mark.parametrize(
    ("words", "most"),
    [
        (("give a comment", "ask for more time", "name a feature"), 20),
        (("no", "nein", "non"), MOST_WAYS - 1),
    ],
)
def test_demands_are_met_one_after_another(words, most):
    def refusal(way):
        met = way.get("comment") == "proj-11", int(way.get("time", 0)) >= 120, "constraint" in way
        return next((said for said, holds in zip(words, met, strict=True) if not holds), "")

    tried = search(refusal)
    assert refusal(tried[-1]) == "" and len(tried) <= most


def test_a_policy_that_says_nothing_gets_all_that_it_looks_at():
    assert len(search(lambda way: "" if {"comment", "mem", "time"} <= {*way} else "error")) == 3


def test_an_option_that_a_refusal_quotes_is_tried_first():
    tried = search(lambda way: "" if way.get("wckey") == "k7" else "add --wckey=k7.")
    assert tried[2:] == [{"partition": "p", "wckey": "k7"}]


def test_the_search_ends_and_asks_for_nothing_that_a_probe_cannot_run_with():
    tried = search(lambda way: f"not {way}", "abcdefgh")
    assert len(tried) == MOST_WAYS
    assert not [way for way in tried if "array" in way or way.get("qos") == "theirs"]
    assert {way.get("mem") for way in tried} == {None, "100"}
    assert max(int(way.get("ntasks", 0)) for way in tried) == 2


@pytest.mark.parametrize(
    "batch",
    [["--output=/a/%j"], ["--output", "o"], ["-oo", "-e", "e"], ["--no-requeue", "--export=NONE"]],
)
def test_a_terminal_gets_no_option_of_a_batch_job(batch):
    kept = ["--comment=a -o b", "-Alab", "--exclusive", "-t", "5", "--chdir=/x"]
    assert job_options.without_batch([*kept[:2], *batch, *kept[2:]]) == kept


def test_the_folders_that_jobs_need_are_found():
    options = ["-D", "/scratch/lab/", "--output=logs/%j.out", "--error=/err/%u/%j"]
    assert [*job_options.folders_of_options(options)] == [
        *("/scratch/lab", "/scratch/lab/logs", "/err/user1")
    ]
    script = "#!/bin/sh\r\n#SBATCH -o '/out/x' # it's here\r\ncd /no"
    assert [*job_options.folders_of_script(script)] == ["/out"]
    strings = b'"^/work%-fs/", "see https://example.org/help, not /home or gres/gpu", "/etc/x"'
    assert job_options.folders_of_policy([strings]) == []
    found = job_options.folders_of_policy([strings, b"job.work_dir"])
    assert found == ["/work-fs", "/work-fs/user1"]


TREE = "SwitchName=l Nodes=a1,b1\nSwitchName=r Nodes=a2\n"
YAML = """
- topology: flat
  flat: true
- topology: racks
  cluster_default: true
  block: {blocks: [{block: x, nodes: a1}, {block: y, nodes: "b[1-2]"}]}
"""


@pytest.mark.parametrize(
    ("conf", "files", "largest"),
    [
        ("", {"topology.conf": TREE}, "a1 a2 b1 b2"),
        ("TopologyPlugin=topology/tree", {"topology.conf": TREE}, "a1 b1"),
        ("TopologyPlugin=tree", {"topology.conf": TREE + "SwitchName=t Switches=l,r"}, "a1 a2 b1"),
        ("TopologyPlugin=tree", {"topology.conf": TREE + "SwitchName=t Switches=t,l"}, "a1 b1"),
        ("TopologyPlugin=block", {"topology.conf": "BlockName=k Nodes=a2,b2"}, "a2 b2"),
        ("", {"topology.yaml": YAML}, "b1 b2"),
        ("PartitionName=DEFAULT Topology=flat", {"topology.yaml": YAML}, "a1 a2 b1 b2"),
        ("", {"topology.yaml": "- [unclosed"}, "a1 a2 b1 b2"),
    ],
)
def test_one_job_has_the_nodes_of_one_island(make_site, conf, files, largest):
    site = read_site(make_site(f"{HEAD}{conf}\n{FOUR}", files))
    assert Islands(site).largest("p", site.layout.nodes) == largest.split()


def test_rounds_stay_within_the_budget_until_nothing_is_in_doubt(make_site):
    shapes = "".join(f"NodeName=s{cpus} CPUs={cpus}\n" for cpus in range(3, 8))
    alike = "".join(f"NodeName=m{n} RealMemory={190_000 + n}\n" for n in range(50))
    first = scaled(make_site(f"{HEAD}{shapes}{alike}{FOUR}PartitionName=q Nodes=s7"), max_nodes=1)
    layout, kinds = first.site.layout, Shapes(first.site)
    left_out = Check("partition q", "skipped", kind="partition", cause="left out")
    known, rounds = Coverage().after([(left_out, first.access[1])], ["s3"]), [{"s3"}]
    subjects = [found.subject for found in coverage.doubts(layout, kinds, known) if found.doubt]
    assert subjects[:2] == ["partition q was not tried", "the shape of s4 was not tried"]
    while nodes := coverage.next_round(coverage.wanted(layout, kinds, known, 3), 3, rounds):
        rounds.append(nodes)
        passed = Check("partition q", "passed", kind="partition")
        known = known.after([(passed if "s7" in nodes else left_out, first.access[1])], [*nodes])
    assert rounds[1:] == [{"s7", "s4", "s5"}, {"s6", "m0", "a1"}, {"b1"}]
    assert [*coverage.doubts(layout, kinds, known)] == []


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (WaitTimeout("waited"), "timeout"),
        (CommandError(1, "sbatch", "", "Socket timed out on send/recv operation"), "timeout"),
        (CommandError(1, "sbatch", "", "Invalid partition"), ""),
        (WaitError("it never will"), ""),
    ],
)
def test_only_a_wait_that_ran_out_is_a_timeout(error, cause):
    def action():
        raise error

    check = stalls.attempt("x", action)
    assert (check.outcome, check.cause) == ("failed", cause)


def test_a_lost_connection_fails_no_check():
    def action():
        raise Disconnected("gone")

    with pytest.raises(Disconnected):
        stalls.attempt("x", action, Exception)
