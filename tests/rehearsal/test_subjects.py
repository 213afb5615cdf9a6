"""The words by which a cause is accepted cover no other, even where a part of them is masked."""

from types import SimpleNamespace

import pytest

from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.outcome import accept
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.requests import changes
from slurmbed.sites.rehearse.withholding import withhold

CONF = """
ClusterName=example
SlurmctldHost=head
JobSubmitPlugins=lua
NodeName=n[1-4] CPUs=2
PartitionName=batch Nodes=ALL Default=YES MaxTime=60
"""


def options(folder):
    return SiteRunOptions(SiteOptions(path=folder), {})


def reported(folder, findings=(), checks=()):
    run = SimpleNamespace(site=read_site(folder), options=options(folder))
    return withhold(Rehearsal("new", "24.11", findings, checks=checks), run, run)


def loss(subject, file="slurm.conf"):
    return Finding("error", file, 1, f"{subject}: less", "Undo it.", subject=subject, loss=True)


@pytest.mark.parametrize(
    "subject",
    ["Licenses token: 10 -> 5", "partition secret: removed", "node n1 Features: loses api_key"],
)
def test_a_name_like_that_of_a_password_hides_no_loss(make_site, subject):
    (cause,) = reported(make_site(CONF), (loss(subject),)).causes
    assert (cause.subject, cause.message) == (subject, f"{subject}: less")


def test_a_check_keeps_its_cause_and_a_password_is_still_masked(make_site):
    checks = Check("partition secret", "failed", "no room"), Check("x", "failed", "token: hunter2")
    report = reported(make_site(CONF), (loss("now refused (password=hunter2)"),), checks)
    assert report.causes[1].subject == "partition secret: no room"
    assert "hunter2" not in str(report.to_json())


def test_a_loss_in_a_private_file_is_not_shown_and_covers_no_other(make_site, tmp_path):
    folder = make_site(CONF + "Include own\n", {"own": "PartitionName=hush Nodes=ALL MaxTime=4321"})
    (folder / "own").chmod(0o600)
    one, more = (
        reported(folder, (loss(f"partition hush MaxTime: {was} -> 4321", "own"),))
        for was in (5000, 9000)
    )
    path = tmp_path / "accept.toml"
    assert accept.update(path, one).ready
    for text in (path.read_text(), str(one), str(one.to_json()), one.to_junit(), one.to_html()):
        assert "hush" not in text and "4321" not in text and "[withheld: own, " in text
    assert one.causes[0].subject != more.causes[0].subject


def test_sides_that_were_not_compared_are_named_by_their_change(make_site):
    def side(conf=CONF, script="x = 1", **files):
        site = read_site(folder := make_site(conf, {"job_submit.lua": script, **files}))
        return SiteUnderTest(site, site, options(folder), make_spec({}))

    old, shorter = side(), CONF.replace("=60", "=30")
    name = changes.digest(old, side(shorter))
    assert changes.digest(old, side(f"# Moved.\n{shorter}", "-- So.\nx=1", accept="a")) == name
    others = old, side(CONF.replace("=60", "=7")), side(shorter, "x = 2")
    assert name not in [changes.digest(old, other) for other in others]
