"""Each fault by what Slurm and the host make of it, and then its undo."""

import re

import pytest

from slurmbed import CommandTimeout, SlurmbedError, SpecError, WaitError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed_images.protocol import Script

# Slurm's own SlurmdTimeout, so that however slowly a test runs, no node is marked down.
pytestmark = pytest.mark.slurm_cluster(nodes=2, conf={"SlurmdTimeout": 300})

SLURMCTLD, SLURMD = 6817, 6818


@pytest.fixture
def c(slurm_cluster):
    yield slurm_cluster
    assert not slurm_cluster.faults()
    assert sorted(slurm_cluster.run("srun -N2 hostname").stdout.split()) == ["n1", "n2"]


def connect(c, source, target, port, patience):
    code = f"import socket; socket.create_connection(({target!r}, {port}), {patience})"
    return c.run(["python3", "-Sc", code], on=source)


def connects(c, source, target, port):
    return connect(c, source, target, port, 30).returncode == 0


def dropped(c, source, target, port):
    return "timed out" in connect(c, source, target, port, 0.3).stderr


def pid(c, host, daemon):
    return c.run(["pgrep", "--oldest", "--exact", daemon], on=host).stdout


def test_a_killed_host_is_silent_and_comes_back_with_its_disk_but_not_its_memory(c):
    n2 = c.host("n2")
    n2.run("echo kept >/var/tmp/file; echo lost >/dev/shm/file", check=True)
    serve = "import socket; s = socket.create_server(('', 7000)); print('up'); p = s.accept()"
    watch = "exec 3<>/dev/tcp/n2/7000; echo open; read -r; read -r -t 0.3 -u 3; echo got $?"
    server = n2.terminal(["python3", "-c", f"{serve}; input()"])
    server.expect("up")
    with c.terminal(watch) as peer:
        peer.expect("open")
        fault = n2.kill()
        peer.send("")
        # 142 is a read that timed out; a connection that was closed gives 1.
        peer.expect("got 142")
    with pytest.raises(SlurmbedError, match="n2 is not running"):
        n2.run("true")
    with pytest.raises(WaitError, match="until its host is started again"):
        c.node("n2").wait("IDLE")
    fault.undo()
    assert n2.run("cat /var/tmp/file /dev/shm/file").stdout == "kept\n"


def test_slurm_sees_a_reboot(c):
    before = int(c.run("date +%s").stdout)
    c.host("n1").reboot()

    def registered():
        shown = c.run("SLURM_TIME_FORMAT=%s scontrol show node n1", check=True).stdout
        boot = int(re.search(r"BootTime=(\d*)", shown)[1] or 0)
        return None if boot >= before else NotYet(f"booted at {boot}")

    wait_for("a new boot time", registered, 60)


def test_a_paused_host_takes_connections_and_its_job_goes_on_afterwards(c):
    job = c.sbatch("#!/bin/sh\ntouch up; until [ -e go ]; do sleep 0.05; done; touch end", "-wn2")
    c.run("until [ -e up ]; do sleep 0.05; done")
    c.host("n2").pause()
    assert connects(c, "submit", "n2", SLURMD)
    with pytest.raises(CommandTimeout):
        c.run("touch go; until [ -e end ]; do sleep 0.05; done", timeout=1)
    c.host("n2").resume()
    assert job.wait().state == "COMPLETED"


@pytest.mark.parametrize(("verb", "farewells"), [("stop_daemon", 1), ("kill_daemon", 0)])
def test_a_job_outlives_slurmd_and_only_a_stop_is_orderly(c, verb, farewells):
    job = c.sbatch("#!/bin/sh\ntouch up; until [ -e go ]; do sleep 0.05; done", "-wn2")
    c.run("until [ -e up ]; do sleep 0.05; done")
    earlier = c.logs("n2", "slurmd").count("shutdown completing")
    with getattr(c.host("n2"), verb)():
        assert "Connection refused" in connect(c, "submit", "n2", SLURMD, 30).stderr
        assert c.logs("n2", "slurmd").count("shutdown completing") == earlier + farewells
    c.run("touch go")
    assert job.wait().state == "COMPLETED"


def test_without_munged_nothing_authenticates(c):
    with c.host("submit").stop_daemon("munged"):
        assert "munge.socket" in c.run("squeue").stderr


