"""The order in which `scripts/test` hands out files."""

from pathlib import Path

import schedule

ROOT = Path(__file__).parents[1]


def test_every_path_that_it_names_exists():
    named = [
        *(path for lane in schedule.LANES for path in lane),
        *schedule.LONG,
        *schedule.TOGETHER,
    ]
    assert [path for path in named if not any(ROOT.glob(path))] == []


def test_lanes_come_first_then_what_boots_nothing_then_what_is_long():
    first, second, *_ = schedule.LANES[0]
    files = {
        first: True,
        second: True,
        schedule.LANES[1][0]: False,
        "tests/test_pure.py": False,
        "tests/runtime/test_a.py": True,
        "tests/runtime/test_b.py": False,
        "tests/rehearsal/test_a.py": True,
        "tests/rehearsal/test_b.py": True,
        "tests/test_short.py": True,
    }
    keys, groups = zip(*(schedule.place(*file) for file in files.items()), strict=True)
    assert list(keys) == sorted(keys)
    assert [groups.index(group) for group in groups] == [0, 0, 2, 3, 4, 4, 6, 7, 8]
