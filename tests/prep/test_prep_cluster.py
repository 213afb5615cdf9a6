"""Three stacked plugins on a real cluster."""

import json
from pathlib import Path

import pytest

from slurmbed import BootError, Cluster
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.model.release import Release

RECORDER = (Path(__file__).parent / "recorder.py").read_bytes()
STACK = ["prep/c", "prep/a", "prep/b"]
SLURM_UID, USER_UID = 64030, 1001
TRUE = "#!/bin/sh\necho ran"


@pytest.fixture(scope="module")
def booted(slurm):
    conf = {
        "PrEpPlugins": "c,prep/a,script,b",
        "PrEpParameters": "size=9,colour=red",
        # A requeued job waits this long, and so stays as the failure left it.
        "AuthInfo": "cred_expire=600",
    }
    with Cluster(2, slurm=slurm, plugins=dict.fromkeys("abc", RECORDER), conf=conf) as cluster:
        yield cluster


@pytest.fixture
def cluster(booted):
    booted.run("rm -rf /home/calls && mkdir -m 777 /home/calls", user="root", check=True)
    yield booted
    booted.run("scancel --user=user1", check=True)
    until("an empty queue", lambda: not booted.run("squeue -h").stdout)
    for node in map(booted.node, booted.nodes):
        if "DRAIN" in node.state:
            node.resume()


def until(what, condition):
    wait_for(what, lambda: None if condition() else NotYet("not so"), 120)


def reports(cluster, point=None):
    lines = cluster.run("cat /home/calls/* 2>/dev/null").stdout.splitlines()
    return [each for each in map(json.loads, lines) if point in (None, each["point"])]


def plugins(cluster, point):
    return [each["plugin"] for each in reports(cluster, point)]


def shown(cluster, job, field):
    return cluster.run(["squeue", "-h", "-j", str(job.id), "-o", field]).stdout.strip()


def requeued(cluster, job):
    until("a requeue", lambda: job.restarts == 1 and shown(cluster, job, "%T") == "PENDING")
    return job


def test_order_hosts_and_users_at_all_six_points(cluster):
    script = "#!/bin/sh\nunset SEEN_BY\nsrun printenv SEEN_BY\nexit 3"
    job = cluster.sbatch(script, "-N2", "-t7", "-Jsix").wait()
    assert job.output.splitlines() == [" ".join(STACK)] * 2

    stacks = {}
    for each in reports(cluster):
        where = (each["point"], each["host"], each["uid"], *(each["task"] or ()))
        stacks.setdefault(where, []).append(each["plugin"])
        assert each["colour"] == "red"
    tasks = [("n1", "batch", 0, 0), ("n1", "0", 0, 0), ("n2", "0", 0, 1)]
    assert stacks == {
        ("prolog_slurmctld", "controller", SLURM_UID): STACK,
        **{(point, node, 0): STACK for point in ("prolog", "epilog") for node in ("n1", "n2")},
        **{
            (point, node, USER_UID, *task): STACK
            for point in ("task_prolog", "task_epilog")
            for node, *task in tasks
        },
        ("epilog_slurmctld", "controller", SLURM_UID): STACK,
    }

    on_n2 = [call for call in cluster.calls() if call.host == "n2"]
    on_n2 = [call for call in on_n2 if call.id.partition(".")[0] == str(job.id)]
    assert [(call.hook, call.runtime, call.result) for call in on_n2] == [
        (point, plugin, 0)
        for point in ("prolog", "task_prolog", "task_epilog", "epilog")
        for plugin in STACK
    ]

    for each in reports(cluster):
        record, ended = each["job"], each["point"].startswith("epilog")
        assert (record["id"], record["name"], record["user"]) == (job.id, "six", "user1")
        assert (record["nodes"], record["time_limit"]) == (["n1", "n2"], 7)
        assert (record["tres"]["cpu"], record["tres"]["node"]) == (2, 2)
        assert (record["state"], record["exit_code"]) == (
            ("FAILED", 3) if ended else ("RUNNING", None)
        )


def test_array_and_het_identity_at_every_point(cluster):
    array = cluster.sbatch(TRUE, "--array=0,5", "--mem=100M").wait()
    het = cluster.sbatch("#!/bin/sh\n#SBATCH -wn1\n#SBATCH hetjob\n#SBATCH -wn2\nsrun true : true")
    het.wait()

    keys = ("array_job_id", "array_task_id", "het_job_id", "het_job_offset")
    points = {}
    for each in reports(cluster):
        points.setdefault(tuple(each["job"][key] for key in keys), set()).add(each["point"])
        if each["job"]["array_job_id"]:
            assert each["job"]["tres"]["mem"] == 100
        elif each["task"]:
            assert each["job"]["nodes"] == [each["host"]]
    assert {identity: len(seen) for identity, seen in points.items()} == {
        (array.id, 0, None, None): 6,
        (array.id, 5, None, None): 6,
        (None, None, het.id, 0): 6,
        (None, None, het.id, 1): 6,
    }


def test_the_exit_codes_of_a_step_and_of_a_killed_script(cluster):
    cluster.sbatch("#!/bin/sh\nsrun sh -c 'exit 6'\nkill -KILL $$").wait()
    ended = [each["job"] for each in reports(cluster) if each["point"].startswith("epilog")]
    assert [(job["exit_code"], job["derived_exit_code"]) for job in ended] == [(-9, 6)] * 6


