"""A capture's groups, reservations and licences count in the fates of requests and in a replay."""

import json
import shutil
from pathlib import Path

import pytest

import slurmbed
from slurmbed import SpecError
from slurmbed.model.site import model
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.site import SiteOptions
from slurmbed.model.spec.state import SavedReservation
from slurmbed.sites.controller import reservations
from slurmbed.sites.controller.membership import Membership
from slurmbed.sites.controller.people import OUTSIDER, People
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest, site_sides
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.requests import unknown_groups
from slurmbed.sites.rehearse.requests.expectations import read_expectations
from slurmbed.sites.rehearse.requests.losses import access
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide
from slurmbed.sites.rehearse.requests.send import send_requests

SAMPLE = Path(__file__).parent / "capture-1"
TAKEN, HOUR, DAY = 1790000000, 3600, 86400
FATES = [
    ("ann", "-p lab -t 10", "accepted"),
    ("bob", "-p lab -t 10", "refused"),
    ("bob", "-t 10 -L ansys@flex:5", "accepted"),
    ("bob", "-t 10 -L ansys@flex:6", "refused"),
    ("ann", "-t 1 --reservation=class", "accepted"),
    ("bob", "-t 1 --reservation=class", "refused"),
    ("bob", "-t 1 -w n2", "held"),
    ("ann", "-t 1 --reservation=course", "held"),
    ("ann", "-p lab -t 2-23:55", "accepted"),
    ("ann", "-p lab -t 3-00:05", "held"),
]


def shown(name, start, end, nodes, flags, **more):
    settings = " ".join(f"{key}={value}" for key, value in more.items())
    return (
        f"\nReservationName={name} StartTime={TAKEN + start} EndTime={TAKEN + end}\n"
        f"   Nodes={nodes} Flags={flags}\n   {settings}\n"
    )


@pytest.fixture
def capture(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "capture")
    with open(folder / "slurm" / "slurm.conf", "a") as file:
        file.write("EnforcePartLimits=ALL\n")
    with open(folder / "reservations.txt", "a") as file:
        # On the controller's fast clock, this one would end within a second.
        file.write(shown("class", -HOUR, 90, "n2", "SPEC_NODES,DAILY", Groups="chem"))
        file.write(shown("outage", 3 * DAY, 4 * DAY, "n[1-3]", "MAINT,ALL_NODES", Users="root"))
        licences = {"Users": "bob", "Licenses": "matlab:3"}
        file.write(shown("exam", 9 * DAY, 10 * DAY, "(null)", "ANY_NODES", **licences))
    return folder


def changed(capture, *edits):
    folder = shutil.copytree(capture / "slurm", capture.parent / "checkout")
    conf = (folder / "slurm.conf").read_text()
    for old, new in edits:
        conf = conf.replace(old, new)
    (folder / "slurm.conf").write_text(conf)
    return folder


def send(site, against, slurm):
    rows = (f'{{user="{user}", command="sbatch {how}", fate="{end}"}}' for user, how, end in FATES)
    file = site.parent / "requests.toml"
    file.write_text(f"version = 1\nrequest = [{', '.join(rows)}]")

    def side(options):
        read = model.read(options, {})
        return SiteUnderTest(read, read, SiteRunOptions(options, {}), make_spec({"slurm": slurm}))

    old, new = map(side, site_sides(SiteOptions(path=site), against, None, None))
    return send_requests(new, old if against else None, read_expectations(file))


def doubts(sent):
    return [found.message for found in sent.findings if found.doubt]


def test_groups_reservations_and_licences_decide_fates(capture, slurm):
    sent = send(capture, None, slurm)
    assert sent.findings == []
    assert [check.outcome for check in sent.checks] == ["passed"] * len(FATES)


