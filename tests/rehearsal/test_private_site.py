"""A comparison reports what differs, and no form of a report shows a private file."""

import hashlib
import json

import pytest

from slurmbed import rehearse
from slurmbed.model.site import privacy
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest
from slurmbed.sites.rehearse.requests import changes

CONF = """
ClusterName=example
SlurmctldHost=head
SlurmUser=slurm
ProctrackType=proctrack/linuxproc
NodeName=n1 CPUs=2
PartitionName=batch Nodes=ALL Default=YES
"""
POLICY = """
function slurm_job_submit(job, partitions, uid)
    if job.comment == "swordfishA" then return {verdict} end
    if os.getenv("UNSET") then
        grant(swordfishB)
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def close(folder, *names):
    for path in (folder / name for name in names):
        path.chmod(path.stat().st_mode & 0o700)
    return folder


def side(folder):
    site = read_site(folder).masked()
    return SiteUnderTest(site, site, SiteRunOptions(SiteOptions(path=folder), {}), make_spec({}))


@pytest.fixture(scope="module")
def compared(tmp_path_factory, slurm):
    """The report of a change to a site with private files, and the new side's folder."""

    def site(conf, word, verdict, more):
        folder = tmp_path_factory.mktemp("site")
        files = {
            "job_submit.lua": POLICY.format(verdict=verdict).lstrip(),
            "mail.conf": f"MailDomain=swordfish{word}\n",
            "reboot.sh": f"#!/bin/sh\n{more}\n",
        }
        conf += "JobSubmitPlugins=lua\nInclude mail.conf\nRebootProgram=/etc/slurm/reboot.sh\n"
        for name, text in {"slurm.conf": conf, "p": "#!/bin/sh\nexit 1\n", **files}.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
        return close(folder, *files)

    old = f"CacheGroups=0\nKillWait=soon{CONF}"
    new = f"# Moved down.\n\nCacheGroups=0\nPrologSlurmctld=/etc/slurm/p{CONF}"
    old = site(old, "C", "slurm.SUCCESS", "wake swordfishC")
    new = site(new, "D", "slurm.ERROR", "(:) swordfishE")
    return rehearse(new, against=old, slurm=slurm), new


def errors(findings):
    return [(found.file, found.line) for found in findings if found.severity == "error"]


def test_against_reports_only_what_differs(compared):
    report, _ = compared
    # CacheGroups, and the line of the policy that no request reaches.
    assert (report.ready, report.unchanged) == (False, 2), str(report)
    assert errors(report.findings) == [("slurm.conf", 4), ("job_submit.lua", 2), ("reboot.sh", 2)]
    assert len(report.findings) == 3
    assert [(found.file, found.line) for found in report.resolved] == [("slurm.conf", 2)]
    changed = {check.name: check.outcome for check in report.checks}
    assert changed == {
        "partition batch": "failed",
        "array": "skipped",
        "interactive step": "skipped",
    }


def test_no_form_of_the_report_shows_a_private_file(compared):
    report, new = compared
    digest = hashlib.sha256((new / "reboot.sh").read_bytes()).hexdigest()[:12]
    for text in (str(report), json.dumps(report.to_json()), report.to_junit(), report.to_html()):
        assert "swordfish" not in text
        assert f"sha256:{digest}" in text
        assert "--comment=[withheld: job_submit.lua" in text
    assert {"MailDomain", "job_submit.lua", "reboot.sh"} <= {each.name for each in report.changes}
    assert any("reached line 4: [withheld: job_submit.lua" in e for e in report.unrehearsed)


def test_a_diff_has_only_changed_lines_and_none_of_a_private_side(make_site):
    def site(number):
        names = ("open", "opened", "slurmdbd.conf")
        return make_site(CONF, dict.fromkeys(names, f"Before=1\nNumber={number}\nAfter=1\n"))

    old, new = close(site(1), "opened", "slurmdbd.conf"), close(site(2), "slurmdbd.conf")
    found = {each.name: each for each in changes.of_files(side(old), side(new), main=True)}
    assert found["open"].diff.split("\n")[2:] == ["@@ -2 +2 @@", "-Number=1", "+Number=2"]
    assert found["opened"].diff == found["slurmdbd.conf"].diff == ""
    digest = hashlib.sha256((new / "slurmdbd.conf").read_bytes()).hexdigest()[:12]
    assert f"-> sha256:{digest}, private" in str(found["slurmdbd.conf"])


def test_a_copy_under_a_strict_umask_still_has_its_settings_named(make_site):
    files = {"more.conf": "MailDomain=mail-1.example\n", "slurmdbd.conf": "StorageUser=db-admin1\n"}
    folder = close(make_site(CONF + "Include more.conf\n", files), "slurm.conf", *files)
    censor = privacy.censor_for([(read_site(folder), SiteOptions(path=folder))])
    assert censor.text("MailDomain=mail-1.example") == "MailDomain=mail-1.example"
    assert censor.text("StorageUser=db-admin1").startswith("[withheld: slurmdbd.conf")
