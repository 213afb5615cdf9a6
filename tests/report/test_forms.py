"""A rehearsal's report in each form."""

import json
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from slurmbed import Rehearsal
from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate

DIFF = "--- a\n+++ b\n@@ -1 +1 @@\n-x = 1\n+x = 2"
REPORT = Rehearsal(
    "new",
    "24.11",
    findings=(
        Finding("error", "slurm.conf", 4, "it is gone\nfor good", "Remove it.", "dies"),
        Finding("warning", "prolog.sh", None, "it is slow"),
    ),
    adapted=(Change("slurm.conf", 3, "SlurmUser is slurm", "who runs it"),),
    checks=(
        Check("start", "passed"),
        Check("array", "skipped", "there are none"),
        Check("partition p", "failed", "job 1 failed:\nno input"),
    ),
    against="old",
    resolved=(Finding("error", "gres.conf", 1, "no such file", "Add it."),),
    build="24.11.5",
    changes=(
        Difference("partition", "p", "MaxTime", "2", "1", "slurm.conf", 13),
        Difference("script", "a.lua", "", "a", "b", "a.lua", None, DIFF),
    ),
    behaviour=tuple(
        Behaviour("now held", "ann", f"sbatch --partition=p{n}", Fate("accepted"), Fate("held"))
        for n in range(6)
    ),
    requests=1200,
    unrehearsed=("array: there are none",),
)


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_text_leads_with_the_verdict_and_its_causes_and_ends_in_the_counts():
    assert str(REPORT) == (
        """\
new is NOT ready for Slurm 24.11: 1 error, 1 failed check.
  Slurm 24.11.5, compared with old

Errors:
  slurm.conf:4: error (Slurm dies): it is gone
      for good
      fix: Remove it.

Failed checks:
  partition p: job 1 failed:
      no input

Changes:
  partition p MaxTime: 2 -> 1  (slurm.conf:13)
  script a.lua: changed
      @@ -1 +1 @@
      -x = 1
      +x = 2

Requests with another fate:
  now held:
      ann$ sbatch --partition=p0
      ann$ sbatch --partition=p1
      ann$ sbatch --partition=p2
      ann$ sbatch --partition=p3
      and 2 more, as in p4, p5

New warnings:
  prolog.sh: warning: it is slow

No longer found (lines of old):
  gres.conf:1: no such file

Checks that are new or have another outcome:
  passed  start
  skipped array  there are none

Folded away, and listed by --html and --json:
  Changed for the model: 1
  Unrehearsed: 1

new is NOT ready for Slurm 24.11: 1 new error, 1 failed check, 1 new warning, 0 findings as in \
old, 2 changes, 6 of 1,200 requests with another fate, 1 unrehearsed."""
    )


def test_what_is_folded_is_a_count_in_the_text_closed_on_the_page_and_whole_in_the_json():
    report = replace(
        REPORT,
        findings=(
            Finding("warning", "a.lua", 3, "no request reached it", untried=True),
            Finding("warning", "unread.txt", None, "the queue is missing", untried=True),
        ),
        changes=(Difference("setting", "", "Flag", "No", "no", cosmetic=True),),
        behaviour=(),
    )
    text, page, data = str(report), report.to_html(), json.dumps(report.to_json())
    assert "formatting: 1\n  Lua that no request reached: 1\n  Changed for the model: 1" in text
    assert "1 new warning," in text and "queue is missing" in text and "0 changes" in text
    for folded in ("Flag", "no request reached it", "SlurmUser is slurm"):
        assert folded not in text and folded in data
        assert page.index('<details class="aside">') < page.index(folded)


def test_the_page_has_the_sections_of_the_text_and_every_row():
    page = Parsed(REPORT.to_html())
    titles = [block.partition(":\n")[0] for block in str(REPORT).split("\n\n")[1:-2]]
    assert [text for text in page.texts if text in titles] == titles
    assert {"sbatch --partition=p5", "+x = 2", "Add it."} <= set(page.texts)
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    assert ("meta", {"http-equiv": "Content-Security-Policy", "content": policy}) in page.tags


def test_the_junit_cases():
    suite = ElementTree.fromstring(REPORT.to_junit()).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["9", "3", "1"]
    assert [row.attrib for row in suite.iter("property")] == [{"name": "build", "value": "24.11.5"}]
    cases = [
        (case.get("classname"), case.get("name"), *(child.tag for child in case))
        for case in suite.iter("testcase")
    ]
    assert cases == [
        ("findings", "slurm.conf:4: it is gone\nfor good", "failure"),
        ("checks", "partition p", "failure"),
        ("changes", "partition p MaxTime", "system-out"),
        ("changes", "script a.lua", "system-out"),
        ("behaviour", "now held", "system-out"),
        ("findings", "prolog.sh: it is slow", "system-out"),
        ("checks", "start"),
        ("checks", "array", "skipped"),
        ("verdict", "ready", "failure"),
    ]
    failure = suite.find("testcase[@file='slurm.conf'][@line='4']/failure")
    assert failure.get("message") == "it is gone"
    assert failure.text == "it is gone\nfor good\nRemove it."


def test_the_json_has_the_keys_of_version_1_and_no_others():
    data = REPORT.to_json()
    assert json.loads(json.dumps(data)) == data
    assert " ".join(data) == (
        "version site slurm ready verdict causes accepted stale findings adapted checks nodes "
        "site_nodes against resolved unchanged build upgraded_from changes behaviour requests "
        "unrehearsed conversion stranded captured_jobs"
    )
    lists = ("causes", "findings", "adapted", "checks", "changes", "behaviour")
    assert [" ".join(data[key][0]) for key in lists] == [
        "kind subject file line message fix inherited acceptable reason",
        "severity file line message fix effect",
        "file line message unrehearsed inherent",
        "name outcome detail",
        "kind name key old new file line diff cosmetic",
        "summary user request old new rewritten",
    ]
    assert data["behaviour"][0]["new"] == {
        "outcome": "held",
        "reason": "",
        "message": "",
        "job": {},
    }


@pytest.mark.parametrize("form", ["text", "page", "junit"])
def test_users_text_stays_text(form):
    odd = "</td><script>\"'&amp;{{ 1 }}\x1b[2J\0\udcff\ufffe"
    report = replace(
        REPORT,
        site=odd,
        build=odd,
        against=odd,
        findings=(Finding("error", odd, 1, odd, odd),),
        adapted=(Change(odd, 1, odd),),
        checks=(Check(odd, "failed", odd),),
        changes=(Difference("script", odd, "", odd, odd, odd, 1, f"\n\n{odd}"),),
        behaviour=(Behaviour(odd, odd, odd, Fate("accepted"), Fate("held")),),
    )
    if form == "page":
        shown = "".join(Parsed(report.to_html().encode().decode()).texts)
    elif form == "junit":
        cases = ElementTree.fromstring(report.to_junit()).iter()
        shown = "".join(text for case in cases for text in (case.text or "", *case.attrib.values()))
    else:
        shown = str(report)
    spelt = r"""</td><script>"'&amp;{{ 1 }}\x1b[2J\x00\udcff\ufffe"""
    assert shown.count(spelt) == shown.count("{{ 1 }}") > 10


def test_the_libraries_load_only_for_a_page_or_xml():
    program = """
import sys, slurmbed, slurmbed.cli
slurmbed.Cluster, slurmbed.Replay, str(slurmbed.Rehearsal("site", "24.11"))
print(sorted({"jinja2", "junitparser"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
