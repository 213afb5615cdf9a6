"""Commands, terminals and files on a live cluster."""

import hashlib
import io
import os
import re
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from slurmbed import Cluster, CommandError, CommandTimeout, SlurmbedError, SpecError, WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.engine.command import talking_to


@pytest.fixture(scope="module")
def cluster(slurm):
    nodes = [{"count": 2, "cpus": 2}, {"prefix": "big", "memory": 64000, "features": ["fat"]}]
    partitions = [{"name": "small", "nodes": "n[1-2]"}, {"name": "all", "default": True}]
    with Cluster(nodes, slurm=slurm, partitions=partitions, conf={"KillWait": 1}) as cluster:
        yield cluster


def test_up_means_that_every_node_is_idle_and_as_described(cluster, slurm):
    listed = cluster.run("sinfo -hN -p all -o '%N %T %c %m %f'").stdout.splitlines()
    assert listed == ["big1 idle 8 64000 fat", "n1 idle 2 16384 (null)", "n2 idle 2 16384 (null)"]
    assert slurm in cluster.run("sinfo --version").stdout
    assert cluster.run("srun -C fat hostname").stdout == "big1\n"
    assert sorted(cluster.run("srun -p small -N2 hostname").stdout.split()) == ["n1", "n2"]


def test_jobs_run_as_ordinary_users_on_a_shared_home(cluster):
    cluster.run("srun -w n2 sh -c 'id -un > whoami'", user="user2", check=True)
    assert cluster.run("cat /home/user2/whoami", on="controller").stdout == "user2\n"
    assert cluster.run("touch /home/user2/mine").returncode == 1


def test_streams_and_status_come_back(cluster):
    done = cluster.run("cat; echo trouble >&2; exit 7", input="héllo")
    assert isinstance(done, subprocess.CompletedProcess)
    assert (done.returncode, done.stdout, done.stderr) == (7, "héllo", "trouble\n")
    assert cluster.run("kill -TERM $$").returncode == 128 + 15
    with pytest.raises(CommandError, match=r"exited with 3:\nwhy"):
        cluster.run("echo why >&2; exit 3", check=True)


def test_arguments_environment_and_folder_stay_text(cluster):
    odd = "a b'$(id);\"\n*"
    assert cluster.run(["printf", "%s", odd]).stdout == odd
    assert cluster.run('printf %s "$ODD$PWD"', env={"ODD": odd}, cwd="/tmp").stdout == odd + "/tmp"


def test_binary_and_large_output_comes_back_whole(cluster):
    data = os.urandom(8 << 20)
    assert cluster.run("cat", input=data, text=False).stdout == data
    assert (
        cluster.run(r"printf 'a\377\r\n'").stdout.encode(errors="surrogateescape") == b"a\xff\r\n"
    )


def test_output_is_streamed_before_the_command_ends(cluster):
    class Releasing(io.BytesIO):
        def write(self, data):
            cluster.run("touch /tmp/seen", check=True)
            return super().write(data)

    sink = Releasing()
    cluster.run("echo first; until test -e /tmp/seen; do sleep 0.05; done; echo last", stdout=sink)
    assert sink.getvalue() == b"first\nlast\n"


def test_a_timeout_ends_the_command_and_its_job(cluster):
    with pytest.raises(subprocess.TimeoutExpired) as caught:
        cluster.run("echo began; srun -J doomed sleep 600", timeout=3)
    assert isinstance(caught.value, CommandTimeout)
    assert caught.value.stdout == "began\n"
    assert "did not finish in 3 s on submit" in str(caught.value)

    def gone():
        listed = cluster.run("squeue -h -n doomed; pgrep -x srun").stdout
        return NotYet(listed) if listed else None

    wait_for("the job to end", gone, 60)


def test_unknown_hosts_and_users_are_named(cluster):
    with pytest.raises(SpecError, match="unknown host 'submti'; did you mean 'submit'"):
        cluster.run("true", on="submti")
    with pytest.raises(SpecError, match="'nobody3'"):
        cluster.run("true", user="nobody3")


