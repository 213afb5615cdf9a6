"""These tests use both versions of Slurm, whichever is under test."""

import json
from pathlib import Path

import pytest

from slurmbed import Cluster, SpecError, rehearse
from slurmbed.actions import upgrade
from slurmbed.api.cluster import over
from slurmbed.api.handle import Handle
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec
from slurmbed.sites.controller.sides import sides
from slurmbed.sites.rehearse.upgrade.upgrade_steps import Sender, rehearse_upgrade

OLD, NEW = "24.11", "26.05"
SITE = Path(__file__).parents[2] / "examples/site/etc-slurm"


def outcomes(result):
    checks, _ = result
    return {check.name.removeprefix("upgrade: "): check.outcome for check in checks}


def releases(c):
    """Ask the installed programs, not the plan."""
    return {host: c.run("/usr/sbin/slurmd -V", on=host).stdout.split()[-1][:5] for host in c.hosts}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("26.05", "OLD:NEW"),
        ("26.05:24.11", "no upgrade"),
        ("24.11:24.11", "no upgrade"),
        ("24.11:27.05", "27.05 is not built in"),
        ("23.11:24.11", "23.11 is not built in.* --upgrade my-slurm:23.11,24.11"),
        ("a:1:b", "OLD:NEW or OLD,NEW"),
    ],
)
def test_only_a_step_to_a_newer_known_version_is_an_upgrade(text, message):
    with pytest.raises(SpecError, match=message):
        rehearse(SITE, upgrade=text)


@pytest.mark.parametrize("separator", ":,")
@pytest.mark.parametrize(
    "pair",
    [
        ("24.11", "26.05"),
        ("24.11", "site:25.05"),
        ("site:24.11", "26.05"),
        ("site:24.11", "site:25.05"),
        ("registry.example:5000/hpc/slurm:24.11", "hpc/slurm:25.05"),
        ("24.11", "registry.example:5000/slurm:new"),
    ],
)
def test_either_side_can_be_an_image(pair, separator):
    assert upgrade.parse(separator.join(pair)) == pair


@pytest.mark.parametrize(("release", "side"), [(OLD, 0), (NEW, 1)])
def test_packages_go_to_the_side_whose_release_they_hold(tmp_path, release, side):
    (tmp_path / f"slurm-smd_{release}.3-1_all.deb").touch()
    both = sides(f"{OLD}:{NEW}", {"image": {"debs": str(tmp_path), "apt": ["jq"]}})
    assert [each["slurm"] for each in both] == [OLD, NEW]
    assert both[side]["image"] == {"debs": str(tmp_path), "apt": ("jq",)}
    assert both[1 - side]["image"] == {"apt": ("jq",)}


def test_a_leap_is_refused_with_the_releases_to_go_through():
    message = "from 22.05 to 26.05 in one step: go through 23.11, then 25.05"
    with pytest.raises(SpecError, match=message):
        upgrade.group(make_plan(make_spec({"slurm": "22.05"})), "controller", NEW)
    with pytest.raises(SpecError, match=message):
        Cluster(slurm=NEW, versions={"n1": "22.05"})


def test_no_host_boots_newer_than_its_controller():
    with pytest.raises(SpecError, match=f"n1 cannot run Slurm {NEW} while controller runs {OLD}"):
        Cluster(slurm=OLD, versions={"n1": NEW})


def test_hosts_take_their_turns():
    def plan(**versions):
        return make_plan(make_spec({"features": ["ha", "accounting"], "versions": versions}))

    assert upgrade.group(plan(), "database", NEW) == ["database"]
    assert upgrade.group(plan(database=NEW), "backup", NEW) == ["controller", "backup"]
    servers = plan(database=NEW, controller=NEW)
    assert upgrade.group(servers, "n2", NEW) == ["n2"]
    for given, host, to, message in [
        (plan(), "controller", NEW, "upgrade database before controller"),
        (plan(database=NEW), "n1", NEW, "upgrade controller before n1"),
        (servers, "controller", NEW, "already"),
        (servers, "controller", OLD, "cannot be downgraded"),
    ]:
        with pytest.raises(SpecError, match=message):
            upgrade.group(given, host, to)


