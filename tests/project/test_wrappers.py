import os
import signal
import subprocess

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.live.deployment import Deployment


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


def test_a_script_from_outside_the_work_folder_is_sent_along(cluster, shell, tmp_path):
    (tmp_path / "far.sh").write_text("#!/bin/sh\npwd")
    job = cluster.job(shell("sbatch --parsable -t 5 far.sh", cwd=tmp_path).stdout).wait()
    assert (job.name, job.output) == (
        "far.sh",
        f"{Deployment.attach(cluster.name).plan.spec.workdir.target}\n",
    )


def test_streams_and_status_pass_through(shell):
    text = "line\n" * 100_000
    done = shell("srun sh -c 'cat; echo oops >&2; exit 7'", input=text)
    assert (done.returncode, done.stdout == text) == (7, True)
    assert "oops" in done.stderr.splitlines()
    assert shell("sinfo -ho %N; cat", input="mine").stdout == "n1\nmine"


def test_a_signal_reaches_the_real_command(cluster, work):
    argv = [cluster.wrappers() / "srun", "sh", "-c", "echo $SLURM_JOB_ID; exec sleep 600"]
    with subprocess.Popen(argv, cwd=work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as srun:
        job = cluster.job(int(srun.stdout.readline()))
        srun.send_signal(signal.SIGTERM)
        assert srun.wait(120) != 0
    assert job.wait().state in ("CANCELLED", "FAILED")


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
