"""A time limit that an operator raised is told from one that a job asked for."""

import math

import pytest
from exports import read, row
from made_up import T, job

from slurmbed.model.site.dumps import Association, Dump
from slurmbed.model.site.exported import Exports
from slurmbed.sites.replay.rules.time_limits import as_submitted, longest_at
from slurmbed.sites.workload.records import Submission

PARTITIONS = {
    "open": {"MaxTime": "UNLIMITED", "QoS": "N/A"},
    "day": {"MaxTime": "1-00:00:00"},
    "debug": {"QoS": "debug"},
}
QOS = {
    "debug": {"maxwall": "00:30:00"},
    "week": {"maxwall": "7-00:00:00"},
    "long": {"maxwall": "7-00:00:00", "flags": "OverPartQOS,PartitionTimeLimit"},
}
DUMP = Dump(
    (
        Association("dept", "", {"maxwalldurationperjob": "600"}, 1),
        Association("lab", "bob", {"maxwalldurationperjob": "60"}, 2),
    ),
    {"lab": "dept"},
)


@pytest.mark.parametrize(
    ("names", "minutes"),
    [
        ("open normal other ann", math.inf),
        ("open normal lab ann", 600),
        ("open normal lab bob", 60),
        ("open week lab bob", 7 * 1440),
        ("day week lab bob", 1440),
        ("day long lab bob", 7 * 1440),
        ("debug week lab bob", 30),
        ("debug long lab bob", 7 * 1440),
    ],
)
def test_the_longest_limit_follows_slurms_order(names, minutes):
    assert longest_at(PARTITIONS, Exports(DUMP, QOS, (), ()))(*names.split()) == minutes


@pytest.mark.parametrize(
    ("recorded", "fields", "asked", "raised"),
    [
        ("90", {}, "60", "90"),
        ("UNLIMITED", {}, "60", "UNLIMITED"),
        ("60", {}, "60", ""),
        ("50", {"typed_limit": 20}, "20", "50"),
        # It was admitted, so the site's limit has been lowered since.
        ("90", {"typed_limit": 90}, "90", ""),
        ("90", {"start": None, "withdrawn": T}, "90", ""),
    ],
)
def test_a_job_that_ran_asks_for_its_first_limit(recorded, fields, asked, raised):
    submission = Submission(((f"--time={recorded}",),), (job(1, **fields),))
    found = as_submitted(submission, lambda *names: 60)
    assert (found.components, found.raised) == (((f"--time={asked}",),), raised)


def test_the_command_line_tells_the_first_limit(tmp_path):
    rows = [row(1, 0, 0, 10, line="-t 1:00:00"), row(2, 0, 0, 10)]
    assert [one.typed_limit for one in read(tmp_path, rows).jobs] == [60, 0]
