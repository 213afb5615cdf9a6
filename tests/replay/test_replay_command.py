import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from by_hand import HEAD, QUEUE, job, write

from slurmbed import SpecError, replay
from slurmbed.cli.replay import time_left
from slurmbed.engine import discovery, labels, owner
from slurmbed.sites.workload.columns import COMMAND

EXAMPLE = Path(__file__).parents[2] / "examples/replay"
SITE = f"{HEAD}NodeName=n[1-2] CPUs=1\nPartitionName=queue Nodes=ALL Default=YES\n"


def test_backfill_against_first_in_first_out(cli, make_site, tmp_path, slurm):
    new, old = make_site(SITE), make_site(f"{SITE}SchedulerType=sched/builtin")
    rows = [*QUEUE[:2], job(3, 200, 300, user="small"), QUEUE[3], "3.batch" + "|" * 12]
    done = cli(
        *("replay", new, "--against", old, "--workload", write(tmp_path / "jobs", rows)),
        *("--slurm", slurm, "--json", "--html", tmp_path / "page.html"),
        *("--fail-if", "change.wait.mean > 1m", "--fail-if", "wait.max > 20m"),
    )
    report = json.loads(done.stdout)
    assert [each["passed"] for each in report["gates"]] == [True, False]
    assert done.returncode == 1 and "replayed 100%" in done.stderr
    waits = {e["id"]: (e["old"]["wait"], e["wait"], e["recorded_wait"]) for e in report["jobs"]}
    assert waits == {
        id: (pytest.approx(before + 30, abs=30), pytest.approx(after + 30, abs=30), 0)
        for id, before, after in (("1", 0, 0), ("2", 900, 900), ("3", 1800, 0), ("4", 1400, 1400))
    }
    users = [each for each in report["groups"] if each["by"] == "user"]
    assert {e["name"]: e["is_noise"]["wait.mean"] for e in users} == {"user1": True, "small": False}
    assert (report["controls"], report["left_out"]) == (4, {"a job's step": 1})
    assert "user small" in (tmp_path / "page.html").read_text().partition("Who waits less")[2]


@pytest.mark.slow
def test_a_refusal_does_not_quote_a_private_script(cli, make_site, tmp_path, slurm):
    policy = """
    function slurm_job_submit() slurm.log_user("ask for %s", "sword-fish") return slurm.ERROR end
    function slurm_job_modify() return slurm.SUCCESS end
    """
    site = make_site(f"{SITE}JobSubmitPlugins=lua", {"job_submit.lua": policy})
    (site / "job_submit.lua").chmod(0o600)
    jobs = write(tmp_path / "jobs", QUEUE[:1])
    printed = cli("replay", site, "--workload", jobs, "--slurm", slurm, "--json").stdout
    assert "ask for [withheld: job_submit.lua" in printed and "sword-fish" not in printed


def test_ctrl_c_leaves_nothing(make_site, tmp_path, slurm):
    far_apart = [job(n, n * 9000, 1) for n in range(51, 151)]
    engine = discovery.connect()
    jobs = write(tmp_path / "jobs", [job(n, n * 100, 50) for n in range(1, 51)] + far_apart)
    argv = ["replay", make_site(SITE), "--workload", jobs, "--slurm", slurm]

    def remains():
        found = [*engine.containers(labels.OWNER), *engine.volumes(labels.OWNER)]
        return [each for each in found if owner.pid(each.labels[labels.OWNER]) == run.pid]

    with subprocess.Popen(
        [sys.executable, "-m", "slurmbed", *argv],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell leaves SIGINT ignored in a run that it puts in the background.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            assert any("replayed" in line for line in run.stderr) and remains()
        finally:
            run.send_signal(signal.SIGINT)
        report, errors = run.communicate(timeout=300)
    assert (run.returncode, report, remains()) == (130, "", [])
    assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("conf", "options", "cause"),
    [
        ("JobSubmitPlugins=lua", {}, "job_submit.lua"),
        ("", {"fail_if": "change.wait.p95 > 1h"}, "a change needs an old side"),
        ("", {"engines": "ssh://big1,ssh://big2"}, "engine or engines, not both"),
        ("", {"start": "last week"}, "start takes a time such as"),
        ("", {"start": "2030-01-31"}, "the start is too late"),
        ("", {"old_qos": "qos.txt"}, "need against"),
    ],
)
def test_unusable_input_is_refused_before_an_engine_is_needed(
    make_site, tmp_path, conf, options, cause
):
    jobs = write(tmp_path / "jobs", QUEUE)
    with pytest.raises(SpecError, match=cause):
        replay(make_site(SITE + conf), jobs, engine=f"unix://{tmp_path}/no.sock", **options)


@pytest.mark.parametrize(
    ("now", "share", "said"),
    [(160, 0.3, "about 3m30s left"), (100.5, 0.3, ""), (160, 0.1, ""), (160, 1, "")],
)
def test_the_time_left_follows_from_the_pace_since_the_first_report(now, share, said):
    assert time_left((100, 0.1), now, share) == said


def test_the_command_ends_with_2_on_unusable_input(cli, make_site, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    jobs, page = write(tmp_path / "jobs", QUEUE), "nowhere/page.html"
    done = cli("replay", make_site(SITE), "--workload", jobs, "--html", page, cwd=tmp_path)
    assert done.returncode == 2 and f"cannot write {page}" in done.stderr, done.stderr


def test_the_manual_has_the_command_that_errors_give():
    assert f"{COMMAND} > jobs.txt" in (EXAMPLE.parents[1] / "docs/replay.md").read_text()


@pytest.mark.slow
@pytest.mark.needs("accounting")
def test_the_example(cli, slurm):
    sides = [EXAMPLE / "tomorrow", "--against", EXAMPLE / "today"]
    done = cli("replay", *sides, "--workload", EXAMPLE / "jobs.txt", "--slurm", slurm)
    assert done.returncode == 0 and "Who waits less" in done.stdout
    assert done.stdout.endswith("300 of 300 jobs started on both sides.\n")
