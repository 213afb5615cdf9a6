"""Copies behave as cp's do, and lose nothing. Each case runs towards a host and from it."""

import contextlib
import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.base.copying import Copier
from slurmbed.base.disk import LOCAL, LocalDisk
from slurmbed.base.writing import save


@pytest.fixture(scope="module")
def cluster(slurm, tmp_path_factory):
    """Its workdir holds every test's folder, so a test sees both ends of a copy."""
    with Cluster(1, slurm=slurm, workdir=tmp_path_factory.getbasetemp()) as cluster:
        yield cluster


@pytest.fixture(params=["put", "get"])
def copy(request, cluster):
    user = "root" if os.getuid() == 0 else cluster.wrappers().name
    method = getattr(cluster, request.param)
    return lambda source, target: method(str(source), str(target), user=user)


def make(path, text="old content", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_file_that_is_its_own_target_is_not_touched(copy, tmp_path):
    file = make(tmp_path / "results/out")
    os.link(file, tmp_path / "hard")
    (tmp_path / "soft").symlink_to("results/out")
    before = file.stat().st_ctime_ns
    for target in (file, file.parent, tmp_path / "hard", tmp_path / "soft"):
        copy(file, target)
    copy(file.parent, tmp_path)
    assert (file.read_text(), file.stat().st_ctime_ns) == ("old content", before)


def test_a_folder_is_not_copied_into_itself(copy, tmp_path):
    make(tmp_path / "tree/deep/file")
    with pytest.raises(SpecError, match="into itself"):
        copy(tmp_path / "tree", tmp_path / "tree/deep")
    assert os.listdir(tmp_path / "tree/deep") == ["file"]


@pytest.mark.parametrize("text", ["", "short", "long" * 50_000], ids=["empty", "short", "long"])
def test_a_target_keeps_its_mode_and_its_links(copy, tmp_path, text):
    target = make(tmp_path / "target", mode=0o600)
    os.link(target, tmp_path / "hard")
    (tmp_path / "soft").symlink_to("target")
    copy(make(tmp_path / "source", text, 0o755), tmp_path / "soft")
    assert (tmp_path / "hard").read_text() == text
    assert (mode_of(target), os.readlink(tmp_path / "soft")) == (0o600, "target")
    assert sorted(os.listdir(tmp_path)) == ["hard", "soft", "source", "target"]


def test_what_is_private_stays_private(copy, tmp_path):
    make(tmp_path / "keys/key", mode=0o600).parent.chmod(0o700)
    copy(tmp_path / "keys", tmp_path / "new")
    assert (mode_of(tmp_path / "new"), mode_of(tmp_path / "new/key")) == (0o700, 0o600)


def test_a_named_link_leads_to_a_folder_or_to_a_new_file(copy, tmp_path):
    source = make(tmp_path / "tree/file")
    (tmp_path / "disk").mkdir()
    (tmp_path / "results").symlink_to("disk")
    (tmp_path / "dangling").symlink_to("disk/new")
    copy(source.parent, tmp_path / "results")
    copy(source, tmp_path / "dangling")
    assert (tmp_path / "results").is_symlink() and (tmp_path / "dangling").is_symlink()
    assert {(tmp_path / "disk" / n).read_text() for n in ("tree/file", "new")} == {"old content"}


def test_a_pipe_gets_the_content_and_stays_a_pipe(copy, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe", 0o600)
    source = make(tmp_path / "source", text := "line\n" * 30_000)
    with subprocess.Popen(["timeout", "60", "wc", "-c", pipe], stdout=subprocess.PIPE) as reader:
        copy(source, pipe)
        assert int(reader.stdout.read().split()[0]) == len(text)
    assert pipe.stat().st_mode == stat.S_IFIFO | 0o600


def test_no_link_within_the_target_leads_a_copy_out_of_it(copy, tmp_path):
    outside = make(tmp_path / "outside/file")
    (first := tmp_path / "first").mkdir()
    (first / "file").symlink_to(outside)
    (first / "folder").symlink_to(outside.parent)
    for name in ("file", "folder/file"):
        make(tmp_path / "second/tree" / name, "new")
    (tmp_path / "target").mkdir()
    copy(first, tmp_path / "target/tree")
    copy(tmp_path / "second/tree", tmp_path / "target")
    assert outside.read_text() == "old content"
    assert {(tmp_path / "target/tree" / n).read_text() for n in ("file", "folder/file")} == {"new"}


def test_a_copy_that_cannot_be_made_names_the_path_and_changes_nothing(copy, tmp_path):
    file = make(tmp_path / "tree/file")
    with pytest.raises(FileNotFoundError, match="absent/'"):
        copy(file, f"{tmp_path}/absent/")
    with pytest.raises(FileNotFoundError, match="absent'"):
        copy(tmp_path / "absent", file)
    with pytest.raises(NotADirectoryError, match="other"):
        copy(file.parent, other := make(tmp_path / "other"))
    assert (file.read_text(), other.read_text()) == ("old content", "old content")
    assert sorted(os.listdir(tmp_path)) == ["other", "tree"]


def test_a_parent_folder_is_copied_into_the_target_and_not_beside_it(cluster, tmp_path):
    cluster.run("mkdir -p up/down && echo text >up/file", check=True)
    (tmp_path / "target").mkdir()
    cluster.get("up/down/..", tmp_path / "target")
    assert os.listdir(tmp_path) == ["target"]
    assert (tmp_path / "target/file").read_text() == "text\n"


def test_a_device_takes_a_copy_and_gives_none(cluster, cli, tmp_path):
    host = cluster.host("submit")
    host.write("/dev/null", "#!/bin/sh", user="root")
    host.put(make(tmp_path / "private", mode=0o600), "/dev/null", user="root")
    assert host.run("stat -c %a%F /dev/null").stdout == "666character special file\n"
    with pytest.raises(OSError, match="disk may be full: '/dev/full'"):
        host.put(tmp_path / "private", "/dev/full")
    with pytest.raises(OSError, match="Not a regular file: '/dev/zero'"):
        host.get("/dev/zero", tmp_path)
    (tmp_path / "stdout").symlink_to("/dev/stdout")
    done = cli("cp", "--name", cluster.name, "n1:/etc/hostname", tmp_path / "stdout")
    assert (done.stdout, (tmp_path / "stdout").is_symlink()) == ("n1\n", True)


def test_a_script_that_is_written_is_opened_to_no_one_new(cluster):
    cluster.run("install -m 600 /dev/null private.sh", check=True)
    for name in ("private.sh", "new.sh"):
        cluster.host("submit").write(name, "#!/bin/sh\n")
    assert cluster.run("stat -c %a private.sh new.sh").stdout.split() == ["700", "755"]


def test_a_file_in_a_closed_folder_can_be_written(cluster):
    cluster.run("mkdir closed && echo old content >closed/file && chmod 555 closed", check=True)
    cluster.host("submit").write("closed/file", "new")
    assert cluster.host("submit").read("closed/file") == "new"


@pytest.mark.parametrize("room", [100_000, 400_000], ids=["for no draft", "for the draft alone"])
def test_a_hosts_full_disk_keeps_the_old_content(cluster, tmp_path, room):
    source = make(tmp_path / "source", "new" * 100_000)
    fill = f"fallocate -l $(($(df -B1 --output=avail . | tail -1) - {room})) filler"
    cluster.run(f"cd /dev/shm && rm -f -- * && echo old >file && {fill}", check=True)
    with pytest.raises(OSError, match="disk may be full: '/dev/shm/file'"):
        cluster.put(source, "/dev/shm/file")
    assert cluster.run("cat /dev/shm/file; ls -A /dev/shm").stdout == "old\nfile\nfiller\n"


def test_a_report_that_does_not_fit_keeps_the_old_one(tmp_path):
    code = f"""
import resource
from slurmbed.base.writing import save
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
save({str(file := make(tmp_path / "report"))!r}, "new" * 1000)
"""
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.endswith(f"File too large: '{file}'\n")
    assert (file.read_text(), os.listdir(tmp_path)) == ("old content", ["report"])
    save(file, "new")
    assert file.read_text() == "new"


@pytest.mark.parametrize("name", ["target", "absent"])
def test_ctrl_c_keeps_the_old_content_and_leaves_no_part(tmp_path, name):
    class Endless(LocalDisk):
        def read(self, path):
            def chunks():
                yield b"new"
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                while True:
                    yield b""

            return contextlib.nullcontext(chunks())

    source, target = make(tmp_path / "source"), make(tmp_path / "target")
    with pytest.raises(KeyboardInterrupt):
        Copier(Endless(), LOCAL).run(str(source), str(tmp_path / name), "")
    assert target.read_text() == "old content"
    assert sorted(os.listdir(tmp_path)) == ["source", "target"]
