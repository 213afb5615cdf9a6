"""The figures of schedules that are small enough to work out by hand."""

import json
import random
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from made_up import REFUSED, STARVED, T, group, job, ran, report, side, workload

from slurmbed import SpecError
from slurmbed.sites.replay.gates import parse_gate
from slurmbed.sites.replay.records import Outcome, Run
from slurmbed.sites.replay.report import make_report
from slurmbed.sites.replay.report.noise import noise_bound
from slurmbed.sites.workload.records import EarlierRun


def test_waits_and_slowdowns():
    jobs = [job(n, start=T + 7) for n in range(1, 41)]
    replay = report(jobs, [10 * n for n in range(1, 41)])
    figures = replay.overall.new
    assert [figures[f"wait.{n}"] for n in ("median", "p95", "max", "mean")] == [205, 380, 400, 205]
    assert (figures["slowdown.p95"], figures["slowdown.max"]) == (4.8, 5)
    assert replay.overall.recorded["wait.max"] == 7
    assert re.search(r"Wait, 95th percentile +7s +6m20s\n", str(replay))


def test_a_wait_begins_when_the_job_is_eligible_and_a_short_job_counts_as_ten_seconds():
    jobs = [job(1, eligible=T + 500, start=T + 520, duration=1), job(2, duration=0)]
    first, second = report(jobs, [99, 0]).jobs
    assert (first.wait, first.recorded_wait, first.slowdown, second.slowdown) == (99, 20, 10, 1)


def test_each_run_has_its_own_wait():
    runs = (Run(T + 10, T + 50, 1, eligible=T), Run(T + 200, T + 300, 1, eligible=T + 170))
    jobs = [job(1, eligible=T + 80, start=T + 90, earlier=(EarlierRun(T, T + 5, T + 65),)), job(2)]
    replay = report(jobs, [Outcome("completed", runs), Outcome("never started", runs[:1])])
    first, second = replay.jobs
    assert (first.wait, first.slowdown, first.runs, first.recorded_wait) == (40, 1.8, 2, 15)
    assert (second.wait, second.start) == (260, None)
    assert (replay.overall.new["preempted"], replay.overall.new["never_started"]) == (1, 1)


def test_utilisation_has_one_window_for_all_sides():
    jobs = [job(1, cpus=8, duration=500), job(2, cpus=2, partition="gpu"), job(3, at=1000)]
    replay = report(jobs, [750, 0, 5000], [0, 0, 0])
    assert replay.window == (T, T + 1000)
    assert (replay.overall.old["utilisation"], replay.overall.new["utilisation"]) == (0.42, 0.22)
    assert group(replay, "partition", "cpu").new["utilisation"] == 0.25
    assert group(replay, "partition", "gpu").new["utilisation"] == 0.1
    assert group(replay, "size", "2-8").new["utilisation"] == 0.22
    line = replay.timeline
    step = (line.end - line.start) / len(line.busy_cpus["new"])
    assert sum(line.busy_cpus["new"]) * step == pytest.approx(2200, abs=1)
    assert sum(line.waiting_jobs["new"]) * step == pytest.approx(750, abs=1)


def test_a_suspended_job_holds_no_cpu():
    outcome = Outcome("completed", (Run(T, T + 200, 10, suspended=100),))
    replay = report([job(1), job(2, at=200)], [outcome, 0])
    assert (replay.overall.new["utilisation"], replay.jobs[0].slowdown) == (0.5, 2)


def test_a_job_that_moves_keeps_its_group_but_uses_the_other_partitions_cpus():
    jobs = [job(1, account="Lab", qos="")]
    moved = replace(ran(jobs[0], 0), partition="gpu", account="lab", qos="high")
    replay = report(jobs, [moved])
    cpu, gpu = (group(replay, "partition", name) for name in ("cpu", "gpu"))
    assert (cpu.jobs, cpu.new["utilisation"], gpu.jobs, gpu.new["utilisation"]) == (1, 0, 0, 0.5)
    assert [(e.name, e.jobs) for e in replay.groups if e.by in ("qos", "account")] == [
        ("high", 1),
        ("lab", 1),
    ]
    assert "1 job ran in another partition" in str(replay)


def test_refusing_the_jobs_that_wait_longest_is_no_gain():
    jobs = [job(n) for n in range(4)]
    gates = ["wait.p95 > 1h", "change.wait.mean > 0", "change.slowdown.max > 10%"]
    replay = report(jobs, [10, 10, REFUSED, STARVED], [10, 10, 9000, 9000], gates=gates)
    assert (replay.overall.compared, replay.overall.change("wait.p95")) == (3, 100)
    assert [each.passed for each in replay.gates] == [False] * 3
    for text in (str(replay), replay.to_html()):
        assert "The new side refuses 1 job and strands 1 job." in text
        assert "Invalid qos specification" in text
        assert "PartitionNodeLimit" in text


