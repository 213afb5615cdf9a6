import os
import signal
import subprocess

import pytest

from slurmbed import Cluster, SpecError


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work dir")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    folder.chmod(0o777)
    (folder / "input").write_text("from outside")
    return folder


@pytest.fixture(scope="module")
def cluster(slurm, work, data):
    mounts = [{"source": data, "target": "/data", "readonly": True}]
    with Cluster(nodes=1, slurm=slurm, workdir=work, mounts=mounts) as cluster:
        yield cluster


@pytest.fixture
def shell(cluster, work):
    def run(line, cwd=work, user=None, **options):
        env = {**os.environ, "PATH": f"{cluster.wrappers(user=user)}:{os.environ['PATH']}"}
        options.setdefault("input", "")
        return subprocess.run(
            line, shell=True, cwd=cwd, env=env, text=True, capture_output=True, **options
        )

    return run


def test_a_job_runs_in_the_local_folder_with_the_local_environment(cluster, shell, work):
    (here := work / "sub").mkdir()
    (here / "job.sh").write_text('#!/bin/sh\necho "$(hostname) $PWD $COLOUR $1" >result')
    done = shell("COLOUR='dark red' sbatch --parsable job.sh \"it's\"", cwd=here)
    assert done.returncode == 0, done.stderr
    cluster.job(done.stdout).wait("COMPLETED")
    assert (here / "result").read_text() == f"n1 {here} dark red it's\n"
    assert (here / "result").stat().st_uid == os.getuid()


def test_a_script_from_outside_the_work_folder_is_sent_along(cluster, shell, work, tmp_path):
    (tmp_path / "far.sh").write_text("#!/bin/sh\npwd")
    job = cluster.job(shell("sbatch --parsable -t 5 far.sh", cwd=tmp_path).stdout).wait()
    assert (job.name, job.output) == ("far.sh", f"{work}\n")


def test_streams_and_status_pass_through(shell):
    text = "line\n" * 100_000
    done = shell("srun sh -c 'cat; echo oops >&2; exit 7'", input=text)
    assert (done.returncode, done.stdout == text) == (7, True)
    assert "oops" in done.stderr.splitlines()
    assert shell("sinfo -ho %N; cat", input="mine").stdout == "n1\nmine"


def signalled_srun(cluster, work, number, script, *options):
    """Signal a wrapped srun once its task has printed a line. Returns its status and errors."""
    argv = [cluster.wrappers(user="user1") / "srun", "-D/", *options, "sh", "-c", script]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=work, text=True, **pipes) as srun:
        try:
            assert srun.stdout.readline()
            srun.send_signal(number)
            errors = srun.communicate(timeout=120)[1]
        finally:
            srun.kill()
    return srun.returncode, errors


def test_a_signal_reaches_the_task(cluster, work):
    script = "trap 'exit 42' USR1; echo ready; while :; do sleep 0.05; done"
    assert signalled_srun(cluster, work, signal.SIGUSR1, script)[0] == 42


def test_terminating_a_wrapper_ends_its_step(cluster, work):
    # The job outlives the step, so only the signal can have ended it.
    job = cluster.sbatch("#!/bin/sh\nexec sleep 600").wait("RUNNING")
    script = "echo ready; exec sleep 600"
    status, errors = signalled_srun(cluster, work, signal.SIGTERM, script, f"--jobid={job.id}")
    assert status == 128 + signal.SIGKILL and "srun: forcing job termination" in errors
    listed = f"squeue -h -s -j {job.id} -o %i"
    cluster.run(f"while {listed} | grep -qxF {job.id}.0; do sleep 0.05; done", check=True)
    assert cluster.run(listed).stdout == f"{job.id}.batch\n"
    job.cancel()
    job.wait("CANCELLED")


def test_another_user_can_be_chosen(cluster, shell, cli):
    assert shell("srun -D/ printenv USER", user="user2").stdout == "user2\n"
    done = cli("wrappers", "--name", cluster.name, "--user", "user2")
    assert done.stdout == f"{cluster.wrappers(user='user2')}\n"
    with pytest.raises(SpecError, match="unknown user 'eve'"):
        cluster.wrappers(user="eve")


def test_a_readonly_mount_is_on_the_nodes(cluster):
    done = cluster.run("srun sh -c 'cat /data/input; touch /data/new'")
    assert done.stdout == "from outside"
    assert "Read-only file system" in done.stderr


def test_a_reset_leaves_the_users_files_and_the_wrappers(cluster, shell, work):
    (work / "precious").write_text("kept")
    cluster.reset()
    assert shell("srun cat precious").stdout == "kept"
    assert len(cluster.jobs()) == 1
