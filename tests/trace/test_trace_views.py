"""The trace's format, its filters and its views, on records written here."""

import json
from html.parser import HTMLParser
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed import SpecError
from slurmbed.actions.faults.model import Restart
from slurmbed.actions.trace import lanes, page, text
from slurmbed.actions.trace.axis import Axis
from slurmbed.actions.trace.filters import KINDS, Filter
from slurmbed.actions.trace.timeline import Timeline
from slurmbed.live.slurm.records import Record

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
MARKUP = "</td></style><script>alert(1)</script><img src=x onerror=\"'&amp;"


def record(time, kind, host="n1", **members):
    return json.dumps({"v": 1, "time": time, "kind": kind, "host": host, **members}) + "\n"


def call(time, hook, id, result=0, host="n1", program="slurmstepd", pid=1):
    name = f"{host}-{time}"
    who = {"host": host, "program": program, "uid": 0, "pid": pid, "call": name}
    entry = record(time, "enter", **who, runtime="runtime/lua", hook=hook, id=id)
    return entry + ("" if result is None else record(time + 0.25, "return", **who, result=result))


def events(*lines):
    timeline = Timeline()
    timeline.feed("".join(lines).encode())
    return timeline.ordered()


class Parsed(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(document)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_version_1_records_become_events_in_order():
    stored = """\
{"v":1,"time":2.0,"kind":"enter","host":"n1","program":"slurmstepd","uid":0,"pid":9,"call":"a",\
"runtime":"runtime/lua","hook":"setup","id":"7.0","task_id":null,"digest":"0123456789"}
{"v":1,"time":2.1,"kind":"log","host":"n1","level":"error","message":"no room","call":"a"}
{"v":1,"time":2.5,"kind":"return","host":"n1","call":"a","result":-1,"error":"one\\ntwo"}
{"v":1,"time":1.0,"kind":"fault","host":"n2","fault":"kill","message":"n2 is killed"}
"""
    assert text.render(events(stored), 2) == (
        "00:00:01.000  n2  fault     -          n2 is killed\n"
        "00:00:02.000  n1  call      7.0        setup: FAILED with -1 "
        "(runtime/lua 01234567, slurmstepd as uid 0, 500 ms)\n"
        "                                       one\n"
        "                                       two\n"
        "00:00:02.100  n1  log       7.0        error: no room\n"
    )


def test_a_damaged_line_loses_no_other():
    junk = [
        "[1]\n",
        "nonsense\n",
        "[" * 100_000 + "\n",
        record("soon", "log"),
        record(1e999, "log"),
        record(1, "log", v=2),
        record(1, "log", v=0),
        record(1, "log", message=json.loads("[" * 400 + "]" * 400)),
        "\0\xff\r\n",
    ]
    cut_short = '{"v":1,"time":3,"kind":"lo'
    assert [each["time"] for each in events(*junk, cut_short, record(4, "log"))] == [4]


values = st.none() | st.integers() | st.text(max_size=4) | st.lists(st.integers(), max_size=1)
members = "call id hook result error files stale digest fault fault_id pid program duration event"


@seeded
@given(
    st.lists(
        st.tuples(
            st.floats(0, 1e9),
            st.sampled_from([*KINDS, "enter", "return", "ending", "other"]),
            st.dictionaries(st.sampled_from(members.split()), values, max_size=6),
        ),
        max_size=6,
    )
)
def test_whatever_a_job_writes_to_the_trace_can_be_shown(written):
    found = events(*(record(time, kind, **{"call": "a", **more}) for time, kind, more in written))
    assert text.render(found).count("\n") >= len(found)
    ids = [
        value
        for key, value in Parsed(page.render("c", "24.11", [], found, [])).attributes
        if key == "id"
    ]
    assert sum(each.startswith("e") for each in ids) == len(found)
    assert len(Filter(job=1).select(found)) <= len(found)


@pytest.mark.parametrize(
    ("job", "ids"),
    [
        (1, [None, "1", "1.0"]),
        ("1.0", ["1.0"]),
        (12, ["12_1.batch", "12_10.batch"]),
        ("12_1,13+1", ["12_1.batch", "13+1.0"]),
    ],
)
def test_a_job_filter_takes_in_its_parts_and_its_clients_first_hooks(job, ids):
    found = events(
        call(1, "apply_job_desc", None, program="srun"),
        call(2, "apply_job_desc", None, program="srun", pid=2),
        call(3, "apply_step_req", "1", program="srun"),
        *(
            call(time, "setup", id)
            for time, id in enumerate(["1.0", "12_1.batch", "12_10.batch", "13+1.0", "120.0"], 4)
        ),
    )
    assert [event["id"] for event in Filter(job).select(found)] == ids


def test_upgrades_can_be_chosen():
    found = events(call(1, "setup", "1.0"), record(2, "upgrade", message="n1 moves"))
    assert [each["message"] for each in Filter(kind="upgrade").select(found)] == ["n1 moves"]


def test_a_wrong_filter_is_refused():
    with pytest.raises(SpecError, match="did you mean 'call'"):
        Filter(kind="calls")
    with pytest.raises(SpecError, match="'train' is not the id of a job"):
        Filter(job="train")


def test_text_cannot_steer_a_terminal():
    shown = text.render(events(record(1, "log", level="info", message="\x1b[2Jé\r\udcff")))
    assert shown.endswith("info: \\x1b[2Jé\\r\\udcff\n")


def test_text_cannot_become_markup():
    found = events(
        call(1, "setup", "1.0", host=MARKUP),
        record(2, "log", level="error", message=MARKUP + "\udcff"),
        record(3, "fault", fault=MARKUP, message=MARKUP),
    )
    jobs = [Record(1, None, None, MARKUP, MARKUP, "RUNNING", nodes="n1", start_time=1)]
    document = page.render(MARKUP, "24.11", ["n1"], found, jobs)
    parsed = Parsed(document.encode().decode())
    assert not parsed.tags & {"script", "img", "link", "iframe"}
    assert not [key for key, _ in parsed.attributes if key == "src" or key.startswith("on")]
    assert all(value.startswith("#") for key, value in parsed.attributes if key == "href")
    assert f"1.0 {MARKUP}" in parsed.texts and f"error: {MARKUP}\\udcff" in parsed.texts


def test_lanes_show_how_each_step_and_fault_ended():
    found = events(
        call(1, "setup", "1.0"),
        call(2, "setup", "2.0"),
        call(3, "cleanup", "1.0"),
        call(4, "setup", "3.0", result=-1),
        record(5, "fault", fault="kill", fault_id="k"),
        record(6, "heal", fault="kill", fault_id="k"),
        call(7, "setup", "2.0"),
        record(9, "fault", fault="cut-off", fault_id="c", host="n2"),
    )
    jobs = [
        Record(4, None, None, "plain", "user1", "TIMEOUT", nodes="n2", start_time=2, end_time=10),
        Record(5, None, None, "later", "user1", "PENDING", start_time=50, end_time=60),
        Record(6, None, None, "on", "user1", "RUNNING", nodes="n[2-3]", start_time=3, end_time=99),
    ]
    arranged = lanes.arrange(found, ["n1", "n2"], jobs)
    assert [
        (host, bar.label.strip(), bar.start, bar.end, bar.fate, bar.row)
        for host, lane in arranged.items()
        for bar in lane.bars
    ] == [
        ("n1", "1.0", 1, 3.25, "done", 0),
        ("n1", "2.0", 2, 5, "lost", 1),
        ("n1", "3.0", 4, 4.25, "failed", 0),
        ("n1", "2.0", 7, 10, "running", 0),
        ("n2", "4 plain", 2, 10, "failed", 0),
        ("n2", "6 on", 3, 10, "running", 1),
    ]
    assert [span.end for lane in arranged.values() for span in lane.faults] == [6, 10]


def test_only_the_kinds_of_fault_that_have_no_heal_end_at_once():
    assert get_args(Restart.model_fields["kind"].annotation) == lanes.BRIEF_FAULTS
    found = events(
        record(1, "fault", fault="reboot", fault_id="a", message="n1 is paused"),
        record(2, "fault", fault="restart-daemon", fault_id="b"),
        record(3, "fault", fault="restart-loop", fault_id="c", message="restarts"),
        record(9, "log"),
    )
    assert [span.end for span in lanes.arrange(found, [], [])["n1"].faults] == [1, 2, 9]


def test_the_axis_shortens_a_lull_and_nothing_else():
    axis = Axis([0, 0.1, 0.3, 3600.3, 3600.4])
    first, second, lull, last = (
        axis.place(end) - axis.place(start)
        for start, end in [(0, 0.1), (0.1, 0.3), (0.3, 3600.3), (3600.3, 3600.4)]
    )
    assert (second, lull, last) == pytest.approx((2 * first, 2 * first, first))
    assert axis.lulls == [(0.3, 3600.3)]
    assert axis.time(axis.place(1800)) == pytest.approx(1800)
