"""Counts and lengths of time."""

import pytest

from slurmbed.report.units import counted, duration, read_duration


def test_a_count():
    assert [counted(number, "job") for number in (0, 1, 1200)] == ["0 jobs", "1 job", "1,200 jobs"]


@pytest.mark.parametrize(
    ("seconds", "rounded", "precise"),
    [
        (0.02, "0s", "20.0 ms"),
        (0.7, "1s", "700 ms"),
        (12.34, "12s", "12.3 s"),
        (59.99, "1m00s", "1m00s"),
        (3700, "1h02m", "1h02m"),
        (86399, "1d00h", "1d00h"),
    ],
)
def test_a_duration(seconds, rounded, precise):
    assert (duration(seconds), duration(seconds, precise=True)) == (rounded, precise)


def test_a_duration_is_read():
    texts = ["1h30m", "-0.5d", "+10m", "600"]
    assert [*map(read_duration, texts)] == [5400, -43200, 600, 600]


@pytest.mark.parametrize("text", ["", "h", "1h30", "--1h", "1w", "nan", "1e3", "9" * 13])
def test_what_is_no_duration(text):
    assert read_duration(text) is None
