"""An upgrade of a database and a state folder that a real cluster has filled."""

import gzip
import json
import re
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
from slurmbed.sites.rehearse.real_data.data_copy import DataCopy
from slurmbed.sites.rehearse.real_data.inside import steps
from slurmbed_images.protocol import Script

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
scontrol create reservation=lab start=now+2days duration=60 nodes=n1 groups=user2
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
        state = controller.run(
            "scontrol show config | awk '/^StateSave/ {print $3}'"
        ).stdout.strip()
        controller.run([Script.AWAIT_RECORDS], user="root", check=True)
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
    return convert.convert(
        convert.read(dump, state, old.written, Release.parse(releases[0])), old, new
    )


def outcomes(result):
    return {check.name.partition(": ")[2]: check.outcome for check in result.checks}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("filled"), "24.11")


def test_all_survives_but_the_job_whose_partition_goes(filled, make_site):
    site, dump, state = filled
    saved = (state / "job_state").read_bytes()
    new_site = make_site(CONF.replace("PartitionName=spare", "PartitionName=other"), FILES)
    result = converted(site, dump, state, new_site)
    assert [name for name, outcome in outcomes(result).items() if outcome != "passed"] == [
        "queued jobs"
    ], result
    assert len(result.checks) == 12
    assert {finding.file for finding in result.findings} == {str(state)}
    assert [finding.message[-24:] for finding in result.findings] == ["6 (PENDING -> NODE_FAIL)"]
    assert (result.figures.steps, result.figures.associations) == (8, 5)
    assert (result.figures.jobs, result.figures.queued_jobs) == (10, 10)
    assert "private-words" not in repr(result)
    assert (state / "job_state").read_bytes() == saved


def edited(dump, folder, old, new):
    text = gzip.decompress(dump.read_bytes())
    assert re.search(old, text)
    (path := folder / "edited.sql").write_bytes(re.sub(old, new, text))
    return path


@pytest.mark.slow
def test_200_000_jobs_are_converted(cli, tmp_path):
    site, dump, state = fill(tmp_path, "24.11", 200_000)
    data = "--database", dump, "--state", state
    done = cli("rehearse", site, "--upgrade", "24.11:26.05", *data, "--json", timeout=3000)
    report = json.loads(done.stdout)
    checks = {check["name"].partition("of data: ")[2]: check for check in report["checks"]}
    del checks[""]
    assert [check["outcome"] for check in checks.values()] == ["passed"] * 12
    assert report["conversion"]["jobs"] == 200_000 and report["conversion"]["slurmdbd_seconds"] > 0
    # One has ended by now, but not at the time when the state was saved.
    assert checks["reservations"]["detail"].startswith("3 reservations")
    assert done.returncode == 0, report["causes"]


@pytest.mark.slow
def test_the_state_alone_is_read_with_the_accounts_that_it_remembers(filled):
    site, _, state = filled
    result = converted(site, None, state)
    assert [*outcomes(result).values()] == ["passed"] * 5 and not result.findings, result
    assert (result.figures.jobs, result.figures.queued_jobs) == (None, 10)
    assert "3 reservations, as before" in [check.detail for check in result.checks]


@pytest.mark.slow
def test_a_state_without_its_jobs_folders_leaves_a_doubt(filled, tmp_path):
    site, _, state = filled
    copy = shutil.copytree(state, tmp_path / "state", ignore=shutil.ignore_patterns("hash.*"))
    assert [finding.doubt for finding in converted(site, None, copy).findings] == ["untried"]


@pytest.mark.slow
def test_what_a_conversion_does_to_the_data_is_found(filled, monkeypatch):
    start = DataCopy.start_slurmdbd
    started = []

    def start_and_spoil(copy):
        if started:
            copy.lone.call(
                steps.query,
                "delete from c_job_table where id_job = 2;"
                "update c_step_table set exit_code = 256;"
                "update c_assoc_table set shares = 9 where shares = 7;"
                "update qos_table set priority = 0; delete from acct_coord_table",
            )
        started.append(copy)
        return start(copy)

    monkeypatch.setattr(DataCopy, "start_slurmdbd", start_and_spoil)
    site, dump, _ = filled
    result = converted(site, dump, None)
    assert [name for name, outcome in outcomes(result).items() if outcome == "passed"] == [
        "slurmdbd"
    ]
    assert "1 job lost, as: c 2 " in result.findings[0].message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (rb"(`convert_version_table` VALUES\s*\(\d+),16", rb"\1,15", "a release before 24.11"),
        (rb",10752,", rb",11520,", "Slurm 26.05 has used this database"),
        (rb"(`c_job_script_table` VALUES\s*)", rb"\1 private-words ", "cannot load.*1064"),
    ],
)
def test_a_database_that_the_old_release_did_not_write_is_refused(filled, tmp_path, old, new, said):
    site, dump, _ = filled
    with pytest.raises(SpecError, match=said) as refusal:
        converted(site, edited(dump, tmp_path, old, new), None)
    assert "private-words" not in str(refusal.value)


def test_data_of_another_cluster_or_release_is_refused_before_a_boot(filled, make_site, tmp_path):
    site, dump, state = filled
    ours, other = read_site(site), read_site(make_site(CONF.replace("Name=c", "Name=d"), FILES))
    cut = edited(dump, tmp_path, rb"(?s)/\*!\d+ SET SQL_MODE=@OLD.*", b"")
    for given, said in [
        ((dump, None, other, Release(24, 11)), "has no cluster d; its clusters are: c"),
        ((None, state, other, Release(24, 11)), "the state of the cluster c, not d"),
        ((None, state, ours, Release(25, 5)), "Slurm 24.11 saved this state, not 25.05"),
        ((cut, None, ours, Release(24, 11)), "cut short"),
        ((None, site, ours, Release(24, 11)), "job_state is missing"),
        ((site / "slurm.conf", None, ours, Release(24, 11)), "no mysqldump"),
    ]:
        with pytest.raises(SpecError, match=said):
            convert.read(*given)
