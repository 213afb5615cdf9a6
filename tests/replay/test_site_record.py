"""What a replay takes from a site's record, decided without a cluster."""

import math
from dataclasses import replace

import pytest
from by_hand import HEAD, START
from made_capture import DAY, event, ran, reserved, shown, write_capture

from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.dumps import read_qos
from slurmbed.model.site.reader import read_site
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.replay.rules import accounts, licenses, outages, reservations, usage
from slurmbed.sites.replay.rules.bookings import read_bookings
from slurmbed.sites.replay.rules.charging import Decay, billing
from slurmbed.sites.replay.rules.groups import UserGroups
from slurmbed.sites.replay.rules.partitions import drifted
from slurmbed.sites.workload import read_workload

CONF = f"""{HEAD}
NodeName=n[1-4] CPUs=1
PartitionName=all Nodes=ALL Default=YES
PartitionName=lab Nodes=n4 AllowGroups=chem
"""
DUMP = "Cluster - 'site'\nParent - 'root'\nAccount - 'lab'\nParent - 'lab'\nUser - 'ann'\n"
ANN = "lab", "ann", "", ""


@pytest.fixture
def site(tmp_path):
    """Return a function that makes a capture, and returns it with its workload."""

    def make(*jobs, **files):
        folder = write_capture(tmp_path, CONF, jobs_txt=jobs or [ran(1, 0, 1)], **files)
        workload = read_workload(folder / "jobs.txt")
        return read_capture(folder), replace(workload, period=(START, START + DAY))

    return make


def state(associations=(), qos=("normal",), **settings):
    own = {(account, user, ""): {"QOS": "normal"} for account, user in associations}
    users = {user: {"Def Acct": account} for account, user in associations if user}
    nodes = {f"n{n}": {"CPUTot": "1"} for n in range(1, 5)}
    return SiteState(settings, nodes, {}, {name: {} for name in qos}, own, own, users, "24.11")


def changes(capture, workload):
    found = outages.state_changes(outages.read_outages(capture), workload)
    return [(at - START, what) for at, what, _ in found]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([(100, 200, "DOWN*")], [(100, "DOWN"), (200, "RESUME")]),
        ([(100, 200, "DOWN~")], [(100, "DRAIN"), (200, "RESUME")]),
        ([(100, 200, "IDLE~"), (200, 300, "IDLE%"), (-900, -800, "DOWN")], []),
        ([(-900, 200, "DRAIN"), (200, 300, "DRAIN$")], [(0, "DRAIN"), (300, "RESUME")]),
        ([(10, 20, "DRAIN"), (20, 30, "DOWN")], [(10, "DRAIN"), (20, "DOWN"), (30, "RESUME")]),
        ([(100, None, "DOWN")], [(100, "DOWN"), (DAY + 1, "RESUME")]),
        ([(-100, None, "DOWN")], [(0, "DOWN")]),
    ],
)
def test_events_become_changes_of_state(site, events, expected):
    assert changes(*site(events_txt=[event("n1", *one) for one in events])) == expected


def test_a_drain_comes_after_the_last_start_and_ends_by_the_next(site):
    jobs = ran(1, 100, 5000, on="n1"), ran(2, 9000, 10, on="n[1-2]")
    found = changes(*site(*jobs, events_txt=[event("n1", 5100, None, "DRAIN")]))
    assert found == [(160, "DRAIN"), (9000, "RESUME")]


def test_a_node_that_was_draining_at_the_start_takes_its_carried_job(site):
    nodes = f"NodeName=n1\n   State=ALLOCATED+DRAIN\n   Reason=fan [root@{START - 50}]\n"
    assert changes(*site(ran(1, -100, 2 * DAY, on="n1"), nodes_txt=nodes))[0] == (1, "DRAIN")


def made(capture, workload):
    return {one.name: one.made - START for one in read_bookings(capture, workload)}


def test_a_reservation_is_made_as_early_as_the_record_allows(site):
    jobs = ran(1, 1000, 10, limit=100, on="n1"), ran(2, 500, 9, start=5000, reservation="named")
    names = "first", "run-into", "later", "named"
    rows = [reserved(name, n, 5000, 6000, f"n{n}") for n, name in enumerate(names)]
    expected = {"first": 0, "run-into": 1060, "later": 1060, "named": 500}
    assert made(*site(*jobs, past_reservations_txt=rows)) == expected


def reserve(capture, workload, known=True):
    bookings = read_bookings(capture if known else None, workload)
    layout = read_site(capture.conf).layout
    return reservations.reserve(bookings, layout, state(), {"solver"}, workload.period[1])


