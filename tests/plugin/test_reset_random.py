"""After any mix of changes and a reset, a look at every file finds each host as it booted."""

import random
import re
import shlex
from contextlib import closing

import pytest

from slurmbed import Cluster
from slurmbed.api.handle import Handle

HOSTS = ("controller", "submit", "n1")
BIN = "/usr/lib/slurmbed/bin"
DETACHED = "</dev/null >/dev/null 2>&1 &"
LIBC = f"{BIN}/python3 -Bc 'import ctypes; c = ctypes.CDLL(None); assert c.%s >= 0'"
# Unlike a reset, this reads all there is. Slurm's state, the logs and the requests never rest.
LOOK = f"""
cd /var/lib/slurmbed
find / '(' -fstype proc -o -path /sys -o -path /dev/pts -o -path "$PWD/*/*" \\
    -o -path "$PWD/lock" -o -path "$PWD/record.json" -o -name 'hwloc*.xml' -o -name 'cred_state*' \\
    ')' -prune -o -printf '%y %m %U:%G %l %p\\n'
cat /etc/hosts /etc/hostname /etc/resolv.conf /opt/given /tmp/given; wc -c /var/log/*log
cat /run/slurm/conf/* /proc/sysvipc/* /proc/mounts; uname -n; find /sys/fs/cgroup -name 'mine*'
for part in address 'route show table all' rule; do {BIN}/ip -oneline $part; done
{BIN}/nft --stateless list ruleset
ps -e -o ni=,uid=,comm= | grep -E 'munged|slurmd$|sleep| 1001 ' | grep -vE ' sshd(-session)?$'
"""
# $place is any of the image's folders, $file any of its files, and $number is unique.
ROOTS = [
    "mkdir -p $place/new$number/a/b && echo x >$place/new$number/a/b/c",
    "echo x >$place/$'odd \\n\\xe9'$number",
    "ln -s /etc $place/link$number",
    "mkfifo $place/pipe$number",
    "chmod 0711 $place",
    "chmod g+w,o+w $file",
    "chown user2:user2 $file",
    "ln $file $file.$number",
    "rm -f $link",
    "ln -sfn /nowhere $link",
    "rm -rf $hollow",
    "echo x >>$blank",
    "for log in /var/log/*log; do echo x >>$log; done",
    "chmod 0700 /tmp /dev/shm /home /home/user1 /etc/hosts",
    "echo 127.0.0.1 bogus$number >>/etc/hosts",
    "echo nameserver 127.0.0.$number >/etc/resolv.conf",
    "echo other >/etc/hostname",
    "echo x >>/opt/given",
    "rm -f /tmp/given",
    "chmod 0600 /opt/given",
    "touch /dev/new$number /var/spool/slurmd/new$number /var/lib/slurmbed/new$number",
    "[ ! -e /run/slurm/conf ] || echo '# more' >>/run/slurm/conf/plugstack.conf",
    "[ ! -L /run/slurm/conf ] || ln -sfn /opt /run/slurm/conf",
    f"{BIN}/ip address add 192.0.2.$number/32 dev eth0",
    f"{BIN}/ip route add blackhole 198.51.100.$number",
    f"{BIN}/ip route add 203.0.113.$number dev eth0",
    f"{BIN}/ip link add v$number type veth peer w$number",
    f"{BIN}/nft add table inet mine$number",
    f"setsid sleep 1000 {DETACHED}",
    f"{BIN}/python3 -Bc 'import os; os.setpriority(0, '$(pgrep -x munged)', 5)'",
]
USERS = [
    "mkdir -p /tmp/d$number/a && touch /tmp/d$number/a/b && chmod 0 /tmp/d$number",
    "touch /var/tmp/f$number /dev/shm/f$number /dev/mqueue/f$number",
    "mkdir ~/.config$number && chmod 0700 ~",
    LIBC % "shmget(0, 1000, 0o1600)",
    LIBC % "semget(0, 1, 0o1600)",
    LIBC % "msgget(0, 0o1600)",
    f"cp $(command -v bash) /tmp/sshd$number; /tmp/sshd$number -c 'sleep 1000; :' {DETACHED}",
    f"srun --quiet -w n1 bash -c 'setsid sleep 1000 {DETACHED}'",
]


