"""What `Cluster()` and slurmbed.toml accept and refuse. Nothing here starts a container."""

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.model.loading import load
from slurmbed.model.plan.make import make_plan


def conf_file(name="slurm.conf", file=None, **options):
    plan = make_plan(load(options, file))
    return plan.hosts["controller"].files[f"/etc/slurm/{name}"].content.decode().splitlines()


def items(lines, key):
    (line,) = (line for line in lines if line.lower().startswith(f"{key.lower()}="))
    return line.partition("=")[2].split(",")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodse": 2}, "unknown option 'nodse'; did you mean 'nodes'"),
        ({"nodes": [{"count": 2, "cpu": 4}]}, r"nodes\[0\]: unknown option 'cpu'.*'cpus'"),
        ({"nodes": 0}, "greater than or equal to 1"),
        ({"nodes": True}, "integer"),
        ({"nodes": "3"}, "a number of nodes"),
        ({"nodes": [{"names": "n[1-1000000000]"}]}, "more than 10000 nodes"),
        ({"nodes": [{"names": "submit"}]}, "two hosts are named 'submit'"),
        ({"slurm": "24.12"}, "unknown Slurm version '24.12'"),
        ({"features": ["acounting"]}, "did you mean 'accounting'"),
        ({"runtime": "absent.lua"}, "cannot read runtime 'absent.lua': No such file"),
        ({"runtime": "function f()\nend"}, "the path of a file, not its text"),
        ({"name": "a b"}, "not a cluster name"),
        ({"conf": {"KillWait": "1\nSlurmUser=root"}}, "one line"),
        ({"conf": {"KillWait": 1, "killwait": 2}}, "given twice"),
        ({"conf": {"NodeName": "x"}}, "use nodes="),
        ({"conf": {"SlurmctldParameters": "-enable_configless"}}, "needs .*enable_configless"),
        ({"conf": {"plugstackconfig": "/dev/null"}}, "PlugStackConfig=.dev.null, but"),
        ({"files": {"slurm.conf": ""}}, "cannot replace slurm.conf"),
        ({"files": {"../shadow": ""}}, "without `..`"),
        ({"files": {"cgroup.conf": "CgroupPlugin=cgroup/v2"}}, "needs features="),
        ({"partitions": [{"name": "a"}, {"name": "a"}]}, "'a' is given twice"),
        ({"versions": {"n9": "26.05"}}, "unknown host 'n9'"),
    ],
)
def test_bad_options_are_refused_with_their_cause(options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(**options)


def test_list_valued_keys_merge_with_ours():
    lines = conf_file(
        conf={
            "slurmctldparameters": "idle_on_node_suspend",
            "SchedulerParameters": ["bf_interval=7", "-batch_sched_delay", "defer"],
        }
    )
    assert items(lines, "SlurmctldParameters") == ["idle_on_node_suspend", "enable_configless"]
    scheduler = items(lines, "SchedulerParameters")
    assert {"bf_interval=7", "defer"} <= set(scheduler)
    assert not {"bf_interval=1", "batch_sched_delay=0"} & set(scheduler)


def test_a_plain_key_replaces_our_default():
    assert items(conf_file(conf={"killwait": 77}), "KillWait") == ["77"]


def test_a_plugstack_is_added_to_the_bridge():
    lines = conf_file("plugstack.conf", files={"plugstack.conf": "optional mine.so\n"})
    assert "libslurmbed.so" in lines[0]
    assert lines[-1] == "optional mine.so"


TOML = """\
version = 1
slurm = 26.05
runtime = "site.lua"

[[nodes]]
count = 2
cpus = 4

[[nodes]]
names = "big[08-09]"
memory = 64000
features = ["fat"]

[[partitions]]
name = "fat"
nodes = "big[08-09]"
conf = { MaxTime = 60 }

[conf]
KillWait = 9

[files]
"topology.conf" = { path = "topology" }
"""


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_says_what_arguments_say(tmp_path, start, newline):
    (tmp_path / "site.lua").write_text("-- site")
    (tmp_path / "topology").write_text("# flat")
    (tmp_path / "slurmbed.toml").write_text(start + TOML, newline=newline)
    assert load({}, tmp_path / "slurmbed.toml") == load(
        {
            "slurm": "26.05",
            "runtime": tmp_path / "site.lua",
            "nodes": [
                {"count": 2, "cpus": 4},
                {"names": "big[08-09]", "memory": 64000, "features": "fat"},
            ],
            "partitions": [{"name": "fat", "nodes": "big[08-09]", "conf": {"MaxTime": "60"}}],
            "conf": {"KillWait": 9},
            "files": {"topology.conf": "# flat"},
        }
    )


def test_arguments_override_a_file_key_by_key(tmp_path):
    file = tmp_path / "slurmbed.toml"
    file.write_text("nodes = 5\n[conf]\nKillWait = 9\nMinJobAge = 11\n")
    lines = conf_file(file=file, nodes=2, conf={"killwait": 3})
    assert (items(lines, "KillWait"), items(lines, "MinJobAge")) == (["3"], ["11"])
    assert any(line.startswith("NodeName=n[1-2] ") for line in lines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"node = 2", "slurmbed.toml: unknown option 'node'; did you mean 'nodes'"),
        (b"nodes = ", "not valid TOML.*"),
        (b"version = 2", "reads version 1"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "slurmbed.toml").write_bytes(content)
    with pytest.raises(SpecError, match=message):
        Cluster(file=tmp_path / "slurmbed.toml")
