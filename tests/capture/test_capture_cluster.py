"""Capture a real cluster: as root, as an ordinary user, through ssh and on a configless host."""

import contextlib
import stat

import pytest

import slurmbed
from slurmbed import Cluster
from slurmbed.model.build import BUILT_IN
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.dumps import read_qos
from slurmbed.model.site.reader import read_site
from slurmbed.slurm_text import records

SECRET = "swordfish"
POLICY = """\
package.path = "/opt/site/lua/?.lua;" .. package.path
local rules = require("rules")
local api_token = "swordfish"
function slurm_job_submit(job) return rules.check(job, "staff") end
function slurm_job_modify() return slurm.SUCCESS end
"""
FILES = {
    "/opt/site/lua/rules.lua": "return {check = function() return slurm.SUCCESS end}\n",
    "/opt/site/prolog.sh": '#!/bin/sh\n. "$(dirname "$0")/lib.sh"\nBMC_PASSWORD=swordfish\n',
    "/opt/site/lib.sh": "true\n",
    "job_submit.lua": POLICY,
}
CONTROLLER = r"""
cd /etc/slurm
umask 077
echo swordfish > site.key; echo admin swordfish > bmc
printf '%s\n' DbdHost=database StorageType=accounting_storage/mysql SlurmUser=slurm \
    'Include /opt/site/dbd.conf' > slurmdbd.conf
echo 'StoragePass = swordfish' > /opt/site/dbd.conf
(umask 022; printf '\377swordfish \376' > blob)
useradd -M -g physics carol
scontrol create reservation reservationname=course start=now+1day duration=60 nodes=n1 groups=staff
scontrol update nodename=n1 state=drain reason='bad disk | slot 2'
add='sacctmgr -i add resource ansys server=flex type=license count=10 cluster=slurmbed'
$add allowed=50 || $add percentallowed=50
"""
# A node with a gres.conf of its own, which root can reach by ssh.
NODE = r"""
echo 'Name=gpu File=/dev/nvidia[0-1] Flags=nvidia_gpu_env' > /run/slurm/conf/gres.conf
mkdir -p ~/.ssh && cd ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f id_ed25519
echo "gpu1 $(cat id_ed25519.pub)" > known_hosts
/usr/sbin/sshd -f /dev/null -h "$PWD/id_ed25519" -o AuthorizedKeysFile="$PWD/id_ed25519.pub" \
    -o StrictModes=no -o AllowUsers=root
"""
# A login that prints, has formats of its own, and finds scontrol only in a login shell.
LOGIN = """
mkdir /opt/slurm && mv "$(command -v scontrol)" /opt/slurm
echo 'PATH=$PATH:/opt/slurm' > ~user1/.bash_profile
echo 'echo Hello; export SLURM_TIME_FORMAT=relative SACCT_FORMAT=jobid TZ=JST-9' > ~user1/.bashrc
"""


@contextlib.contextmanager
def busy(slurm, private="events"):
    lab = {"name": "lab", "conf": {"AllowGroups": "physics"}}
    # Its commands cannot fetch a slurm.conf that has an Include, so the host gets a copy.
    fetching = {} if slurm == "22.05" else {"source": "env"}
    with Cluster(
        slurm=slurm,
        nodes=[{"count": 1}, {"prefix": "gpu", "gpus": 2}],
        partitions=[{"name": "all", "default": True}, lab],
        submit=[{"name": "login1"}, {"name": "login2", **fetching}],
        users=[{"name": "user1", "groups": ["physics"]}, {"name": "user2", "groups": ["staff"]}],
        files=FILES,
        conf={
            "Prolog": "/opt/site/prolog.sh",
            "JobSubmitPlugins": "lua",
            "Licenses": "token:4",
            "PrivateData": "jobs",
            "PriorityType": "priority/multifactor",
            "AccountingStoreFlags": "job_comment",
        },
        accounting={
            "before": ["add qos long MaxJobsAccruePU=5 MaxWall=1-0", "add account sub parent=root"],
            "after": [
                "modify user user2 set MaxJobs=3 MaxWall=1-02:03:00 GrpTRES=mem=4G qos+=long",
                "add user user2 account=sub partition=all fairshare=parent wckeys=red",
            ],
            "conf": {"PrivateData": private},
        },
    ) as cluster:
        cluster.run(["sh", "-ec", CONTROLLER], on="controller", user="root", check=True)
        cluster.run(["sh", "-ec", NODE], on="gpu1", user="root", check=True)
        cluster.run(["srun", "-n2", "--gres", "gpu:1", "echo", "-n", "7", SECRET], check=True)
        wrap = f"sleep 900; echo 'a|b'\n\n{SECRET} --mem=5"
        hidden = [f"--export=ALL,A={SECRET} -w {SECRET}", f"--comment=token={SECRET}"]
        options = ["-Ltoken", "--mem-per-cpu=9M", *hidden, "--array=1-3%2", "-J", "a|b\nc"]
        cluster.run(["sbatch", *options, "--wrap", wrap], check=True)
        cluster.run("srun true && sbatch --hold --wrap true", user="user2", check=True)
        recorded = "sacct -nX -u user2 | grep -q COMPLETED && sacct -nX -j 2_1 | grep -q RUNNING"
        cluster.run(f"until {recorded}; do sleep 0.3; done", user="root", check=True)
        yield cluster


