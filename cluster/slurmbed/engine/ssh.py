"""ssh connections to a host. They run over the engine's exec stream, so they need no port."""

import base64
import contextlib
import io
import logging
import socket
import threading
from collections.abc import Iterator
from typing import Any, cast

import paramiko
from paramiko.common import cMSG_CHANNEL_CLOSE

from slurmbed.base.errors import SlurmbedError, SpecError
from slurmbed.engine.exec_socket import ExecSocket

# Time for a host to answer on a machine that is very busy.
PATIENCE = 120.0

# Without a handler, Python prints paramiko's complaint about each host that was killed.
logging.getLogger("slurmbed.ssh").addHandler(logging.NullHandler())


class Disconnected(SlurmbedError):
    """A host stopped answering."""


class _Outbox:
    """Stands in for the transport in one channel, and lets nothing follow that channel's close.

    paramiko decides under a lock what to send, but sends outside it. So one thread's data or EOF
    can follow another's close, for which sshd ends the whole connection.
    """

    def __init__(self, transport: Any) -> None:
        self._transport, self._lock, self._closed = transport, threading.Lock(), False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _send_user_message(self, message: paramiko.Message) -> None:
        with self._lock:
            if not self._closed:
                self._closed = message.asbytes().startswith(cMSG_CHANNEL_CLOSE)
                self._transport._send_user_message(message)


class _Transport(paramiko.Transport):
    def open_channel(self, *arguments: Any, **named: Any) -> paramiko.Channel:
        channel = super().open_channel(*arguments, **named)
        channel.transport = cast(paramiko.Transport, _Outbox(self))
        return channel


def connect(stream: ExecSocket, host: str, user: str) -> paramiko.Transport:
    """Log in to a host's ssh server with the cluster's key, and check that host's own."""
    private_key, host_key = keys(stream, host)
    transport = _Transport(cast(socket.socket, stream), default_window_size=1 << 24)
    transport.set_log_channel("slurmbed.ssh")
    transport.banner_timeout = transport.handshake_timeout = PATIENCE
    transport.auth_timeout = transport.channel_timeout = PATIENCE
    with _closing_on_failure(transport, stream, host):
        try:
            transport.connect(
                hostkey=paramiko.Ed25519Key(data=base64.b64decode(host_key.split()[1])),
                username=user,
                pkey=paramiko.Ed25519Key(file_obj=io.StringIO(private_key)),
            )
        except paramiko.AuthenticationException:
            raise SpecError(f"{host} does not let a user named {user!r} log in") from None
    return transport


def loss(transport: paramiko.Transport, message: str) -> SlurmbedError:
    """Return the error for a connection that has ended, which may be the engine's fault."""
    return cast(ExecSocket, transport.sock).wedged or Disconnected(message)


def keys(stream: ExecSocket, host: str) -> tuple[str, str]:
    """Return what the ssh server says first: the key that logs in, and the hosts' public key."""
    with _closing_on_failure(stream, stream, host):
        stream.settimeout(PATIENCE)
        # Output that came with the HTTP reply would be lost in its buffer, so the server waits.
        stream.sendall(b"\n")
        received = bytearray()
        while received.count(0) < 2:
            if not (byte := stream.recv(1)):
                raise EOFError("the host stopped")
            received += byte
        private_key, host_key, _ = received.decode().split("\0")
    return private_key + "\n", host_key.strip()


@contextlib.contextmanager
def _closing_on_failure(
    resource: paramiko.Transport | ExecSocket, stream: ExecSocket, host: str
) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        resource.close()
        if isinstance(error, paramiko.SSHException | OSError | EOFError):
            reason = stream.errors.decode(errors="replace").strip() or error
            raise stream.wedged or Disconnected(f"cannot log in to {host}: {reason}") from None
        raise
