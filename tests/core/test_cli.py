"""The `slurmbed` command, each call in a process of its own."""

import json
import os
import pty
import secrets
import signal
import subprocess
import sys

import pytest

from slurmbed.base.waiting import NotYet, wait_for

SLURMBED = [sys.executable, "-m", "slurmbed"]


@pytest.fixture(scope="module")
def name(cli, slurm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "slurmbed.toml").write_text("nodes = 2\n")
    name = f"t{secrets.token_hex(4)}"
    done = cli("up", "--name", name, "--slurm", slurm, "--conf", "KillWait=2", cwd=folder)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    yield name
    assert cli("down", "--name", name).returncode == 0
    assert name not in cli("ls").stdout


def test_ls_shows_a_cluster_that_outlived_its_command(cli, name, slurm):
    (row,) = (row for row in json.loads(cli("ls", "--json").stdout) if row["name"] == name)
    assert (row["slurm"], row["nodes"], row["running"], row["owner"]) == ([slurm], 2, 4, None)


def test_exec_passes_on_input_output_and_status(cli, name):
    argv = ["sh", "-c", "cat; hostname; id -un >&2; exit 9"]
    done = cli("exec", "--name", name, "--on", "n2", "--user", "user2", "--", *argv, input="in ")
    assert (done.returncode, done.stdout, done.stderr) == (9, "in n2\n", "user2\n")
    assert "2 sec" in cli("exec", "--name", name, "scontrol show config | grep KillWait").stdout
    assert cli("exec", "--name", name, "--timeout", "0.5", "sleep", "600").returncode == 124


def test_ctrl_c_reaches_the_job(cli, name):
    argv = [*SLURMBED, "exec", "--name", name, "srun", "sh", "-c", "echo running; sleep 600"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"running\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130

    def gone():
        listed = cli("exec", "--name", name, "squeue", "-h").stdout
        return NotYet(listed) if listed else None

    wait_for("the job to end", gone, 60)


def test_ssh_gives_a_shell_on_a_terminal(name):
    ours, theirs = pty.openpty()
    argv = [*SLURMBED, "ssh", "--name", name, "n1"]
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        seen = b""
        for awaited, typed in ((b"user1@n1", b"tty\r"), (b"/dev/pts/", b"exit 4\r")):
            while awaited not in seen:
                seen += os.read(ours, 4096)
            os.write(ours, typed)
        assert process.wait(60) == 4
    os.close(ours)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("ssh --name NAME n1 --user root", "root@n1:42"),
        ("ssh n2 --name NAME -- WHO -x", "user1@n2:-x"),
        (
            "exec --user user2 controller --name NAME WHO --user root",
            "user2@controller:--user root",
        ),
        ("exec --name NAME WHO n1 --name other", "user1@submit:n1 --name other"),
        ("exec --name NAME -- n1", "n1: command not found"),
    ],
)
def test_a_host_may_come_before_the_options_and_the_command(cli, name, line, shown):
    who = 'echo "$(id -un)@$(hostname):$*"'
    words = {"NAME": [name], "WHO": ["sh", "-c", who, "sh"]}
    argv = [each for word in line.split() for each in words.get(word, [word])]
    done = cli(*argv, input="echo $(id -un)@$(hostname):$((6 * 7)); exit\n")
    assert shown in done.stdout + done.stderr


def test_ssh_config_lets_in_ssh_scp_and_rsync(cli, name, tmp_path):
    (tmp_path / "config").write_text(cli("ssh-config", "--name", name).stdout)
    (tmp_path / "out").write_text("there and back")
    script = """
        scp -q -F config out n1:parcel
        ssh -F config submit 'srun -w n2 sh -c "hostname >>parcel"'
        rsync -e 'ssh -F config' root@controller:/home/user1/parcel back
    """
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
    assert (tmp_path / "back").read_text() == "there and backn2\n"


def test_cp_copies_both_ways(cli, name, tmp_path):
    (tmp_path / "a").write_text("text")
    cli("cp", "--name", name, "a", "n1:/tmp/b", cwd=tmp_path, check=True)
    cli("cp", "--name", name, "n1:/tmp/b", ".", cwd=tmp_path, check=True)
    assert (tmp_path / "b").read_text() == "text"


def test_run_boots_runs_and_removes(cli, slurm):
    name = f"t{secrets.token_hex(4)}"
    argv = ["srun", "-N1", "sh", "-c", "hostname; exit 3"]
    done = cli("run", "--name", name, "--nodes", 1, "--slurm", slurm, "--", *argv)
    assert (done.returncode, done.stdout) == (3, "n1\n")
    assert name not in cli("ls").stdout


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["up", "--node", "2"], "--nodes"),
        (["publsh"], "publish"),
        (["up", "--with", "acounting"], "did you mean 'accounting'"),
        (["up", "--conf", "KillWait"], "KEY=VALUE"),
        (["up", "--file", "absent.toml"], "absent.toml"),
        (["exec", "--name", "never-made", "true"], "'never-made'"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(cli, argv, message):
    done = cli(*argv)
    assert done.returncode == 2
    assert message in done.stderr


def test_doctor_names_an_engine_that_does_not_answer(cli, name, tmp_path):
    assert cli("doctor").returncode == 0
    done = cli("doctor", env={**os.environ, "DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert done.returncode == 1
    assert "absent.sock" in done.stdout and "unset DOCKER_HOST" in done.stdout
