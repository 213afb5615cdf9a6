import json
import random
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from slurmbed import Cluster, SlurmbedError, SpecError, WaitError, WaitTimeout
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed_images.protocol import Shared

EXAMPLE = Path(__file__).parents[2] / "examples/scheduler/timetable.py"
Scheduler = runpy.run_path(str(EXAMPLE))["Scheduler"]
SLEEP, TRUE = "#!/bin/sh\nexec sleep 1000", "#!/bin/sh\ntrue"
ON_DEMAND = 3600


def kinds(feed, id):
    return [each.kind for each in feed.events if each.id == str(id)]


def root(cluster, *argv):
    cluster.run(argv, user="root", check=True)


def answer(feed):
    def probe():
        try:
            return feed.poll()
        except SlurmbedError as error:
            return NotYet(str(error))

    return wait_for("slurmctld to answer", probe, 180)


def test_a_pending_job_that_is_cancelled(slurm_cluster):
    feed = slurm_cluster.watch()
    with slurm_cluster.terminal("srun --begin=now+10000 hostname"):
        submitted = feed.wait("submitted")
        slurm_cluster.run(["scancel", submitted.id], check=True)
        cancelled = feed.wait("cancelled", submitted.id)
    assert kinds(feed, submitted.id) == ["submitted", "cancelled"]
    assert (submitted.job.state, submitted.job.name) == ("PENDING", "hostname")
    assert (cancelled.job.state, cancelled.job.start_time) == ("CANCELLED", None)
    assert not cancelled.inferred
    traced = [each for each in slurm_cluster.trace() if each["kind"] == "feed"]
    assert [(each["event"], each["id"]) for each in traced] == [
        ("submitted", submitted.id),
        ("cancelled", submitted.id),
    ]


def test_a_whole_life(slurm_cluster):
    feed = slurm_cluster.watch(0.1)
    job = slurm_cluster.sbatch(SLEEP, "--hold", "--time=5", "-J", 'a "b" \\')
    assert feed.wait("held", job).job.name == 'a "b" \\'
    root(slurm_cluster, "scontrol", "update", f"JobId={job.id}", "TimeLimit=9")
    updated = feed.wait("updated", job)
    assert (updated.before.time_limit, updated.after.time_limit) == (5, 9)
    for verb, kind in [
        ("release", "started"),
        ("suspend", "suspended"),
        ("resume", "resumed"),
        ("requeuehold", "held"),
    ]:
        root(slurm_cluster, "scontrol", verb, str(job.id))
        feed.wait(kind, job)
        if kind == "started":
            job.wait_step("batch")
    root(slurm_cluster, "scancel", str(job.id))
    feed.wait("cancelled", job)
    life = "submitted held updated released started suspended resumed requeued held cancelled"
    assert kinds(feed, job.id) == life.split()
    assert [each.sequence for each in feed.events] == list(range(1, len(feed.events) + 1))


def test_what_happens_between_polls_is_inferred(slurm_cluster):
    feed = slurm_cluster.watch(ON_DEMAND)
    slurm_cluster.sbatch("#!/bin/sh\nexit 3").wait()
    events = [each for each in feed.poll() if each.job]
    found = [(each.kind, each.inferred) for each in events]
    assert found == [("submitted", True), ("started", True), ("finished", False)]
    assert (events[-1].job.state, events[-1].job.exit_code) == ("FAILED", 3)


def test_array_tasks_and_het_components(slurm_cluster):
    tasks = [0, 1, 2, *(n * n for n in range(2, 30))]
    array = slurm_cluster.sbatch(TRUE, "--hold", "--array=" + ",".join(map(str, tasks))).id
    het = slurm_cluster.sbatch("#!/bin/sh\n#SBATCH -H\n#SBATCH hetjob\n#SBATCH -H\ntrue").id
    feed = slurm_cluster.watch(ON_DEMAND)
    ids = [*(f"{array}_{task}" for task in tasks), f"{het}+0", f"{het}+1"]
    assert [each.id for each in feed.poll() if each.kind == "submitted"] == ids

    root(slurm_cluster, "scancel", f"{array}_4")
    assert [(each.kind, each.id) for each in feed.poll()][:1] == [("cancelled", f"{array}_4")]
    root(slurm_cluster, "scontrol", "release", f"{array}_1")
    slurm_cluster.job(f"{array}_1").wait()
    root(slurm_cluster, "scancel", str(array), str(het))
    feed.poll()
    assert kinds(feed, f"{array}_1") == ["submitted", "held", "released", "started", "finished"]
    cancelled = [each.id for each in feed.events if each.kind == "cancelled"]
    assert sorted(cancelled) == sorted(set(ids) - {f"{array}_1"})
    assert feed.wait("cancelled", het).id == f"{het}+0"

    emptied = slurm_cluster.sbatch(TRUE, "--hold", "--array=1-2").id
    feed.poll()
    root(slurm_cluster, "scancel", f"{emptied}_[1-2]")
    told = [(each.kind, each.id) for each in feed.poll() if each.job and each.kind != "purged"]
    assert told == [("cancelled", f"{emptied}_1"), ("cancelled", f"{emptied}_2")]