@pytest.mark.slow
@pytest.mark.parametrize("start", [-HOUR, 20 * DAY])
def test_every_kind_of_reservation_can_be_made(capture, slurm, start):
    def kind(name, nodes, flags, **more):
        return shown(name, start, start + 2 * HOUR, nodes, flags, **{"Users": "ann", **more})

    kinds = [
        kind("cores", "n1", "SPEC_NODES", CoreCnt=2, CoreIDs="0-1"),
        kind("weekly", "n2", "WEEKLY,REPLACE_DOWN,PURGE_COMP=00:05:00", Users="-bob"),
        kind("whole", "n3", "PART_NODES,MAGNETIC", PartitionName="lab", Accounts="science"),
        kind("over", "n[2-3]", "OVERLAP,IGNORE_JOBS,FLEX,NO_HOLD_JOBS_AFTER_END,STATIC"),
        kind("remote", "(null)", "ANY_NODES", Licenses="ansys@flex:2"),
        shown("ahead", 9 * DAY, 10 * DAY, "n1", "TIME_FLOAT,OVERLAP", Users="root"),
    ]
    (capture / "reservations.txt").write_text("".join(kinds))
    assert doubts(send(capture, None, slurm)) == []


@pytest.mark.slow
def test_a_change_is_judged_by_the_captures_reservations_and_groups(capture, slurm):
    with open(capture / "groups.txt", "a") as file:
        file.write("staff|3001|ann,bob\n")
    waiting = (SAMPLE / "queue.txt").read_text().replace("bob", "ann").replace("JobId=8", "JobId=9")
    waiting = waiting.replace("RUNNING", "PENDING").replace("=matlab", "=(null) Reservation=class")
    (capture / "queue.txt").write_text(waiting)
    edits = (
        ("Nodes=n[1-2]", "Nodes=n[1,3]"),
        ("matlab:4", "matlab:2"),
        ("=chem", "=chem MaxTime=5-0"),
        ("1-0", "1-0 AllowGroups=staff"),
    )
    sent = send(changed(capture, *edits), capture, slurm)
    assert doubts(sent) == []
    lost = {found.subject for found in sent.findings if found.loss}
    assert "reservation exam: Slurm refuses it" in lost
    # Its partition keeps two nodes, and loses the reserved one.
    assert [row.jobs for row in sent.stranded if row.state == "pending"] == [("9",)]
    # Every user is in that group.
    assert not [subject for subject in lost if "AllowGroups" in subject]
    # The outage would hold this job on both sides, and so hide what the change does to it.
    (row,) = (row for row in sent.behaviour if row.request.endswith("lab --time=7201"))
    assert (row.user, row.old.outcome, row.new.outcome) == ("ann", "accepted", "refused")


@pytest.mark.parametrize(
    ("start", "end", "flags", "in_the_way"),
    [
        (0, 365 * DAY, (), True),
        (0, 365 * DAY, ("MAINT",), False),
        (0, HOUR, (), False),
        (DAY, 365 * DAY, (), False),
        (DAY, 2 * DAY, ("TIME_FLOAT",), True),
    ],
)
def test_only_a_lasting_reservation_is_in_the_way_of_a_comparison(start, end, flags, in_the_way):
    captured = SavedReservation(name="r", start=start, end=end, nodes=("n1",), flags=flags)
    (made,) = reservations.frozen(captured, passing=False)
    assert made.name == "r" and (made.start < 2 * 365 * DAY) == in_the_way


@pytest.mark.parametrize(
    ("nodes", "more", "kept", "what"),
    [
        (("n1", "n4"), {}, ("n1",), "it lacks n4"),
        (("n4",), {}, None, "it lacks n4"),
        (("n1",), {"settings": {"PartitionName": "old"}}, None, "its partition old is gone"),
        (("n1", "n4"), {"flags": ("ALL_NODES",)}, ("n1", "n4"), None),
    ],
)
def test_a_site_has_as_much_of_a_reservation_as_it_can(nodes, more, kept, what):
    captured = SavedReservation(name="r", start=0, end=DAY, nodes=nodes, **more)
    possible, refusal = reservations.on_site(captured, read_site(SAMPLE / "slurm").layout)
    assert (possible and possible.nodes, refusal and refusal.what) == (kept, what)


def allowing(groups):
    users = {name: {"Def Acct": "a", "Admin": "None"} for name in ("ann", "bob", "eve")}
    limits = {("a", name, ""): {"QOS": "normal"} for name in ("", *users)}
    settings = {"AccountingStorageEnforce": "associations"}
    partitions = {"p": {"AllowGroups": groups}}
    return SiteState(settings, {}, partitions, {}, limits, limits, users, "24.11.5")


