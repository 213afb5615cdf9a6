import signal

import pytest

from slurmbed import Cluster, CommandError, SlurmbedError, SpecError, WaitError, WaitTimeout
from slurmbed.actions.jobs import burst
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.shell import Shell
from slurmbed.live.slurm import as_json

SLEEP = "#!/bin/sh\nexec sleep 600"


@pytest.fixture(scope="module")
def shared(slurm):
    with Cluster(nodes=2, slurm=slurm) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    yield shared
    shared.run("scancel --user=user1; scancel --user=user2", user="root")


def await_output(job, text):
    wait_for(text, lambda: None if text in (seen := job.output) else NotYet(seen), 60)


def test_a_job_reports_how_it_ended(cluster, build):
    script = "#!/bin/sh\nsrun hostname | sort\necho oops >&2\nexit 3"
    job = cluster.sbatch(script, "-N2", "-J", "a b", "-e", "err-%j", user="user2").wait()
    assert (job.state, job.exit_code, job.reason) == ("FAILED", 3, "NonZeroExitCode")
    assert (job.name, job.user, job.nodes) == ("a b", "user2", ["n1", "n2"])
    assert (job.output, job.error_output) == ("n1\nn2\n", "oops\n")
    assert job.info["partition" if as_json.suits(build) else "Partition"] == "debug"
    assert cluster.job(job.id) == job == cluster.jobs()[-1]
    with pytest.raises(WaitError, match=r"(?s)never be COMPLETED.*FAILED.*exit code 3.*oops"):
        job.wait("COMPLETED", timeout=None)


def test_output_on_a_nodes_own_disk_is_found(cluster):
    options = ("-wn2", "-Jdies", "-o/tmp/%x-%N-%4j.out")
    job = cluster.sbatch("#!/bin/sh\nhostname; kill -9 $$", *options).wait()
    assert (job.output, job.exit_code) == ("n2\n", 137)


@pytest.mark.parametrize("array", [[], ["--array=12-13"]])
def test_output_is_found_under_every_pattern(cluster, array):
    cluster.run("mkdir -p 'in%j'", check=True)
    cases = [
        ["-Jtop10%split", "-o%x.%j"],
        ["-o%x-%u-%N-%s-%J-%3n-%t.%j"],
        ["-o%A_%4a_%b_%12j"],
        ["-o%r-%S-%j"],
        ["-o%%j%%%j%z%3z%"],
        ["-o", "a b\n\udce9%j"],
        ["-o", f"lit\\%j\\\\{len(array)}", "--open-mode=append"],
        ["--chdir=in%j"],
    ]
    jobs = [cluster.sbatch("#!/bin/sh\necho hi", *array, *options) for options in cases]
    outputs = [job.wait("COMPLETED").output for job in jobs]
    assert outputs == ["hi\n" * (2 if array else 1)] * len(cases)


def test_a_file_that_should_be_there_is_never_empty_text(cluster):
    gone = cluster.sbatch("#!/bin/sh\necho hi; rm gone.txt", "-ogone.txt")
    nowhere = cluster.sbatch("#!/bin/sh\ntrue", "-wn1", "-o/absent/file")
    silent = cluster.sbatch("#!/bin/sh\necho hi", "-o/dev/null")
    cancelled = cluster.sbatch("#!/bin/sh\necho hi; exec sleep 600", "-ocut.txt")
    with pytest.raises(SlurmbedError, match=r"/home/user1/gone.txt: there is no such file"):
        _ = gone.wait("COMPLETED").output
    with pytest.raises(WaitError, match=r"/absent/file on n1: there is no such file"):
        nowhere.wait("COMPLETED")
    assert silent.wait("COMPLETED").output == ""
    await_output(cancelled, "hi")
    cancelled.cancel()
    cluster.run("rm cut.txt", check=True)
    with pytest.raises(SlurmbedError, match=r"cut.txt: there is no such file"):
        _ = cancelled.output


