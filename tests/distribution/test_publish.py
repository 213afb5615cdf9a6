import json

import pytest
from lua_versions import digests, ran, script, sha, write

from slurmbed import Cluster, PublishError, SpecError
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed_configless.envelope import SIZE_LIMIT
from slurmbed_images.protocol import daemon_file

pytestmark = pytest.mark.slurm_cluster(nodes=2)

USERS = ("submit", "n1", "n2")
SUBMIT_PLUGIN = """
function slurm_job_submit() slurm.log_user("policy %d") return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
"""
FILTER = """
function slurm_cli_setup_defaults(options) options["job-name"] = "filter%d" return slurm.SUCCESS end
function slurm_cli_pre_submit() return slurm.SUCCESS end
function slurm_cli_post_submit() return slurm.SUCCESS end
"""
PLUGIN = """
from slurmbed_runtime import Runtime

class Mark(Runtime):
    def setup(self, step):
        step.env["MARK"] = "%d"
"""


def test_the_very_next_step_runs_each_new_script(slurm_cluster, build, tmp_path):
    assert ran(slurm_cluster) == {}
    for version in range(3):
        published = slurm_cluster.publish(write(tmp_path, script(version)))
        assert (published.digest, published.stale) == (sha(script(version)), {})
        assert ran(slurm_cluster) == dict.fromkeys(USERS, published.digest)
        assert slurm_cluster.trace(kind="log")[-1]["message"].endswith(f"version {version}")

    found = "find /etc /home /usr/lib/slurmbed /var/lib -name slurm.conf -o -name runtime.lua"
    sidecars = ["controller"] if build.has("sackd") else ["controller", "submit"]
    for host in ("controller", *USERS):
        copies = slurm_cluster.run(found, on=host, user="root", check=True).stdout
        assert copies == "/etc/slurm/slurm.conf\n" * (host in sidecars)


def test_a_default_that_the_user_set_stays(slurm_cluster, tmp_path):
    slurm_cluster.publish(conf={"DefRuntimePlugin": "runtime/none"})
    slurm_cluster.publish(write(tmp_path, script(1)))
    assert sha(script(1)) not in ran(slurm_cluster).values()
    assert ran(slurm_cluster, "srun --runtime=lua -N2 true") == dict.fromkeys(USERS, sha(script(1)))


def test_slurms_own_scripts_and_plugins_are_replaced_and_reset(slurm_cluster, build, tmp_path):
    c = slurm_cluster
    address = c.run("hostname -i", check=True).stdout
    show = "srun -N2 --runtime=mark bash -c 'echo $SLURM_JOB_NAME $MARK $(cat /tmp/sent /tmp/put)'"
    for version in (1, 2):
        (tmp_path / "mark.py").write_text(PLUGIN % version)
        files = {
            "job_submit.lua": SUBMIT_PLUGIN % version,
            "cli_filter.lua": FILTER % version,
            "prolog.sh": f"#!/bin/sh\necho sent{version} >/tmp/sent\n",
            "/etc/site/prolog": f"#!/bin/sh\necho put{version} >/tmp/put\n",
        }
        conf = {"Prolog": ["prolog.sh", "/etc/site/prolog"]}
        if not build.release.runs_several_scripts:
            files["prolog.sh"] += "/etc/site/prolog\n"
            conf = {"Prolog": "/etc/slurm/prolog.sh"}
        c.publish(files=files, plugins=[tmp_path / "mark.py"], conf=conf)
        done = c.run(show, check=True)
        assert done.stdout == f"filter{version} {version} sent{version} put{version}\n" * 2
        assert f"policy {version}" in done.stderr

    c.reset()
    assert c.run("hostname -i", check=True).stdout == address, "the cluster was booted anew"
    done = c.run("srun printenv SLURM_JOB_NAME", check=True)
    assert (done.stdout, done.stderr) == ("printenv\n", "")
    for name in ("job_submit.lua", "cli_filter.lua", "mark.py", "/etc/site/prolog"):
        assert set(digests(c, name).values()) == {None}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"job_submit.lua": "not lua"}, r"(?s)slurmctld on controller exited.*job_submit.lua:1"),
        ({"plugstack.conf": "required /absent.so\n"}, r"(?s)slurmd on n\d exited.*/absent.so"),
        ({"cli_filter.lua": "not lua"}, r"(?s)cli_filter.lua does not load.*cli_filter.lua:1"),
        ({"/opt": ""}, r"(?s)cannot install files on .*/opt"),
    ],
)
def test_files_that_cannot_be_used_are_taken_back(slurm_cluster, tmp_path, files, cause):
    slurm_cluster.publish(write(tmp_path, script(1)))
    with pytest.raises(PublishError, match=f"{cause}.*earlier files are back"):
        slurm_cluster.publish(write(tmp_path, script(2)), files=files)
    assert ran(slurm_cluster) == dict.fromkeys(USERS, sha(script(1)))


