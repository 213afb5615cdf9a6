"""Limits that Slurm's own cgroup plugins enforce. scripts/matrix runs some on cgroup v2."""

import json

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery
from slurmbed.model.plan.container import Container

HOOKS = ("setup", "task_init", "run", "cleanup")
RUNTIME = "".join(f"function slurm_runtime_{hook}() return slurm.SUCCESS end\n" for hook in HOOKS)
GREEDY = "python3 -c 'bytearray(400 << 20)'"
# A task can ask for every CPU, and gets those of its cgroup.
WIDEST = "import os; os.sched_setaffinity(0, range(1024)); print(len(os.sched_getaffinity(0)))"


@pytest.fixture(scope="module")
def cluster(slurm):
    with Cluster(
        nodes=[{"gpus": 2}],
        slurm=slurm,
        features=["cgroups"],
        conf={"JobContainerType": "job_container/tmpfs"},
    ) as cluster:
        yield cluster


def said(cluster, command, **options):
    return cluster.run(command, check=True, timeout=300, **options).stdout.strip()


def await_no(cluster, pattern):
    def gone():
        found = cluster.run(["pgrep", "-f", pattern], on="n1")
        return NotYet(found.stdout) if found.returncode == 0 else None

    wait_for(f"the end of {pattern}", gone, 120)


def test_a_job_over_its_memory_ends_out_of_memory(cluster):
    over, within = (cluster.sbatch(f"#!/bin/sh\n{GREEDY}", f"--mem={mem}") for mem in (100, 600))
    assert over.wait(timeout=300).state == "OUT_OF_MEMORY"
    assert "oom" in over.output.lower()
    assert within.wait(timeout=300).state == "COMPLETED"


def test_a_task_cannot_leave_its_core_whichever_it_is(cluster):
    assert said(cluster, "srun -c1 nproc") == "1"
    other = cluster.sbatch("#!/bin/sh\nsleep 600", "-c7").wait("RUNNING", timeout=300)
    assert said(cluster, ["srun", "-c1", "python3", "-c", WIDEST]) == "1"
    other.cancel()


def test_a_job_opens_only_the_gpus_that_it_asked_for(cluster):
    attempt = "sh -c 'for n in 0 1; do cat /dev/nvidia$n 2>&1 && echo opened; done; : >/dev/null'"
    refused = "cat: /dev/nvidia{}: Operation not permitted".format
    assert said(cluster, f"srun {attempt}").splitlines() == [refused(0), refused(1)]
    assert said(cluster, f"srun --gpus=1 {attempt}").splitlines() == ["opened", refused(1)]
    assert said(cluster, f"srun --gpus=2 {attempt}").splitlines() == ["opened", "opened"]
    with cluster.terminal("srun --pty tty") as terminal:
        terminal.expect("/dev/pts/", timeout=300)


def test_no_process_outlives_its_job(cluster):
    script = "#!/bin/sh\n(setsid sleep 4321 &)\nuntil pgrep -fx 'sleep 4321'; do :; done"
    assert cluster.sbatch(script).wait(timeout=300).state == "COMPLETED"
    await_no(cluster, "^sleep 4321")


def test_a_job_has_its_own_tmp(cluster):
    said(cluster, "touch /tmp/outside", on="n1")
    assert said(cluster, "srun sh -c 'touch /tmp/inside; ls /tmp'") == "inside"
    assert said(cluster, "ls /tmp", on="n1") == "outside"


