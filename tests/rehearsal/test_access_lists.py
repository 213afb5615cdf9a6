"""Allow and Deny lists that name what does not exist."""

from pathlib import Path

import pytest

import slurmbed
from slurmbed.model.release import Release
from slurmbed.model.site import model
from slurmbed.model.site.accounts import enforced
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec import site as site_options
from slurmbed.sites.rehearse.probing import obstacles
from slurmbed.sites.rehearse.validation import access_lists
from slurmbed.sites.rehearse.validation.access_lists import Existing

SITE = """ClusterName=demo
SlurmctldHost=head
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=head
NodeName=n1
PartitionName=main Nodes=n1 Default=YES
"""
ENFORCED = "AccountingStorageEnforce=limits\n"
DUMP = """Cluster - 'demo':QOS='normal'
Parent - 'root'
Account - 'payers'
Account - 'students'
Parent - 'students'
User - 'sam':DefaultAccount='students'
"""
EXISTING = Existing({"payers", "students"}, {"normal", "long"}, {"chem"}, {"chem", "chme"})


def found(make_site, setting, release="24.11", existing=EXISTING, more=ENFORCED):
    site = read_site(make_site(f"{SITE}PartitionName=paid Nodes=n1 {setting}\n{more}"))
    return [finding for _, finding in access_lists.find(site, existing, Release.parse(release))]


@pytest.mark.parametrize(
    ("setting", "release", "severity", "result", "meant"),
    [
        ("AllowAccounts=payerz", "24.11", "error", "anybody can use", "payers"),
        ("AllowAccounts=payerz", "22.05", "error", "runs no user's job", "payers"),
        ("AllowAccounts=payerz,Students", "24.11", "warning", "other names", "payers"),
        ("DenyAccounts=studentz", "22.05", "error", "that was meant can use", "students"),
        ("DenyAccounts=studentz,payers", "26.05", "error", "that was meant can use", "students"),
        ("AllowQos=lung", "24.11", "error", "runs no user's job", "long"),
        ("AllowQos=lung,normal", "24.11", "error", "other names", "long"),
        ("DenyQos=lung", "24.11", "error", "that was meant can use", "long"),
        ("AllowGroups=chme", "24.11", "error", "runs no user's job", "chem"),
        ("AllowGroups=chemm", "24.11", "warning", "unless the site has it", "chem"),
    ],
)
def test_a_misspelt_name_is_told_with_what_follows(
    make_site, setting, release, severity, result, meant
):
    (finding,) = found(make_site, setting, release)
    assert (finding.severity, finding.line) == (severity, 7) and result in finding.message
    assert finding.fix.startswith(f"Did you mean {meant}?")


def test_names_that_exist_or_cannot_be_looked_up_are_no_fault(make_site):
    assert found(make_site, "AllowAccounts=Payers AllowQos=ALL AllowGroups=chem") == []
    assert found(make_site, "AllowAccounts=x AllowQos=x AllowGroups=x", existing=Existing()) == []


@pytest.mark.parametrize(("release", "errors"), [("22.05", 0), ("23.02", 1)])
def test_accounts_are_restricted_only_with_associations(make_site, release, errors):
    assert len(found(make_site, "AllowAccounts=payers", release, more="")) == errors


def test_a_capture_says_which_groups_there_are(make_site):
    capture = Path(__file__).parents[1] / "capture" / "capture-1"
    options = site_options.parse({"path": capture / "slurm", "capture": capture}, Path())
    existing = access_lists.read_existing(read_site(make_site(SITE)), options)
    assert "chem" in existing.groups and "chem" in existing.groups_sought


@pytest.mark.parametrize(("release", "tried"), [("22.05", False), ("24.11", True)])
def test_a_partition_is_tried_where_slurm_opens_it(make_site, tmp_path, release, tried):
    (dump := tmp_path / "dump").write_text(DUMP)
    folder = make_site(f"{SITE}{ENFORCED}PartitionName=paid Nodes=n1 AllowAccounts=payerz")
    site = read_site(folder)
    options = site_options.parse({"path": folder, "accounts": dump}, Path())
    existing = access_lists.read_existing(site, options)
    opened = access_lists.open_to_all(site, existing, Release.parse(release))
    scaled = model.scale(model.contain(site, options), options, open_to_all=opened)
    assert (obstacles.find(site.layout, scaled.access[1]) is None) is tried


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "paid"), [("22.05", "skipped"), ("24.11", "passed"), ("26.05", "passed")]
)
def test_each_misspelt_list_is_one_error(make_site, tmp_path, release, paid):
    (dump := tmp_path / "dump").write_text(DUMP)
    (qos := tmp_path / "qos").write_text("normal\nlong\n")
    lines = "PartitionName=paid Nodes=n1 AllowAccounts=payerz\n"
    lines += "PartitionName=slow Nodes=n1 AllowQos=lung\nAccountingStorageEnforce=qos\n"
    report = slurmbed.rehearse(make_site(SITE + lines), slurm=release, accounts=dump, qos=qos)
    errors = [finding.line for finding in report.findings if finding.severity == "error"]
    assert errors == [7, 8], report.findings
    assert {check.name: check.outcome for check in report.checks}["partition paid"] == paid


@pytest.mark.parametrize(
    ("value", "rules"),
    [
        ("none", ""),
        ("nojobs,nosteps", ""),
        ("1", "associations"),
        ("2", "associations limits"),
        ("QOS,Safe", "associations limits safe qos"),
        ("all", "associations limits safe qos wckeys"),
    ],
)
def test_an_item_that_is_enforced_implies_others(value, rules):
    assert enforced(value) == {*rules.split()}
