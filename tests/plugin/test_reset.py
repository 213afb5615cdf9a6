"""What a reset undoes on a real cluster, and what makes it boot anew."""

import pytest

from slurmbed import Cluster, SlurmbedError
from slurmbed.api.handle import Handle
from slurmbed.model.release import Release

SCRIPT = """
function slurm_runtime_setup() return slurm.SUCCESS end
function slurm_runtime_cleanup() return slurm.SUCCESS end
function slurm_runtime_task_init() return slurm.SUCCESS end
function slurm_runtime_run() return slurm.SUCCESS end
"""
DEEP = "/usr/lib/slurmbed/python/slurmbed_runtime/lua/import.lua"
LIVE = "squeue --all --noheader"
REFUSE = """
function slurm_job_submit() return slurm.ERROR end
function slurm_job_modify() return slurm.ERROR end
"""
# A second handle for each cluster, by its name.
ATTACHED = {}


@pytest.fixture(scope="module")
def cluster(slurm, tmp_path_factory):
    runtime = tmp_path_factory.mktemp("reset") / "runtime.lua"
    runtime.write_text(SCRIPT)
    options = {
        # Far longer than a reset waits, so a task that ignores SIGTERM has to be killed.
        "conf": {"ScronParameters": "enable", "KillWait": 300},
        "nodes": [{"count": 2}, {"conf": {"State": "DRAIN", "Reason": "spare"}}],
        "files": {"/tmp/given": "by the spec", "/opt/given": "by the spec"},
    }
    with Cluster(slurm=slurm, runtime=runtime, **options) as cluster:
        yield cluster


def out(cluster, command, **options):
    return cluster.run(command, check=True, **options).stdout


@pytest.fixture(scope="module", autouse=True)
def _hang_up():
    yield
    while ATTACHED:
        ATTACHED.popitem()[1].close()


def undo(cluster):
    """Reset as another process would, and return why the cluster must be replaced."""
    if cluster.name not in ATTACHED:
        ATTACHED[cluster.name] = Handle.attach(cluster.name, None)
    return ATTACHED[cluster.name].undo()


def reset_in_place(cluster):
    assert undo(cluster) is None


def test_jobs_of_every_kind_end_and_are_hidden(cluster):
    stubborn = cluster.sbatch("#!/bin/sh\ntrap '' TERM\ntouch deaf\nsleep 1000", "-N2")
    out(cluster, "until [ -e deaf ]; do sleep 0.05; done")
    suspended = cluster.sbatch("#!/bin/sh\nsrun sleep 1000", user="user2").wait("RUNNING")
    out(cluster, f"scontrol suspend {suspended.id}", user="root")
    cluster.sbatch("#!/bin/sh\ntrue", "--hold")
    cluster.sbatch("#!/bin/sh\ntrue", f"--dependency=afterany:{stubborn.id}")
    cluster.sbatch("#!/bin/sh\n#SBATCH -H\n#SBATCH hetjob\ntrue")
    out(cluster, "salloc --no-shell")
    shell = cluster.terminal("salloc")
    shell.expect("Granted job allocation")
    last = cluster.sbatch("#!/bin/sh\nsleep 1000", "--array=1-50%2")

    reset_in_place(cluster)

    assert out(cluster, LIVE) == ""
    assert cluster.jobs() == []
    job = cluster.sbatch("#!/bin/sh\ntrue", "-N2", "--exclusive").wait("COMPLETED")
    assert job.id > last.id
    assert cluster.jobs() == [job]


def test_a_crontab_is_removed(cluster, build):
    if cluster.run("command -v scrontab").returncode:
        pytest.skip(f"Slurm {build} was packaged without scrontab")
    out(cluster, "echo '@daily true' | scrontab -", user="user2")
    reset_in_place(cluster)
    assert out(cluster, LIVE) == ""
    assert "true" not in cluster.run("scrontab -l", user="user2").stdout


def test_a_job_that_is_already_completing_ends(cluster):
    job = cluster.sbatch("#!/bin/sh\ntrap '' TERM\ntouch deaf\nsleep 1000")
    out(cluster, f"until [ -e deaf ]; do sleep 0.05; done; scancel {job.id}")
    assert out(cluster, f"{LIVE} --format=%T") == "COMPLETING\n"
    reset_in_place(cluster)
    assert out(cluster, LIVE) == ""


