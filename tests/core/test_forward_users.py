"""A forward serves only the user who opened it."""

import os
import socket
import subprocess

import pytest

from slurmbed import SlurmbedError
from slurmbed.engine import peer
from slurmbed.engine.forward import Forward

WAYS = pytest.mark.parametrize("is_ours", [peer.by_table, peer.by_lsof])


def as_nobody(line):
    """Return the arguments that run a line of bash as another user. It takes root, or sudo."""
    drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "bash", "-c", line]
    return drop if os.geteuid() == 0 else ["sudo", "-n", *drop]


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


@WAYS
def test_our_connection_is_ours_until_it_is_closed(server, is_ours):
    with socket.create_connection(server.getsockname()) as client:
        accepted, origin = server.accept()
        client.shutdown(socket.SHUT_WR)
        assert is_ours(origin, server.getsockname())
    with accepted:
        assert not is_ours(origin, server.getsockname())


@WAYS
def test_an_ipv6_socket_is_recognised(server, is_ours):
    with socket.create_connection(("::ffff:127.0.0.1", server.getsockname()[1])):
        accepted, origin = server.accept()
        with accepted:
            assert is_ours(origin, server.getsockname())


@WAYS
def test_another_users_connection_is_not_ours(server, is_ours):
    line = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}; read -ru 3"
    with subprocess.Popen(as_nobody(line)):
        accepted, origin = server.accept()
        with accepted:
            assert not is_ours(origin, server.getsockname())


def test_a_machine_that_cannot_tell_users_apart_gets_no_forward(monkeypatch):
    monkeypatch.setattr(peer, "_TABLES", {"/proc/net/absent": b""})
    with pytest.raises(SlurmbedError, match="does not tell which user"):
        Forward(lambda: None, ("n1", 80), 0)


def test_another_user_is_turned_away_before_the_cluster_is_asked(capsys):
    asked = []

    def connect():
        asked.append(True)
        raise SlurmbedError("there is no cluster")

    with Forward(connect, ("n1", 80), 0) as forward:
        line = f"exec 3<>/dev/tcp/{forward.host}/{forward.port} && cat <&3"
        subprocess.run(as_nobody(line), check=True, timeout=60)
        assert not asked
        assert "serves only the user who forwarded it" in capsys.readouterr().err
        subprocess.run(["bash", "-c", line], check=True, timeout=60)
        assert asked
