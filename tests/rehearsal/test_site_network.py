"""What names a site's nodes other than by a range: functions, switches and layers of resources."""

import pytest
import yaml

import slurmbed
from slurmbed.model.site import model
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.site import SiteOptions

HEAD = """ClusterName=c
SlurmctldHost=head
SelectType=select/cons_tres
ProctrackType=proctrack/linuxproc
TopologyPlugin=topology/tree
NodeName=n[1-4]
NodeName=n[5-8] Features=fast
PartitionName=all Nodes=ALL Default=YES
"""
TREE = """SwitchName=s1 Nodes=n[1-2]
SwitchName=s2 Nodes=n[3-6]
SwitchName=s3 Nodes=n[7-8]
SwitchName=middle Switches=s[2-3]
SwitchName=top Switches=s1,middle
"""
AS_YAML = """- {topology: other, flat: true}
- topology: main
  cluster_default: true
  tree:
    switches:
      - {switch: middle, children: "s[2-3]"}
      - {switch: s1, nodes: "n[1-2]"}
      - {switch: s2, nodes: "n[3-6]"}
      - {switch: s3, nodes: "n[7-8]"}
"""
SPANS = ["n[1-8]", "n[1-4]", "n[5-8]", "n[1-2]", "n[3-4]", "n[5-6]", "n[7-8]"]


def resources(*modes):
    def layers():
        return [{"nodes": [span], "count": 70 - 10 * at} for at, span in enumerate(SPANS)]

    return yaml.dump(
        [{"resource": f"r{n}", "mode": f"MODE_{n}", "layers": layers()} for n in modes]
    )


def model_files(folder, *include):
    options = SiteOptions(path=folder, max_nodes=1, include=include)
    return model.scale(model.contain(read_site(folder), options), options).options["files"]


@pytest.mark.parametrize("files", [{"topology.conf": TREE}, {"topology.yaml": AS_YAML}])
@pytest.mark.parametrize(
    ("nodes", "numbers"),
    [
        ("feature{fast},n1", "56781"),
        ("switch{middle}", "345678"),
        ("switchwith{n2}", "12"),
        ("feature{none}", ""),
    ],
)
def test_a_function_names_nodes(make_site, files, nodes, numbers):
    site = read_site(make_site(f"{HEAD}PartitionName=p Nodes={nodes}\n", files))
    assert site.layout.members["p"] == [f"n{number}" for number in numbers]


def test_a_switch_that_a_running_node_joins_stays(make_site):
    folder = make_site(f"{HEAD}NodeName=x Topology=default:s3\n", {"topology.conf": TREE})
    kept = model_files(folder, "x")["topology.conf"].decode().split()
    assert " ".join(kept) == (
        "SwitchName=s3 SwitchName=middle Switches=s3 SwitchName=top Switches=middle"
    )


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (1, {"n[1,3]": 70, "n1": 40, "n3": 30}),
        (2, {"n[1,3]": 60, "n1": 40, "n3": 30}),
        (3, {"n[1,3]": 70, "n1": 40, "n3": 30}),
    ],
)
def test_the_layers_of_a_resource_keep_the_running_nodes(make_site, mode, expected):
    folder = make_site(HEAD, {"resources.yaml": resources(mode)})
    (resource,) = yaml.safe_load(model_files(folder, "n1", "n3")["resources.yaml"])
    assert {layer["nodes"][0]: layer["count"] for layer in resource["layers"]} == expected


@pytest.mark.slow
def test_slurm_runs_a_site_with_all_of_these(make_site):
    more = "NodeName=x Topology=default:s1\nPartitionName=x Nodes=x\n"
    more += "PartitionName=f Nodes=feature{fast}\nPartitionName=s Nodes=switch{middle}\n"
    files = {"topology.conf": TREE, "resources.yaml": resources(1, 2, 3)}
    include = ["x", "n3", "n[5-6]"]
    report = slurmbed.rehearse(
        make_site(HEAD + more, files), slurm="26.05", max_nodes=4, include=include
    )
    assert report.ready, str(report)
    passed = {check.name for check in report.checks if check.outcome == "passed"}
    assert {"partition f", "partition s", "partition x"} <= passed


@pytest.mark.slow
def test_slurm_fills_in_the_clusters_name_only_in_slurm_conf(make_site, slurm):
    files = {"topology.conf": "Include net-%c.conf\n", "net-c.conf": TREE, "more-c.conf": ""}
    folder = make_site(f"{HEAD}Include more-%c.conf\n", files)
    report = slurmbed.rehearse(folder, slurm=slurm, max_nodes=2)
    errors = [found for found in report.findings if found.severity == "error"]
    assert [(found.file, found.line, found.effect) for found in errors] == [
        ("topology.conf", 1, "dies")
    ], str(report)