@pytest.fixture(scope="module")
def cluster(slurm):
    with busy(slurm) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def as_root(cluster, tmp_path_factory):
    return slurmbed.capture(tmp_path_factory.mktemp("root"), name=cluster.name, days=2)


def gaps(capture):
    return {(part.cause, part.name) for part in capture.unread if part.cause != "masked"}


def associations(capture):
    """Return the settings on each line of a dump, with that line's parent."""
    found, parent = [], ""
    for line in capture.file("accounts.cfg").read_text().replace("'", "").split("\n"):
        if line.startswith("Parent"):
            parent = line
        elif line.startswith(("Cluster", "Account", "User")):
            found.append((parent, sorted(line.split(":"))))
    return sorted(found)


def check_root(capture, cluster):
    assert capture.release == cluster.run("sinfo --version").stdout.split()[1]
    assert gaps(capture) == {
        ("secret", "slurm/site.key"),
        ("private", "slurm/bmc"),
        ("private", "slurm/blob"),
    }
    files = [path for path in capture.path.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
    modes = {
        capture.path: 0o700,
        capture.conf / "slurmdbd.conf": 0o600,
        capture.conf / "elsewhere/opt/site/dbd.conf": 0o600,
        capture.conf / "elsewhere/opt/site/prolog.sh": 0o755,
        capture.conf / "elsewhere/opt/site/lib.sh": 0o644,
        capture.conf / "elsewhere/opt/site/lua/rules.lua": 0o644,
    }
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in modes} == modes
    site = read_site(capture.conf, capture.path)
    assert "Flags=nvidia_gpu_env" in [pair.raw for pair in site.pairs("gres.conf")]

    assert read_qos(capture.file("qos.txt"))["long"]["maxjobsaccruepu"] == "5"
    assert capture.nodes()["n1"]["Reason"].startswith("bad disk | slot 2 [root@")
    assert ("n1", None, "DRAIN") in [(e.node, e.end, e.state) for e in capture.events()]
    assert "|bad disk | slot 2\n" in capture.file("events.txt").read_text()
    assert int(capture.reservations()["course"]["StartTime"]) > capture.time
    assert "Total=4" in capture.file("licenses.txt").read_text()
    assert [row["Name"] for row in capture.resources()] == ["ansys"]
    assert ("sub", "user2", "all") in [(u.account, u.user, u.partition) for u in capture.usage()]
    assert {used.qos for used in capture.usage()} == {"", "long", "normal"}
    members = {name: group.members for name, group in capture.groups().items()}
    assert members == {"physics": ("carol", "user1"), "staff": ("user2",)}

    queue = records.blocks(capture.file("queue.txt").read_text(), "JobId")
    assert {job.get("ArrayTaskThrottle") for job in queue} == {None, "2"}
    assert "JobHeldUser" in [job["Reason"] for job in queue]
    jobs = {row.partition("|")[0]: row for row in capture.file("jobs.txt").read_text().split("\n")}
    assert jobs["1"].endswith("|srun --ntasks=2 --gres=gpu:1 --wrap")
    assert jobs["2_1"].endswith("|sbatch --licenses=token --mem-per-cpu=9M --array=1-3%2")
    assert "|a|b c|RUNNING|" in jobs["2_1"]