def test_stray_processes_die_even_if_they_keep_submitting(cluster):
    loop = "while :; do sbatch -H --wrap true; touch again; sleep 0.05; done"
    out(cluster, f"setsid bash -c '{loop}' >/dev/null 2>&1 &")
    out(cluster, "setsid sleep 1000 >/dev/null 2>&1 &", on="n1", user="root")
    out(cluster, "until [ -e again ]; do sleep 0.05; done")
    reset_in_place(cluster)
    assert cluster.run("pgrep -f '^bash -c while'").returncode == 1
    assert cluster.run("pgrep -x sleep", on="n1").returncode == 1
    assert out(cluster, f"{LIVE}; ls -A") == ""


def test_homes_temporary_folders_trace_and_logs_are_emptied(cluster):
    out(cluster, "mkdir -p a/b; touch .bashrc a/b/c; ln -s /opt link; chmod 0 a; chmod 0700 .")
    out(cluster, "srun -w n1 touch /tmp/x /var/tmp/x /dev/shm/x")
    out(cluster, "touch file /home/stray; rm -r /home/user2 /tmp/given", user="root")
    assert cluster.calls() and "JobId" in cluster.logs()

    reset_in_place(cluster)

    assert cluster.trace() == [] and "JobId" not in cluster.logs()
    assert sorted(out(cluster, "find /home -printf '%p %u %m\\n'", user="root").splitlines()) == [
        "/home root 755",
        "/home/root root 700",
        "/home/user1 user1 755",
        "/home/user2 user2 755",
    ]
    assert out(cluster, "find /tmp /var/tmp /dev/shm -type f", on="n1") == "/tmp/given\n"
    assert out(cluster, "cat /tmp/given /opt/given") == "by the spec" * 2
    out(cluster, "srun true")
    assert [call.hook for call in cluster.calls()].count("setup") == 1
    assert "JobId" in cluster.logs()


@pytest.mark.parametrize(
    "change",
    [
        "scontrol update NodeName=n1 State=DRAIN Reason='a State=IDLE'",
        "scontrol update NodeName=n[1-2] State=DOWN Reason=x",
        "scontrol update NodeName=n3 State=RESUME",
        "scontrol update NodeName=n1 AvailableFeatures=a,b ActiveFeatures=a Weight=7 Comment='a b'",
        "scontrol update PartitionName=debug State=DOWN MaxTime=5 Nodes=n1",
        "scontrol create PartitionName=more Nodes=n1 Default=YES",
        "scontrol delete PartitionName=debug",
        "scontrol create Reservation Users=user2 Nodes=n1 StartTime=now Duration=9 Flags=MAINT",
        "scontrol setdebug debug3; scontrol setdebugflags +Steps",
        "setpriv --reuid slurm strigger --set --node --down --program=/bin/true",
    ],
)
def test_an_administrators_change_is_undone(cluster, change):
    show = (
        "sinfo -N -o '%N %P %a %l %t %f %b %w %E'; sinfo -N -O Comment; scontrol show reservations;"
        "strigger --get; scontrol show config | grep Debug"
    )
    before = out(cluster, show)
    out(cluster, change, user="root", on="controller")
    assert out(cluster, show) != before
    reset_in_place(cluster)
    assert out(cluster, show) == before


def test_published_files_are_taken_back(cluster):
    cluster.publish(files={"job_submit.lua": REFUSE, "/usr/local/bin/mine": "#!/bin/sh\n"})
    assert cluster.run("srun true").returncode
    reset_in_place(cluster)
    assert cluster.run("srun true").returncode == 0


def test_faults_are_healed(cluster):
    cluster.sbatch("#!/bin/sh\nsleep 1000", "-w", "n1").wait("RUNNING")
    cluster.host("n1").kill()
    cluster.host("n2").change_uid()
    cluster.host("n2").change_munge_key()
    cluster.host("submit").cut_off()
    reset_in_place(cluster)
    assert cluster.faults() == []
    assert out(cluster, "srun -N2 id -un") == "user1\n" * 2


