"""The private engine beside another one, on a machine of their own."""

import own_machine
import pytest

# What a Docker of the machine's own has set up.
OTHER_DOCKER = """
ip link add docker0 type bridge && ip address add 172.17.0.1/16 dev docker0
for tables in iptables ip6tables; do
    $tables -N DOCKER && $tables -A FORWARD -o docker0 -j DOCKER && $tables -A DOCKER -j DROP
done
"""
NETWORK = "ip -brief address; iptables -S; ip6tables -S; cat /proc/sys/net/ipv4/ip_forward"
PRIVATE = f"SLURMBED_ENGINE_DIR={own_machine.HOME}/engine slurmbed"


@pytest.fixture
def machine(tmp_path):
    with own_machine.start(tmp_path) as machine:
        machine.run(OTHER_DOCKER, root=True)
        yield machine


def test_it_leaves_another_engines_bridge_and_rules_alone(machine):
    before = machine.run(NETWORK, root=True).stdout.splitlines()
    machine.run(f"{PRIVATE} engine env", root=True)
    during = machine.run(NETWORK, root=True).stdout.splitlines()
    assert [line for line in during if not line.startswith("slurmb-")] == before
    machine.run(f"{PRIVATE} engine stop", root=True)
    assert machine.run(NETWORK, root=True).stdout.splitlines() == before


@pytest.mark.slow
def test_a_firewall_that_drops_its_packets_is_named_with_a_way_out(machine, cli, slurm):
    assert cli("engine", "save", "--slurm", slurm, machine.home / "images.tar").returncode == 0
    machine.run(f"{PRIVATE} engine load images.tar", root=True)
    machine.run("iptables -P FORWARD DROP; sysctl net.bridge.bridge-nf-call-iptables=1", root=True)
    line = f"{PRIVATE} run --slurm {slurm} -- srun hostname"
    refusal = machine.run(line, root=True, check=False).stderr.splitlines()[-1]
    assert "firewall drops the packets between a cluster's hosts" in refusal
    machine.run(refusal.split("`")[1], root=True)
    assert machine.run(line, root=True).stdout == "n1\n"
    machine.run(f"{PRIVATE} engine stop", root=True)