def test_a_restarted_controller_has_its_queue_and_its_nodes(c):
    job = c.sbatch("#!/bin/sh\ntrue", "--hold")
    old = pid(c, "controller", "slurmctld")
    c.host("controller").restart_daemon()
    assert pid(c, "controller", "slurmctld") not in ("", old)
    assert (job.state, c.node("n1").state) == ("PENDING", "IDLE")


def test_a_restart_ends_a_stop_and_a_daemon_that_cannot_start_says_why(c):
    n1 = c.host("n1")
    n1.kill_daemon("munged")
    n1.run("chmod 644 /etc/munge/munge.key", user="root", check=True)
    with pytest.raises(WaitError, match=r"(?s)munged on n1 exited.*Keyfile is insecure"):
        n1.restart_daemon("munged")
    n1.run("chmod 600 /etc/munge/munge.key", user="root", check=True)
    n1.restart_daemon("munged")


def test_a_cut_off_host_reaches_only_itself(c):
    with c.host("n2").cut_off():
        assert dropped(c, "n2", "controller", SLURMCTLD)
        assert dropped(c, "n1", "n2", SLURMD)
        assert connects(c, "n2", "n2", SLURMD)
        assert connects(c, "n1", "controller", SLURMCTLD)


def test_each_side_of_a_split_stays_whole(c):
    with c.split(["n1", "n2"]):
        assert connects(c, "n1", "n2", SLURMD)
        assert connects(c, "submit", "controller", SLURMCTLD)
        assert dropped(c, "submit", "n1", SLURMD)
        assert dropped(c, "n2", "controller", SLURMCTLD)


def test_one_direction_or_one_port_can_be_blocked(c):
    with c.host("n1").block_outgoing("n2"):
        assert dropped(c, "n1", "n2", SLURMD)
        assert connects(c, "n2", "n1", SLURMD)
        assert connects(c, "n1", "controller", SLURMCTLD)
    with c.host("controller").block_incoming("submit"):
        assert dropped(c, "submit", "controller", SLURMCTLD)
        assert c.run("sinfo", on="n1").returncode == 0
    with c.host("n1").block_outgoing(port=SLURMCTLD):
        assert dropped(c, "n1", "controller", SLURMCTLD)
        assert connects(c, "n1", "n2", SLURMD)


def test_a_share_of_packets_is_lost(c):
    # The kernel counts each datagram that gets through to a closed port.
    send = (
        "import socket; s = socket.socket(type=socket.SOCK_DGRAM)\n"
        "for _ in range(500): s.sendto(b'', ('n2', 9))"
    )

    def arrivals():
        count = "awk '$1 == \"Udp:\" && $3 + 0 == $3 { print $3 }' /proc/net/snmp"
        before = int(c.run(count, on="n2").stdout)
        c.run(["python3", "-c", send], on="n1", check=True)
        return int(c.run(count, on="n2").stdout) - before

    assert connects(c, "n1", "n2", SLURMD)
    with c.host("n2").lose_packets(0.3):
        # 350, give or take seven standard deviations.
        assert 275 < arrivals() < 425
    assert arrivals() > 425


def test_a_skewed_clock_is_seen_by_jobs_and_not_by_the_trace(c):
    def now(prefix=""):
        return int(c.run(f"{prefix} date +%s", check=True).stdout)

    # Small enough for munge and a job's credential to accept.
    with c.host("n2").skew_clock(-100):
        start, seen, end = now(), now("srun -w n2"), now()
        assert start <= seen + 100 <= end
    assert now() <= now("srun -w n2") <= now()

    with c.host("controller").skew_clock(200):
        c.host("n1").block_incoming(port=9).undo()
    assert max(event["time"] for event in c.trace() if "fault" in event) <= now() + 1


def test_another_munge_key_fails_a_launch_and_the_heal_frees_the_node(c):
    with c.host("n2").change_munge_key():
        assert c.run("squeue", on="n2").returncode
        assert "Munge decode failed: Invalid credential" in c.logs("controller", "slurmctld")
        assert "failed on node n2" in c.run("srun -w n2 true").stderr
        c.node("n2").wait("COMPLETING")
    assert c.node("n2").state == "IDLE"
    repairs = [event["message"] for event in c.trace(kind="repair", host="n2")]
    assert "n2 is set down and resumed, as it had missed the end of a job" in repairs