def check_user(capture, as_root):
    """Check a capture that user1 made on a configless submit host."""
    configless = {("hidden", "slurm"), ("absent", "slurm/job_submit.lua")}
    assert {gap for gap in gaps(capture) if gap[1] != "events.txt"} == {
        *(() if capture.series == "22.05" else configless),
        ("hidden", "queue.txt"),
        ("failed", "slurm/gres.d/gpu1"),
    }
    assert not capture.is_whole("events.txt")
    assert capture.utc_offset == 0
    for name in ("slurm/slurm.conf", "qos.txt", "reservations.txt", "partitions.txt"):
        assert capture.file(name).read_text() == as_root.file(name).read_text()
    assert associations(capture) == associations(as_root)


def test_root_captures_everything_but_the_secrets(as_root, cluster):
    check_root(as_root, cluster)


def test_a_user_captures_a_configless_host_over_ssh(cluster, as_root, cli, ssh_into, tmp_path):
    cluster.run(["bash", "-ec", LOGIN], on="login2", user="root", check=True)
    ssh_into(cluster)
    done = cli("capture", tmp_path / "site", "--ssh", "user1@login2", "--days", "1")
    assert done.returncode == 0, done.stderr
    assert "NOT READ: queue.txt (PrivateData may hide some of it from user1)" in done.stdout
    check_user(read_capture(tmp_path / "site"), as_root)


@pytest.mark.slow
def test_a_rehearsal_doubts_what_a_user_could_not_see(cluster, as_root, tmp_path):
    slurmbed.capture(tmp_path, name=cluster.name, on="login1", user="user2", days=1)
    report = slurmbed.rehearse(tmp_path)
    assert report.verdict == "could not tell", report
    report = slurmbed.rehearse(as_root.path)
    assert report.verdict == "ready", report


@pytest.mark.slow
def test_the_printed_script_outlasts_a_database_that_hangs(cluster, cli, tmp_path):
    host = cluster.host("controller")
    host.write("capture.sh", cli("capture", "--script").stdout, user="root")
    with cluster.host("database").pause():
        done = host.run("sh capture.sh taken 1 8", user="root", check=True, timeout=300)
    assert "not taken: jobs.txt: slurmdbd does not answer" in done.stderr
    host.get("taken", tmp_path, user="root")
    capture = read_capture(tmp_path / "taken")
    assert capture.is_whole("queue.txt")
    assert capture.usage() is None
    assert "taken exists" in host.run("sh capture.sh taken", user="root").stderr


@pytest.mark.slow
@pytest.mark.parametrize("release", [name for name in BUILT_IN if name != "24.11"])
def test_each_other_release(release, tmp_path):
    with busy(release) as cluster:
        as_root = slurmbed.capture(tmp_path / "root", name=cluster.name, days=1)
        options = {"name": cluster.name, "on": "login2", "user": "user1", "days": 1}
        as_user = slurmbed.capture(tmp_path / "user", **options)
        check_root(as_root, cluster)
        check_user(as_user, as_root)


@pytest.mark.slow
@pytest.mark.parametrize("release", BUILT_IN)
def test_what_slurmdbd_hides_in_silence_is_told(release, tmp_path):
    with busy(release, private="jobs,users,accounts") as cluster:
        cluster.run("sacctmgr -i modify user user1 set MinPrioThresh=7", user="root", check=True)
        as_user = slurmbed.capture(tmp_path / "user", name=cluster.name, user="user1", days=1)
        as_root = slurmbed.capture(tmp_path / "root", name=cluster.name, days=0)
    assert {("hidden", "jobs.txt"), ("hidden", "accounts.cfg")} <= gaps(as_user)
    assert {("private", "slurm/bmc"), ("failed", "slurm/slurmdbd.conf")} <= gaps(as_user)
    assert as_user.file("accounts.cfg") is None
    assert sum("MinPrioThresh=7" in line for _, line in associations(as_root)) == 1
    assert as_root.file("jobs.txt") is None
