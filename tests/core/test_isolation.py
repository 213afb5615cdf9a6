"""What a cluster cannot reach, and what its users cannot do."""

import ipaddress
import socket

import pytest

from slurmbed import Cluster
from slurmbed.engine import discovery
from slurmbed.live.deployment import Deployment


@pytest.fixture(scope="module")
def pair(slurm):
    with Cluster(1, slurm=slurm) as one, Cluster(1, slurm=slurm) as other:
        yield one, other


def subnet(cluster):
    return Deployment.attach(cluster.name).containers.network.subnet


def connects(cluster, address, port):
    done = cluster.run(["timeout", "2", "bash", "-c", f": <>/dev/tcp/{address}/{port}"])
    return done.returncode == 0


def test_a_host_has_a_route_to_its_own_network_alone(pair):
    one, _ = pair
    for host in one.hosts:
        routes = one.run("ip -4 route; ip -6 route show default", on=host).stdout.splitlines()
        assert [route.split()[0] for route in routes] == [subnet(one)]
    assert one.run("getent hosts n1").returncode == 0
    assert one.run("getent hosts outside.invalid").returncode == 2


def test_two_clusters_cannot_reach_each_other_even_with_a_route(pair):
    one, other = pair
    assert connects(one, one.host("controller").address, 6817)
    target = other.host("controller").address
    one.run(["ip", "route", "add", target, "dev", "eth0"], user="root", check=True)
    try:
        assert not connects(one, target, 6817)
    finally:
        one.run(["ip", "route", "del", target], user="root", check=True)


def test_the_engines_machine_has_no_address_in_the_cluster(pair):
    one, _ = pair
    gateway = ipaddress.ip_network(subnet(one))[1]
    with pytest.raises(OSError, match="Cannot assign"), socket.socket() as probe:
        probe.bind((str(gateway), 0))


def test_containers_are_unprivileged_and_publish_no_port(pair):
    for host in pair[0].hosts:
        container = f"slurmbed.{pair[0].name}.{host}"
        config = discovery.connect().api.inspect_container(container)["HostConfig"]
        assert not (config["Privileged"] or config["PortBindings"] or config["SecurityOpt"])
        # Docker's default set, and NET_ADMIN, SYS_PTRACE and SYS_NICE. Podman's default differs.
        bounds = pair[0].run("grep CapBnd /proc/1/status", on=host).stdout.split()[1]
        assert int(bounds, 16) == 0xA80425FB | 1 << 12 | 1 << 19 | 1 << 23


def test_keys_are_made_for_each_cluster(pair):
    line = "cat /etc/munge/munge.key /var/lib/slurmbed/keys/{host,client} | sha256sum"
    credential = pair[0].run("munge -n", check=True).stdout
    assert pair[0].run("unmunge", on="n1", input=credential).returncode == 0
    assert "Invalid credential" in pair[1].run("unmunge", input=credential).stderr
    assert len({each.run(line, user="root", check=True).stdout for each in pair}) == 2


@pytest.mark.parametrize("host", ["controller", "submit", "n1"])
def test_a_user_can_read_no_key_and_change_no_configuration(pair, host):
    one, _ = pair
    keys = "/etc/munge/munge.key /var/lib/slurmbed/keys/{munge.key,host,client}"
    assert len(one.run(f"ls {keys}", on=host, user="root").stdout.split()) == 4
    assert one.run(f"cat {keys}", on=host).stdout == ""
    folders = "/etc/slurm /run/slurm /var/spool/slurmd /usr/lib/slurmbed /var/lib/slurmbed"
    writable = one.run(f"find {folders} -writable ! -type l ! -type s", on=host).stdout.split()
    assert writable == ["/var/lib/slurmbed/trace.jsonl"]
