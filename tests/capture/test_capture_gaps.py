"""How a site is read from a capture: its files from elsewhere, its modes, and what it lacks."""

import shutil
from pathlib import Path

import pytest

from slurmbed import SpecError
from slurmbed.model.release import Release
from slurmbed.model.site import capture_gaps, capture_options, model
from slurmbed.model.site.capture import read_capture
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.rehearse.requests.captured.jobs import read_jobs
from slurmbed.sites.rehearse.validation import static_checks

SAMPLE = Path(__file__).with_name("capture-1")
SCRIPT = "#!/bin/sh\n"


@pytest.fixture
def make(tmp_path):
    """Copy the sample, with more settings, files and rows of unread.txt."""

    def make(conf="", files=(), unread=(), folder="/etc/slurm"):
        path = shutil.copytree(SAMPLE, tmp_path / "capture")
        with open(path / "slurm/slurm.conf", "a") as file:
            file.write(conf)
        for name, content in dict(files).items():
            (path / "slurm" / name).parent.mkdir(parents=True, exist_ok=True)
            (path / "slurm" / name).write_text(content)
            (path / "slurm" / name).chmod(0o755 if content.startswith("#!") else 0o644)
        rows = "".join(f"{row}|why\n" for row in unread)
        (path / "unread.txt").write_text(f"Cause|Name|Detail\n{rows}")
        head = path / "capture.toml"
        head.write_text(head.read_text().replace("/etc/slurm", folder))
        return path

    return make


def read(path, other=None, **options):
    options = capture_options.with_capture(SiteOptions(path=path, **options), other)
    return model.read(options, {}), options


def judged(path, other=None, comparing=True, **options):
    """Return the errors and the doubts that are known before Slurm starts."""
    site, options = read(path, other, **options)
    found = [
        *model.contain(site, options).findings,
        *static_checks.find(site, options.assume),
        *capture_gaps.find(site, options, comparing=comparing),
    ]
    errors = [finding.message for finding in found if finding.severity == "error"]
    return errors, sorted(finding.subject for finding in found if finding.doubt)


def test_files_from_elsewhere_are_found_and_put_back(make, tmp_path):
    conf = "Include ../nodes\nProlog=/opt/x/prolog.sh\nEpilog=/etc/slurm/epilog.d/*\n"
    files = {
        "prolog.sh": "another file of that name",
        "plugstack.conf": "required x11.so\n",
        "elsewhere/opt/slurm/nodes": "NodeName=n4\n",
        "elsewhere/opt/x/prolog.sh": f"{SCRIPT}. /opt/x/lib.sh\n",
        "elsewhere/opt/x/lib.sh": "true\n",
        "elsewhere/etc/slurm/epilog.d/10-clean": SCRIPT,
        "elsewhere/usr/lib64/slurm/x11.so": "\x7fELF",
    }
    path = make(conf, files, folder="/opt/slurm/etc")
    checkout = shutil.copytree(path / "slurm", tmp_path / "git", ignore=lambda *_: ["elsewhere"])
    for site, options in (read(path), read(checkout, path)):
        contained = model.contain(site, options)
        assert "n4" in site.layout.nodes
        assert contained.findings == []
        assert contained.site.value("prolog") == "/etc/slurm/elsewhere/opt/x/prolog.sh"
        assert contained.site.value("epilog") == "/etc/slurm/elsewhere/etc/slurm/epilog.d/*"
        assert contained.files["/opt/x/lib.sh"] == b"true\n"
        assert "elsewhere/usr/lib64/slurm/x11.so" in contained.files
        assert "/usr/lib64/slurm/x11.so" not in contained.files


def test_the_modes_that_git_loses_come_back(make):
    path = make(files={"slurmdbd.conf": "", "a.sh": SCRIPT, "b.sh": "chmod -x, on purpose"})
    (path / "modes.txt").write_text("Mode|Name\n750|a.sh\n755|b.sh\n600|slurmdbd.conf\n")
    folder = read(path)[0].folder
    assert [*map(folder.mode, ("slurmdbd.conf", "a.sh", "b.sh"))] == [0o600, 0o750, 0o644]