def test_a_delay_holds_packets_back_and_outlasts_a_reboot(c, cli):
    assert cli("fault", "delay", "n2", 600, "--jitter", 100, "--name", c.name).returncode == 0
    assert dropped(c, "n1", "n2", SLURMD) and dropped(c, "n2", "n1", SLURMD)
    assert connects(c, "n1", "n2", SLURMD)
    with pytest.raises(SpecError, match="600 ms late, give or take 100 already"):
        c.host("n2").delay(5)
    c.host("n2").reboot()
    with c.host("n2").block_outgoing("submit"):
        assert dropped(c, "n2", "n1", SLURMD)
    assert connects(c, "n2", "n1", SLURMD)
    c.heal()
    assert c.run("nft list tables; pgrep -f faults/dela[y]", on="n2", user="root").stdout == (
        c.run("nft list tables", on="n1", user="root").stdout
    )


def test_a_delay_leaves_a_connection_its_whole_window(c):
    serve = "import socket; s = socket.create_server(('', 7001)); print('up'); p = s.accept()[0]"
    # The kernel's count of segments that are sent and not yet acknowledged. A sender whose packets
    # wait within its own host never has more than its first ten.
    unacknowledged = "int.from_bytes(p.getsockopt(6, socket.TCP_INFO, 28)[24:], sys.byteorder)"
    send = f"max(p.sendall(bytes(1 << 14)) or {unacknowledged} for _ in range(512)) > 100"
    with c.host("n2").delay(50):
        server = c.terminal(["python3", "-c", f"import sys; {serve}; print({send})"], on="n2")
        server.expect("up")
        assert c.run("wc -c </dev/tcp/n2/7001", on="n1").stdout == f"{8 << 20}\n"
        server.expect("True")


def test_an_undo_leaves_alone_what_its_fault_did_not_break(c, capsys):
    n1, earlier = c.host("n1"), len(c.trace(kind="repair"))
    n1.run("pkill -KILL -x slurmd; while pgrep -x slurmd; do sleep 0.01; done", user="root")
    untouched = pid(c, "n2", "slurmd")
    with pytest.raises(SpecError, match="slurmd on n1 does not run, though no fault"):
        n1.stop_daemon()
    for fault in (c.host("controller").stop_daemon, n1.pause, lambda: n1.skew_clock(5)):
        fault().undo()
        assert "slurmd on n1 does not run, and no fault" in capsys.readouterr().err
        assert (pid(c, "n1", "slurmd"), pid(c, "n2", "slurmd")) == ("", untouched)
    repairs = [event["message"] for event in c.trace(kind="repair")[earlier:]]
    assert repairs == ["munged on n1 restarted, to undo skew-clock"]
    n1.restart_daemon()
    c.node("n1").wait("IDLE")


def test_another_uid_makes_the_user_a_stranger(c):
    with c.host("n2").change_uid("user1"):
        assert c.run("id -u", on="n2").stdout == "21001\n"
        assert "Permission denied" in c.run("touch file", on="n2").stderr
        job = c.sbatch("#!/bin/sh\ntrue", "--hold", on="n2")
        assert c.run(f"squeue -h -j {job.id} -o %U").stdout == "21001\n"
        assert "denied" in c.run(f"scancel {job.id}", on="submit").stderr
    assert c.run("id -u", on="n2").stdout == "1001\n"


def test_a_full_spool_drains_the_node_that_gets_a_batch_job(c):
    with c.host("n2").fill_spool():
        job = c.sbatch("#!/bin/sh\ntrue", "-wn2", "--no-requeue")
        assert "SlurmdSpoolDir is full" in c.node("n2").wait("DRAIN").reason
        assert job.wait().state != "COMPLETED"
    c.node("n2").resume()
    assert c.sbatch("#!/bin/sh\ntrue", "-wn2").wait().state == "COMPLETED"


