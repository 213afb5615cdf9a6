"""Where a cluster's hosts go, and which engines are refused. No engine is needed."""

import re
from collections import Counter

import pytest

from slurmbed import Cluster, EngineError, SpecError
from slurmbed.actions.publish.add_node import grown, shrunk
from slurmbed.engine.swarm import obstacle
from slurmbed.model.plan import room
from slurmbed.model.plan.make import make_plan, replan
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.engines import Engines, choose
from slurmbed.model.spec.options import make_spec

TWO = ["ssh://one.invalid", "ssh://two.invalid"]


def plan_over(memory, **options):
    return make_plan(make_spec(options), spread=Spread(memory))


def places(plan):
    return [plan.engine_of(node) for node in plan.nodes]


def test_nodes_go_by_memory_with_neighbours_together_and_all_else_on_the_first():
    plan = plan_over([16, 64, 32], nodes=700, features=["accounting", "ha"])
    assert places(plan) == [0] * 100 + [1] * 400 + [2] * 200
    assert {plan.engine_of(name) for name in plan.hosts if name not in plan.nodes} == {0}
    assert Counter(each.engine for each in plan.carriers.values()) == {0: 2, 1: 7, 2: 4}
    assert all(plan.engine_of(name) == host.engine for name, host in plan.hosts.items())


def test_of_equal_engines_the_first_has_the_fewest_nodes():
    assert places(plan_over([8, 8], nodes=1)) == [1]
    assert places(plan_over([8, 8], nodes=3, light=True)) == [0, 1, 1]


def test_no_node_moves_when_others_come_and_go():
    plan = plan_over([8, 8], nodes={"count": 4, "dynamic": True})
    plan = replan(plan, plan.spec.model_copy(update={"nodes": shrunk(plan.spec, "n1")}))
    assert places(plan) == [0, 1, 1]
    plan = replan(plan, plan.spec.model_copy(update=grown(plan.spec, "new", (), {})))
    assert places(plan) == [0, 1, 1, 0]


def test_each_engine_needs_room_for_its_own_nodes_only():
    plan = plan_over([1] * 10, nodes=10_000)
    room.check(plan, room.Room(16 * 10**9, {}), 9)
    with pytest.raises(SpecError, match=r"1,000 idle nodes need about 14\.9 GB"):
        room.check(plan, room.Room(14 * 10**9, {}), 9)


@pytest.mark.parametrize("given", [TWO, tuple(TWO), " ssh://one.invalid/ , ssh://two.invalid,"])
def test_engines_are_a_list_or_a_text(given):
    assert choose(None, given, "/nfs/me/") == (TWO[0], Engines(tuple(TWO), "/nfs/me"))


def test_one_engine_needs_no_swarm():
    assert choose(None, TWO[:1], None) == (TWO[0], None)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"engines": []}, "takes a list of Docker addresses"),
        ({"engines": 2}, "takes a list of Docker addresses"),
        ({"engines": ["one", "two"]}, "'one', which is no address"),
        ({"engines": [TWO[0], TWO[0] + "/"]}, "has ssh://one.invalid twice"),
        ({"engines": [f"ssh://m{n}.invalid" for n in range(17)]}, "at most 16 engines, not 17"),
        ({"engines": TWO, "engine": TWO[0]}, "engine or engines, not both"),
        ({"shared_on": "/nfs"}, "for a cluster over several engines"),
        ({"engines": TWO, "shared_on": "nfs"}, "takes an absolute path"),
        ({"engines": TWO, "mounts": ["/usr/share"]}, "mounts cannot work over several engines"),
        ({"engines": TWO, "workdir": "/usr/share"}, "workdir cannot work over several engines"),
    ],
)
def test_what_cannot_work_is_refused_before_any_engine_is_asked(options, complaint):
    with pytest.raises(SpecError, match=complaint):
        Cluster(**options)


def info(node="", manager="a", state=None, architecture="aarch64", name="one"):
    swarm = {"NodeID": node, "LocalNodeState": state or ("active" if node else "inactive")}
    if node:
        swarm |= {"NodeAddr": "192.0.2.1", "ControlAvailable": node == manager}
        swarm |= {"RemoteManagers": [{"NodeID": manager, "Addr": "192.0.2.1:2400"}]}
    own = {"ID": "cloned", "Name": name, "DockerRootDir": "/var/lib/docker"}
    return {"Architecture": architecture, "Swarm": swarm, **own}


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (info("a"), "are the same engine"),
        (info("b", state="locked"), "two.invalid is locked"),
        (info("b", architecture="riscv64"), "is aarch64, and ssh://two.invalid riscv64"),
        (info("b", manager="b"), "two.invalid is in another swarm, which it must leave"),
    ],
)
def test_engines_that_cannot_have_one_cluster_get_the_cause(second, complaint):
    assert complaint in obstacle(dict(zip(TWO, [info("a"), second], strict=True)))


def test_one_engine_at_two_addresses_is_not_told_to_join_itself():
    assert obstacle(dict.fromkeys(TWO, info())).endswith("are the same engine")


@pytest.mark.parametrize("url", ["tcp://one.invalid:http", "ssh://[one.invalid"])
def test_an_address_that_cannot_be_read_is_named(url):
    with pytest.raises(SpecError, match=f"{re.escape(url)} is no address of an engine"):
        Cluster(engines=[url, TWO[1]]).start()


def test_an_engine_that_is_not_there_at_the_boot_is_named(tmp_path):
    urls = [f"unix://{tmp_path}/{name}" for name in "ab"]
    with pytest.raises(EngineError, match=f"{urls[0]} does not answer.*take it out of engines"):
        Cluster(engines=urls).start()


def test_only_the_commands_that_are_missing_are_given():
    assert obstacle(dict(zip(TWO, [info("a"), info("b")], strict=True))) is None
    assert obstacle(dict(zip(TWO, [info("a"), info()], strict=True))).splitlines()[1:] == [
        "  docker -H ssh://two.invalid swarm join --token "
        '"$(docker -H ssh://one.invalid swarm join-token -q worker)" 192.0.2.1:2400'
    ]
    by_number = obstacle({"ssh://me@192.0.2.7": info(), TWO[1]: info(name="two")})
    assert "init --advertise-addr 192.0.2.7\n" in by_number
    assert by_number.endswith(" 192.0.2.7:2377")
