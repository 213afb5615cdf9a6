"""The events and the protocol, against recorded bytes and over loopback."""

import json
import socket
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed.actions.sampler import tabulate
from slurmbed_runtime.notifier import events, wire
from slurmbed_runtime.notifier.options import Client
from slurmbed_runtime.notifier.publisher import Publisher
from slurmbed_runtime.notifier.sessions import Publishing, Subscribing
from slurmbed_runtime.notifier.subscriber import Server

VECTORS = json.loads((Path(__file__).parent / "accepted_by_ldmsd.json").read_text())
ACCEPTED = VECTORS["accepted"]
little_endian = pytest.mark.skipif(sys.byteorder != "little", reason="one field is in host order")


def side(vector, key):
    return b"".join(bytes.fromhex(turn.get(key, "")) for turn in vector["turns"])


def replay(vector, verify=lambda credential: 0):
    """Play ldmsd's answers a byte at a time. Return the session, and all that it sent."""
    session = Publishing(vector["auth"], lambda: vector["credential"].encode(), verify)
    message = wire.message("slurm", vector.get("json", "").encode(), 0, 0)
    sent = session.start(message, vector["pid"], vector["connection"])
    for byte in side(vector, "answered"):
        assert not session.done
        sent += session.feed(bytes([byte]))
    return session, sent


@little_endian
@pytest.mark.parametrize("vector", ACCEPTED)
def test_we_send_the_bytes_that_ldmsd_accepted(vector):
    session, sent = replay(vector)
    assert sent == side(vector, "sent")
    assert session.done


@pytest.mark.parametrize("vector", ACCEPTED)
def test_we_write_the_json_that_ldmsd_accepted(vector):
    event = json.loads(vector["json"])
    env = {
        "WORKFLOW_ID": "wf-1",
        "SUBSCRIBER_DATA": '{"job_tag": "nightly"}',
        "SLURM_JOB_NAME": 'a "b" \\ é\tz',
        "SLURM_JOB_USER": "user1",
    }
    numbers = {"step_id": 0, **event["data"]}
    rendered = events.render(event["event"], "n1", event["timestamp"], numbers.__getitem__, env)
    assert rendered.decode() == vector["json"]


def test_our_table_is_the_one_that_slurm_sampler_made():
    (row,) = tabulate(json.loads(each["json"]) for each in ACCEPTED if each["auth"] == "none")
    expected = VECTORS["sampled"] | {"job_state": "complete"}
    for key, value in expected.items():
        if isinstance(value, list):
            assert [getattr(task, key) for task in row.tasks.values()] == value
        else:
            assert getattr(row, key) == value


def test_the_table_follows_a_job_and_drops_what_has_no_init():
    job = [json.loads(each["json"]) for each in ACCEPTED if each["auth"] == "none"]
    states = [tabulate(job[:count])[0].job_state for count in range(1, 9)]
    assert states == ["starting"] * 2 + ["running"] * 2 + ["stopping"] * 3 + ["complete"]
    assert tabulate(job[1:]) == []
    assert [row.job_state for row in tabulate(job + job[:1])] == ["complete", "starting"]


@pytest.mark.parametrize("reason", VECTORS["refused"])
def test_ldmsds_refusals_are_explained(reason):
    with pytest.raises(wire.ProtocolError, match=reason):
        replay(VECTORS["refused"][reason])


def test_a_subscriber_with_a_bad_credential_is_refused():
    def verify(credential):
        assert credential.startswith(b"MUNGE:")
        raise wire.ProtocolError("munge: Invalid credential")

    with pytest.raises(wire.ProtocolError, match="Invalid credential"):
        replay(ACCEPTED[-1], verify)


@pytest.mark.parametrize(("sender", "kept"), [(0, True), (1001, True), (1002, False)])
def test_only_root_publishes_in_anothers_name(sender, kept):
    received = []
    theirs = Subscribing("munge", lambda: b"server", lambda credential: sender)
    theirs.start(lambda *message: received.append(message))
    ours = Publishing("munge", lambda: b"client", lambda credential: 0)
    data = ours.start(wire.message("slurm", b"{}", 1001, 1001), 1, 1)
    while data:
        data = ours.feed(theirs.feed(data))
    assert ours.done
    assert received == [("slurm", b"{}")] * kept


def step_init(**env):
    return json.loads(events.render("step_init", "n1", 0, lambda field: 0, env))["data"]


@settings(deadline=None, database=None)
@given(st.binary() | st.text().map(str.encode))
def test_the_json_is_valid_whatever_the_name(name):
    text = name.decode(errors="surrogateescape")
    data = step_init(SLURM_JOB_NAME=text, WORKFLOW_ID=text, SUBSCRIBER_DATA=text)
    assert data["job_name"] == data["workflow_id"] == name.decode(errors="replace")


@pytest.mark.parametrize(
    "text", ["", "{", "NaN", "1e999", '"\\ud800"', "[" * 2000 + "]" * 1999, f'"{"x" * 4094}"']
)
def test_subscriber_data_that_is_not_json_or_too_long_is_empty(text):
    assert step_init(SUBSCRIBER_DATA=text)["subscriber_data"] == {}


@pytest.fixture
def live():
    received = []
    with Server(("127.0.0.1", 0), "none", lambda *message: received.append(message)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield Client(*server.server_address, "none"), received
        server.shutdown()


def test_a_dead_client_does_not_keep_the_message_from_a_live_one(live):
    client, received = live
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead, mismatched = Client(*closed.getsockname(), "none"), client._replace(auth="munge")
        failures = Publisher().publish([dead, mismatched, client], "jobs", b"[1]", 60)
    assert failures == {dead: "Connection refused", mismatched: "rejected: Auth mismatch"}
    assert received == [("jobs", b"[1]")]


def test_a_silent_client_times_out_and_then_rests(monkeypatch):
    # Each look at this clock moves it on, so that the test does not depend on the real one.
    ticks = [0.0]

    def clock():
        ticks[0] += 0.02
        return ticks[0]

    monkeypatch.setattr("slurmbed_runtime.notifier.publisher.monotonic", clock)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        silent, publisher = Client(*listener.getsockname(), "none"), Publisher()

        def publish():
            return publisher.publish([silent], "slurm", b"{}", 0.1)[silent]

        assert publish() == "timed out after 0.1 s"
        assert publish() == "skipped, as it has just timed out"
        ticks[0] += 0.1
        assert publish() == "timed out after 0.1 s"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(b"SSH-2.0-OpenSSH_10.0 Debian\r\n", "does not speak LDMS"), (b"", "closed the connection")],
)
def test_a_port_that_is_not_ldms(answer, reason):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as peer:
                peer.recv(4096)
                peer.sendall(answer)

        threading.Thread(target=serve).start()
        client = Client(*listener.getsockname(), "none")
        assert reason in Publisher().publish([client], "slurm", b"{}", 60)[client]