@pytest.fixture(scope="module")
def cluster(slurm):
    with Cluster(1, slurm=slurm, files={"/opt/given": "given", "/tmp/given": "given"}) as cluster:
        yield cluster


def reset_in_place(cluster):
    with closing(Handle.attach(cluster.name, None)) as handle:
        assert handle.undo() is None


def look(cluster):
    return {
        (host, line)
        for host in HOSTS
        for line in cluster.run(LOOK, on=host, user="root").stdout.splitlines()
    }


@pytest.fixture(scope="module")
def at_boot(cluster):
    return look(cluster)


@pytest.fixture(scope="module")
def targets(cluster):
    """What the image has, of each kind. Those that the hosts cannot do without are left out."""

    def find(tops, test):
        found = cluster.run(f"find {tops} -xdev {test}", on="submit", user="root").stdout
        return sorted(re.findall(r"(?m)^(?!.*(?:slurm|munge|ssh|/proc|/sys)).*\w$", found))

    spare = "/usr/share /usr/include /var/log /var/cache /var/lib /mnt /srv /media"
    return {
        "place": find(f"{spare} /etc /run /usr/local /opt", "-type d ! -empty"),
        "file": find(spare, "-type f -size +0 -size -100"),
        "link": find(spare, "-type l"),
        "hollow": find(spare, "-type d -empty"),
        "blank": find(f"{spare} /etc", "-type f -empty"),
    }


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(each, marks=pytest.mark.slow) for each in range(3, 40))]
)
def test_random_changes_are_undone(cluster, at_boot, targets, seed):
    chance = random.Random(seed)
    for user, changes in (("user1", USERS), ("root", ROOTS)):
        scripts = dict.fromkeys(HOSTS, "")
        # Each kind of change comes up at least once, and some twice on one host.
        for number, change in enumerate(chance.sample(2 * changes, 2 * len(changes)), 1):
            values = {name: chance.choice(paths) for name, paths in targets.items()}
            settings = "".join(f"{name}={shlex.quote(path)}; " for name, path in values.items())
            scripts[chance.choice(HOSTS)] += f"number={number}; {settings}{change}\n"
        for host, script in scripts.items():
            print(host, user, script, cluster.run(script, on=host, user=user).stderr, sep="\n")
    assert len(look(cluster) ^ at_boot) > len(ROOTS)

    reset_in_place(cluster)

    assert look(cluster) ^ at_boot == set()
    assert cluster.run("srun hostname").stdout == "n1\n"


def test_what_features_make_stays_and_what_they_allow_is_undone(slurm, build):
    auth = "slurm" if build.has("auth_slurm") else "munge"
    options = {
        "features": ["cgroups", "ssh", "sudo"],
        "shared": ["/scratch"],
        "files": {"/scratch/given": "given"},
        "conf": {"JobContainerType": "job_container/tmpfs"},
    }
    with Cluster([{"gpus": 1}], slurm=slurm, auth=auth, **options) as cluster:
        job = "srun --gres=gpu:1 hostname"
        at_boot = look(cluster)
        as_root = """
            mount -t tmpfs none /usr/share; mount --bind /home /mnt; hostname other
            mkdir -p /sys/fs/cgroup/$(ls /sys/fs/cgroup | grep -x memory)/mine/below
            rm /dev/nvidia0 /scratch/given; chmod 0700 /scratch /run/user /run/slurm
        """
        cluster.run(f"{job}; touch /scratch/left; ssh n1 sleep 1000 {DETACHED}", check=True)
        cluster.run("until pgrep -x sleep; do sleep 0.1; done", on="n1", check=True)
        cluster.run(["sudo", "bash", "-ec", as_root], on="n1", check=True)

        reset_in_place(cluster)

        assert look(cluster) ^ at_boot == set()
        assert cluster.run(f"ssh n1 {job}", check=True).stdout == "n1\n"
