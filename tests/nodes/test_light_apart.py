"""What each light node has to itself, though n1 to n3 share a carrier."""

import pytest

from slurmbed import Cluster
from slurmbed.engine import discovery

NODES = ["n1", "n2", "n3"]
TMPFS = "/var/spool/local"
FOLDERS = ["/tmp", "/var/tmp", "/dev/shm", "/run/lock", "/scratch", TMPFS]
# mkdir fails if a neighbour has made the folder.
PROLOG = f"""#!/bin/sh -e
install -d -m 1777 /scratch {TMPFS}
mkdir /tmp/job.$SLURM_JOB_ID /run/job.$SLURM_JOB_ID
"""
EPILOG = """#!/bin/sh
[ -e /tmp/tidy ] || exit 0
while pkill -KILL -U "$SLURM_JOB_UID"; do sleep 0.05; done
touch ~user1/tidied
"""
SLEEP = "setsid sleep 600 >/dev/null 2>&1 & echo $!"
SEGMENT = """import ctypes
libc = ctypes.CDLL(None)
new = 0o3600
print(libc.shmget(7, 64, new) >= 0, libc.semget(7, 1, new) >= 0, libc.msgget(7, new) >= 0)
"""
PYTHON = "/usr/lib/slurmbed/bin/python3"


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("mounted")).chmod(0o755)
    (folder / "kept").write_text("the user's")
    return folder


@pytest.fixture(scope="module")
def cluster(slurm, mounted):
    with Cluster(
        3,
        light=True,
        slurm=slurm,
        features=["ssh"],
        conf={"TmpFS": TMPFS, "Prolog": "/etc/slurm/prolog", "Epilog": "/etc/slurm/epilog"},
        files={"prolog": PROLOG, "epilog": EPILOG, "/tmp/given/file": "given\n"},
        mounts=[{"source": mounted, "target": "/tmp/mounted"}],
    ) as cluster:
        yield cluster


@pytest.fixture
def c(cluster, reset_in_place):
    """Each test is also one of a reset, which must not need new containers."""
    yield cluster
    reset_in_place(cluster)


def out(c, command, **options):
    return c.run(command, check=True, **options).stdout


def test_each_node_has_its_own_folders(c):
    paths = " ".join(f"{folder}/mine" for folder in FOLDERS)
    out(c, f"srun -N3 sh -c 'hostname | tee {paths}'")
    named = f"cat {paths} /etc/hostname /proc/sys/kernel/hostname"
    lines = out(c, f"srun -N3 sh -c 'echo $({named})'").splitlines()
    assert sorted(lines) == [" ".join([node] * 8) for node in NODES]
    assert out(c, "cat /tmp/mine; ssh n3 cat /tmp/mine", on="n2") == "n2\nn3\n"

    # ldconfig is a static program, which loads no library of ours.
    out(c, "/sbin/ldconfig -X -C /tmp/static", on="n3")
    assert out(c, "srun -N3 sh -c '[ ! -e /tmp/static ] || hostname'") == "n3\n"

    c.host("n1").write("/tmp/put", "for n1")
    assert c.host("n2").read("/tmp/mine") == "n2\n"
    assert out(c, "srun -N3 sh -c 'cat /tmp/put 2>/dev/null || :'") == "for n1"
    out(c, "salloc -N3 sbcast /etc/hostname /tmp/sent")
    assert out(c, "srun -N3 cat /tmp/sent") == "submit\n" * 3


def test_the_carrier_keeps_the_engines_confinement(c):
    engine = discovery.connect()
    shown = engine.api.inspect_container(f"slurmbed.{c.name}.slurmbed-carrier1")["HostConfig"]
    assert not any("unconfined" in option for option in shown["SecurityOpt"] or ())
    assert c.run("mount -t tmpfs none /mnt", on="n1", user="root").returncode == 32
    table = "cut -d' ' -f5,6 /proc/self/mountinfo | grep -E '^/(proc|sys)' | grep -v /hostname"
    assert sorted(out(c, table, on="n1").splitlines()) == sorted(out(c, table).splitlines())


def test_a_reboot_empties_only_its_shared_memory(c):
    job = c.sbatch("#!/bin/sh\nhostname", "-w", "n2", "-o", "/tmp/out").wait("COMPLETED")
    out(c, "srun -N3 touch /dev/shm/left /tmp/left")
    with c.host("n2").kill():
        assert job.output == "n2\n"
    left = "ls /dev/shm/left /tmp/left"
    assert c.run(left, on="n2").stdout.split() == ["/tmp/left"]
    assert out(c, left, on="n1").split() == ["/dev/shm/left", "/tmp/left"]


def test_files_reach_each_node_and_a_reset_puts_them_back(c, mounted):
    survey = "find /tmp /var/tmp /run/lock /dev/shm /mnt /root -printf '%p %m %U\\n' | sort; ls /"
    survey += "; cat /tmp/given/file /etc/hostname"
    before = {node: out(c, survey, on=node, user="root") for node in NODES}
    assert before["n3"].endswith("given\nn3\n")

    with c.host("n3").kill():
        c.publish(files={"/tmp/new": "new\n", "/tmp/given/file": "changed\n"})
    for node in NODES:
        assert out(c, "cat /tmp/new /tmp/given/file", on=node) == "new\nchanged\n"
    changes = {
        "n1": "rm -r /tmp/given /var/tmp; ln -s /tmp/mounted /var/tmp; mkdir /new /dev/shm/new",
        "n2": "chmod 700 /tmp /dev/shm; chown 1000 /mnt; echo other >/etc/hostname",
        "n3": "echo more >>/tmp/given/file; touch /run/lock/new /root/new /tmp/given/new",
    }
    for node, change in changes.items():
        out(c, change, on=node, user="root")
    c.reset()
    assert {node: out(c, survey, on=node, user="root") for node in NODES} == before
    assert (mounted / "kept").read_text() == "the user's"


def test_an_epilog_that_kills_a_users_processes_spares_the_neighbours(c):
    beside = out(c, SLEEP, on="n1").strip()
    out(c, SLEEP, on="n2")
    out(c, "srun -w n2 touch /tmp/tidy; until [ -e tidied ]; do sleep 0.05; done")
    assert c.run("pgrep -x sleep", on="n2", user="root").stdout == ""
    assert "No such process" in c.run(f"kill {beside}", on="n2", user="root").stderr
    assert out(c, "pgrep -x sleep", on="n1").split() == [beside]


def test_a_signal_to_all_stays_on_its_node(c):
    beside, own = (out(c, SLEEP, on=node, user="user2").strip() for node in ("n1", "n3"))
    out(c, "runuser -u user2 -- bash -c 'kill -KILL -1'", on="n3", user="root")
    out(c, f"while [ -e /proc/{own} ]; do sleep 0.05; done", on="n3")
    assert out(c, "pgrep -x sleep", on="n1").split() == [beside]


def test_each_node_has_its_own_system_v_keys(c):
    c.host("submit").write("segment.py", SEGMENT)
    assert out(c, f"srun -N3 {PYTHON} segment.py") == "True True True\n" * 3
    assert out(c, f"{PYTHON} segment.py", on="n2") == "False False False\n"