def test_a_large_poll_reaches_the_trace_whole_while_others_write(slurm_cluster):
    with slurm_cluster.watch(ON_DEMAND) as feed:
        slurm_cluster.sbatch(TRUE, "--hold", "--array=1-1000")
        writer = f"while :; do echo; done >>{Shared.TRACE} 2>&1 </dev/null & echo $!"
        pid = slurm_cluster.run(writer, check=True).stdout
        events = feed.poll()
        slurm_cluster.run(f"kill {pid}", check=True)
    assert len(slurm_cluster.trace(kind="feed")) == len(events) == 2000


def test_nodes_and_hidden_partitions(slurm_cluster):
    feed = slurm_cluster.watch(ON_DEMAND)
    slurm_cluster.node("n2").drain("a fan")
    root(slurm_cluster, "scontrol", "create", "PartitionName=back", "Nodes=n1", "Hidden=YES")
    node, partition = feed.poll()
    assert (node.id, node.after.state, node.after.reason) == ("n2", "IDLE+DRAIN", "a fan")
    assert (partition.id, partition.before, partition.after.nodes) == ("back", None, "n1")
    root(slurm_cluster, "scontrol", "delete", "PartitionName=back")
    assert [(each.id, each.after) for each in feed.poll()] == [("back", None)]


def test_a_reset_ends_the_feed_and_hides_its_jobs(slurm_cluster):
    slurm_cluster.sbatch(TRUE, "--hold")
    feed = slurm_cluster.watch(ON_DEMAND)
    with pytest.raises(WaitTimeout, match="last seen: submitted"):
        feed.wait("started", timeout=0)
    with pytest.raises(SpecError, match="did you mean 'cancelled'"):
        feed.wait("canceled")
    with pytest.raises(SpecError, match="interval"):
        slurm_cluster.watch(0)
    slurm_cluster.reset()
    assert [each.kind for each in feed] == ["submitted", "held"]
    with pytest.raises(WaitError, match="closed"):
        feed.wait("started")
    assert slurm_cluster.watch().poll() == []


def test_the_command(slurm_cluster):
    argv = [sys.executable, "-m", "slurmbed", "watch", "--json", "--name", slurm_cluster.name]
    job = slurm_cluster.sbatch(TRUE, "--begin=now+10000")
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as watch:
        try:
            first = json.loads(watch.stdout.readline())
            job.cancel()
            second = json.loads(watch.stdout.readline())
        finally:
            watch.send_signal(signal.SIGTERM)
    assert (first["kind"], first["id"], first["before"]) == ("submitted", str(job.id), None)
    assert (second["kind"], second["after"]["state"]) == ("cancelled", "CANCELLED")
    assert watch.returncode == 0


def test_the_example_scheduler_releases_by_its_timetable(slurm_cluster):
    long, gone, short, middle = (
        str(slurm_cluster.sbatch(TRUE, "--hold", f"--time={minutes}").id)
        for minutes in (30, 1, 10, 20)
    )
    feed, scheduler = slurm_cluster.watch(0.1), Scheduler(slurm_cluster, lanes=1)
    scheduler.apply(feed.poll())
    assert scheduler.timetable() == {gone: 0, short: 1, middle: 11, long: 31}
    root(slurm_cluster, "scancel", gone)
    deadline = threading.Timer(180, feed.close)
    deadline.start()
    try:
        for _ in scheduler.follow(feed):
            if not scheduler.jobs:
                break
    finally:
        deadline.cancel()
    runs = [(each.kind, each.id) for each in feed.events if each.kind in ("started", "finished")]
    assert runs == [(kind, id) for id in (short, middle, long) for kind in ("started", "finished")]


SUBMISSIONS = [
    "--wrap true",
    "--wrap 'exec sleep 1000'",
    "--wrap 'exec sleep 1000'",
    "--hold --wrap 'exec sleep 1000'",
    "--begin=now+10000 --wrap true",
    "--hold --array=0-3 --wrap 'exec sleep 1000'",
    "--array=0-3%1 --wrap 'exec sleep 1000'",
]
VERBS = [
    *["scancel"] * 3,
    *(f"scontrol {verb}" for verb in ("hold", "release", "release", "requeue", "requeuehold")),
    "scontrol suspend",
    "scontrol resume",
    "scontrol update TimeLimit=7 JobId=",
]


