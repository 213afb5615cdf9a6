"""Which nodes are light, where they live, and when there is no room for them."""

from ipaddress import IPv4Network

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed import Cluster, SpecError
from slurmbed.actions.publish.add_node import grown
from slurmbed.live import compose
from slurmbed.model.plan import room
from slurmbed.model.plan.container import Network, prefix_length
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec, read_toml


def plan_of(**options):
    return make_plan(make_spec(options))


def light(plan):
    return [name for name, host in plan.hosts.items() if host.carrier]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"nodes": 400}, 0),
        ({"nodes": 401}, 401),
        ({"light": True}, 3),
        ({"nodes": [{"count": 2, "light": False}, {"count": 500}]}, 500),
        ({"nodes": [{"count": 2}, {"count": 500, "light": True}]}, 500),
        ({"nodes": [{"count": 2, "light": True}, {"count": 5}], "light": False}, 2),
        ({"nodes": [{"count": 2}, {"dynamic": True}], "light": True}, 2),
    ],
)
def test_a_group_chooses_before_the_cluster_and_that_before_the_size(options, count):
    assert len(light(plan_of(**options))) == count


def test_the_file_has_the_option_too(tmp_path):
    (file := tmp_path / "slurmbed.toml").write_text(
        "light = true\n[[nodes]]\ncount = 2\n[[nodes]]\nlight = false\n"
    )
    assert light(plan_of(**read_toml(file))) == ["n1", "n2"]


@pytest.mark.parametrize("options", [{"nodes": 399}, {"nodes": 401}, {"light": True}])
def test_an_added_node_is_full_and_moves_no_other(options):
    before = plan_of(**options)
    after = make_plan(before.spec.model_copy(update=grown(before.spec, "late", (), {})))
    assert light(after) == light(before) and prefix_length(after) == prefix_length(before)
    assert all(after.hosts[name].number == host.number for name, host in before.hosts.items())


def test_only_nodes_that_are_alike_share_a_carrier():
    groups = [{"count": 2}, {"gpus": 1}, {"features": "other"}, {"cpus": 2}, {}]
    plan = plan_of(nodes=groups, light=True, slurm="26.05", versions={"n6": "24.11"})
    carried = [carrier.carries for carrier in plan.carriers.values()]
    assert carried == [("n1", "n2", "n4"), ("n3",), ("n5",), ("n6",)]


GROUPS = st.fixed_dictionaries(
    {"count": st.sampled_from([1, 62, 63, 64]), "cpus": st.integers(1, 3), "light": st.booleans()}
)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(GROUPS, min_size=1, max_size=5))
def test_every_host_has_an_address_of_its_own(groups):
    check_addresses(plan_of(nodes=groups))


@pytest.mark.parametrize("count", [8 * 63, 10_000])
def test_the_subnet_grows_with_the_cluster(count):
    check_addresses(plan_of(nodes=count))


def check_addresses(plan):
    subnet = IPv4Network(f"10.0.0.0/{prefix_length(plan)}")
    network = Network("", str(subnet))
    addresses = [network.address(host) for host in (plan.hosts | plan.carriers).values()]
    assert len({*addresses, "10.0.0.1", str(subnet.broadcast_address)}) == len(addresses) + 2
    for carrier in plan.carriers.values():
        numbers = [plan.hosts[name].number - carrier.number for name in carrier.carries]
        assert carrier.number % 64 == 0 and numbers == [*range(1, 64)][: len(numbers)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": 10_001}, "less than or equal to 10000"),
        ({"nodes": [{"count": 6000}] * 2}, "at most 10000 nodes, not 12000"),
        ({"nodes": 401, "light": False}, "at most 400 full nodes, not 401; with light=True"),
        ({"nodes": [{"cpus": n} for n in range(1, 402)]}, "0 full nodes and 401 carriers"),
        ({"light": True, "features": "cgroups"}, "cgroups .* give light=False"),
        ({"nodes": [{"light": True, "dynamic": True}]}, "dynamic node .* cannot be light"),
        ({"light": True, "controller": "slurmbed-carrier1"}, "no host can be named"),
        ({"light": True, "conf": {"SlurmdPidFile": "/run/pid"}}, "slurmbed needs SlurmdPidFile="),
        ({"light": "some"}, "light: Input should be a valid boolean"),
    ],
)
def test_what_cannot_be_is_refused_before_the_boot(options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(**options)


def machine(gigabytes, pid_max):
    memory = f"MemTotal: 99 kB\nMemAvailable:   {gigabytes * 10**9 // 1024} kB\n"
    return room.read(f"{memory}0.1 0.2 0.3 2/768 9000\n{pid_max}\n500000\n")


def test_a_cluster_that_the_machine_cannot_hold_is_refused_with_the_figures():
    plan = plan_of(nodes=3000)
    with pytest.raises(SpecError, match=r"3,000 idle nodes need about 1\d\.\d GB .* has 8\.0 GB"):
        room.check(plan, machine(8, 4194304))
    with pytest.raises(SpecError, match=r"4\d,000 threads, and kernel\.pid_max .* for 32,000"):
        room.check(plan, machine(64, 32768))
    room.check(plan, machine(64, 4194304))
    room.check(plan_of(nodes=3000, features="power"), machine(8, 32768))


def test_compose_has_the_carriers_as_its_services():
    document = yaml.safe_load(compose.render(plan_of(nodes=70, light=True)))
    carriers, services = [f"slurmbed-carrier{number}" for number in (1, 2)], document["services"]
    hosts = [name for name, service in services.items() if "hostname" in service]
    assert hosts == ["controller", "submit", *carriers]
    mounters = [name for name, each in services.items() if "SYS_ADMIN" in each.get("cap_add", ())]
    assert mounters == [f"{name}.mounter" for name in carriers]
    assert document["networks"]["cluster"]["ipam"]["config"][0]["subnet"].endswith("/22")