def people(allowed, *, dumped=True):
    return People([allowing(allowed)], dumped, [], {}, Membership({"chem": ["Ann", "eve"]}))


def test_kinds_of_user_differ_by_their_groups():
    known = people("chem")
    assert {person.user: person.groups for person in known.all} == {"ann": ("chem",), "bob": ()}
    assert known.variants == {} and known.unix()["eve"] == ["chem"]
    assert people("chem", dumped=False).variants == {OUTSIDER: [], "Ann": ["chem"]}


def test_a_group_that_was_not_captured_has_everyone():
    unknown = people("chem,New Lab")
    assert unknown.unix()["bob"] == ["New Lab"]
    assert unknown.variants == {}


def test_a_group_that_the_site_names_and_lacks_has_nobody(capture):
    (capture / "groups.txt").write_text("Group|GID|Members\nstaff|3001|bob\n")
    assert Membership.of_capture(read_capture(capture)).of("ann", ["chem", "new"]) == ["new"]
    both = Membership.of_capture(read_capture(capture), read_capture(SAMPLE))
    assert both.members == {"chem": ("ann",), "staff": ("bob",)}


@pytest.mark.parametrize(
    ("was", "now", "lost", "doubted"),
    [
        ("chem", "new", False, "ann,eve"),
        ("ALL", "new", False, "ann,bob,eve"),
        ("ALL", "chem,new", False, "bob"),
        ("chem", "chem,new", False, ""),
        ("chem,lab", "chem", False, ""),
        ("chem,lab", "chem,new", False, ""),
        ("chem,lab", "lab", True, ""),
    ],
)
def test_other_groups_are_a_loss_or_a_doubt_only_for_real_users(was, now, lost, doubted):
    members = Membership({"chem": ["Ann", "eve"], "lab": ["eve"]})
    states, site = [allowing(was), allowing(now)], read_site(SAMPLE / "slurm")
    groups = People(states, True, [], {}, members).unix()
    old, new = (ComparedSide(state, site, groups=groups) for state in states)
    assert any(access.of_partition("p", old, new)) == lost
    found = unknown_groups.doubts(old, new, members)
    assert "".join(one.message.rpartition(": ")[2] for one in found if one.doubt) == doubted


def test_a_replay_without_jobs_says_where_to_give_them(capture):
    with pytest.raises(SpecError, match="is no capture, so give the jobs with --workload"):
        slurmbed.replay(changed(capture))
    (capture / "jobs.txt").unlink()
    with open(capture / "unread.txt", "a") as file:
        file.write("failed|jobs.txt|sacct: no database\n")
    with pytest.raises(SpecError, match=r"has no jobs\.txt \(sacct: no database\)"):
        slurmbed.replay(capture)


@pytest.mark.slow
def test_a_replay_against_a_capture_needs_no_other_flag(capture, cli):
    checkout = changed(capture, ("Default=YES", "Default=YES AllowGroups=chem"))
    done = cli("replay", checkout, "--against", capture, "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["site"]["slurm"].startswith("24.11")
    fates = [(job["user"], job["old"]["fate"], job["fate"]) for job in report["jobs"]]
    assert fates == [("ann", "completed", "completed"), ("bob", "completed", "refused")]


@pytest.mark.slow
def test_a_replay_ends_jobs_of_no_length_that_start_between_seconds(make_site, tmp_path):
    conf = "ClusterName=c\nSlurmctldHost=head\nNodeName=n1\nPartitionName=p Nodes=n1 Default=YES\n"
    site = make_site(f"{conf}SchedulerParameters=batch_sched_delay=0,sched_interval=1\n")
    rows = (f"{job}|ann|{TAKEN + job // 4}|00:00:00|00:05:00|1|COMPLETED" for job in range(1, 13))
    head = "JobID|User|Submit|Elapsed|Timelimit|AllocCPUS|State"
    (workload := tmp_path / "jobs.txt").write_text("\n".join([head, *rows]))
    jobs = slurmbed.replay(site, workload).to_json()["jobs"]
    assert [job["fate"] for job in jobs] == ["completed"] * 12