def test_ending_jobs_early_is_warned_of():
    jobs = [job(1)]
    replay = report(jobs, [replace(ran(jobs[0], 0), fate="timed out")], [0])
    assert "WARNING: Preemption, a time limit or an outage ended 1 job on the new side" in str(
        replay
    )


def test_a_replay_in_which_nothing_started_has_no_waits():
    replay = report([job(1, start=None, partition="")], [REFUSED], [REFUSED], [[REFUSED]] * 2)
    assert (replay.overall.new["wait.median"], replay.overall.recorded) == (None, None)
    assert str(replay).endswith("0 of 1 job started on both sides. The default rule FAILED.")
    assert "0 of 1 job started" in replay.to_html()
    assert json.loads(json.dumps(replay.to_json(), allow_nan=False))["jobs"][0]["wait"] is None


def test_who_waits_longer_by_more_than_noise():
    jobs = [job(n, user=user) for n, user in enumerate(["up", "down", "timer", "erratic"])]
    old, new = [0, 900, 0, 1000], [600, 0, 30, 1600]
    replay = report(jobs, new, old, [[0, 900, 0, 900], [0, 900, 0, 1100]])
    users = {each.name: each for each in replay.groups if each.by == "user"}
    assert {name for name, each in users.items() if each.is_noise("wait.mean")} == {
        "timer",
        "erratic",
    }
    assert users["erratic"].noise["wait.mean"] == pytest.approx(608, abs=1)
    assert users["timer"].noise["slowdown.mean"] == pytest.approx(1.39, abs=0.01)
    longer, _, less = str(replay).partition("Who waits longer")[2].partition("Who waits less")
    assert (re.findall(r"user (\w+)", longer), re.findall(r"user (\w+)", less)) == (
        ["up"],
        ["down"],
    )


def test_chance_that_moves_a_job_is_expected_of_others_in_its_partition():
    places = {"moved": "cpu", "beside": "cpu", "apart": "gpu"}
    jobs = [job(user, user=user, partition=partition) for user, partition in places.items()]
    replay = report(jobs, [0, 300, 300], [0, 0, 0], [[600, 0, 0], [0, 0, 0]])
    assert [group(replay, "user", user).is_noise("wait.max") for user in places] == [
        True,
        True,
        False,
    ]


def test_slower_timers_do_not_excuse_themselves():
    jobs = [job(1)]
    old = side(jobs, [0])
    replay = make_report(workload(jobs), side(jobs, [300], interval=600), old, [old, old])
    assert replay.overall.is_noise("wait.max") is False


def test_without_controls_nothing_is_called_noise():
    replay = report([job(1)], [1], [0])
    assert replay.overall.is_noise("wait.max") is None
    assert "Noise was not measured" in str(replay)


def test_under_one_chance_difference_in_twenty_passes_the_bound():
    draw = random.Random(1).gauss
    trials = [[draw() for _ in range(4)] for _ in range(10_000)]
    beyond = sum(abs(new - olds[0]) > noise_bound(olds, 0) for new, *olds in trials)
    assert 250 < beyond < 500


GATED = [job(1, cpus=8, account="a.b"), job(2, partition="gpu"), job(3), job(4, at=200)]


@pytest.mark.parametrize(
    ("gate", "passed", "detail"),
    [
        ("wait.median > 1m", True, "it is 1m00s"),
        ("wait.median>=1m", False, "it is 1m00s"),
        ("wait.max > 9d", False, "it is endless (1 job cannot start"),
        ("partition.gpu.wait.max > 1m19s", False, "it is 1m20s"),
        ("Account.A.B.Wait.p95 > 0.5h", True, "it is 0s"),
        ("size.2-8.slowdown.mean > 1", True, "it is 1.00"),
        ("utilization < 70%", False, "it is 50.0%"),
        ("utilisation < 50 %", True, "it is 50.0%"),
        ("refused > 0", False, "it is 1"),
        ("refused > 25%", True, "25.0% of the jobs"),
        ("never_started > 0", True, "it is 0"),
        ("change.refused > 0", True, "from 1 to 1"),
        ("change.wait.max > 59%", False, "from 50s to 1m20s (+30s), +60.0%, within the noise"),
        ("change.wait.max > 30s", True, "+30s"),
        ("change.wait.median > 1000%", False, "from 0s to 40s"),
        ("change.account.a.b.wait.max > 10%", True, "from 0s to 0s"),
        ("change.utilisation < -1%", True, "from 50.0% to 50.0%"),
        ("partition.gpus.refused > 0", False, "did you mean 'gpu'"),
        ("change.user.bob.wait.max > 1h", False, "unknown user 'bob'"),
    ],
)
def test_a_gate(gate, passed, detail):
    old = [0, 50, 0, REFUSED]
    replay = report(GATED, [0, 80, 40, REFUSED], old, [old, old], ["refused > 1", gate])
    assert (replay.passed, replay.gates[0].passed) == (passed, True)
    assert detail in replay.gates[1].detail
    assert str(replay).endswith("2 gates passed." if passed else "1 of 2 gates FAILED.")


