"""What a site's scripts may do to the machine. scripts/matrix runs some on cgroup v2."""

import json
from pathlib import Path

import pytest
import yaml

from slurmbed import SpecError, rehearse
from slurmbed.engine import discovery
from slurmbed.engine.client import Engine
from slurmbed.live import compose
from slurmbed.model import loading
from slurmbed.model.plan.make import make_plan
from slurmbed.model.site import model, real_features
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec import site as site_options

CONF = """ClusterName=c
SlurmctldHost=head
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/cgroup
JobContainerType=job_container/tmpfs
PrologFlags=Contain
Prolog=/etc/slurm/prolog
MaxArraySize=0
GresTypes=gpu
NodeName=n1 CPUs=4 RealMemory=4000 Gres=gpu:1
PartitionName=p Nodes=n1 Default=YES
"""
FILES = {
    "cgroup.conf": "".join(
        f"Constrain{kind}=yes\n" for kind in ("Cores", "RAMSpace", "SwapSpace", "Devices")
    ),
    "job_container.conf": "BasePath=/scratch\nAutoBasePath=true\n",
    "gres.conf": "Name=gpu File=/dev/nvidia0\n",
    "oci.conf": 'RunTimeRun="crun run %b"\nRunTimeKill="crun kill"\n'
    'RunTimeQuery="crun state"\nRunTimeDelete="crun delete"\n',
    "prolog": """#!/bin/bash
        PATH=/usr/bin:/bin
        bounds=$(awk '/^CapBnd/ {print $2}' /proc/self/status)
        {
            echo "admin=$((16#$bounds >> 21 & 1))"
            awk '/^Seccomp:/ {print "seccomp=" $2}' /proc/self/status
            echo "profile=$(cat /proc/self/attr/apparmor/current 2>/dev/null)"
        } >/run/prolog-saw
        """,
}
# It fails, so that the report quotes what it printed.
LOOK = """#!/bin/sh
#SBATCH -c1
cores=$(taskset -c 0-1023 nproc)
cat /dev/nvidia0 2>/dev/null && gpu=open || gpu=shut
grep -q ' /tmp ' /proc/mounts && tmp=own || tmp=shared
echo "$(paste -sd, /run/prolog-saw),cores=$cores,gpu=$gpu,tmp=$tmp."
exit 1
"""
GREEDY = "#!/bin/sh\n#SBATCH --mem=100\npython3 -c 'bytearray(400 << 20)'\n"


@pytest.fixture
def rehearsed(make_site, cli, slurm, tmp_path):
    """Rehearse the site from the shell. Return what the two jobs met, and what was left out."""

    def run(*flags):
        for name, text in {"look": LOOK, "greedy": GREEDY}.items():
            (tmp_path / name).write_text(text)
        options = ("--slurm", slurm, "--json", "--job", "look", "--job", "greedy", *flags)
        done = cli("rehearse", make_site(CONF, FILES), *options, "--timeout", 300, cwd=tmp_path)
        assert done.returncode == 1, done.stderr
        report = json.loads(done.stdout)
        failed = {e["name"]: e["detail"] for e in report["checks"] if e["outcome"] == "failed"}
        assert list(failed) == ["job look", "job greedy"], report
        assert "OUT_OF_MEMORY" in failed["job greedy"]
        return failed["job look"], [each for each in report["unrehearsed"] if "--trust" in each]

    return run


@pytest.fixture
def created(monkeypatch):
    """The containers that this process creates."""
    found, create = [], Engine.create_container

    def record(engine, name, container):
        found.append(container)
        return create(engine, name, container)

    monkeypatch.setattr(Engine, "create_container", record)
    return found


def profile(name):
    return name if "name=apparmor" in discovery.connect().raw_info()["SecurityOptions"] else ""


def test_by_default_a_prolog_is_confined_and_memory_and_cores_are_enforced(rehearsed):
    seen, left_out = rehearsed()
    confined = f"admin=0,seccomp=2,profile={profile('docker-default (enforce)')}"
    assert f"{confined},cores=1,gpu=open,tmp=shared." in seen
    assert [each.partition(" (")[0] for each in left_out] == [
        "slurm.conf:9: jobs' private folders",
        "cgroup.conf:4: device limits",
        "oci.conf:1: OCI containers",
    ]


def test_trust_gives_sys_admin_and_what_needs_it(rehearsed):
    seen, left_out = rehearsed("--trust")
    assert f"admin=1,seccomp=0,profile={profile('unconfined')},cores=1,gpu=shut,tmp=own." in seen
    assert left_out == []


@pytest.mark.slow
def test_no_other_part_of_a_rehearsal_runs_the_site_with_privilege(make_site, created):
    folder = make_site(CONF.replace("=n1", "=n[1-3]").replace("_Memory", ""), FILES)
    options = {"against": folder, "full_size": True, "max_nodes": 1, "upgrade": "24.11:26.05"}
    report = rehearse(folder, **options)
    assert "Ran 3 of 3 nodes" in str(report)
    assert any(each.name.startswith("upgrade") for each in report.checks), str(report)
    lifted = [each for each in created if each.unconfined or "SYS_ADMIN" in each.capabilities]
    assert {each.command[0] for each in lifted} == {"/usr/lib/slurmbed/give-mounts"}
    assert not any(each.binds or each.files or each.processes_of for each in lifted)


@pytest.mark.parametrize(
    ("features", "privileged"),
    [([], []), (["limits"], ["n1.mounter"]), (["cgroups"], ["n1"])],
)
def test_a_sites_cluster_has_privilege_only_by_name(make_site, features, privileged):
    plan = make_plan(loading.load({"site": make_site(CONF, FILES), "features": features}))
    services = yaml.safe_load(compose.render(plan))["services"]
    admins = [name for name, each in services.items() if "SYS_ADMIN" in each.get("cap_add", ())]
    assert admins == privileged


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("constraindevices = TRUE\r\n", "no"),
        ("ConstrainDevices=no\nConstrainDevices=1", "no"),
        ("ConstrainDevices=yse", "yse"),
    ],
)
def test_device_limits_are_turned_off_but_a_typing_error_stays(make_site, line, kept):
    folder = make_site(CONF, {"cgroup.conf": line})
    options = site_options.parse(folder, Path())
    site = model.contain(read_site(folder), options, real=[real_features.CGROUPS]).site
    assert {pair.value for each in site.confs["cgroup.conf"] for pair in each} == {kept}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"trust": "no"}, "True or False"), ({"trust": True, "assume": ["cgroups"]}, "only one")],
)
def test_trust_is_given_plainly_or_not_at_all(make_site, options, message):
    with pytest.raises(SpecError, match=message):
        rehearse(make_site(CONF, FILES), **options)