def test_slurmds_debug_level_and_flags_are_put_back(cluster, build):
    if build.release < Release(23, 2):
        pytest.skip(f"scontrol {build} cannot change how a slurmd logs")
    out(cluster, "scontrol setdebug debug3 nodes=n1", user="root")
    out(cluster, "scontrol setdebugflags +Protocol nodes=n2", user="root")
    assert "Debug = 7" in " ".join(out(cluster, "scontrol show slurmd", on="n1").split())
    reset_in_place(cluster)
    assert "Debug = 3" in " ".join(out(cluster, "scontrol show slurmd", on="n1").split())
    out(cluster, "scontrol setdebugflags +Steps nodes=n2", user="root")
    assert "Set DebugFlags to Steps\n" in cluster.logs("n2")


def test_pythons_bytecode_is_no_damage(cluster):
    python = "/usr/lib/slurmbed/bin/python3"
    folder = out(cluster, f"{python} -c 'import json; print(json.__path__[0])'").strip()
    out(cluster, f"{python} -m compileall -q -f -o 0 -o 2 {folder}", user="root")
    reset_in_place(cluster)
    assert out(cluster, f"find {folder} -name '*.opt-2.pyc'") == ""


# The last thread, as each has settings of its own.
THREAD = "$(ls /proc/$pid/task | tail -n 1)"
SETTINGS = """
cd /proc/$(pgrep -xo slurmd); cat limits oom_score_adj coredump_filter
cat task/*/stat | cut -d' ' -f19,41 | sort -u; grep -h Cpus_allowed: task/*/status | sort -u
grep -c '^State:.T' status; nice
"""


@pytest.mark.parametrize(
    "change",
    [
        "prlimit --nofile=999:999 -p $pid",
        f"renice -n 15 -p {THREAD}",
        "renice -n 15 -p $(pgrep sshd)",
        f"chrt --idle -p 0 {THREAD}",
        "echo 900 >/proc/$pid/oom_score_adj",
        "kill -STOP $pid",
    ],
)
def test_a_daemons_settings_are_put_back(cluster, change):
    before = out(cluster, SETTINGS, on="n1", user="root")
    out(cluster, f"pid=$(pgrep -xo slurmd); {change}", on="n1", user="root")
    assert out(cluster, SETTINGS, on="n1", user="root") != before
    reset_in_place(cluster)
    assert out(cluster, SETTINGS, on="n1", user="root") == before


def test_daemons_that_died_under_a_job_are_started_again(cluster):
    cluster.sbatch("#!/bin/sh\ntouch began\nsleep 1000", "-w", "n1")
    out(cluster, "until [ -e began ]; do sleep 0.05; done")
    out(cluster, "pkill -KILL -x slurmd", on="n1", user="root")
    out(cluster, "pkill -KILL -x munged", on="n2", user="root")
    reset_in_place(cluster)
    assert sorted(out(cluster, "srun -N2 hostname").split()) == ["n1", "n2"]


def test_a_files_time_and_capabilities_are_put_back(cluster):
    python = "/usr/lib/slurmbed/bin/python3 -Bc"
    look = f"""{python} 'import os; print(os.listxattr("{DEEP}"))'; stat -c %Y {DEEP}"""
    net_raw = 'bytes.fromhex("0100000200200000" + 24 * "0")'
    grant = f"""{python} 'import os; os.setxattr("{DEEP}", "security.capability", {net_raw})'"""
    attributes, seconds = out(cluster, look).splitlines()
    out(cluster, f"{grant} && touch -d 2001-01-01 {DEEP}", user="root")
    assert "security.capability" in out(cluster, look)
    reset_in_place(cluster)
    now = out(cluster, look).splitlines()
    assert (now[0], int(now[1])) == (attributes, pytest.approx(int(seconds), abs=1))


def moved(path):
    return f"mv {path} /home/aside", f"mv /home/aside {path}"


def edited(path):
    return f"cp -p {path} /home/aside && echo '#' >>{path}", f"cp -p /home/aside {path}"


def overwritten(path):
    """Keep the size and the times."""
    change = f"printf XX 1<>{path} && touch -r /home/aside {path}"
    return f"cp -p {path} /home/aside && {change}", f"cp -p /home/aside {path}"


def softly_limited(name):
    owner = "slurm" if name == "slurmctld" else "root"
    limit = f"setpriv --reuid {owner} --regid {owner} --clear-groups prlimit -p $(pgrep -xo {name})"
    return f"{limit} --nofile=999:", f"{limit} --nofile=$(ulimit -Hn):"


