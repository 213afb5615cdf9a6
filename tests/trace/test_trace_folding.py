"""The page of a long trace, or of many hosts, on records written here."""

import re
from xml.etree import ElementTree

import hostlist
import pytest

from slurmbed.actions.trace import page, rows
from slurmbed.actions.trace.timeline import CALL_FIELDS
from slurmbed.live.slurm.records import Record

HOOKS = ("setup", "task_init", "run", "cleanup")


def names(count):
    return [f"n{number}" for number in range(1, count + 1)]


def steps(hosts, count, fails=lambda job, host: False, error=None):
    """One step after another, each on all hosts."""
    for job in range(1, count + 1):
        for place, hook in enumerate(HOOKS):
            for host in hosts:
                failed = hook == "run" and fails(job, host)
                yield dict.fromkeys(CALL_FIELDS) | {
                    **{"kind": "call", "time": job / 5 + place / 50, "duration": 0.01},
                    **{"host": host, "program": "slurmstepd", "uid": 0, "runtime": "runtime/lua"},
                    **{"hook": hook, "id": f"{job}.0", "result": 13 * failed},
                    "error": (error or f"no room for {job}") if failed else None,
                }


class Page:
    def __init__(self, hosts, events, jobs=()):
        self.text = page.render("c", "24.11", hosts, sorted(events, key=lambda e: e["time"]), jobs)
        body = re.search(r"(?s)<body.*</body>", self.text)[0]
        # HTML allows two things that XML does not: an open <input>, and a bare attribute.
        body = body.replace(" checked>", ">")
        self.body = ElementTree.fromstring(re.sub(r"(<input[^>]*)>", r"\1/>", body))
        self.notice = self.body.findtext("p[@class='folded']")
        lanes = self.body.findall(".//div[@class='lane']")
        self.lanes = {lane[0].text: lane[1] for lane in lanes}
        lines = self.body.findall(".//tbody[@id]")
        self.rows = {line.get("id"): [cell.text or "" for cell in line[0]] for line in lines}
        assert {link.get("href")[1:] for link in self.body.iter("a")} <= self.rows.keys()

    def said(self, lane, classes):
        """Return the rows that the lane's marks of these classes lead to."""
        marks = self.lanes[lane].findall(f"a[@class='{classes}']")
        return [self.rows[mark.get("href")[1:]] for mark in marks]


def test_a_short_trace_is_not_folded():
    shown = Page(names(40), steps(names(40), 12))
    assert (shown.notice, [*shown.lanes], len(shown.rows)) == (None, names(40), 40 * 12 * 4)


def test_a_thousand_hosts_share_lanes_and_those_with_trouble_keep_their_own():
    hosts = ["controller", "submit", *names(1000)]
    kill = {"kind": "fault", "time": 0.61, "host": "n40", "fault": "kill", "message": "killed"}
    shown = Page(hosts, [*steps(hosts[2:], 2, lambda *at: at == (2, "n777")), kill])
    assert [*shown.lanes][:4] == ["controller", "submit", "n40", "n777"]
    assert sorted(hostlist.expand_hostlist(",".join(shown.lanes))) == sorted(hosts)
    assert shown.notice.startswith("Folded: 1,002 hosts share 12 lanes; 8,001 events share 6 rows")
    [failure] = shown.said("n777", "hook failed")
    assert failure[1:4] == ["n777", "call", "2.0"] and "no room for 2" in failure[4]
    assert [row[4] for row in shown.said("n40", "fault")] == ["killed"]
    assert shown.said("n777", "hook setup")[0][1] == "n[1-1000]"
    assert "run: 1,999 successful calls" in shown.said("n777", "hook run")[0][4]
    assert len(shown.text) < 100_000


def test_a_crowded_lane_counts_every_step_and_keeps_its_failure_apart():
    shown = Page(["n1"], steps(["n1"], 2000, lambda job, _: job == 1234))
    labels = [each.text for each in shown.lanes["n1"] if each.get("class").startswith("label")]
    assert labels.pop() == "1234.0: run failed"
    assert sum(int(label.removesuffix(" steps")) for label in labels) == 1999
    assert len(shown.text) < 100_000


def test_one_failure_on_many_hosts_is_one_row():
    shown = Page(names(600), steps(names(600), 1, lambda _, host: host != "n1", error="</td>&"))
    [row] = [row for row in shown.rows.values() if "FAILED" in row[4]]
    assert row[1] == "n[2-600]" and row[4].startswith("599 times") and "</td>&" in row[4]


def test_failures_that_all_differ_are_counted_after_the_first_hundreds():
    shown = Page(["n1"], steps(["n1"], 3000, lambda *_: True))
    *own, rest = [row for row in shown.rows.values() if "FAILED" in row[4]]
    assert [row[3] for row in own] == [f"{job}.0" for job in range(1, 501)]
    assert rest[3] == "2,500 ids" and rest[4].startswith("2,500 events until")
    assert len(shown.text) < 300_000


def test_of_many_jobs_those_that_failed_are_listed():
    states = ["COMPLETED"] * 600 + ["FAILED"]
    jobs = [Record(n, None, None, "x", "user1", state) for n, state in enumerate(states)]
    table = [[cell.text for cell in line] for line in Page([], [], jobs).body.iter("tr")]
    assert [line[:4] for line in table[1:]] == [
        [None, "600 jobs", None, "COMPLETED"],
        ["600", "x", "user1", "FAILED"],
    ]


@pytest.mark.parametrize("odd", ["a[1", "a,b]", ""])
def test_a_name_that_is_no_hosts_is_shown_as_it_is(odd):
    assert rows.name_hosts(["n2", odd, "n1"]) == f"n[1-2],{odd}".rstrip(",")
