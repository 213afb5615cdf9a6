"""Which parts of a comparison run at once, and what a failure of one does to the others."""

import threading

import pytest

from slurmbed.sites.rehearse import run
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.requests.exchange import RequestResults


@pytest.fixture
def compare(monkeypatch):
    """Compare two sides whose steps only call `step` with their name."""

    def compare(step, every_node=False, closed=lambda name: None):
        class Run:
            def __init__(self, name):
                self.name, self.every_node = name, every_node

            def boot(self):
                step(f"{self.name} boots")
                return self.name

            def finish(self):
                step(f"{self.name} finishes")
                return Rehearsal(self.name, "24.11")

            def close(self):
                closed(self.name)

        def send_requests(new, old, expected):
            step("requests")
            return RequestResults()

        monkeypatch.setattr(run, "send_requests", send_requests)
        return run._side_by_side(Run("new"), Run("old"), None, None)  # noqa: SLF001

    return compare


def test_the_boots_overlap_and_so_do_the_jobs_and_the_requests(compare):
    boots, rest = threading.Barrier(2), threading.Barrier(3)
    report = compare(lambda name: (boots if name.endswith("boots") else rest).wait(60))
    assert (report.site, report.against) == ("new", "old")


def test_at_full_size_the_old_side_ends_before_the_new_one_boots(compare):
    steps = []
    compare(steps.append, every_node=True)
    assert steps[:3] == ["old boots", "old finishes", "new boots"]


@pytest.mark.parametrize(
    ("failing", "skipped"),
    [
        ("old boots", {"old finishes", "requests"}),
        ("new boots", {"new finishes", "requests"}),
        ("old finishes", set()),
        ("new finishes", set()),
        ("requests", set()),
    ],
)
def test_a_failure_is_raised_once_both_models_are_gone(compare, failing, skipped):
    steps, closed, old_is_gone = set(), set(), threading.Event()

    def step(name):
        steps.add(name)
        if name == "new boots":
            assert old_is_gone.wait(60)
        if name == failing:
            raise RuntimeError(name)

    def close(name):
        closed.add(name)
        old_is_gone.set()

    with pytest.raises(RuntimeError, match=failing):
        compare(step, closed=close)
    assert steps == {"old boots", "new boots", "old finishes", "new finishes", "requests"} - skipped
    assert closed == {"old", "new"}


@pytest.mark.parametrize("interrupted", ["new boots", "new finishes"])
def test_after_ctrl_c_an_old_side_that_still_boots_is_only_removed(compare, interrupted):
    steps, raised = set(), threading.Event()
    gone = {"old": threading.Event(), "new": threading.Event()}

    def step(name):
        steps.add(name)
        if name == "old boots":
            raised.wait(60)
        if name == interrupted:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(step, closed=lambda name: gone[name].set())
    assert gone["new"].is_set() and not gone["old"].is_set()
    raised.set()
    assert gone["old"].wait(60)
    assert steps == {"old boots", "new boots", interrupted}
