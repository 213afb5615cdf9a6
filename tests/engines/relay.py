"""A socket that leads to a real engine, notes each request, and can be wedged as an engine is."""

import contextlib
import re
import socket
import socketserver
import tempfile
import threading

import pytest

from slurmbed.engine import discovery


class Relay(socketserver.ThreadingUnixStreamServer):
    """`log` has ("asked", path) and ("answered", path). While wedged, only pings get through."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, path, engine):
        super().__init__(path, None)
        self.url, self._engine = f"unix://{path}", engine.removeprefix("unix://")
        self.log, self._working = [], threading.Event()
        self.mend, self.wedge = self._working.set, self._working.clear
        self.mend()

    def finish_request(self, client, _):
        paths = []

        def pass_on(source, target):
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    if asked := re.match(rb"(?:GET|POST|PUT|DELETE) (\S+) HTTP/", data):
                        paths.append(asked[1].decode())
                        self.log.append(("asked", paths[-1]))
                    elif data.startswith(b"HTTP/"):
                        self.log.append(("answered", paths[-1]))
                    if not paths[-1].endswith("/_ping"):
                        self._working.wait()
                    target.sendall(data)
            with contextlib.suppress(OSError):
                target.shutdown(socket.SHUT_WR)

        with socket.socket(socket.AF_UNIX) as engine:
            engine.connect(self._engine)
            threading.Thread(target=pass_on, args=(client, engine), daemon=True).start()
            pass_on(engine, client)


@contextlib.contextmanager
def start():
    if not (url := discovery.connect().url).startswith("unix://"):
        pytest.fail(f"this test needs an engine on this machine, not the one at {url}")
    with tempfile.TemporaryDirectory() as folder, Relay(f"{folder}/docker.sock", url) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.mend()
            relay.shutdown()
