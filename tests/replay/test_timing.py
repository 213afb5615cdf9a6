"""What a replay takes from the record for the timing of its controller."""

import pytest
from made_up import T, job, workload

from slurmbed.sites.replay.rules.timing import boot_time, ends_wake_scheduler


@pytest.mark.parametrize(
    ("recorded", "first_job", "boot"),
    [
        pytest.param(0, 0, T - 600, id="unknown"),
        pytest.param(T - 30_007, 0, T - 607, id="long before"),
        pytest.param(T + 3_010, 0, T - 890, id="in the period"),
        pytest.param(T - 5, 0, T - 5, id="just before"),
        pytest.param(T - 5, -50, T - 605, id="just before, with a carried job"),
    ],
)
def test_the_controller_boots_in_the_phase_of_the_sites(recorded, first_job, boot):
    assert boot_time(workload([job(1, first_job)]), recorded, 300) == boot


@pytest.mark.parametrize(
    ("gap", "scheduler", "wakes"),
    [(0, "main", True), (1, "main", False), (1, "backfill", True), (1, "", True)],
)
def test_the_main_schedulers_starts_tell_whether_an_end_woke_it(gap, scheduler, wakes):
    jobs = [job(n, start=T + n * (100 + gap), scheduler=scheduler) for n in range(5)]
    assert ends_wake_scheduler(jobs) is wakes
