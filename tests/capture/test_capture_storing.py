"""What a host sends is unpacked safely, and an earlier capture is never lost."""

import io
import os
import shutil
import stat
import tarfile
from pathlib import Path

import pytest

import slurmbed
from slurmbed import SlurmbedError, SpecError
from slurmbed.sites.capture import storing

SAMPLE = Path(__file__).with_name("capture-1")


def sent(source=SAMPLE, name=None, **attributes):
    """Return what the script prints for a folder, after a banner, with one more entry."""
    output = io.BytesIO()
    output.write(b"Welcome\xff\n" + storing.MARKER)
    with tarfile.open(fileobj=output, mode="w") as archive:
        archive.add(source, ".")
        if name:
            entry = tarfile.TarInfo(name)
            for key, value in attributes.items():
                setattr(entry, key, value)
            archive.addfile(entry)
    return io.BytesIO(output.getvalue() + b"Goodbye\n")


def tree(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "site")
    (folder / ".git").mkdir()
    (folder / ".git/HEAD").write_text("main")
    (folder / "slurm/gone.conf").write_text("old")
    return folder


def test_a_new_folder_is_private_and_files_keep_their_modes(tmp_path):
    storing.store(sent(name="slurm/prolog", mode=0o4750), tmp_path / "site")
    assert os.listdir(tmp_path) == ["site"]
    assert stat.S_IMODE((tmp_path / "site").stat().st_mode) == 0o700
    assert stat.S_IMODE((tmp_path / "site/slurm/prolog").stat().st_mode) == 0o750


def test_an_earlier_capture_is_replaced_and_git_stays(old):
    storing.store(sent(), old)
    assert tree(old) == tree(SAMPLE) | {Path(".git"): False, Path(".git/HEAD"): b"main"}


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "../beside"},
        {"name": "slurm/../../beside"},
        {"name": ".git/config"},
        {"name": "slurm/.git/config"},
        {"name": "slurm/slurm.conf"},
        {"name": "slurm/link", "type": tarfile.SYMTYPE, "linkname": ".."},
        {"name": "slurm/link", "type": tarfile.LNKTYPE, "linkname": "./jobs.txt"},
        {"name": "slurm/pipe", "type": tarfile.FIFOTYPE},
    ],
)
def test_an_archive_with_more_than_a_capture_changes_nothing(old, tmp_path, entry):
    before = tree(tmp_path)
    with pytest.raises(SlurmbedError, match="did not arrive whole"):
        storing.store(sent(**entry), old)
    assert tree(tmp_path) == before


@pytest.mark.parametrize("length", [0, 5, 30, 3000, 16_000])
def test_an_archive_that_is_cut_short_changes_nothing(old, length):
    before = tree(old)
    with pytest.raises(SlurmbedError, match="did not arrive whole"):
        storing.store(io.BytesIO(sent().read(length)), old)
    assert tree(old) == before


def test_a_capture_that_lacks_a_table_does_not_replace_one_that_has_it(old, tmp_path):
    poor = shutil.copytree(SAMPLE, tmp_path / "poor")
    (poor / "qos.txt").unlink()
    (poor / "unread.txt").write_text("Cause|Name|Detail\nfailed|qos.txt|no answer\n")
    before = tree(old)
    with pytest.raises(SlurmbedError, match=r"qos\.txt could not be read"):
        storing.store(sent(poor), old)
    assert tree(old) == before


def test_a_folder_with_other_things_is_refused(old, tmp_path):
    (old / "notes.md").write_text("mine")
    with pytest.raises(SpecError, match=r"no part of a capture: notes\.md"):
        slurmbed.capture(old, name="unused")
    with pytest.raises(SpecError, match=r"no part of a capture: gone\.conf, slurm\.conf"):
        slurmbed.capture(old / "slurm", name="unused")
    with pytest.raises(SpecError, match="is not a folder"):
        slurmbed.capture(old / "notes.md", name="unused")
    with pytest.raises(SpecError, match="is no folder that you can write to"):
        slurmbed.capture(tmp_path / "no/such", name="unused")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ssh": "a", "name": "b"}, "give only one"),
        ({"ssh": "-v"}, "takes a host"),
        ({"user": "ann"}, "USER@HOST"),
        ({"days": -1}, "days must be"),
        ({"timeout": 0}, "timeout must be"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(SpecError, match=message):
        slurmbed.capture(tmp_path, **options)


def test_a_command_that_never_answers_ends_the_capture(old, tmp_path, monkeypatch):
    (tmp_path / "scontrol").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SHELL", "false")
    before = tree(old)
    with pytest.raises(SlurmbedError, match="slurmctld does not answer: scontrol gave no answer"):
        slurmbed.capture(old, timeout=1)
    assert tree(old) == before
