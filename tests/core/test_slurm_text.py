"""The one reader of what Slurm prints."""

import pytest

from slurmbed.slurm_text import records, states, times, tres


@pytest.mark.parametrize(
    ("text", "seconds", "minutes"),
    [
        ("5:00", 300, 5),
        ("00:00:30", 30, 1),
        ("2-03:04:00", 183_840, 3064),
        ("10:00:01.250", 36_001, 601),
        ("UNLIMITED", None, None),
        ("60", None, None),
    ],
)
def test_lengths(text, seconds, minutes):
    assert (times.seconds(text), times.minutes(text)) == (seconds, minutes)


def test_a_time_without_a_zone_is_in_utc():
    assert times.timestamp("1970-01-02T00:00:00") == 86_400
    assert times.timestamp("1970-01-02T02:00:00+0200") == 86_400


def test_memory_is_in_megabytes_and_counts_have_units():
    found = tres.amounts("CPU=1.50K,mem=2G,gres/gpu:A100=2,node=-1,billing=0")
    assert found == {"cpu": 1536, "mem": 2048, "gres/gpu:A100": 2, "billing": 0}
    assert tres.amounts("mem=500") == tres.amounts("mem=512000K") == {"mem": 500}


def test_free_text_does_not_pass_for_a_field():
    node = "NodeName=n1 State=DOWN Reason=fan State=IDLE\nPartitionName=p State=UP"
    assert records.by_name(node, "NodeName")["n1"]["State"] == "DOWN"
    job = "JobId=7 JobName=a Account=x\n   Account=real QOS=normal\n   Comment=b QOS=high\n\n"
    (found,) = records.blocks(job, "JobId")
    assert [found[key] for key in ("JobName", "Account", "QOS", "Comment")] == [
        *("a Account=x", "real", "normal", "b QOS=high")
    ]


def test_a_completion_is_read_whatever_the_user_wrote():
    forged = "x JobState=FAILED ArrayJobId=9 ExitCode=9:0"
    line = (
        f"JobId=4 UserId=ann(1001) GroupId=ann(1001) Name={forged} JobState=TIMEOUT Partition=p "
        f"TimeLimit=1 NodeList=n1 WorkDir=/{forged} ReservationName= Account=a QOS=q "
        f"WcKey={forged} Cluster=c DerivedExitCode=0:0 ExitCode=0:15 "
    )
    found = records.completion(line)
    assert (found["Name"], found["JobState"], found["QOS"]) == (forged, "TIMEOUT", "q")
    assert records.exit_status(found["ExitCode"]) == 143 and "ArrayJobId" not in found
    assert records.completion(line[:-20]) is None


def test_states():
    assert [*map(states.in_service, ["IDLE+CLOUD", "MIXED+FAIL", "FUTURE"])] == [True, False, False]
    assert [*map(states.job_state, ["COMPLETING", "FAILED"])] == ["RUNNING", "FAILED"]
