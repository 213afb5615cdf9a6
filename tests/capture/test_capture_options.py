"""A capture in place of a site's folder, and beside one."""

import shutil
from pathlib import Path

import pytest

from slurmbed.base.errors import SpecError
from slurmbed.model import loading
from slurmbed.model.site import model
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.controller.sides import site_sides

SAMPLE = Path(__file__).with_name("capture-1")


@pytest.fixture
def capture(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "capture"))


@pytest.fixture
def checkout(tmp_path):
    return Path(shutil.copytree(SAMPLE / "slurm", tmp_path / "checkout"))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_plain_folder_takes_the_other_sides_capture(capture, checkout):
    for new_path, old_path in ((checkout, capture), (capture, checkout)):
        old, new = site_sides(SiteOptions(path=new_path), old_path, None, None)
        assert (old.name, new.name) == (str(old_path), str(new_path))
        assert {old.path, new.path} == {checkout, capture / "slurm"}
        for side in (old, new):
            assert side.capture == capture
            assert (side.accounts, side.qos) == (capture / "accounts.cfg", capture / "qos.txt")


def test_each_of_two_captures_keeps_its_own_exports(capture):
    (capture / "qos.txt").unlink()
    old, new = site_sides(SiteOptions(path=SAMPLE), capture, None, None)
    assert (old.accounts, old.qos) == (capture / "accounts.cfg", None)
    assert (new.accounts, new.qos) == (SAMPLE / "accounts.cfg", SAMPLE / "qos.txt")


def test_new_accounts_are_compared_with_the_captured_ones(capture, checkout):
    given = checkout / "planned.cfg"
    old, new = site_sides(SiteOptions(path=checkout, accounts=given), capture, None, None)
    assert (old.accounts, new.accounts) == (capture / "accounts.cfg", given)


def test_a_side_without_a_database_takes_no_accounts(capture, checkout):
    edit(checkout / "slurm.conf", "AccountingStorageType", "#AccountingStorageType")
    old, new = site_sides(SiteOptions(path=checkout), capture, None, None)
    assert (old.accounts, new.accounts, new.qos) == (capture / "accounts.cfg", None, None)


def test_a_plain_folder_borrows_only_what_it_has_no_copy_of(capture, checkout):
    gpu = "Name=gpu File=/dev/nvidia0\n"
    outside = ("elsewhere/opt/a.sh", "elsewhere/opt/b.sh", "elsewhere/opt/c.sh")
    write(capture / "slurm", dict.fromkeys([*outside, "c.sh", "gone.sh"], "#!/bin/sh\n"))
    write(capture / "slurm", {"gres.d/n1": gpu, "gres.d/n2": gpu})
    write(checkout, {"b.sh": "", "c.sh": "", "gres.conf.n[2-3]": gpu})
    _, new = site_sides(SiteOptions(path=checkout), capture, None, None)
    site = model.read(new, {})
    assert sorted(site.folder.borrowed) == [outside[0], outside[2], "gres.d/n1"]
    assert site.folder.read(outside[0]) == b"#!/bin/sh\n"
    assert not site.folder.leads_outside(outside[0])
    assert [pair.value for pair in site.heads("gres.conf")] == ["n1", "n[2-3]"]


def test_the_release_is_the_captures_unless_one_is_named(capture, tmp_path):
    edit(capture / "capture.toml", "24.11.5", "22.05.8")
    (file := tmp_path / "slurmbed.toml").write_text('site = "capture"\n')
    assert loading.load({}, file).slurm == "22.05"
    assert loading.load({"slurm": "26.05"}, file).slurm == "26.05"


def test_a_release_that_is_not_built_in_must_be_supplied(capture):
    edit(capture / "capture.toml", "24.11.5", "23.11.4")
    with pytest.raises(
        SpecError, match=r"(?s)Slurm 23\.11\.4, which is not built in.*--base.*--slurm 24\.11"
    ):
        loading.load({"site": capture})
    assert loading.load({"site": capture, "image": {"base": "my:23.11"}}).source == "my:23.11"


def test_a_folder_that_is_named_as_a_capture_must_be_one(checkout):
    with pytest.raises(SpecError, match="is no capture"):
        loading.load({"site": {"path": checkout, "capture": checkout}})
