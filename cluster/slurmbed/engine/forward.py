"""Reach a port in the cluster from the user's loopback, through ssh."""

import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Self

import paramiko

from slurmbed.base import progress
from slurmbed.base.errors import SlurmbedError
from slurmbed.engine import peer
from slurmbed.engine.ssh import PATIENCE


class Forward:
    """Listens on `host`:`port` until it or its cluster is closed. It serves only this user."""

    host = "127.0.0.1"

    def __init__(
        self, connect: Callable[[], paramiko.Transport], target: tuple[str, int], local_port: int
    ) -> None:
        self._connect, self._target = connect, target
        self._has_refused = False
        peer.check(self.host)
        self._listener = socket.create_server((self.host, local_port))
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://{self.host}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        # The client learns of a refusal in the cluster as a closed connection.
        refusals = (OSError, EOFError, paramiko.SSHException, SlurmbedError)
        with client, contextlib.suppress(*refusals):
            if peer.is_ours(origin := client.getpeername(), client.getsockname()):
                with self._open(origin) as channel:
                    _relay(client, channel)
            elif not self._has_refused:
                self._has_refused = True
                progress.say(
                    f"port {self.port} serves only the user who forwarded it, and refused a "
                    "connection that was another's, or was closed before it could be told whose"
                )

    def _open(self, origin: tuple[str, int]) -> paramiko.Channel:
        """Try the host's own address, then its loopback: a service may listen on either."""
        open_channel = self._connect().open_channel
        try:
            return open_channel("direct-tcpip", self._target, origin)
        except paramiko.ChannelException:
            return open_channel("direct-tcpip", ("127.0.0.1", self._target[1]), origin)


def _relay(client: socket.socket, channel: paramiko.Channel) -> None:
    def upstream() -> None:
        with contextlib.suppress(OSError, EOFError):
            while data := client.recv(1 << 16):
                channel.sendall(data)
            channel.shutdown_write()

    sender = threading.Thread(target=upstream, daemon=True)
    sender.start()
    with contextlib.suppress(OSError):
        while data := channel.recv(1 << 16):
            client.sendall(data)
        client.shutdown(socket.SHUT_RDWR)
    # sshd ends the whole connection if a channel's EOF arrives after its close.
    sender.join(PATIENCE)
