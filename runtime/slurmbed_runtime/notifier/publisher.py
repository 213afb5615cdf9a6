"""Sends a message to all clients at once, under one deadline."""

import os
import select
import socket
from collections.abc import Sequence
from itertools import count
from time import monotonic

from slurmbed_runtime.notifier import munge, wire
from slurmbed_runtime.notifier.options import Client
from slurmbed_runtime.notifier.sessions import Publishing

_connections = count(1)


class Publisher:
    """Skips a client that timed out for as long again, or each task would wait for it."""

    def __init__(self) -> None:
        self._resting: dict[Client, float] = {}

    def publish(
        self, clients: Sequence[Client], stream: str, data: bytes, timeout: float
    ) -> dict[Client, str]:
        """Return why, for each client that did not acknowledge."""
        deadline = monotonic() + timeout
        message = wire.message(stream, data, os.geteuid(), os.getegid())
        failures: dict[Client, str] = {}
        waiting: list[_Delivery] = []
        for client in clients:
            if self._resting.get(client, 0) > monotonic():
                failures[client] = "skipped, as it has just timed out"
                continue
            try:
                waiting.append(_Delivery(client, message))
            except OSError as error:
                failures[client] = _reason(error)

        while waiting and (left := deadline - monotonic()) > 0:
            for delivery in _ready(waiting, left):
                try:
                    if not delivery.advance():
                        continue
                except (OSError, wire.ProtocolError) as error:
                    failures[delivery.client] = _reason(error)
                waiting.remove(delivery)
                delivery.socket.close()

        for delivery in waiting:
            delivery.socket.close()
            failures[delivery.client] = f"timed out after {timeout:g} s"
            self._resting[delivery.client] = monotonic() + timeout
        return failures


class _Delivery:
    def __init__(self, client: Client, message: bytes) -> None:
        self.client = client
        self.socket = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.socket.connect((client.host.encode(), client.port))
        except BlockingIOError:
            pass
        except OSError:
            self.socket.close()
            raise
        self._session = Publishing(
            client.auth, lambda: munge.encode(self.socket.getsockname()), munge.decode
        )
        self.unsent = self._session.start(message, os.getpid(), next(_connections))

    def advance(self) -> bool:
        """Do the one step that the socket is ready for, and say whether all is done."""
        if self.unsent:
            self.unsent = self.unsent[self.socket.send(self.unsent, socket.MSG_NOSIGNAL) :]
        elif received := self.socket.recv(65536):
            self.unsent = self._session.feed(received)
        else:
            raise wire.ProtocolError("the peer closed the connection")
        return self._session.done


def _ready(deliveries: list[_Delivery], seconds: float) -> list[_Delivery]:
    poll = select.poll()
    for delivery in deliveries:
        poll.register(delivery.socket, select.POLLOUT if delivery.unsent else select.POLLIN)
    ready = dict(poll.poll(seconds * 1000))
    return [delivery for delivery in deliveries if delivery.socket.fileno() in ready]


def _reason(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