def test_a_reservation_to_come_keeps_what_the_side_has(site):
    more = "Users=ann Licenses=solver:2,gone:1"
    future = shown("soon", DAY + 5, DAY + 65, "n[4-5]", "MAINT,PURGE_COMP=00:05:00", more)
    result = reserve(*site(reservations_txt=[future, shown("lost", DAY, DAY + 60, "n9")]))
    create = result.commands[0]
    assert (create["at"], result.lost) == (START, ["lost"])
    assert {f"StartTime=uts{START + DAY + 5}", "Licenses=solver:2", "Nodes=n4"} < {*create["argv"]}
    assert "Flags=MAINT,OVERLAP,IGNORE_JOBS,NO_HOLD_JOBS_AFTER_END" in create["argv"]


def test_jobs_alone_tell_of_a_reservation(site):
    jobs = [ran(n, 0, 600, start=100, reservation="a") for n in (1, 2)]
    jobs.append(ran(3, 50, 600, start=9000, reservation="a", on="n3"))
    result = reserve(*site(*jobs), known=False)
    first, second = (one["argv"] for one in result.commands if "create" in one["argv"])
    assert {"NodeCnt=2", "PartitionName=all", f"EndTime=uts{START + 700}"} < {*first}
    # The first still has the name when the last job is submitted.
    assert result.names == {"1": "a", "2": "a", "3": "a.1"}
    assert {"ReservationName=a.1", "Nodes=n3"} < {*second}


@pytest.mark.parametrize("run", [(10, 50), (10, 70), (0, 600), (45, 1234)])
def test_a_charge_is_the_sum_of_slurms_steps(run):
    decay, used = Decay(1 - 0.693 / 600, 60), 0
    for step in range(60, 1861, 60):
        length = max(min(run[1], step) - max(run[0], step - 60), 0)
        charge = length * decay.factor**length
        kept = decay.factor**60
        used = (used + charge) * kept if run[1] < step else used * kept + charge
    assert decay.charged(*run, 1860) == pytest.approx(used)


@pytest.mark.parametrize(
    ("flags", "recorded", "expected"), [("", 3, 3.5), ("MAX_TRES", 2, 2), ("", 9, 9)]
)
def test_billing_keeps_its_fraction(flags, recorded, expected):
    held = {"cpu": 2, "mem": 6144, "billing": recorded}
    assert billing(held, {"TRESBillingWeights": "CPU=1.0,Mem=0.25G"}, flags) == expected


def wound(site, jobs, rows, half_life="1-00:00:00", reset="NONE", start=0, rules="safe", **files):
    config = f"PriorityDecayHalfLife = {half_life}\nPriorityUsageResetPeriod = {reset}\n"
    config += f"AccountingStorageEnforce = {rules}\n"
    capture, workload = site(*jobs, usage_txt=rows, config_txt=config, accounts_cfg=DUMP, **files)
    return usage.wind_back(capture, workload.jobs, START, START + start)


def test_usage_loses_the_jobs_and_regains_what_decayed(site):
    # Half of 8,000 is left, and so is half of the job's 600 seconds, at twice the price.
    rows = ["lab|ann|||4600|0|", "lab||||5600|0|", "|||dear|9200|150|cpu=100"]
    qos = "Name|Flags|UsageFactor\ndear|NoDecay|2\n"
    own = wound(site, [ran(1, 0, 600, qos="dear")], rows, qos_txt=qos).own
    assert own[ANN]["=raw"] == pytest.approx(8000, rel=0.01)
    assert own["lab", "", "", ""]["=raw"] == pytest.approx(2000, rel=0.01)
    assert own["", "", "", "dear"] == {"=raw": 8000, "=wall": 7800, "cpu": 4800}


def test_a_job_that_ran_at_the_start_counts_up_to_it(site):
    found = wound(site, [ran(1, 0, 9000)], ["lab|ann|||9000|0|"], "00:00:00", start=4000)
    assert found.own[ANN]["=raw"] == 4000


@pytest.mark.parametrize(("rules", "added"), [("limits", 1000), ("associations,qos", 750)])
def test_only_with_limits_is_a_job_charged_after_the_last_step(site, rules, added):
    # The steps are at 150, 450 and so on.
    found = wound(site, [ran(1, 0, 1000)], ["lab|ann|||9000|0|"], "00:00:00", rules=rules)
    assert found.own[ANN]["=raw"] == 9000 - added