def test_the_table_equals_squeues_after_200_mixed_operations(slurm_cluster):
    chance, ids = random.Random(2009), []
    feed, scheduler = slurm_cluster.watch(0.2), Scheduler(slurm_cluster, lanes=1)
    for count in range(200):
        if count % 10 == 0:
            scheduler.apply(feed.poll())
        if not ids or chance.random() < 0.15:
            options = chance.choice(SUBMISSIONS)
            id = slurm_cluster.run(f"sbatch --parsable {options}", check=True).stdout.strip()
            ids += [id, *(f"{id}_{task}" for task in range(4 if "--array" in options else 0))]
        else:
            # Slurm refuses many of these, as it would a user's.
            line = f"{chance.choice(VERBS)} {chance.choice(ids[-12:])}".replace("= ", "=")
            slurm_cluster.run(line, user="root")

    def squeue():
        argv = ["squeue", "-h", "--array", "-t", "PD,R,S", "-o", "%i %T %Q %l"]
        rows = map(str.split, slurm_cluster.run(argv, check=True).stdout.splitlines())
        names = {"REQUEUE_HOLD": "PENDING", "REQUEUED": "PENDING"}
        table = {}
        for id, shown, priority, limit in rows:
            state = names.get(shown, shown)
            table[id] = state, (state, priority) == ("PENDING", "0"), limit == "7:00"
        return table

    def settled():
        before, events, after = squeue(), feed.poll(), squeue()
        scheduler.apply(events)
        busy = any(state == "COMPLETING" for state, *_ in after.values())
        return after if before == after and not events and not busy else NotYet(str(events))

    expected = wait_for("the queue to stand still", settled, 180)
    assert expected == {
        job.id: (job.state, job.held, job.time_limit == 7) for job in scheduler.jobs.values()
    }
    seen = [each.kind for each in feed.events]
    assert len(expected) > 10
    assert {"held", "released", "started", "requeued", "cancelled"} <= set(seen)
    assert not {"lost", "reverted"} & set(seen)
    submitted = [each.id for each in feed.events if each.kind == "submitted"]
    assert len(submitted) == len(set(submitted))
    # An array task that is cancelled before any poll leaves nothing to see.
    jobs = {id for id in ids if f"{id}_0" not in ids}
    assert {id for id in jobs if "_" not in id} <= set(submitted) <= jobs


def test_a_restart_brings_no_purge_and_no_duplicate(slurm):
    with Cluster(1, slurm=slurm, conf={"MessageTimeout": 2}) as cluster:
        controller = cluster.host("controller")
        running = cluster.sbatch(SLEEP).wait("RUNNING")
        running.wait_step("batch")
        cluster.sbatch(TRUE, "--hold", "--array=1-2")
        feed = cluster.watch(ON_DEMAND)
        before = feed.poll()

        controller.stop_daemon()
        with pytest.raises(SlurmbedError, match="no answer from slurmctld"):
            feed.poll()
        assert "no answer" in feed.error
        assert list(feed.events) == before
        cluster.heal()
        assert [each for each in answer(feed) if each.job] == []
        assert feed.error is None

        # A crash, after which the controller has only the state it saved before this job.
        state = "/var/lib/slurmbed/state"
        controller.run(f"cp -p {state}/job_state /tmp", user="root", check=True)
        unsaved = cluster.sbatch(TRUE, "--hold")
        answer(feed)
        controller.kill_daemon()
        rollback = f"cp -p /tmp/job_state {state}/ && cp -p /tmp/job_state {state}/job_state.old"
        controller.run(rollback, user="root", check=True)
        cluster.heal()
        assert [(e.kind, e.id) for e in answer(feed) if e.job] == [("lost", str(unsaved.id))]


@pytest.mark.slow
def test_a_failover_brings_no_purge_and_no_duplicate(slurm):
    with Cluster(1, slurm=slurm, features=["ha"]) as cluster:
        running, held = cluster.sbatch(SLEEP).wait("RUNNING"), cluster.sbatch(TRUE, "--hold")
        running.wait_step("batch")
        # This saves the state.
        cluster.host("controller").restart_daemon()
        feed = cluster.watch()
        cluster.host("controller").kill()
        answer(feed)
        held.cancel()
        feed.wait("cancelled", held)
        cluster.heal()
        answer(feed)
        assert kinds(feed, running.id) == ["submitted", "started"]
        assert kinds(feed, held.id) == ["submitted", "held", "cancelled"]


@pytest.mark.slow
def test_a_purge_and_the_end_of_the_cluster(slurm):
    with Cluster(1, slurm=slurm, conf={"MinJobAge": 2}) as cluster:
        job = cluster.sbatch(TRUE, "--begin=now+10000")
        feed, blind = Cluster.attach(cluster.name).watch(), cluster.watch(ON_DEMAND)
        job.cancel()
        assert feed.wait("purged", job, timeout=120).before.state == "CANCELLED"
        assert [each.kind for each in blind.poll()] == ["submitted", "cancelled", "purged"]
    assert [each.kind for each in feed if each.job] == ["submitted", "cancelled", "purged"]
