"""The container in which a rehearsal and a replay start a site's daemons."""

import pytest

from slurmbed.model.spec.options import make_spec
from slurmbed.sites.controller.agent.processes import run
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