def test_a_controllers_death_is_seen_though_its_connections_close_first(slurm_cluster):
    hold_back_the_news = f"""
        pid=$(cat {daemon_file("controller", "slurmctld", "pid")})
        read -r _ _ _ watcher _ </proc/$pid/stat
        kill -STOP $watcher
        (until grep -q zombie /proc/$pid/status; do sleep 0.05; done
        sleep 0.5; kill -CONT $watcher) </dev/null &>/dev/null &
    """
    slurm_cluster.run(hold_back_the_news, on="controller", user="root", check=True)
    with pytest.raises(PublishError, match=r"(?s)slurmctld on controller exited.*files are back"):
        slurm_cluster.publish(files={"job_submit.lua": "not lua"})
    assert slurm_cluster.run("srun -w n1 hostname").stdout == "n1\n"


def test_a_broken_script_fails_steps_until_a_good_one_follows(slurm_cluster, tmp_path):
    assert not slurm_cluster.publish(write(tmp_path, b"\nfunction (\n")).stale
    done = slurm_cluster.run("srun -N2 echo ran")
    assert done.returncode and done.stdout == "" and "runtime.lua:2:" in done.stderr
    assert slurm_cluster.run("sinfo -h -o '%D %T'").stdout == "2 idle\n"
    slurm_cluster.publish(write(tmp_path, script(1)))
    assert ran(slurm_cluster) == dict.fromkeys(USERS, sha(script(1)))


def test_a_script_replaced_in_the_middle_of_a_step_cleans_up_after_it(slurm_cluster, tmp_path):
    c = slurm_cluster
    c.publish(write(tmp_path, script(1)))
    job = c.sbatch("#!/bin/sh\nsrun sh -c 'until [ -e go ]; do sleep 0.05; done'", "-N2")
    step = f"{job.id}.0"

    def started():
        return None if len(c.calls(job=step, hook="run")) == 2 else NotYet("no tasks")

    wait_for("both tasks", started, 60)
    c.publish(write(tmp_path, script(2)))
    c.run("touch go", check=True)
    assert job.wait().state == "COMPLETED"
    for node in c.nodes:
        calls = [each for each in c.calls(job=step, host=node) if each.program == "slurmstepd"]
        assert [(call.hook, call.digest) for call in calls] == [
            *((hook, sha(script(1))) for hook in ("setup", "task_init", "run")),
            ("cleanup", sha(script(2))),
        ]


@pytest.mark.needs("sackd")
def test_hosts_out_of_reach_stay_stale_are_named_and_catch_up(slurm_cluster, tmp_path, capsys):
    c = slurm_cluster
    old, new = c.publish(write(tmp_path, script(1))).digest, sha(script(2))
    with c.host("n2").cut_off(), c.host("submit").stop_daemon("sackd"):
        stale = c.publish(write(tmp_path, script(2))).stale
        assert stale == {"submit": "sackd is not running", "n2": "the controller cannot reach it"}
        assert "n2 is stale" in capsys.readouterr().err
        assert digests(c) == {"controller": new, "submit": old, "n1": new, "n2": old}
    assert c.trace(kind="publish")[-1]["stale"] == ["submit", "n2"]
    assert ran(c) == dict.fromkeys(USERS, new)
    repairs = [event["message"] for event in c.trace(kind="repair")]
    assert repairs == ["slurmd on n2 is restarted, as it had missed a publish"]


def test_a_node_that_is_cut_off_is_named(slurm_cluster, tmp_path):
    with slurm_cluster.host("n2").cut_off():
        stale = slurm_cluster.publish(write(tmp_path, script(1))).stale
    assert stale == {"n2": "the controller cannot reach it"}
    assert set(digests(slurm_cluster).values()) == {sha(script(1))}


@pytest.mark.slow
def test_hosts_catch_up_with_what_was_published_while_no_controller_ran(slurm_cluster, tmp_path):
    c = slurm_cluster
    with c.host("controller").stop_daemon(), pytest.raises(PublishError, match="not in force"):
        c.publish(write(tmp_path, script(1)))
    assert ran(c) == dict.fromkeys(USERS, sha(script(1)))


@pytest.mark.slow
def test_a_paused_host_loses_the_files_that_were_withdrawn(slurm_cluster):
    c = slurm_cluster
    c.publish(files={"/opt/motd": "hello"})
    with c.host("n2").pause():
        assert list(c.publish(files={"/opt/motd": None}).stale) == ["n2"]
    assert set(digests(c, "/opt/motd").values()) == {None}