def test_crun_runs_a_bundle_in_namespaces_of_its_own(cluster):
    said(cluster, "mkdir -p box/rootfs/usr && cd box && crun spec --rootless")
    said(cluster, "cd box/rootfs && for each in bin lib lib64; do ln -s usr/$each; done")
    submit = cluster.host("submit")
    config = json.loads(submit.read("box/config.json"))
    config["process"]["terminal"], config["hostname"] = False, "box"
    config["mounts"].append({"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]})
    submit.write("box/config.json", json.dumps(config))
    look = "echo $$ $(id -u) $(uname -n); test ! -e /home"
    inside = said(cluster, ["srun", "--container=/home/user1/box", "sh", "-c", look])
    assert inside == "1 0 box"


@pytest.mark.needs("bridge")
def test_limits_hold_under_runtime_lua(cluster, tmp_path):
    (script := tmp_path / "runtime.lua").write_text(RUNTIME)
    cluster.publish(script, timeout=300)
    assert said(cluster, "srun --mem=40 -c1 nproc") == "1"
    job = cluster.sbatch(f"#!/bin/sh\n{GREEDY}", "--mem=100").wait(timeout=300)
    assert job.state == "OUT_OF_MEMORY"
    assert [call.host for call in cluster.calls(job=job, hook="task_init")] == ["n1"]


def test_limits_hold_after_a_reset_and_a_reboot_under_a_frozen_job(cluster, reset_in_place):
    def frozen_job():
        job = cluster.sbatch("#!/bin/sh\necho here; sleep 600", "--no-requeue")
        job.wait("RUNNING", timeout=300)
        wait_for("its start", lambda: None if job.output else NotYet("silence"), 300)
        said(cluster, f"scontrol suspend {job.id}", user="root")
        states = "grep -rqsxE --include='*.state' --include='*.freeze' 'FROZEN|1' /sys/fs/cgroup"
        said(cluster, f"until {states}; do sleep 0.1; done", on="n1")

    frozen_job()
    reset_in_place(cluster)
    frozen_job()
    cluster.host("n1").reboot()
    assert "Out Of Memory" in cluster.run(f"srun --mem=100 {GREEDY}", timeout=300).stderr
    assert cluster.run("srun cat /dev/nvidia0", timeout=300).returncode == 1


def test_only_the_nodes_gain_a_capability(cluster):
    def is_admin(host):
        return bool(int(said(cluster, "grep CapBnd /proc/1/status", on=host)[-16:], 16) >> 21 & 1)

    assert [host for host in cluster.hosts if is_admin(host)] == ["n1"]


def test_the_users_cgroup_conf_counts_and_no_cgroup_stays(slurm):
    engine = discovery.connect()
    files = {"cgroup.conf": "constraincores=yes\r\nCgroupPlugin=autodetect\r\n"}
    with Cluster(1, slurm=slurm, features=["cgroups"], files=files) as cluster:
        assert said(cluster, f"srun --mem=100 {GREEDY} && srun -c1 nproc") == "1"
        job = cluster.sbatch("#!/bin/sh\nsleep 600").wait("RUNNING", timeout=300)
        said(cluster, f"scontrol suspend {job.id}", user="root")
        found = engine.api.inspect_container(f"slurmbed.{cluster.name}.n1")
        image, node = found["Image"], found["Id"]
        assert cgroups_of(engine, image, node)
    assert cgroups_of(engine, image, node) == ""


def cgroups_of(engine, image, container):
    """List a container's cgroups as the engine's machine has them."""
    command = ("find", "/outside", "-type", "d", "-name", f"*{container}*")
    looking = Container(image, command=command, binds=("/sys/fs/cgroup:/outside:ro",))
    made = engine.create_container(f"slurmbed-test.{container[:12]}", looking)
    try:
        engine.control("start", made)
        engine.api.wait(made)
        return "".join(line for line in engine.output(made).splitlines() if line.startswith("/"))
    finally:
        engine.remove_container(made)


def test_the_other_version_is_refused_before_the_boot(slurm):
    has = discovery.connect().raw_info()["CgroupVersion"]
    files = {"cgroup.conf": f"CgroupPlugin=cgroup/v{3 - int(has)}"}
    with pytest.raises(SpecError, match=f"the engine has cgroup v{has}. Leave that line out"):
        Cluster(slurm=slurm, features=["cgroups"], files=files).start()
