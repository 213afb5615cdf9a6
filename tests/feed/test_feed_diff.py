from dataclasses import FrozenInstanceError, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed.feed import JobSnapshot, NodeSnapshot, PartitionSnapshot, Snapshot
from slurmbed.feed.diff import Clues, Memory, advance
from slurmbed.live.slurm.records import Record

PENDING = JobSnapshot("7", submit_time=100, raw_id=7)
HELD = replace(PENDING, held=True)
RUNNING = replace(PENDING, state="RUNNING", nodes="n1", start_time=101)
SUSPENDED = replace(RUNNING, state="SUSPENDED", suspend_time=102)
RESUMED = replace(RUNNING, suspend_time=103)
DONE = replace(RUNNING, state="COMPLETED", end_time=104)
CANCELLED = replace(PENDING, state="CANCELLED", end_time=104)
AGAIN = replace(PENDING, restarts=1, submit_time=105)
TASKS = [JobSnapshot(f"7_{task}", submit_time=100) for task in (1, 2)]
LATER = 1000


def events_of(*polls, clues=None):
    """Each poll is a job, a list of jobs, or a pair of a time and such a list."""
    memory, found = Memory(), []
    for poll in polls:
        time, jobs = poll if isinstance(poll, tuple) else (110, poll)
        jobs = jobs if isinstance(jobs, list) else [jobs]
        snapshot = Snapshot(time, {job.id: job for job in jobs})
        memory, events = advance(memory, snapshot, clues or Clues())
        found.append(events)
    return found


def last(*polls, **options):
    return " ".join(e.kind + "?" * e.inferred for e in events_of(*polls, **options)[-1])


@pytest.mark.parametrize(
    ("polls", "expected"),
    [
        ([[], PENDING], "submitted"),
        ([[], HELD], "submitted held"),
        ([[], RUNNING], "submitted? started"),
        ([[], DONE], "submitted? started? finished"),
        ([[], CANCELLED], "submitted? cancelled"),
        ([RUNNING, RUNNING], ""),
        ([PENDING, replace(PENDING, reason="Resources")], ""),
        ([PENDING, replace(PENDING, time_limit=5)], "updated"),
        ([HELD, PENDING], "released"),
        ([HELD, RUNNING], "released? started"),
        ([HELD, CANCELLED], "cancelled"),
        ([RUNNING, SUSPENDED], "suspended"),
        ([SUSPENDED, RESUMED], "resumed"),
        ([RUNNING, RESUMED], "suspended? resumed"),
        ([SUSPENDED, replace(SUSPENDED, suspend_time=105)], "resumed? suspended"),
        ([RUNNING, replace(DONE, state="CANCELLED")], "cancelled"),
        ([DONE, replace(DONE, state="FAILED")], "updated"),
        ([RUNNING, AGAIN], "requeued"),
        ([DONE, replace(AGAIN, held=True)], "requeued held"),
        ([RUNNING, replace(AGAIN, restarts=2)], "requeued? requeued"),
        ([DONE, replace(DONE, restarts=1, start_time=106)], "requeued? started? finished"),
        ([RUNNING, AGAIN, replace(DONE, restarts=1, state="CANCELLED")], "cancelled"),
        ([DONE, (LATER, [])], "purged?"),
        ([TASKS, TASKS[1:]], "cancelled? purged?"),
        ([TASKS[0], replace(CANCELLED, raw_id=None)], "cancelled? purged?"),
        ([[replace(TASKS[0], state="CANCELLED"), TASKS[1]], TASKS[1]], "purged?"),
        ([TASKS, [replace(TASKS[0], raw_id=8), TASKS[1]]], ""),
        # A controller that crashed, and fell back on the state it had saved.
        ([PENDING, []], "lost?"),
        ([DONE, []], "lost?"),
        ([TASKS, []], "lost? lost?"),
        ([RUNNING, (LATER, [])], "lost?"),
        ([DONE, RUNNING], "reverted"),
        ([AGAIN, RUNNING], "reverted"),
        ([TASKS, TASKS[1:], TASKS], "reverted"),
        ([RUNNING, replace(PENDING, submit_time=108)], "lost? submitted"),
        ([RUNNING, [], replace(PENDING, submit_time=108)], "submitted"),
        ([DONE, (LATER, []), (LATER, [DONE])], ""),
        ([DONE, (LATER, []), (LATER, [DONE]), (LATER, [])], ""),
    ],
)
def test_events_between_polls(polls, expected):
    assert last(*polls) == expected


def test_the_completion_log_tells_how_a_job_ended_unseen():
    clues = Clues(300, {"7": Record(7, None, None, "", "", "FAILED", status=3, nodes="n1")})
    assert last(HELD, (LATER, []), clues=clues) == "released? started? finished? purged?"
    assert events_of(HELD, (LATER, []), clues=clues)[-1][-1].job.exit_code == 3
    assert last(HELD, [], clues=clues) == "lost?"


def test_nothing_is_purged_if_slurm_keeps_jobs_for_ever():
    assert last(DONE, (LATER, []), clues=Clues(min_job_age=0)) == "lost?"


def test_one_poll_is_ordered_by_slurms_times():
    other = replace(PENDING, id="3")
    events = events_of([other, RUNNING], [replace(RUNNING, id="3", start_time=105), DONE])[-1]
    assert [(each.kind, each.id) for each in events] == [("finished", "7"), ("started", "3")]


def test_nodes_and_partitions():
    idle, down = NodeSnapshot("n1", "IDLE"), NodeSnapshot("n1", "DOWN", "why")
    old, new = PartitionSnapshot("old", "UP"), PartitionSnapshot("new", "UP")
    memory, events = advance(Memory(), Snapshot(1, {}, {"n1": idle}, {"old": old}), Clues())
    assert events == []
    _, events = advance(memory, Snapshot(2, {}, {"n1": down}, {"new": new}), Clues())
    assert [(each.kind, each.before, each.after, each.job) for each in events] == [
        ("node", idle, down, None),
        ("partition", old, None, None),
        ("partition", None, new, None),
    ]


def test_snapshots_cannot_change():
    jobs = {"7": PENDING}
    snapshot = Snapshot(1, jobs)
    jobs.clear()
    with pytest.raises(TypeError):
        snapshot.jobs["8"] = PENDING
    with pytest.raises(FrozenInstanceError):
        snapshot.jobs["7"].state = "RUNNING"


STATES = [PENDING, HELD, RUNNING, SUSPENDED, RESUMED, DONE, CANCELLED, AGAIN]
POLL = st.dictionaries(st.sampled_from(["1", "2_0", "2_1"]), st.sampled_from(STATES))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(POLL, max_size=8))
def test_the_events_alone_keep_a_true_table_whatever_slurm_does(polls):
    def active(jobs):
        return {job.id: (job.state, job.held, job.restarts) for job in jobs if not job.ended}

    polls = [[replace(job, id=id) for id, job in poll.items()] for poll in polls]
    table, count = {}, 0
    found = events_of(*(poll for poll in polls for _ in range(2)))
    for poll, events, repeated in zip(polls, found[::2], found[1::2], strict=True):
        for event in events:
            count += 1
            assert event.sequence == count
            table[event.id] = event.after
        assert active(filter(None, table.values())) == active(poll)
        assert repeated == []
