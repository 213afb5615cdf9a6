import pytest

from slurmbed import CommandError, WaitError
from slurmbed.model.release import Release

pytestmark = pytest.mark.slurm_cluster(
    nodes=[{"prefix": "cpu"}, {"prefix": "gpu", "gpus": 4, "gpu_type": "a100"}, {"gpus": 1}],
    users=[{"name": "ada", "uid": 4000, "groups": ["physics", "staff"]}, "bob"],
    groups=["empty"],
    partitions=[{"name": "all"}, {"name": "closed", "conf": {"AllowGroups": "staff"}}],
)
SHOW = "#!/bin/sh\necho $(hostname) $CUDA_VISIBLE_DEVICES"


def test_gpus_are_scheduled_and_named(slurm_cluster):
    holder = slurm_cluster.sbatch("#!/bin/sh\nexec sleep 600", "--gres=gpu:2").wait("RUNNING")
    assert slurm_cluster.sbatch(SHOW, "--gres=gpu:a100:2").wait().output == "gpu1 2,3\n"
    assert slurm_cluster.sbatch(SHOW, "--gpus=1", "-wn1").wait().output == "n1 0\n"
    waiting = slurm_cluster.sbatch(SHOW, "--gres=gpu:3")
    assert waiting.state == "PENDING"
    holder.cancel()
    assert waiting.wait().output == "gpu1 0,1,2\n"
    with pytest.raises(CommandError, match="node configuration is not available"):
        slurm_cluster.sbatch(SHOW, "--gres=gpu:5")


def test_each_task_gets_its_own_gpu(slurm_cluster):
    done = slurm_cluster.run("srun -N1 -n2 --gpus-per-task=1 printenv CUDA_VISIBLE_DEVICES")
    assert sorted(done.stdout.split()) == ["0", "1"]


def test_users_have_their_ids_groups_and_homes_in_jobs(slurm_cluster):
    done = slurm_cluster.run("srun sh -c 'id -u; id -Gn; touch x; pwd'", user="ada", check=True)
    assert sorted(done.stdout.split()) == ["/home/ada", "4000", "ada", "physics", "staff"]
    assert slurm_cluster.run("getent group staff empty").stdout.split() == [
        "staff:x:50:ada",
        "empty:x:5001:",
    ]


def test_a_partition_admits_by_group(slurm_cluster, build):
    assert slurm_cluster.run("srun -pclosed true", user="ada").returncode == 0
    queued = build.release >= Release(23, 2)
    refusal = (WaitError, "not in group permitted") if queued else (CommandError, "not permitted")
    with pytest.raises(refusal[0], match=refusal[1]):
        slurm_cluster.sbatch(SHOW, "-pclosed", user="bob").wait(timeout=30)
