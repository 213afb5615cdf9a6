"""The stored format of a capture: version 1 opens whole, and a damaged one says what is wrong."""

import shutil
from pathlib import Path

import pytest

from slurmbed import SpecError
from slurmbed.model.site.capture import CapturedGroup, CapturedUser, Unread, read_capture

SAMPLE = Path(__file__).with_name("capture-1")
READERS = (
    *("config", "nodes", "partitions", "reservations", "resources"),
    *("usage", "events", "past_reservations", "groups", "users"),
)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "capture")


def test_version_1_opens_whole():
    capture = read_capture(SAMPLE)
    assert (capture.cluster, capture.release, capture.series) == ("tiny", "24.11.5", "24.11")
    assert capture.config()["PrivateData"] == "none"
    assert capture.nodes()["n2"]["Reason"] == "bad disk [root@1789990000]"
    assert capture.partitions()["lab"]["AllowGroups"] == "chem"
    assert capture.reservations()["course"]["StartTime"] == "1790086400"
    assert capture.resources()[0]["Allowed"] == "50"
    assert [used.tres_minutes["cpu"] for used in capture.usage() if used.qos] == [20]
    assert capture.events() == [("n2", 1789990000, None, "DRAIN")]
    assert capture.past_reservations() == []
    assert capture.groups() == {"chem": CapturedGroup(3000, ("ann",))}
    assert capture.users()["ann"] == CapturedUser(2001, 3000)
    assert capture.unread == [Unread("secret", "slurm/jwt_hs256.key", "a key or a password")]
    assert capture.is_whole("jobs.txt")


def test_a_missing_file_is_not_known(copy):
    for name in READERS:
        (copy / f"{name}.txt").unlink()
    capture = read_capture(copy)
    assert [getattr(capture, name)() for name in READERS] == [None] * len(READERS)
    assert not capture.is_whole("nodes.txt")


def test_line_ends_and_byte_order_marks_change_nothing(copy):
    for path in [*copy.glob("*.txt"), copy / "capture.toml"]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    saved, clean = read_capture(copy), read_capture(SAMPLE)
    for name in READERS:
        assert getattr(saved, name)() == getattr(clean, name)(), name


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("capture.toml", "version = 1", "version = 2", "has version 2, .* Upgrade slurmbed"),
        ("capture.toml", "days = 30", 'days = "30"', "no valid days"),
        ("capture.toml", "days = 30", "days", "not TOML"),
        ("groups.txt", "3000", "many", "groups.txt:2: .*no row"),
        ("groups.txt", "|ann", "", "groups.txt:2: .*no row"),
    ],
)
def test_damage_is_named(copy, name, old, new, message):
    (copy / name).write_text((copy / name).read_text().replace(old, new))
    with pytest.raises(SpecError, match=message):
        read_capture(copy).groups()