def test_faults_are_undone_one_by_one_and_outlast_a_reboot(c):
    n2 = c.host("n2")
    to_n1, uid = n2.block_outgoing("n1"), n2.change_uid("user2", 4242)
    with n2.block_incoming("n1"):
        n2.reboot()
        assert dropped(c, "n1", "n2", SLURMD)
    assert connects(c, "n1", "n2", SLURMD)
    assert dropped(c, "n2", "n1", SLURMD)
    assert n2.run("id -u user2").stdout == "4242\n"

    # Undone while the host is down, they are gone when it is back.
    with n2.kill() as power:
        to_n1.undo()
        uid.undo()
        assert [fault.id for fault in c.faults()] == [power.id]
        with pytest.raises(SpecError, match="n2 is not running"):
            n2.fill_spool()
    assert connects(c, "n2", "n1", SLURMD)
    assert n2.run("id -u user2").stdout == "1002\n"


def test_a_cluster_with_no_host_left_is_healed(c):
    c.host("n1").pause()
    for host in c.hosts:
        c.host(host).kill()
    assert len(c.faults()) == len(c.hosts) + 1
    c.heal()


@pytest.mark.parametrize("pid_file", ["rm -f", "echo 4194304 >"], ids=["unwritten", "ended"])
def test_a_daemon_whose_process_cannot_be_found_yet_counts_as_starting(c, pid_file):
    script = f"""cd /var/lib/slurmbed/hosts/n1 && cp slurmd.pid /tmp && {pid_file} slurmd.pid
        for question in "status munged slurmd" behind dead; do
            SLURMBED_DAEMONS="munged slurmd" {Script.DAEMON} $question || echo failed
        done
        cp /tmp/slurmd.pid ."""
    answers = c.run(script, on="n1", user="root").stdout
    assert answers == "munged serving\nslurmd starting\nslurmd starting\n"


def test_the_trace_has_each_fault_and_its_end(c):
    fault = c.host("n2").cut_off()
    assert c.host("n2").cut_off().id == fault.id
    fault.undo()
    fault.undo()
    events = [(e["kind"], e["host"], e["fault"]) for e in c.trace() if "fault" in e]
    assert events == [("fault", "n2", "cut-off"), ("heal", "n2", "cut-off")]


def test_the_command_line_and_python_see_the_same_faults(c, cli):
    name = ("--name", c.name)
    assert "n2 is 120 s behind" in cli("fault", "skew-clock", "n2", "-2m", *name).stdout
    blocked = c.host("n1").block_incoming(port=9)
    assert [fault.kind for fault in c.faults()] == ["skew-clock", "block-incoming"]
    assert f"{blocked.id}  {blocked}" in cli("fault", "ls", *name).stdout
    assert cli("heal", blocked.id, *name).stdout == f"undone: {blocked}\n"
    refused = cli("fault", "skew-clock", "n2", "5", *name)
    assert (refused.returncode, "undo that first" in refused.stderr) == (2, True)
    assert cli("heal", *name).stdout == "undone: the clock of n2 is 120 s behind\n"


def test_bad_input_is_refused_and_changes_nothing(c):
    n1 = c.host("n1")
    for attempt, message in [
        (lambda: n1.stop_daemon("slurmctld"), "n1 runs no 'slurmctld'; its daemons are munged"),
        (lambda: n1.block_outgoing("n9"), "unknown host 'n9'"),
        (lambda: n1.block_outgoing("n1"), "always reaches itself"),
        (lambda: n1.block_incoming(port="http"), "a port must be a whole number"),
        (lambda: n1.lose_packets(30), "at most 1"),
        (lambda: n1.lose_packets(float("nan")), "at most 1"),
        (lambda: n1.skew_clock(0), "no fault"),
        (lambda: n1.skew_clock("10m"), "whole number"),
        (lambda: n1.change_uid("root"), "root must keep uid 0"),
        (lambda: n1.change_uid("slrum"), "did you mean 'slurm'"),
        (lambda: n1.delay(0), "the delay in milliseconds must be"),
        (lambda: n1.delay(10, jitter=11), "the jitter in milliseconds must be"),
        (n1.fail_resume, "Slurm never resumes n1"),
        (lambda: n1.change_uid("user1", 0), "a uid must be"),
        (lambda: c.host("controller").fill_spool(), "only compute nodes"),
        (lambda: c.split(), "at least one side, and a host on each"),
        (lambda: c.split("n1", ["n1", "n2"]), "names each host once, but n1 is named twice"),
        (lambda: c.split(c.hosts), "splits nothing"),
        (lambda: c.heal("n9"), "unknown host"),
    ]:
        with pytest.raises(SpecError, match=message):
            attempt()
