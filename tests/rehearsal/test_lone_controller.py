"""The container in which a rehearsal and a replay start a site's daemons."""

import os
import threading

import pytest

from slurmbed.base import parallel
from slurmbed.base.errors import EngineError
from slurmbed.model.site.reader import MAIN, read_site
from slurmbed.model.site.syntax import render
from slurmbed.model.spec.options import make_spec
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.agent import daemons, places
from slurmbed.sites.controller.agent.processes import reply, run
from slurmbed.sites.controller.container import StepFailed, lone_controller


@pytest.fixture(scope="module")
def lone(slurm):
    with lone_controller(make_spec({"slurm": slurm}), None) as controller:
        yield controller


@pytest.mark.parametrize(
    ("script", "accepted", "crashed", "said"),
    [
        ("echo error: odd; echo up; echo error: later; sleep 600", True, "", ["odd"]),
        ("echo fatal: wrong; kill -ABRT $$", False, "", ["wrong"]),
        (
            "echo error: no file, retrying in 1sec; sleep 600",
            False,
            "",
            ["no file, retrying in 1sec"],
        ),
        ("echo error: it crashed; exit 255", False, "", ["it crashed"]),
        ("echo error: odd; kill -SEGV $$", False, "SIGSEGV", ["odd", "sh crashed with SIGSEGV"]),
        ("true", True, "", []),
    ],
)
def test_how_a_start_ends(lone, script, accepted, crashed, said):
    startup = lone.try_start("^up$", "sh", "-c", script)
    assert (startup.accepted, startup.crashed, startup.hung) == (accepted, crashed, False)
    assert [message.text for message in startup.messages] == said


@pytest.mark.slow
def test_a_start_that_never_ends_has_hung(lone):
    startup = lone.try_start("^up$", "sleep", "600")
    assert (startup.accepted, startup.crashed, startup.hung) == (False, "", True)


def test_files_arrive_with_their_content_and_mode(lone):
    for mode in (0o600, 0o644):
        lone.write({"a b/$c": b"\xff\n" * 200_000}, {"a b/$c": mode})
        assert lone.call(run, "stat", "-c%a %s", "/etc/slurm/a b/$c") == f"{mode:o} 400000\n"
    assert lone.call(run, "cat", "/etc/slurm/a b/$c") == "\ufffd\n" * 200_000


def test_a_step_that_fails_says_why_and_the_next_one_runs(lone):
    with pytest.raises(StepFailed, match=r"cat /absent: .*No such file"):
        lone.call(run, "cat", "/absent")
    assert lone.call(run, "echo", "next") == "next\n"


def test_a_controller_that_would_not_end_is_stopped_all_the_same(lone, make_site):
    site = read_site(make_site("ClusterName=c\nSlurmctldHost=head\nNodeName=n1"))
    lone.write(overrides.files(overrides.for_state(site)))
    freeze = ["sh", "-c", f"kill -STOP $(cat {places.STATE}/pid) && echo frozen"]
    assert lone.call(daemons.ask_controller, {"freeze": freeze}) == {"freeze": "frozen\n"}
    assert "is UP" in lone.call(daemons.ask_controller, {"ping": ["scontrol", "ping"]})["ping"]


def test_no_call_gets_the_answer_to_another(slurm):
    heard, refused = threading.Event(), threading.Event()

    def interrupt(_):
        heard.set()
        refused.wait()
        raise KeyboardInterrupt

    with lone_controller(make_spec({"slurm": slurm}), None) as lone:
        lone.on_progress = interrupt
        first = parallel.aside(lambda: lone.call(reply, progress=1))
        assert heard.wait(120)
        with pytest.raises(EngineError, match="has not ended its last step"):
            lone.call(run, "echo", "from another thread")
        refused.set()
        assert isinstance(first.exception(), KeyboardInterrupt)
        with pytest.raises(EngineError, match="has not ended its last step"):
            lone.call(run, "echo", "after Ctrl-C")


def test_an_agent_that_dies_is_not_taken_for_a_dead_engine(slurm):
    with lone_controller(make_spec({"slurm": slurm}), None) as lone:
        # It dies of reading the next request, which is too long for the buffers on the way.
        lone.call(os.close, 0)
        with pytest.raises(EngineError, match=r"agent ended in \S+:run: \w"):
            lone.call(run, "cat", stdin="x" * 20_000_000)


def test_overrides_set_and_remove_keys_and_keep_the_rest_of_a_list(make_site):
    conf = """ClusterName=c
        ControlMachine=head
        AccountingStorageType=accounting_storage/slurmdbd
        AccountingStorageEnforce=limits
        SchedulerParameters=Max_Rpc_Cnt=9,bf_window=60
        TopologyParam=RouteTree
        Prolog=/a
        NodeName=n1 State=CLOUD Port=7
        PartitionName=p Nodes=n1 AllocNodes=login"""
    site = read_site(make_site(conf))
    changed = overrides.for_replay(site, site, {"n1": "127.1.0.1"})
    lines = [" ".join(line.split()) for line in render(changed.confs[MAIN]).decode().splitlines()]
    assert {
        "SlurmctldHost=lone",
        "AccountingStorageEnforce=limits,nojobs",
        "SchedulerParameters=bf_window=60",
        "SlurmctldParameters=conmgr_threads=2",
        "NodeName=n1 NodeAddr=127.1.0.1",
        "PartitionName=p Nodes=n1",
    } <= set(lines)
    assert not changed.setting("controlmachine", "topologyparam", "prolog")
