"""A site's dump and QOS list: what is read from them, and what real sacctmgr makes of that."""

from pathlib import Path

import pytest

import slurmbed
from slurmbed import SpecError
from slurmbed.model import loading
from slurmbed.model.site import model
from slurmbed.model.site.exported import read_exports
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.controller.agent.processes import run
from slurmbed.sites.controller.client import SiteController
from slurmbed.sites.controller.container import lone_controller
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse import export_gaps
from slurmbed_images.top.host.python.slurmbed_accounts import Unloaded

CONF = """ClusterName=c
SlurmctldHost=head
SelectType=select/cons_tres
ProctrackType=proctrack/linuxproc
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu,gres/gpu:a100
GresTypes=gpu,fpga
NodeName=n1 CPUs=4
PartitionName=batch Nodes=ALL Default=YES
"""
SMALL = "Cluster - 'c'\nParent - 'root'\nAccount - 'lab':QOS='long,normal'\n"
LONG = (
    "QOS - 'long':Description='long: #1':Flags='DenyOnLimit':GraceTime=30:MaxJobsAccruePU=5"
    ":MaxTRESPerUser=cpu=64,gres/gpu:a100=2:MaxWallDurationPerJob=600:PreemptExemptTime=1800\n"
)
ANN = (
    "User - 'ann@ad.example.org':DefaultAccount='smith lab':DefaultWCKey='b'"
    ":AdminLevel='Operator':Coordinator='phys,smith lab':WCKeys='a,b'"
)
# As sacctmgr writes it, so that it must come back as it is.
WHOLE = f"""Cluster - 'c':DefaultQOS='long':Fairshare=1:MaxJobs=500:QOS='long,normal'
Parent - 'root'
User - 'root':DefaultAccount='root':AdminLevel='Administrator':DefaultQOS='gpu':Fairshare=1:QOS='gpu'
Account - 'phys':Description='lab #2: a`s':Organization='a:b':Fairshare=2147483647:GrpTRES=cpu=9,gres/gpu:a100=4:QOS='+gpu'
Account - 'smith lab':Description='x':Organization='x':Fairshare=3:QOS='gpu'
Parent - 'phys'
User - '1234567':Partition='batch':DefaultAccount='phys':Fairshare=1:MaxJobs=3
{ANN}:Fairshare=1:Priority=7
Parent - 'smith lab'
{ANN}:DefaultQOS='gpu':Fairshare=1
"""  # noqa: E501
QOS = "QOS - 'normal'\nQOS - 'gpu'\n" + LONG


@pytest.fixture
def given(make_site, tmp_path):
    def options(dump=None, qos=None, conf=CONF):
        paths = {}
        for key, text in (("accounts", dump), ("qos", qos)):
            if text is not None:
                paths[key] = tmp_path / f"{key}.txt"
                paths[key].write_text(text)
        return SiteOptions(path=make_site(conf), **paths)

    return options


def exported(options):
    return read_exports(read_site(options.path), options)


def doubts(findings):
    return [finding.subject for finding in findings if finding.doubt == "untried"]


def side_of(options, slurm=None):
    site = model.read(options, {})
    return SiteUnderTest(site, site, SiteRunOptions(options, {}), make_spec({"slurm": slurm}))


@pytest.mark.parametrize(
    ("dump", "qos", "why"),
    [
        (None, "", "qos.txt: it lists no QOS"),
        (None, "Name|Priority\r\n\r\n", "qos.txt: it lists no QOS"),
        ("# A dump\n", None, "accounts.txt: it has no `Cluster"),
        ("Cluster - 'c':Fairshare=1\nParent - 'root'\n", None, "accounts.txt: it has no account"),
        (SMALL + "User - 'a':MaxJobs\n", None, "accounts.txt:4: this is no line"),
    ],
)
def test_an_export_that_holds_nothing_is_refused(given, dump, qos, why):
    options = given(dump, qos)
    with pytest.raises(SpecError, match=why):
        slurmbed.rehearse(options.path, accounts=options.accounts, qos=options.qos)


def test_a_text_may_have_any_character_and_a_list_may_be_changed(given):
    line = """Account - 'x':Description='ann's "a:b" #2':GrpTRES=(null):QOS+=a,b:MaxJobs=3 # old"""
    limits = exported(given(SMALL + line)).dump.accounts["x"]
    assert limits == {"description": """ann's "a:b" #2""", "qos": "+a,+b", "maxjobs": "3"}


