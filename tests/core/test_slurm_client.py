"""The one Slurm client, and what it makes of Slurm's answers."""

import json
from contextlib import closing

import pytest

from slurmbed import SpecError
from slurmbed.base.waiting import NoAnswer
from slurmbed.live.deployment import Deployment
from slurmbed.live.slurm import as_json
from slurmbed.model.release import Release


def reply(updated=5, errors=()):
    return json.dumps({"jobs": [], "errors": errors, "last_update": {"number": updated}})


def test_a_dated_table_may_be_empty():
    assert as_json.table("job", reply()) == []


@pytest.mark.parametrize("text", [reply(updated=0), reply(errors=[{"error": "x"}]), '{"jobs": ['])
def test_an_undated_failed_or_cut_table_is_no_answer(text):
    with pytest.raises(NoAnswer):
        as_json.table("job", text)


@pytest.mark.parametrize("text", ["24.11", "24.11.5", "slurm-wlm 24.11.5", "slurm 24.11.0-0rc1"])
def test_a_release_is_found_in_a_version(text):
    assert str(Release.parse(text)) == "24.11"


def test_a_text_without_a_release_is_refused():
    with pytest.raises(SpecError, match="not a version of Slurm"):
        Release.parse("latest")


def test_a_daemon_understands_older_peers_only():
    old, new = Release(24, 11), Release(25, 5)
    assert (new.understands(old), old.understands(new), old.understands(old)) == (True, False, True)


@pytest.mark.slurm_cluster(
    2,
    partitions=[{"name": "open"}, {"name": "secret", "nodes": "n2", "conf": {"Hidden": "YES"}}],
    fresh=True,
)
def test_it_tells_an_unknown_job_from_a_silent_controller(slurm_cluster):
    job = slurm_cluster.sbatch("#!/bin/sh\nsrun sleep 600", "-psecret", "--job-name=a b=c")
    job.wait_step(0)
    with closing(Deployment.attach(slurm_cluster.name)) as deployment:
        slurm = deployment.slurm.at_controller()
        (record,) = slurm.jobs()
        assert (record.job, record.name, record.nodes) == (job.id, "a b=c", "n2")
        assert sorted(step.id for step in slurm.steps([record])) == ["0", "batch"]
        assert slurm.job(job.id + 100) == []
        assert slurm.node("n2").partitions == ("open", "secret")
        slurm_cluster.host("controller").stop_daemon()
        with pytest.raises(NoAnswer, match="no slurmctld runs"):
            deployment.slurm.at_controller()