def test_a_python_plugin_that_does_not_load_changes_nothing(slurm_cluster):
    c = slurm_cluster
    two = f"{PLUGIN % 1}\nclass Other(Runtime): pass".encode()
    for arguments, cause in [
        ({"plugins": {"mark": b"\nclass ("}}, r"mark: .*SyntaxError.*line 2"),
        ({"plugins": {"mark": two}}, "must define one runtime, but has Mark and Other"),
        ({"plugins": {"p": b"\nimport oss"}, "conf": {"PrEpPlugins": "p"}}, "prep/p: p.py:2: Mod"),
        ({"plugins": {"p": b""}, "conf": {"PrEpPlugins": "p"}}, "one subclass of PrEp"),
    ]:
        with pytest.raises(PublishError, match=f"(?s){cause}.*Nothing was changed"):
            c.publish(**arguments)
    assert c.trace() == []
    assert c.run("srun -w n1 hostname").stdout == "n1\n"


def test_a_host_with_another_munge_key_is_named(slurm_cluster, tmp_path):
    with slurm_cluster.host("n1").change_munge_key():
        stale = slurm_cluster.publish(write(tmp_path, script(1))).stale
    assert list(stale) == ["n1"] and "munge refuses" in stale["n1"]
    assert set(digests(slurm_cluster).values()) == {sha(script(1))}


def test_a_dead_host_is_named_and_boots_with_the_new_files(slurm_cluster, tmp_path):
    c = slurm_cluster
    with c.host("n2").kill():
        published = c.publish(write(tmp_path, script(1)), files={"/opt/motd": "hello"})
        assert published.stale == {"n2": "it is not running"}
        assert c.which()["n2"].problem == "it is not running"
    assert ran(c) == dict.fromkeys(USERS, published.digest)
    assert c.host("n2").read("/opt/motd") == "hello"


def test_an_edit_that_cannot_work_is_refused_before_anything_changes(slurm_cluster, tmp_path):
    c = slurm_cluster
    large = write(tmp_path, b"-" * (SIZE_LIMIT + 1))
    for arguments, cause in [
        ({"path": large}, f"runtime.lua has {SIZE_LIMIT + 1} bytes; the limit is {SIZE_LIMIT}"),
        ({"path": tmp_path / "absent.lua"}, "cannot read.*absent.lua"),
        ({"files": {"slurm.conf": ""}}, "files cannot replace slurm.conf"),
        ({"files": {"../x": ""}}, "a path without"),
        ({"files": ["job_submit.lua"]}, "files: "),
        ({"conf": {"SlurmctldPort": 7000}}, "needs a new cluster"),
    ]:
        with pytest.raises(SpecError, match=cause):
            c.publish(**arguments)
    with pytest.raises(SpecError, match="did you mean 'files'"):
        c.stage(file={})
    with pytest.raises(SpecError, match=f"the limit is {SIZE_LIMIT}"):
        Cluster(runtime=large)
    assert c.trace() == []
    assert "Reconfigur" not in c.logs("controller")


def test_the_command_line_stages_publishes_and_shows_versions(slurm_cluster, build, tmp_path, cli):
    name = ("--name", slurm_cluster.name)
    new = sha(script(1))
    assert cli("publish", *name, "--stage", write(tmp_path, script(1))).returncode == 0
    assert [line.split() for line in cli("which", *name).stdout.splitlines()[1:3]] == [
        ["controller", "local", new[:12]],
        ["submit", "sackd" if build.has("sackd") else "local", "no", "such", "file"],
    ]
    (tmp_path / "job_submit.lua").write_text(SUBMIT_PLUGIN % 7)
    with slurm_cluster.host("n2").stop_daemon():
        done = cli("publish", *name, tmp_path / "job_submit.lua")
        assert done.returncode == 1 and "n2 is stale: slurmd is not running" in done.stderr
    assert "policy 7" in slurm_cluster.run("srun true", check=True).stderr
    copies = json.loads(cli("which", *name, "--json").stdout)
    assert copies["n1"] == {"digest": new, "source": "slurmd", "problem": None}


def test_a_flawed_file_is_warned_of_and_a_huge_one_refused(slurm_cluster, capsys):
    slurm_cluster.stage(files={"prolog.sh": "#!/bin/sh\r\ntrue\r\n"})
    assert "prolog.sh cannot be run: its #! line ends in a carriage" in capsys.readouterr().err
    with pytest.raises(SpecError, match=rf"/opt/data has {SIZE_LIMIT + 1} bytes; the limit is"):
        slurm_cluster.publish(files={"/opt/data": bytes(SIZE_LIMIT + 1)})
    assert slurm_cluster.run("ls /opt/data").returncode