def test_a_rolling_upgrade_loses_nothing():
    handle = Handle.of({"nodes": 2, "slurm": OLD, "features": ["accounting"]})
    with over(handle) as c:
        c.publish(conf={"MaxJobCount": 4321})
        (*checks, unrehearsed), findings = rehearse_upgrade(handle, NEW, Sender(pair=["n1", "n2"]))
        assert [check for check in checks if check.outcome != "passed"] == []
        assert "slurmd under a running job" in unrehearsed.name
        assert {finding.severity for finding in findings} <= {"warning"}
        assert f"n1 ({NEW}) and n2 ({OLD})" in " ".join(check.detail for check in checks)
        assert releases(c) == Cluster.attach(c.name).versions == dict.fromkeys(c.hosts, NEW)
        assert "= 4321" in c.run("scontrol show config | grep MaxJobCount").stdout


@pytest.mark.slow
def test_the_checks_notice_a_lost_queue_and_lost_records(monkeypatch):
    real = Cluster.upgrade

    def careless(c, host, to):
        real(c, host, to)
        if host == "controller":
            c.run("scancel --state=PENDING", user="root", check=True)
            c.run("sacctmgr -i delete user user2", on="controller", user="root", check=True)

    monkeypatch.setattr(Cluster, "upgrade", careless)
    handle = Handle.of({"nodes": 1, "slurm": OLD, "features": ["accounting"]})
    with over(handle):
        found = outcomes(rehearse_upgrade(handle, NEW, Sender()))
    failed = [name for name, outcome in found.items() if outcome == "failed"]
    assert failed == ["a queued job survives", "accounting records survive"]


@pytest.mark.slow
def test_both_controllers_move_together_and_a_reset_goes_back():
    handle = Handle.of({"nodes": 2, "slurm": OLD, "features": ["ha"]})
    with over(handle) as c:
        found = outcomes(rehearse_upgrade(handle, NEW, Sender(pair=["n1", "n2"])))
        assert [name for name, outcome in found.items() if outcome != "passed"] == [
            "slurmdbd",
            "accounting records survive",
            "slurmd under a running job",
        ]
        assert "failed" not in found.values()
        assert c.run("scontrol ping").stdout.count("is UP") == 2
        c.reset()
        assert releases(c) == dict.fromkeys(c.hosts, OLD)


@pytest.mark.slow
def test_a_cluster_boots_mixed_and_a_busy_node_is_not_upgraded():
    with Cluster(nodes=2, slurm=OLD, versions={"controller": NEW, "n1": NEW}) as c:
        assert releases(c) == {"controller": NEW, "submit": OLD, "n1": NEW, "n2": OLD}
        assert sorted(c.run("srun -N2 hostname").stdout.split()) == ["n1", "n2"]
        job = c.sbatch("#!/bin/sh\nsleep infinity", "-wn2").wait("RUNNING")
        with pytest.raises(SpecError, match="n2 has a job"):
            c.upgrade("n2", NEW)
        with c.host("n1").cut_off(), pytest.raises(SpecError, match="heal the cluster"):
            c.upgrade("submit", NEW)
        assert job.state == "RUNNING"


@pytest.mark.slow
def test_the_command_rehearses_the_example_site(cli):
    done = cli("rehearse", SITE, "--upgrade", f"{OLD}:{NEW}", "--json")
    report = json.loads(done.stdout)
    found = {check["name"]: check["outcome"] for check in report["checks"]}
    assert (done.returncode, report["slurm"]) == (0, NEW), report
    assert found["upgrade: a running job survives"] == "passed"
    assert found["upgrade: accounting records survive"] == "passed"


@pytest.mark.slow
def test_a_rehearsed_leap_is_not_ready(tmp_path):
    conf = "ClusterName=a\nSlurmctldHost=h\nNodeName=c1\nPartitionName=p Nodes=c1 Default=YES\n"
    (tmp_path / "slurm.conf").write_text(conf)
    report = rehearse(tmp_path, upgrade=f"22.05:{OLD}", against=tmp_path)
    assert not report.ready and report.upgraded_from.startswith("22.05.")
    assert "go through 23.11" in report.findings[0].message


def test_the_command_refuses_what_is_no_upgrade(cli, tmp_path):
    done = cli("rehearse", tmp_path, "--upgrade", f"{NEW}:{OLD}")
    assert (done.returncode, "no upgrade" in done.stderr) == (2, True)