@pytest.mark.parametrize(
    ("host", "change", "repair", "reason"),
    [
        ("controller", *softly_limited("slurmctld"), "slurmctld has another limit on open files"),
        ("n2", *softly_limited("start-host"), "start-up has another limit on open files"),
        ("submit", *overwritten(DEEP), f"{DEEP} was changed"),
        ("n2", "ip link set eth0 mtu 1400", "ip link set eth0 mtu 1500", "mtu 1400"),
        ("n2", "chown -h 1 /dev/stdin", "REBOOT", "/dev/stdin was changed"),
        ("n2", *moved(DEEP), f"{DEEP} was removed"),
        ("submit", *edited(DEEP), f"{DEEP} was changed"),
        ("submit", *edited("/etc/group"), "/etc/group was changed"),
        ("controller", *edited("/etc/slurm/slurm.conf"), "slurm.conf was changed"),
        ("controller", *moved("/etc/slurm/cgroup.conf"), "cgroup.conf was removed"),
        ("controller", ": >/etc/slurm/gres.conf", "rm /etc/slurm/gres.conf", "gres.conf was"),
    ],
)
def test_what_cannot_be_undone_is_found(cluster, host, change, repair, reason):
    out(cluster, change, on=host, user="root")
    assert reason in undo(cluster)
    if repair == "REBOOT":
        cluster.host(host).reboot()
    else:
        out(cluster, repair, on=host, user="root")
    reset_in_place(cluster)


def test_what_cannot_be_undone_gives_a_new_boot(cluster):
    out(cluster, "echo >>/var/lib/slurmbed/etc/authorized_keys", user="root")
    assert "authorized_keys was changed" in undo(cluster)
    with Cluster.attach(cluster.name) as other:
        out(other, "srun true")
        assert other.calls()
        cluster.reset()
        assert other.calls() == []
        assert out(other, "srun printenv SLURM_JOB_ID") == "1\n"
        assert [call.hook for call in other.calls()].count("setup") == 1


def test_mounted_folders_are_never_emptied(slurm, tmp_path):
    (tmp_path / "sub").mkdir()
    targets = ["/home/user1/deep/my work", "/home/user2", "/tmp/a/b", "/var/tmp", "/opt/work"]
    mounts = [{"source": tmp_path, "target": target} for target in targets]
    with Cluster(1, slurm=slurm, mounts=mounts) as cluster:
        (tmp_path / "sub/precious").write_text("data")
        mode = tmp_path.stat().st_mode
        out(cluster, "ln -s /opt/work /tmp/link; touch /home/user1/deep/litter", user="root")
        reset_in_place(cluster)
        assert out(cluster, "ls /home/user1/deep /tmp", user="root").split() == [
            *("/home/user1/deep:", "my", "work", "/tmp:", "a")
        ]
        # A reset empties every log, and would follow the link.
        log = "/var/lib/slurmbed/hosts/n1/mine.log"
        out(cluster, f"ln -s /opt/work/sub/precious {log}", user="root")
        assert "/opt/work/sub/precious, which is mounted" in undo(cluster)
        cluster.reset()
        assert out(cluster, "cat /home/user2/sub/precious", user="root") == "data"
    assert (tmp_path / "sub/precious").read_text() == "data"
    assert tmp_path.stat().st_mode == mode


def test_what_features_do_at_the_boot_is_no_change(slurm):
    nodes = [{"gpus": 2, "gpu_type": "a100", "features": "big"}, {"dynamic": True}]
    with Cluster(nodes, slurm=slurm, features=["ha", "notifier", "rest"]) as cluster:
        out(cluster, "srun --gres=gpu:2 true")
        reset_in_place(cluster)
        assert cluster.subscriber().events() == []
        assert sorted(out(cluster, "srun -N2 hostname").split()) == ["n1", "n2"]


def test_a_hung_epilog_is_given_up_on(slurm, monkeypatch):
    monkeypatch.setattr("slurmbed.actions.reset.PATIENCE", 1)
    files = {"epilog": "#!/bin/sh\nsleep 1000"}
    with Cluster(1, slurm=slurm, files=files, conf={"Epilog": "/etc/slurm/epilog"}) as cluster:
        out(cluster, "srun true")
        assert "job 1 is COMPLETING" in undo(cluster)


def test_a_removed_cluster_cannot_be_reset():
    cluster = Cluster()
    cluster.stop()
    with pytest.raises(SlurmbedError, match="has been removed"):
        cluster.reset()