def test_a_list_overrides_a_dumps_qos_column_by_column(given):
    listed = "Name|Descr|MaxWall|MaxTRESPU|GraceTime\nlong|a|b|1-0||00:01:00\nnormal||||\n"
    exports = exported(given(LONG + SMALL, listed))
    assert exports.qos["long"] == {
        "description": "a|b",
        "flags": "DenyOnLimit",
        "gracetime": "60",
        "maxjobsaccruepu": "5",
        "maxwall": "1-0",
        "preemptexempttime": "0:1800",
    }


def test_a_list_takes_the_columns_that_it_lacks_from_the_capture(given):
    capture = Path(__file__).parents[1] / "capture" / "capture-1"
    options = given(qos="Name|MaxWall\nlong|60\n").model_copy(update={"capture": capture})
    exports = exported(options)
    assert exports.qos["long"]["maxwall"] == "60" and exports.qos["long"]["priority"] == "10"
    assert not exports.unknown_columns


def test_a_qos_that_the_list_lacks_is_not_made(given):
    options = given(SMALL, "normal\n", CONF + "PartitionName=q Nodes=ALL AllowQos=hi\n")
    site = read_site(options.path)
    assert doubts(export_gaps.of_exports(site, options)) == ["QOS long is not in the list"]
    assert model.scale(model.contain(site, options), options).options["accounting"]["before"] == []
    with pytest.raises(SpecError, match=r"accounts\.txt:3: the dump has the QOS long"):
        loading.load({"site": options.model_dump()})


@pytest.mark.parametrize(
    ("enforce", "expected"),
    [
        (
            "limits",
            ["limits on gres/fpga are not loaded", "the column maxjobs is not loaded for a"],
        ),
        ("qos", []),
    ],
)
def test_a_limit_that_is_not_loaded_is_a_doubt_where_it_would_apply(given, enforce, expected):
    conf = CONF.replace("associations,limits,qos", enforce)
    options = given(SMALL + "Account - 'x':GrpTRES=gres/fpga=1,gres/gone=1", conf=conf)
    site, lost = read_site(options.path), [Unloaded("QOS", "a", "maxjobs", "1k")]
    found = [*export_gaps.of_exports(site, options), *export_gaps.of_losses(lost, site, options)]
    assert doubts(found) == expected


@pytest.mark.parametrize(
    ("listed", "qos", "limit", "count"),
    [
        ("long\n", "long", "cpu=4", 1),
        ("long\n", "N/A", "cpu=4", 0),
        ("long\n", "long", "", 0),
        ("Name|LimitFactor\nlong|\n", "long", "cpu=4", 0),
    ],
)
def test_an_unknown_factor_is_a_doubt_where_a_change_could_turn_on_it(
    given, listed, qos, limit, count
):
    side, own = side_of(given(SMALL, listed)), {("lab", "", ""): {"GrpTRES": limit}}
    states = [SiteState({}, {}, {"p": {"QoS": name}}, {}, own, own, {}) for name in ("N/A", qos)]
    assert len(doubts(export_gaps.unknown_factor([side, side], states))) == count


def test_a_real_dump_loads_whole(given, slurm):
    side = side_of(given(QOS + WHOLE), slurm)
    with lone_controller(side.spec, None) as lone:
        controller = SiteController(side, lone)
        state = controller.read_state(controller.users, [])
        lone.call(run, "sacctmgr", "dump", "c", "file=/tmp/again")
        again = lone.call(run, "grep", "-E", "^(Cluster|Parent|Account|User) ", "/tmp/again")
    assert controller.losses == []
    assert again == WHOLE
    long = state.qos["long"]
    assert (long["PreemptExemptTime"], long["MaxJobsAccruePU"]) == ("00:30:00", "5")
    assert long["MaxTRESPU"] == "cpu=64,gres/gpu:a100=2"


@pytest.mark.slow
def test_a_site_with_long_lists_that_demands_wckeys_is_ready(given, slurm):
    names = [f"qos-of-project-{number}" for number in range(300)]
    many = f"QOS='{','.join(names)}'"
    dump = f"""Cluster - 'c':DefaultQOS='normal':QOS='normal'
        Account - 'lab':DefaultQOS='{names[2]}':{many}
        Parent - 'lab'
        User - 'ann':DefaultQOS='{names[0]}':DefaultWCKey='k':{many}
        User - 'bob':Partition='batch':DefaultQOS='{names[1]}':DefaultWCKey='k':{many}
    """
    options = given(dump, "\n".join(names), CONF.replace("limits,qos", "limits,qos,wckeys"))
    report = slurmbed.rehearse(
        options.path, accounts=options.accounts, qos=options.qos, slurm=slurm
    )
    assert report.ready, str(report)
