"""From a capture to the options of its cluster, and to the commands that restore its state."""

import shutil
from pathlib import Path

import pytest

from slurmbed.actions.bundle import stored_spec
from slurmbed.base.errors import SpecError
from slurmbed.model import loading
from slurmbed.model.plan.restoring import reservation_commands
from slurmbed.model.release import Release
from slurmbed.model.site import capture_options, model
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.capture_state import cut_state, read_state, resource_commands
from slurmbed.model.spec import privacy
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.site import SiteOptions

SAMPLE = Path(__file__).with_name("capture-1")
TAKEN, NOW = 1790000000, 2000000000


@pytest.fixture
def capture(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "capture"))


def reservation(name, start=0, end=600, nodes="n[1-3]", flags="SPEC_NODES", more="Users=ann"):
    times = f"StartTime={TAKEN + start} EndTime={TAKEN + end}"
    return f"ReservationName={name} {times}\n   Nodes={nodes} Flags={flags}\n   {more}\n"


def commands(capture, *reservations, nodes=("n1", "n2", "n3"), release="24.11"):
    (capture / "reservations.txt").write_text("".join(reservations))
    state = cut_state(read_state(read_capture(capture)), nodes, ["batch"])
    made = reservation_commands(state.reservations, Release.parse(release), NOW)
    return [" ".join(command[2:]).removeprefix("ReservationName=") for command in made]


def test_reservations_are_as_far_from_the_boot_as_they_were_from_the_capture(capture):
    assert commands(
        capture,
        reservation("service", 60, 120, flags="MAINT,SPEC_NODES,ALL_NODES"),
        reservation("over", -600, -1),
        reservation("active", -600, 30, flags="DAILY,REPLACE"),
    ) == [
        f"active StartTime=uts{NOW} EndTime=uts{NOW + 30} Flags=DAILY Users=ann Nodes=n[1-3]",
        f"service StartTime=uts{NOW + 60} EndTime=uts{NOW + 120} Flags=MAINT Users=ann Nodes=ALL",
    ]


@pytest.mark.parametrize(("release", "cores"), [("22.05", "2,1"), ("24.11", "3")])
def test_a_reservation_keeps_its_share_of_the_nodes_that_run(capture, release, cores):
    part = "CoreCnt=4 NodeName=n1 CoreIDs=0-1 TRES=cpu=4,gres/gpu=3,gres/gpu:a100=3 Users=ann"
    made = commands(
        capture,
        reservation("part", more=part),
        reservation("gone", nodes="n3"),
        reservation("licences", nodes="n3", more="Users=ann Licenses=matlab:1"),
        nodes=["n1", "n2"],
        release=release,
    )
    assert [command.split(maxsplit=3)[::3] for command in made] == [
        ["part", f"Users=ann Nodes=n[1-2] CoreCnt={cores} TRES=gres/gpu:a100=2"],
        ["licences", "Flags=ANY_NODES Users=ann Licenses=matlab:1"],
    ]


def test_a_damaged_reservation_is_named(capture):
    with pytest.raises(SpecError, match="the reservation odd is not as scontrol shows one"):
        commands(capture, "ReservationName=odd StartTime=tomorrow\n")


def test_only_the_clusters_own_part_of_a_remote_licence_is_given(capture):
    rows = ["Name|Server|Count|Cluster|% Allowed", "a|s|9|big|70", "a|s|9|tiny|30", "b|s|2|big|50"]
    (capture / "resources.txt").write_text("\n".join(rows))
    assert [" ".join(words[2:]) for words in resource_commands(read_capture(capture), "new")] == [
        "Name=a Server=s Count=9 Cluster=new PercentAllowed=30",
        "Name=b Server=s Count=2",
    ]


def test_a_booted_capture_has_all_nodes_and_the_sites_people():
    spec = loading.load({"site": SAMPLE})
    assert spec.node_names == ["n1", "n2", "n3"]
    assert [(user.uid, user.groups) for user in spec.users if user.name == "ann"] == [
        (2001, ("chem",))
    ]
    assert spec.accounting.after[-1] == ("modify", "user", "user1,user2", "set", "fairshare=0")
    assert Spec.model_validate_json(spec.model_dump_json()).state == spec.state


def test_a_sample_gets_a_node_in_service_for_each_partition_and_reservation(capture):
    conf = capture / "slurm/slurm.conf"
    conf.write_text(conf.read_text().replace("n[1-3]", "n[1-90]").replace("n[1-2]", "n[1-2,4-90]"))
    drained = (f"NodeName={name}\n   State=IDLE+DRAIN\n" for name in ("n1", "n2"))
    (capture / "nodes.txt").write_text("".join(drained))
    (capture / "reservations.txt").write_text(reservation("far", nodes="n[80-89]"))
    spec = loading.load({"site": capture})
    assert spec.node_names == ["n1", "n2", "n3", "n4", "n80"]
    assert spec.state.reservations[0].nodes == ("n80",)


def test_a_rehearsals_model_has_nothing_of_the_day():
    options = capture_options.with_capture(SiteOptions(path=SAMPLE))
    scaled = model.scale(model.contain(model.read(options, {}), options), options)
    assert "state" not in scaled.options
    assert "chem" in scaled.options["groups"]
    assert ["add", "resource"] in [
        list(words[:2]) for words in scaled.options["accounting"]["before"]
    ]


def test_a_bundle_has_the_state_unless_its_files_are_private(capture):
    for mode, is_kept in ((0o644, True), (0o600, False)):
        for file in capture.glob("*.txt"):
            file.chmod(mode)
        spec = loading.load({"site": capture})
        stored = stored_spec(spec, privacy.censor_for(spec))
        assert ("bad disk" in str(stored), "state" not in stored["withheld"]) == (is_kept, is_kept)


def test_the_state_is_no_option():
    with pytest.raises(SpecError, match="unknown option 'state'"):
        loading.load({"state": {}})
