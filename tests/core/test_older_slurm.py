"""Plans for the releases that lack something, and the client's way of asking without JSON."""

from contextlib import closing
from dataclasses import replace

import pytest

from slurmbed import SpecError
from slurmbed.base.waiting import NoAnswer
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm import as_json, as_text
from slurmbed.model.build import Build
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec
from slurmbed_images.protocol import Variable

FORGERY = "a b=c\n\nJobId=99 JobName=x\n   JobState=FAILED Reason=None"


def plan(**options):
    found = {"site:23.11": Build("23.11.10", "a site")}
    return make_plan(make_spec({"nodes": 2, **options}), found)


def conf(plan, name):
    return plan.hosts["controller"].files[f"/etc/slurm/{name}"].content.decode()


def test_each_host_gets_what_its_own_release_needs_and_the_files_suit_the_oldest():
    versions = {"old": "22.05", "n2": "22.05"}
    mixed = plan(slurm="site:23.11", submit=["new", "old"], versions=versions)
    new, old = mixed.hosts["new"], mixed.hosts["old"]
    assert ("sackd" in new.daemons, "/etc/slurm/slurm.conf" in new.files) == (True, False)
    assert ("sackd" in old.daemons, "/etc/slurm/slurm.conf" in old.files) == (False, True)
    assert [Variable.REREADS in mixed.hosts[node].env for node in ("n1", "n2")] == [False, True]
    assert "SelectType=select/cons_tres\n" in conf(mixed, "slurm.conf")


@pytest.mark.parametrize(("slurm", "plugin"), [("22.05", "cgroup/v1"), ("24.11", "disabled")])
def test_cgroups_stay_unused_in_the_way_that_the_release_has(slurm, plugin):
    assert conf(plan(slurm=slurm), "cgroup.conf") == f"CgroupPlugin={plugin}\n"
    own = plan(slurm=slurm, files={"cgroup.conf": b"# Ours\nCgroupPlugin=disabled\n"})
    assert conf(own, "cgroup.conf") == f"# Ours\nCgroupPlugin={plugin}\n"
    with pytest.raises(SpecError, match="CgroupPlugin=cgroup/v2, which needs features"):
        plan(slurm=slurm, files={"cgroup.conf": b"CgroupPlugin=cgroup/v2"})


@pytest.mark.parametrize(
    ("scripts", "cause"), [(["/a", "/b"], "runs one Epilog, not 2"), ("a", "Epilog=/etc/slurm/a")]
)
def test_scripts_that_the_release_would_not_run_are_refused(scripts, cause):
    plan(slurm="24.11", conf={"Epilog": scripts})
    with pytest.raises(SpecError, match=cause):
        plan(slurm="22.05", conf={"Epilog": scripts})


def listed(**fields):
    row = dict.fromkeys(as_text.JOB_FIELDS.split(), "N/A")
    row |= dict.fromkeys(("JobID", "ArrayJobID", "NumCPUs", "PriorityLong", "BatchFlag"), "7")
    row |= {"State": "RUNNING", "exit_code": "0", "RestartCnt": "0"}
    row |= {"SubmitTime": "100", "StartTime": "110"}
    return "".join(value + as_text.MARK for value in (row | fields).values()) + "\n"


def job(**fields):
    (record,) = as_text.jobs().read(listed(**fields))
    return record


@pytest.mark.parametrize(
    ("printed", "status"), [("768", 3), ("9", 137), ("3:0", 3), ("0:9", 137), ("-2", 0), ("", 0)]
)
def test_an_exit_code_is_read_in_each_releases_form(printed, status):
    assert job(exit_code=printed).status == status


def test_a_completing_job_gets_the_state_that_the_flag_hides():
    ending = job(State="COMPLETING")
    known = as_text.with_ending(ending, [job(State="TIMEOUT")])
    assert (ending.state, known.state, known.flags) == ("RUNNING", "TIMEOUT", {"COMPLETING"})
    assert job(State="COMPLETING", RestartCnt="1", TimeUsed="0:00").state == "PENDING"
    cancelled = job(State="COMPLETING", RestartCnt="1", TimeUsed="0:09")
    assert as_text.with_ending(cancelled, [job(State="NODE_FAIL")]).state == "CANCELLED"


def test_a_table_that_is_cut_or_has_no_nodes_is_no_answer():
    with pytest.raises(NoAnswer):
        as_text.jobs().read(listed()[:-5])
    with pytest.raises(NoAnswer):
        as_text.nodes().read("")


@pytest.mark.slurm_cluster(2)
def test_users_text_stays_text_and_both_ways_of_asking_agree(slurm_cluster, build):
    c = slurm_cluster
    c.sbatch("#!/bin/sh\nexit 3", "-o", "%x.%3j", "-e", "/tmp/%u").wait()
    het = c.sbatch("#!/bin/sh\nsrun --het-group=1 -J 'a b' sleep 600", "-wn1", ":", "-wn2")
    het.components[1].wait_step("a b")
    c.sbatch("#!/bin/sh\ntrue", "-Ha1-3", "-t1-2", "-J", FORGERY, f"--comment={FORGERY} ")
    c.node("n2").drain("State=IDLE [x]")

    with closing(Deployment.attach(c.name)) as deployment:
        answer = deployment.slurm.answer

        def seen(dialect):
            jobs = [
                each if each.ended else replace(each, end_time=None)
                for each in sorted(answer(dialect.jobs()), key=lambda each: each.key)
                if each.job >= deployment.slurm.first_job()
            ]
            steps = sorted((step for _, step in answer(dialect.steps())), key=lambda step: step.id)
            # The backfill that started the het job leaves this flag until its next pass.
            nodes = [
                replace(each, state=each.state.replace("+PLANNED", ""))
                for each in answer(dialect.nodes())
            ]
            return jobs, steps, nodes, answer(dialect.partitions())

        jobs, steps, nodes, _ = as_read = seen(as_text)
        assert [each.state for each in jobs] == ["FAILED", *["RUNNING"] * 2, *["PENDING"] * 3]
        assert (jobs[-1].name, jobs[-1].comment) == (FORGERY, f"{FORGERY} ")
        assert [step.name for step in steps] == ["a b", "batch"]
        assert (nodes[1].state, nodes[1].reason) == ("MIXED+DRAIN", "State=IDLE [x]")
        if as_json.suits(build):
            for ours, theirs in zip(as_read, seen(as_json), strict=True):
                assert ours == theirs