def test_a_key_that_stayed_behind_is_not_missed(make, tmp_path):
    path = make("AuthType=auth/slurm\n", unread=["secret|slurm/slurm.key"])
    checkout = shutil.copytree(path / "slurm", tmp_path / "git")
    for (site, _), missed in ((read(path), 0), (read(checkout, path), 0), (read(checkout), 1)):
        found = static_checks.find(site, ())
        assert sum("slurm.key" in finding.message for finding in found) == missed
    assert judged(path) == ([], [])


def test_what_was_not_seen_is_a_doubt_and_no_error(make, tmp_path):
    conf = (
        "JobSubmitPlugins=lua\nProlog=/etc/slurm/prolog\nEpilog=/etc/slurm/epilog\nInclude more\n"
    )
    unread = [
        *("absent|slurm/job_submit.lua", "failed|slurm/prolog", "absent|slurm/more"),
        *("private|slurm/users.txt", "private|slurm/backup", "failed|slurm/slurmdbd.conf"),
        *("failed|slurm/gres.d/n1", "failed|slurm/gres.d/n2", "absent|slurm/x.so"),
        *("hidden|queue.txt", "hidden|qos.txt", "failed|events.txt", "hidden|usage.txt"),
    ]
    files = {"epilog": f"{SCRIPT}cat /etc/slurm/users.txt", "plugstack.conf": "required x.so\n"}
    path = make(conf, files, unread)
    lacks = ["gres.conf of n[1-2]", "qos.txt", "queue.txt", "slurm/job_submit.lua", "slurm/more"]
    lacks += ["slurm/prolog", "slurm/users.txt"]
    plugin = "the SPANK plugin x.so was not captured, and so was not tried"
    assert judged(path) == ([], [plugin, *(f"the capture lacks {name}" for name in lacks)])

    (path / "slurm/job_submit.lua").write_text("-- copied by hand")
    assume = ["gres.conf", "/etc/slurm/prolog", "more", "users.txt", "x.so"]
    assert judged(path, comparing=False, assume=assume, qos=SAMPLE / "qos.txt") == ([], [])


def test_a_checkout_must_have_its_own_files(make, tmp_path):
    unread = ["absent|slurm/job_submit.lua", "hidden|slurm"]
    path = make("JobSubmitPlugins=lua\n", unread=unread)
    checkout = shutil.copytree(path / "slurm", tmp_path / "git")
    assert "the capture lacks a part of the configuration: why" in judged(path)[1]
    error = "JobSubmitPlugins=lua needs job_submit.lua, which is not in the folder"
    assert judged(checkout, path) == ([error], [])


@pytest.mark.parametrize(
    ("conf", "doubts"),
    [("", ["the capture lacks gres.conf of n1"]), ("SlurmctldParameters=enable_configless\n", [])],
)
def test_a_node_that_was_not_asked_is_a_doubt_unless_it_is_sent_its_files(make, conf, doubts):
    site, options = read(make(conf, {"gres.conf": "AutoDetect=off\n"}, ["failed|slurm/gres.d/n1"]))
    assert [gap.subject for gap in capture_gaps.find(site, options, comparing=True)] == doubts
    assert judged(options.capture) == ([], doubts)


def test_another_release_than_the_captured_one_is_told():
    _, options = read(SAMPLE)
    assert [*capture_gaps.of_release(options, Release(24, 11))] == []
    (told,) = capture_gaps.of_release(options, Release(26, 5))
    assert told.untried and "runs Slurm 24.11, and was tried on 26.05" in told.message


@pytest.mark.parametrize("name", ["queue.txt", "jobs.txt", "accounts.cfg", "reservations.txt"])
def test_a_table_that_has_gone_from_the_folder_is_not_taken_for_empty(make, name):
    path = make()
    (path / "config.txt").write_text("AccountingStorageType = accounting_storage/slurmdbd\n")
    (path / name).unlink()
    assert judged(path) == ([], [f"the capture lacks {name}"])


def test_a_damaged_list_of_reservations_is_not_taken_for_empty(make):
    path = make()
    (path / "reservations.txt").write_text("version https://git-lfs\n")
    with pytest.raises(SpecError, match=r"reservations\.txt:1: this is not what"):
        read_capture(path).reservations()


def test_a_history_without_its_header_is_not_taken_for_empty(make):
    path = make()
    (path / "jobs.txt").write_text("")
    assert [*read_jobs(read_capture(path), (), ()).unreadable] == ["jobs.txt"]
