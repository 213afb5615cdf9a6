import pytest

from slurmbed.sites.replay.inside.pinning import better_cpu


@pytest.mark.parametrize(
    ("used", "idle", "choice"),
    [
        (0.5, {0: 0.0, 1: 0.7, 2: 0.9}, 2),
        # It has its CPU to itself, whether or not it needs all of it.
        (0.95, {0: 0.0, 1: 1.0}, None),
        (0.3, {0: 0.6, 1: 1.0}, None),
        # No other is free.
        (0.5, {0: 0.0, 1: 0.2}, None),
        (0.5, {0: 0.0}, None),
    ],
)
def test_a_controller_leaves_only_a_shared_cpu_and_only_for_an_idle_one(used, idle, choice):
    assert better_cpu(0, used, idle) == choice
