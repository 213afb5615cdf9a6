"""One description of a container, and a node apart from its host."""

import yaml

from slurmbed.live import compose
from slurmbed.model.plan.archive import Archive
from slurmbed.model.plan.container import Network
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.options import make_spec

NETWORK = Network("net", "198.18.2.0/23", "x.")


def plan_of(**options):
    return make_plan(make_spec(options))


def test_an_archive_gives_each_host_its_files_and_holds_a_common_one_once():
    plan = plan_of(files={"/opt/small": b"text", "/opt/binary": b"\0"}, features=["accounting"])
    archive = Archive.of({name: host.files for name, host in plan.hosts.items()})
    members = [(*name.split("/", 1), file) for name, file in archive.members.items()]
    for name, host in plan.hosts.items():
        own = {f"/{path}": file for part, path, file in members if part in archive.parts[name]}
        assert own == host.files
    assert [path for _, path, _ in members].count("opt/small") == 1


def test_compose_renders_the_same_description():
    plan = plan_of(nodes=1)
    container = NETWORK.container(plan, plan.hosts["n1"], "image", ["1"])
    service = yaml.safe_load(compose.render(plan))["services"]["n1"]
    assert container.volumes == {"x.shared": "/var/lib/slurmbed", "x.home": "/home"}
    assert service["environment"] == container.env
    assert tuple(service["cap_add"]) == container.capabilities
    assert service["ulimits"] == {"nofile": container.open_files}


def test_a_node_is_a_host_with_a_port():
    plan = plan_of(nodes=2, conf={"SlurmdPort": 7003})
    assert plan.nodes == {name: plan.hosts[name] for name in ("n1", "n2")}
    assert [(node.name, node.port) for node in plan.nodes.values()] == [
        ("n1", "7003"),
        ("n2", "7003"),
    ]
    assert plan.nodes_on({"submit", "n2"}) == ["n2"]


def test_another_node_moves_no_address():
    before, after = (
        {name: NETWORK.address(host) for name, host in plan_of(nodes=count).hosts.items()}
        for count in (2, 3)
    )
    assert before.items() < after.items()
