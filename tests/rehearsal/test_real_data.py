"""An upgrade of a database and a state folder that a real cluster has filled."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.model.release import Release
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest
from slurmbed.sites.rehearse.real_data import convert

CONF = """
ClusterName=c
SlurmctldHost=ctl
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
PriorityType=priority/multifactor
PriorityCalcPeriod=1
GresTypes=gpu
Licenses=lic:4
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=db
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
AccountingStoreFlags=job_comment,job_script
JobAcctGatherType=jobacct_gather/linux
NodeName=n[1-3] CPUs=4 RealMemory=1000 Gres=gpu:1 Features=fast
PartitionName=main Nodes=n[1-3] Default=YES DefaultTime=60
PartitionName=spare Nodes=n[1-3]
"""
FILES = {"gres.conf": "Name=gpu File=/dev/nvidia0\n"}
AS_ROOT = """
sacctmgr -i add qos long MaxWall=7-0 MaxTRESPerUser=gres/gpu=2 Priority=5 Flags=DenyOnLimit
sacctmgr -i modify account users set GrpTRES=cpu=64 Fairshare=7 qos+=long
sacctmgr -i add coordinator account=users names=user2
scontrol update node=n3 state=drain reason='a bad DIMM'
scontrol create reservation=class start=now+1day duration=60 nodes=n1 users=user1
scontrol create reservation=brief start=now duration=2 nodes=n3 users=root flags=maint
"""
AS_USER = r"""
srun -N2 -J $'odd|name\né' --comment=private-words true
srun --gres=gpu:1 -L lic false || true
sbatch -W -a 1-2 --wrap 'srun true'
sbatch -t 1 -wn1 --gres=gpu:1 --wrap 'srun sleep infinity # private-words'
sbatch -H -p spare -C fast --mem=10 --wrap true
sbatch -a 1-9%2 --begin=now+1day --wrap true
sbatch -H -n1 : -n2 --wrap true
until squeue -hs | grep -q sleep; do sleep 0.1; done
sbatch -d afterok:$(squeue -h -tR -o%i) --wrap true
"""
DUMP = "mariadb-dump --no-defaults --skip-ssl -S /run/mysqld/mysqld.sock --single-transaction"


def fill(folder, release, jobs=0):
    """Write a site to `folder`, with the dump and the state of a cluster that has run it."""
    (site := folder / "site").mkdir()
    for name, text in {"slurm.conf": CONF, **FILES}.items():
        (site / name).write_text(text)
    whole = {"path": site, "include": ["n[1-3]"]}
    with Cluster(site=whole, slurm=release, image={"apt": ["mariadb-client"]}) as cluster:
        controller, database = cluster.host("ctl"), cluster.host("db")
        controller.run(["bash", "-ec", AS_ROOT], user="root", check=True)
        cluster.run(["bash", "-ec", AS_USER], check=True)
        state = controller.run("scontrol show config | awk '/^StateSave/ {print $3}'").stdout.strip()
        # slurmctld saves all of its state as it ends.
        controller.stop_daemon("slurmctld")
        controller.run(["cp", "-aL", state, "/tmp/state"], user="root", check=True)
        controller.get("/tmp/state", folder, user="root")
        if jobs:
            sql = f"SET @wanted = {jobs};\n" + Path(__file__).with_name("more_jobs.sql").read_text()
            client = "mariadb --no-defaults --skip-ssl -S /run/mysqld/mysqld.sock slurm_acct_db"
            database.run(client, input=sql, user="root", check=True, timeout=1200)
        dump = f"{DUMP} --databases slurm_acct_db | gzip -1 >/tmp/db.sql.gz"
        database.run(["bash", "-o", "pipefail", "-c", dump], user="root", check=True, timeout=600)
        database.get("/tmp/db.sql.gz", folder, user="root")
    return site, folder / "db.sql.gz", folder / "state"


def side(folder, release):
    site, options = read_site(folder), {"slurm": release}
    return SiteUnderTest(
        site, site, SiteRunOptions(SiteOptions(path=folder), options), make_spec(options)
    )


def converted(site, dump, state, new_site=None, releases=("24.11", "26.05")):
    old, new = side(site, releases[0]), side(new_site or site, releases[1])
    return convert.convert(convert.read(dump, state, old.written, Release.parse(releases[0])), old, new)


def outcomes(result):
    return {check.name.partition(": ")[2]: check.outcome for check in result.checks}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("filled"), "24.11")


def test_all_survives_but_the_job_whose_partition_goes(filled, make_site):
    site, dump, state = filled
    # Days have passed, which the running job's one minute must not notice.
    saved = bytearray((state / "job_state").read_bytes())
    new_site = make_site(CONF.replace("PartitionName=spare", "PartitionName=other"), FILES)
    result = converted(site, dump, state, new_site)
    assert [name for name, outcome in outcomes(result).items() if outcome != "passed"] == [
        "queued jobs"
    ], result
    assert len(result.checks) == 12
    assert {finding.file for finding in result.findings} == {str(state)}
    assert any("(PENDING -> FAILED)" in finding.message for finding in result.findings), result
    assert (result.figures.steps, result.figures.associations) == (8, 5)
    assert result.figures.jobs >= 9 and result.figures.queued_jobs >= 9
    assert "private-words" not in repr(result)
    assert (state / "job_state").read_bytes() == saved