def test_a_terminal_is_a_real_pty(cluster):
    with cluster.terminal("srun -w n2 --pty bash") as terminal:
        terminal.expect("user1@n2")
        terminal.send("tty; echo started-$((1 + 1)); sleep 600")
        terminal.expect(re.compile(r"/dev/pts/\d+\nstarted-2"))
        terminal.send("exit 5")
        cluster.run("until pkill -INT -x sleep; do sleep 0.05; done", on="n2", check=True)
        assert terminal.wait() == 5
        with pytest.raises(WaitError, match="closed before 'never'"):
            terminal.expect("never")


def test_files_and_folders_copy_in_and_out(cluster, tmp_path):
    source = tmp_path / "tree"
    (source / "deep").mkdir(parents=True)
    (source / "deep/data").write_bytes(data := os.urandom(300_000))
    (source / "tool").write_text("#!/bin/sh\nsha256sum tree/link\n")
    (source / "tool").chmod(0o755)
    (source / "link").symlink_to("deep/data")
    cluster.put(source)
    assert cluster.run("srun tree/tool").stdout.split()[0] == hashlib.sha256(data).hexdigest()

    cluster.get("tree", tmp_path / "back")
    assert (tmp_path / "back/link").read_bytes() == data
    assert os.access(tmp_path / "back/tool", os.X_OK)
    with pytest.raises(FileNotFoundError, match="absent"):
        cluster.get("absent", tmp_path)


def test_any_name_and_a_read_only_file_copy_again_and_again(cluster, cli, tmp_path):
    latin = os.fsdecode(b"caf\xe9")
    (source := tmp_path / "old" / latin).mkdir(parents=True)
    (source / "link").symlink_to(latin)
    for text in ("first", "second"):
        (source / latin).unlink(missing_ok=True)
        (source / latin).write_text(text)
        (source / latin).chmod(0o444)
        cluster.put(tmp_path / "old")
    assert cluster.run("cd old/caf$'\\xe9' && cat link && stat -Lc %a link").stdout == "second444\n"
    cluster.host("submit").write(f"old/{latin}/{latin}", "third")
    cli("cp", "--name", cluster.name, f"n1:old/{latin}", tmp_path, check=True)
    assert (tmp_path / latin / "link").read_text() == "third"
    with pytest.raises(PermissionError, match="/etc/caf"):
        cluster.put(source / latin, "/etc")


def test_a_link_is_copied_under_its_own_name(cluster, tmp_path):
    (tmp_path / "input-v2").write_text("second")
    (tmp_path / "latest").symlink_to("input-v2")
    cluster.put(tmp_path / "latest")
    assert cluster.run("cat latest").stdout == "second"


def test_a_program_that_used_a_cluster_ends_in_silence(cluster):
    code = f"""
import gc, slurmbed
with slurmbed.Cluster.attach({cluster.name!r}) as cluster:
    cluster.run("true")
gc.collect()
slurmbed.Cluster.attach({cluster.name!r}).run("true")
"""
    # Before Python 3.13, only this mode shows an error in closing a file that is collected.
    argv = [sys.executable, "-Xdev", "-Wignore", "-c", code]
    assert subprocess.run(argv, capture_output=True, text=True, check=True).stderr == ""


def test_a_port_is_forwarded_to_loopback(cluster):
    cluster.host("n1").write("page", "from n1")
    with cluster.terminal("python3 -m http.server 8123", on="n1") as server:
        server.expect("Serving HTTP")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert opener.open(cluster.forward("n1", 8123).url + "/page").read() == b"from n1"


def test_many_commands_that_ignore_their_input_share_one_connection(cluster):
    def run(number):
        return cluster.run(f"echo {number}", input=bytes(number * 1000)).stdout

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(200))) == [f"{number}\n" for number in range(200)]


def test_a_connection_that_ends_without_a_word_is_still_explained():
    transport = SimpleNamespace(sock=SimpleNamespace(wedged=None))
    with pytest.raises(SlurmbedError, match="to n1: it closed"), talking_to(transport, "n1"):
        raise EOFError