def test_a_loop_over_tasks_sees_what_was_done_before_each_read(cluster, cli, build):
    job = cluster.sbatch("#!/bin/sh\necho $SLURM_ARRAY_TASK_ID; exec sleep 600", "-a1-5")
    await_output(job, "1\n2\n3\n4\n5\n")
    tasks = job.tasks

    def states():
        return "".join(task.state[0] for task in tasks.values())

    assert states() == "RRRRR"
    tasks[2].cancel()
    assert (tasks[2].state, states()) == ("CANCELLED", "RCRRR")
    cluster.run(f"scancel {job.id}_5", check=True)
    assert states() == "RCRRC"
    cli("exec", "--name", cluster.name, "scancel", f"{job.id}_1", check=True)
    assert states() == "CCRRC"
    assert [tasks[index].output for index in (3, 4)] == ["3\n", "4\n"]
    cluster.run(f"echo more >>slurm-{job.id}_4.out", check=True)
    assert [tasks[index].output for index in (3, 4)] == ["3\n", "4\nmore\n"]
    info = tasks[3].info
    index = info["array_task_id"]["number"] if as_json.suits(build) else info["ArrayTaskId"]
    assert int(index) == 3


def test_a_loop_over_tasks_shares_slurms_answers(cluster, monkeypatch):
    job = cluster.sbatch(SLEEP, "--array=1-1000", "--hold")
    commands, run = [], Shell.run
    monkeypatch.setattr(Shell, "run", lambda *a, **k: commands.append(a) or run(*a, **k))
    # However busy this machine is, no time passes between two reads.
    monkeypatch.setattr(burst, "_now", lambda: 1.0)
    seen = {(task.state, task.reason, task.output) for task in job.tasks.values()}
    assert (seen, len(commands)) == ({("PENDING", "JobHeldUser", "")}, 1)


@pytest.mark.parametrize("state", ["SIGNALING", "STAGE_OUT", "RESIZING", "launch_failed"])
def test_every_flag_can_be_awaited(cluster, state):
    with pytest.raises(WaitTimeout, match=f"be {state.upper()}.*PENDING"):
        cluster.sbatch(SLEEP, "--hold").wait(state, timeout=0)


def test_array_tasks_are_steered_one_by_one(cluster):
    script = "#!/bin/sh\necho $SLURM_ARRAY_TASK_ID; test $SLURM_ARRAY_TASK_ID != 5"
    job = cluster.sbatch(script, "--array=1-7:2", "--hold")
    tasks = job.tasks
    assert list(tasks) == [1, 3, 5, 7]
    assert (job.state, job.reason, job.exit_code, job.output) == (
        "PENDING",
        "JobHeldUser",
        None,
        "",
    )
    tasks[7].cancel()
    job.release()
    assert job.wait().output == "1\n3\n5\n"
    states = [task.state for task in tasks.values()]
    assert states == ["COMPLETED", "COMPLETED", "FAILED", "CANCELLED"]
    assert (job.state, tasks[3].output) == ("FAILED", "3\n")
    assert cluster.job(f"{job.id}_3") == tasks[3]


def test_het_components_have_their_own_nodes_and_steps(cluster):
    script = "#!/bin/sh\necho hi; srun --het-group=1 -J second sleep 600"
    job = cluster.sbatch(script, "-wn1", ":", "-wn2")
    first, second = job.components
    assert second.id == f"{job.id}+1"
    step = second.wait_step("second")
    assert (first.nodes, second.nodes, step.nodes) == (["n1"], ["n2"], ["n2"])
    assert [step.id for step in first.steps] == ["batch"]
    assert job.output == "hi\n"
    job.cancel()
    assert second.wait().state == "CANCELLED"


def test_a_step_is_cancelled_and_the_script_signalled(cluster):
    script = """#!/bin/bash
    srun -n2 sleep 600
    trap 'echo caught; exit 0' USR1
    echo after
    while :; do sleep 0.1; done"""
    job = cluster.sbatch(script, "-n2")
    step = job.wait_step(0)
    assert (step.name, step.tasks) == ("sleep", 2)
    job.cancel(step=step.id)
    await_output(job, "after")
    job.signal(signal.SIGUSR1)
    assert "caught" in job.wait("COMPLETED").output
    with pytest.raises(SlurmbedError, match=r"does not run.*COMPLETED"):
        job.signal("USR1")
    with pytest.raises(WaitError, match=r"never run step 1"):
        job.wait_step(1, timeout=None)


def test_a_requeued_job_runs_again(cluster):
    job = cluster.sbatch("#!/bin/sh\necho run ${SLURM_RESTART_COUNT:-0}; exec sleep 600")
    await_output(job, "run 0")
    job.requeue()
    await_output(job, "run 1")
    job.requeue(hold=True)
    assert job.wait("PENDING").restarts == 2
    assert cluster.run(f"squeue -h -j {job.id} -o %Q").stdout == "0\n"
    job.release()
    await_output(job, "run 2")


