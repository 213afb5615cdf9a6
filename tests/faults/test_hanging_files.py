import os
import signal
import subprocess
import sys

import pytest

from slurmbed import Cluster, CommandError, EngineError, SpecError
from slurmbed.actions.faults import effects
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine import discovery
from slurmbed.engine.labels import NAME

SYS_ADMIN = 1 << 21


@pytest.fixture(scope="module")
def c(slurm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mounted")
    folder.chmod(0o755)
    (folder / "file").write_text("mounted\n")
    mounts = [{"source": folder, "target": "/data"}, {"source": folder, "target": "/home/within"}]
    with Cluster(nodes=1, slurm=slurm, shared=["/scratch"], mounts=mounts) as c:
        yield c
        # The removal must work too.
        c.host("n1").hang_files()
        stick(c, "/scratch")


def stick(c, path):
    """Return once a process waits for a path, and has outlived SIGKILL."""
    waits = "until grep -q '(stat) S' /proc/$!/stat; do sleep 0.01; done"
    pid = int(c.run(f"stat {path} &>/dev/null & {waits}; echo $!", on="n1").stdout)
    # By the end of this login, the hanging file system has read the request.
    c.run(f"kill -KILL {pid}", on="n1", check=True)
    c.run(f"until grep -q '(stat) D' /proc/{pid}/stat; do sleep 0.01; done", on="n1")


def stuck(c):
    return c.run("ps -eo stat=,comm= | grep -c '^D.* stat'", on="n1").stdout


def test_all_shared_folders_hang_on_one_host_and_then_carry_on(c, cli):
    n1 = c.host("n1")
    c.run("echo shared >/scratch/file; echo home >file", on="n1", check=True)
    assert cli("fault", "hang-files", "n1", "--name", c.name).returncode == 0
    paths = "/scratch/file /data/file /home/within/file /home/user1/file"
    n1.run(f"cat {paths} >/tmp/read 2>&1 & echo $! >/tmp/pid")
    for path in paths.split():
        stick(c, path)
    assert (stuck(c), n1.read("/tmp/read")) == ("4\n", "")
    assert c.run(f"cat {paths}").stdout == "shared\nmounted\nmounted\nhome\n"

    answer = n1.run("hostname", user="user2")
    assert (answer.stdout, answer.stderr) == ("n1\n", "")
    bounds = n1.run("cat /proc/[0-9]*/status | grep CapBnd", user="root").stdout.split()[1::2]
    assert bounds and not any(int(each, 16) & SYS_ADMIN for each in bounds)
    with pytest.raises(SpecError, match="folders hang on n1"):
        n1.pause()

    c.heal()
    n1.run("while [ -e /proc/$(</tmp/pid) ]; do sleep 0.01; done", check=True)
    assert (stuck(c), n1.read("/tmp/read")) == ("0\n", "shared\nmounted\nmounted\nhome\n")
    assert n1.run("pwd").stdout == "/home/user1\n"


def test_a_held_task_still_gets_its_signals_and_its_output_can_be_read(c):
    script = "#!/bin/sh\ntrap 'touch /tmp/got' USR1\necho up\nwhile :; do sleep 0.05; done"
    job = c.sbatch(script)
    wait_for("the job", lambda: job.output or NotYet("no output"), 60)
    with c.host("n1").hang_files(), c.host("controller").hang_files():
        job.signal("USR1", step="batch")
        c.run("until [ -e /tmp/got ]; do sleep 0.01; done", on="n1", check=True)
        assert job.output == "up\n"
        job.cancel()
        c.run("until ps -eo stat=,comm= | grep '^Z.*slurm_script'; do sleep 0.01; done", on="n1")
        assert c.run("squeue -h -o %T").stdout == "COMPLETING\n"
    assert job.wait().state == "CANCELLED"


def test_slurmbeds_own_work_does_not_wait_for_the_folders(c):
    n1 = c.host("n1")
    with n1.hang_files():
        with n1.skew_clock(100):
            assert n1.run("hostname").stdout == "n1\n"
        assert c.publish(files={"/scratch/note": "new"}).stale == {}
        assert c.which("/scratch/note")["n1"].problem == "its shared folders hang"
        assert n1.run(["pgrep", "-af", "/scratch/[n]ote"]).stdout == ""
    assert n1.read("/scratch/note") == "new"


def test_a_reboot_and_a_reset_end_the_hang(c):
    for end in (c.host("n1").reboot, c.reset):
        c.host("n1").hang_files()
        stick(c, "/home/user1")
        end()
        assert (c.faults(), stuck(c)) == ([], "0\n")
        assert c.run("srun cat /data/file").stdout == "mounted\n"


def test_an_engine_without_fuse_says_so_and_nothing_stays(c, monkeypatch):
    monkeypatch.setattr(effects, "_FUSE", "/dev/no-fuse")
    with pytest.raises(EngineError, match="/dev/no-fuse"):
        c.host("n1").hang_files()
    assert (c.faults(), c.run("pwd", on="n1").stdout) == ([], "/home/user1\n")


@pytest.mark.slow
def test_a_folder_in_the_path_cannot_hang(slurm):
    with Cluster(nodes=1, slurm=slurm, shared=["/usr/local/sbin"]) as c:
        with pytest.raises(CommandError, match="/usr/local/sbin is in PATH"):
            c.host("n1").hang_files()
        assert (c.faults(), c.run("srun hostname").stdout) == ([], "n1\n")


@pytest.mark.slow
def test_a_killed_owner_leaves_nothing(slurm):
    name = f"hang{os.getpid()}"
    code = (
        f"import slurmbed; c = slurmbed.Cluster(1, slurm={slurm!r}, name={name!r}); "
        "c.host('n1').hang_files(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner:
        owner.stdout.readline()
        with Cluster.attach(name) as c:
            stick(c, "/home/user1")
        owner.send_signal(signal.SIGKILL)
    engine, label = discovery.connect(), f"{NAME}={name}"
    wait_for("the removal", lambda: not engine.volumes(label) or NotYet("it is there"), 120)
    assert not engine.containers(label)
