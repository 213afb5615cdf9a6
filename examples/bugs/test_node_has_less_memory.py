"""sinfo shows a node as `inval`, and `scontrol update State=RESUME` does not bring it back."""

import pytest

NODES = [{"memory": 900_000, "hardware": {"memory": 772_000}}, {"memory": 900_000}]


@pytest.mark.slurm_cluster(nodes=NODES)
def test_a_node_with_less_memory_than_slurm_conf_claims_is_invalid(slurm_cluster):
    c = slurm_cluster
    assert c.run("sinfo -hN -o '%N %t'").stdout == "n1 inval\nn2 idle\n"
    assert "Low RealMemory" in c.node("n1").reason
    assert "RealMemory=772000" in c.run("slurmd -C", on="n1", user="root").stdout

    refused = c.run("scontrol update NodeName=n1 State=RESUME", user="root")
    assert "Invalid node state" in refused.stderr
