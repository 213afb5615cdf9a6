"""The built-in subscriber: takes messages as ldmsd does, and writes them to the trace."""

import json
import socket
import sys
from collections.abc import Callable, Sequence
from functools import partial
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from slurmbed_runtime import trace
from slurmbed_runtime.notifier import munge
from slurmbed_runtime.notifier.sessions import Subscribing
from slurmbed_runtime.notifier.wire import ProtocolError

_NO_POLLING = 3600


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    # All the tasks of a wide step connect in the same instant.
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self, address: tuple[str, int], auth: str, receive: Callable[[str, bytes], None]
    ) -> None:
        super().__init__(address, _Connection)
        self.auth, self.receive = auth, receive


class _Connection(BaseRequestHandler):
    server: Server

    def handle(self) -> None:
        peer: socket.socket = self.request
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        session = Subscribing(
            self.server.auth, lambda: munge.encode(peer.getsockname()), munge.decode
        )
        session.start(self.server.receive)
        try:
            while not session.done and (data := peer.recv(65536)):
                peer.sendall(session.feed(data))
        except (OSError, ProtocolError, ValueError) as error:
            print(f"{self.client_address[0]}: {error}", file=sys.stderr)


def _record(port: int, stream: str, data: bytes) -> None:
    id = None
    match event := json.loads(data):
        case {"data": {"job_id": int(job), "step_id": int(step)}}:
            id = f"{job}.{step}"
        case {"data": {"job_id": int(job)}}:
            id = str(job)
    trace.write("received", id=id, port=port, stream=stream, event=event)


def main(endpoints: Sequence[str]) -> None:
    """Serve each `PORT:AUTH` for ever."""
    trace.program = "subscriber"
    servers = []
    for endpoint in endpoints:
        port, auth = endpoint.split(":")
        try:
            servers.append(Server(("", int(port)), auth, partial(_record, int(port))))
        except OSError as error:
            sys.exit(f"the notifier's subscriber cannot listen on port {port}: {error.strerror}")
    print("listening", *endpoints, flush=True)
    for server in servers[1:]:
        Thread(target=server.serve_forever, args=[_NO_POLLING], daemon=True).start()
    servers[0].serve_forever(_NO_POLLING)


if __name__ == "__main__":
    main(sys.argv[1:])