def test_verbs_act_as_the_owner_unless_told(cluster):
    job = cluster.sbatch(SLEEP, "--begin=now+1hour")
    job.hold(user="root")
    with pytest.raises(CommandError, match=r"(?i)permission denied"):
        job.release()
    with pytest.raises(WaitTimeout, match=r"be RUNNING.*PENDING \(JobHeldAdmin\)"):
        job.wait("running", timeout=0)


def test_a_wait_fails_when_slurm_will_never_start_the_job(cluster):
    failed = cluster.sbatch("#!/bin/sh\nexit 1")
    with pytest.raises(WaitError, match=r"never end.*DependencyNeverSatisfied"):
        cluster.sbatch(SLEEP, f"--dependency=afterok:{failed.id}").wait()
    cluster.run("scontrol create PartitionName=short Nodes=ALL MaxTime=1", user="root", check=True)
    with pytest.raises(WaitError, match=r"present limits.*PartitionTimeLimit"):
        cluster.sbatch(SLEEP, "-pshort", "-t5").wait("RUNNING")


def test_node_waits(cluster):
    node = cluster.node("n2").wait("IDLE")
    job = cluster.sbatch(SLEEP, "-wn2")
    node.wait("MIXED").drain("bad disk")
    assert (node.wait("DRAINING").state, node.reason) == ("MIXED+DRAIN", "bad disk")
    job.cancel()
    with pytest.raises(WaitError, match=r"until it is resumed.*IDLE\+DRAIN \(bad disk\)"):
        node.wait("DRAINED").wait("IDLE", timeout=None)
    node.resume()
    assert node.wait("IDLE").state == "IDLE"


def test_bad_input_is_named(cluster):
    with pytest.raises(CommandError, match=r"(?i)invalid partition"):
        cluster.sbatch(SLEEP, "-pnone")
    with pytest.raises(SlurmbedError, match=r"submitted no job"):
        cluster.sbatch(SLEEP, "--test-only")
    with pytest.raises(SpecError, match=r"did you mean 'RUNNING'"):
        cluster.sbatch(SLEEP, "--hold").wait("RUNING")
    with pytest.raises(SpecError, match=r"no job 9999"):
        cluster.job(9999)
    with pytest.raises(SpecError, match=r"unknown node 'submit'"):
        cluster.node("submit")
    with pytest.raises(SpecError, match=r"did you mean 'DRAIN'"):
        cluster.node("n1").wait("DRAN")


@pytest.mark.slow
def test_a_purged_job_still_answers(slurm):
    with Cluster(nodes=1, slurm=slurm, conf={"MinJobAge": 2}) as cluster:
        job = cluster.sbatch("#!/bin/sh\necho $SLURM_ARRAY_TASK_ID; exit 4", "-a1-2", "-o%a.txt")
        plain = cluster.sbatch("#!/bin/sh\necho plain")

        def purged():
            listed = cluster.run("squeue -h -tall", check=True).stdout
            return NotYet(listed) if listed else None

        wait_for("the purge", purged, 180)
        assert (job.wait().state, job.exit_code, job.output) == ("FAILED", 4, "1\n2\n")
        assert (plain.wait("COMPLETED").output, plain.nodes) == ("plain\n", ["n1"])
        assert cluster.jobs() == [job, plain]
        assert cluster.job(f"{job.id}_2").exit_code == 4


@pytest.mark.slow
def test_a_job_is_followed_across_a_failover(slurm):
    with Cluster(nodes=1, slurm=slurm, features=["ha"]) as cluster:
        job = cluster.sbatch("#!/bin/sh\nuntil [ -e go ]; do sleep 0.1; done; echo done")
        job.wait("RUNNING")
        # A reconfigure saves the state that the backup will read.
        cluster.run("scontrol reconfigure", user="root", check=True)
        cluster.host("controller").kill()
        assert job.state == "RUNNING"
        held = cluster.sbatch(SLEEP, "--hold")
        cluster.run("touch go", check=True)
        assert job.wait("COMPLETED", timeout=180).output == "done\n"
        held.cancel()
        assert held.wait().state == "CANCELLED"
        assert cluster.jobs() == [job, held]