def test_a_failed_prolog_drains_the_node_and_holds_the_job(cluster):
    job = requeued(cluster, cluster.sbatch(TRUE, "-wn1", "--comment=prep/a prolog refuses"))
    assert shown(cluster, job, "%Q") == "0"
    assert "requeued held" in shown(cluster, job, "%r")
    assert cluster.node("n1").wait("DRAIN").reason == "Prolog error"
    assert plugins(cluster, "prolog") == STACK[:2]
    assert not reports(cluster, "task_prolog")
    assert "prep/a: not today" in cluster.logs("n1", "slurmd")
    failed = [call for call in cluster.calls() if call.id == str(job.id) and call.result]
    assert [(call.runtime, call.result, call.error) for call in failed] == [
        ("prep/a", 7, "not today")
    ]


def test_a_failed_epilog_drains_the_node(cluster):
    job = cluster.sbatch(TRUE, "-wn2", "--comment=prep/a epilog refuses").wait()
    assert job.state == "COMPLETED"
    assert cluster.node("n2").wait("DRAIN").reason == "Epilog error"
    assert plugins(cluster, "epilog") == STACK[:2]


def test_a_failed_controller_prolog_requeues_a_batch_job_and_kills_another(cluster, build):
    comment = "--comment=prep/b prolog_slurmctld refuses"
    job = requeued(cluster, cluster.sbatch(TRUE, comment))
    assert shown(cluster, job, "%Q") != "0"
    record = reports(cluster, "epilog_slurmctld")[0]["job"]
    assert (record["state"], record["restart_count"], record["end_time"]) == ("PENDING", 1, None)
    started = reports(cluster, "prolog_slurmctld")[0]["job"]["start_time"]
    assert record["start_time"] == (started if build.release >= Release(23, 2) else None)
    assert cluster.run(["srun", comment, "echo", "ran"]).returncode != 0
    assert not reports(cluster, "task_prolog")
    assert not any("DRAIN" in cluster.node(name).state for name in cluster.nodes)


def test_a_failed_task_prolog_ends_the_task_with_its_status(cluster):
    done = cluster.run(["srun", "--comment=prep/a task_prolog refuses", "echo", "ran"])
    assert (done.returncode, done.stdout) == (7, "prep/a: not today\n")
    assert "TaskProlog failed status=7" in done.stderr
    assert plugins(cluster, "task_prolog") == STACK[:2]


@pytest.mark.parametrize("point", ["task_epilog", "epilog_slurmctld"])
def test_the_other_epilogs_fail_without_consequence(cluster, point):
    job = cluster.sbatch(TRUE, f"--comment=prep/c {point} refuses").wait()
    assert job.state == "COMPLETED"
    assert plugins(cluster, point) == STACK[:1]
    assert not any("DRAIN" in cluster.node(name).state for name in cluster.nodes)


def waiting_job(cluster):
    job = cluster.sbatch(TRUE, "--comment=prep/b prolog_slurmctld waits")
    until("the last plugin", lambda: cluster.run("test -s /home/calls/.waiting").returncode == 0)
    return job


def test_a_slow_controller_prolog_holds_its_own_job_alone(cluster):
    slow = waiting_job(cluster)
    assert cluster.sbatch(TRUE).wait().output == "ran\n"
    assert shown(cluster, slow, "%T") == "CONFIGURING"
    points = {each["point"] for each in reports(cluster) if each["job"]["id"] == slow.id}
    assert points == {"prolog_slurmctld"}
    cluster.run("touch /home/calls/.go", check=True)
    assert slow.wait().output == "ran\n"


def test_cancelling_a_job_ends_its_controller_prolog(cluster):
    job = waiting_job(cluster)
    alive = "test -e /proc/$(cat /home/calls/.waiting)"
    assert cluster.run(alive, on="controller").returncode == 0
    job.cancel()
    until("the plugin's end", lambda: cluster.run(alive, on="controller").returncode != 0)


def test_a_users_variables_do_not_reach_the_stack(cluster):
    done = cluster.run("srun --export=ALL,PYTHONHOME=/no,SLURM_CONF=/no printenv SEEN_BY")
    assert (done.returncode, done.stdout) == (0, " ".join(STACK) + "\n")


def test_a_published_plugin_serves_the_next_job(cluster):
    edited = RECORDER.replace(b"SEEN_BY", b"EDITED")
    try:
        cluster.publish(plugins={"a": edited})
        assert cluster.run("srun printenv SEEN_BY EDITED").stdout == "prep/c prep/b\nprep/a\n"
    finally:
        cluster.publish(plugins={"a": RECORDER})


def test_a_plugin_that_does_not_load_stops_the_boot(slurm):
    conf = {"PrEpPlugins": "typo,bare,script", "PrologSlurmctld": "/etc/slurm/missing"}
    with pytest.raises(BootError) as raised:
        Cluster(1, slurm=slurm, plugins={"typo": b"\nimport oss", "bare": b""}, conf=conf).start()
    assert "prep/typo: typo.py:2: ModuleNotFoundError" in str(raised.value)
    assert "bare.py must define one subclass of PrEp, but has none" in str(raised.value)
    assert "/etc/slurm/missing is missing or not executable" in str(raised.value)