def test_a_gate_on_a_figure_that_is_not_there_fails():
    gates = ["partition.gone.utilisation > 99%", "change.wait.p95 > 1h"]
    replay = report([job(1, partition="gone")], [REFUSED], [REFUSED], gates=gates)
    assert [(each.passed, each.detail.partition(", as ")[2]) for each in replay.gates] == [
        (False, "a side has no such partition"),
        (False, "no job has a wait"),
    ]


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("wait.p95", "needs its quotes"),
        ("wait.p95 == 2h", "one of > >= < <="),
        ("wait > 2h", "choose from wait.median, wait.p95"),
        ("change > 2h", "needs an old side"),
        ("wait.p95 > 120", "a time in s, m, h or d"),
        ("wait.p95 > 10%", "a time in s, m, h or d"),
        ("wait.p95 > -1h", "only a change can be negative"),
        ("utilisation < 0.7", "a percentage"),
        ("refused > nan", "a number or a percentage"),
        ("slowdown.p95 > 2h", "a number"),
        ("partiton.gpu.refused > 0", "did you mean 'partition'"),
        ("qos.refused > 0", "qos.NAME.refused"),
        ("size.3.refused > 0", "1, 2-8, 9-64"),
    ],
)
def test_a_bad_gate_is_refused_with_the_cause(gate, cause):
    with pytest.raises(SpecError, match=re.escape(cause)):
        parse_gate(gate, against=False)


def test_the_json():
    jobs = [job("7_1"), job("7_2")]
    source = workload(jobs, left_out={"still pending": 3}, notes=("of the file",))
    new, old = (
        side(jobs, [500, REFUSED], notes=("both", "one")),
        side(jobs, [5, 6], notes=("both",)),
    )
    data = make_report(source, new, old, [old, old]).to_json()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert (data["version"], data["passed"], data["left_out"]) == (1, False, {"still pending": 3})
    waits = [(each["id"], each["wait"], each["old"]["wait"]) for each in data["jobs"]]
    assert waits == [("7_1", 500, 5), ("7_2", None, 6)]
    result = "fate reason wait slowdown start end runs partition qos account"
    first = data["jobs"][0]
    assert " ".join(first) == f"id name user cpus submit eligible recorded_wait {result} old"
    assert (" ".join(first["old"]), first["runs"]) == (result, 1)
    overall = data["overall"]
    assert (overall["change"]["wait.max"], overall["is_noise"]["wait.max"]) == (495, False)
    assert data["not_started"][0]["examples"] == ["7_2"]
    assert data["notes"] == ["of the file", "both", "New side: one"]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text():
    text = "<script>\x1b</svg><img>"
    jobs = [job(n, name=text, user=text, account=text, partition=text) for n in (1, text)]
    new = side(jobs, [900, Outcome("refused", reason=text)], path=text, notes=(text,))
    replay = make_report(workload(jobs), new, side(jobs, [0, 0]))
    page = Parsed(replay.to_html())
    assert not {"script", "img", "link"} & set(page.tags)
    assert page.tags.count("svg") == 4
    assert r"user <script>\x1b</svg><img>" in page.text
    assert "\x1b" not in str(replay) + page.text


def test_the_page_and_the_text_do_not_grow_with_the_jobs():
    def sizes(count):
        jobs = [job(n, at=n, user=f"u{n}", account=f"a{n}", qos=f"q{n}") for n in range(count)]
        new = [Outcome("refused", reason=f"r{n}") if n % 2 else 900 for n in range(count)]
        replay = report(jobs, new, [0] * count)
        return len(replay.to_html()), len(str(replay))

    assert sizes(1000) == pytest.approx(sizes(100), rel=0.1)