def test_no_usage_is_guessed_before_a_record_that_begins_idle(site):
    # It still ran at the capture, so what it had been charged is in doubt.
    found = wound(site, [ran(1, DAY - 100, 100)], ["lab|ann|||100|0|", "lab||||100.01|0|"])
    assert {owner: own["=raw"] for owner, own in found.own.items() if own["=raw"]} == {}


def test_usage_is_never_below_zero(site):
    assert wound(site, [ran(1, 0, 9000)], ["lab|ann|||10|0|cpu=0"]).own[ANN]["=raw"] == 0


def test_many_half_lives_do_not_blow_an_error_up(site):
    steady = 3600 / math.log(2)
    found = wound(site, [ran(1, 0, DAY)], [f"lab|ann|||{steady * 1.3}|0|"], "01:00:00")
    assert found.estimated
    assert found.own[ANN]["=raw"] == pytest.approx(steady, rel=0.05)


def test_a_reset_hides_the_usage_and_no_guess_spends_a_budget(site):
    found = wound(site, [ran(1, 0, 600)], ["lab|ann|||0|0|cpu=0"], "00:00:00", "DAILY")
    assert (found.estimated, found.own[ANN]) == (True, {"=raw": 600, "=wall": 0, "cpu": 0})


def test_what_the_change_removes_stays_removed(site):
    pairs = [("lab", ""), ("lab", "ann"), ("lab", "left"), ("shut", ""), ("shut", "bob")]
    former = accounts.Former(True, {pair: {"normal"} for pair in pairs}, {"normal", "cut"})
    jobs = [
        ran(1, 0, 1, qos="cut"),
        ran(2, 0, 1, user="left", account=""),
        ran(3, 0, 1, user="guest", account="shut"),
        ran(4, 0, 1, user="past", account="expired"),
        ran(5, 0, 1, qos="old"),
        ran(6, 0, 1, qos="high"),
    ]
    new = state(pairs[:2], ("normal", "high"), AccountingStorageEnforce="qos")
    commands, _ = accounts.enrol(site(*jobs)[1].jobs, new, former, qos_known=True)
    assert [" ".join(command) for command in commands] == [
        "add qos old",
        "add account expired",
        "add user past account=expired qos+=normal,high,old",
        "modify user ann account=lab set qos+=old",
        "modify user ann account=lab set qos+=high",
    ]


def test_groups_come_from_the_capture_and_else_from_the_jobs(site):
    jobs = ran(1, 0, 1, group="staff"), ran(2, 0, 1, user="bob", group="guests", partition="lab")
    jobs += (ran(3, 0, 1, user="cy"),)
    capture, workload = site(*jobs, groups_txt=["bio|7|ann"], users_txt=["ann|1|1"])
    groups = UserGroups(workload.jobs, capture, read_site(capture.conf).layout)
    assert groups.of_all(["bio", "new"]) == {
        "ann": ["bio", "staff"],
        "bob": ["guests", "chem"],
        "cy": ["bio", "new"],
    }


def test_a_member_whom_the_change_removes_stays_removed(site, tmp_path):
    jobs = [ran(n, 0, 1, user=user, group=user, partition="lab") for n, user in enumerate("abc", 1)]
    old, workload = site(*jobs, groups_txt=["chem|7|a,b"])
    new = read_capture(write_capture(tmp_path / "new", CONF, groups_txt=["chem|7|a"]))
    found = UserGroups(workload.jobs, new, read_site(old.conf).layout, old).of_all(["chem"])
    # The last had left before either capture.
    assert [user for user, groups in found.items() if "chem" in groups] == ["a", "c"]


@pytest.mark.parametrize(
    ("asked", "kept"), [("a:2,x@far:1", "a:2"), ("X@far", ""), ("a|x@far", ""), ("a|b", "a|b")]
)
def test_no_job_waits_for_an_unknown_license(asked, kept):
    assert licenses.without(asked, lambda name: name == "x@far") == kept


def test_partitions_that_scontrol_made_or_changed_are_named():
    written = {name: {"MaxTime": "01:00:00", "QoS": ""} for name in ("same", "longer")}
    live = {"same": {"QoS": "N/A"}, "longer": {"MaxTime": "UNLIMITED"}, "made": {}}
    assert drifted(live, written) == ["longer", "made"]


def test_a_qos_may_have_any_name(tmp_path):
    (tmp_path / "qos").write_text("Name|Priority\nA b:c/d+|1\n")
    assert [*read_qos(tmp_path / "qos")] == ["a b:c/d+"]
