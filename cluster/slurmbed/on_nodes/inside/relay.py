"""What xdist starts in place of a Python: relay.py PLACE ARGUMENT...

It has a task start that Python, and carries its input and output. srun's own forwarding would
not do: it is one stream for all tasks, and holds output back until a line ends.

PLACE is the file with the task's address. A dead node closes no connection, so the controller
removes that file, and xdist then sees the worker end.
"""

import contextlib
import json
import os
import select
import socket
import sys
import threading
from pathlib import Path

_TO_CONNECT, _TO_NOTICE = 15, 3


def relay(place: Path, arguments: list[str]) -> None:
    address = json.loads(place.read_text())
    errors, connection = (
        socket.create_connection((address["host"], address["port"]), _TO_CONNECT) for _ in range(2)
    )
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(json.dumps(arguments).encode() + b"\n")
    upstream = threading.Thread(target=_upstream, args=(connection,), daemon=True)
    upstream.start()
    with contextlib.suppress(OSError):
        _downstream(errors, connection, place)
    # xdist may write until it has seen the end, and a broken pipe would end the whole run.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    upstream.join(_TO_NOTICE)


def _upstream(connection: socket.socket) -> None:
    while data := os.read(sys.stdin.fileno(), 1 << 16):
        with contextlib.suppress(OSError):
            connection.sendall(data)
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_WR)


def _downstream(errors: socket.socket, connection: socket.socket, place: Path) -> None:
    """Pass the worker's output on until it ends, or its task is lost."""
    outputs = {errors: sys.stderr.buffer, connection: sys.stdout.buffer}
    while connection in outputs:
        ready = select.select(list(outputs), [], [], 0.2)[0]
        if not ready and not place.exists():
            return
        for source in ready:
            if data := source.recv(1 << 16):
                outputs[source].write(data)
                outputs[source].flush()
            else:
                del outputs[source]


if __name__ == "__main__":
    # The controller says why a worker could not be reached.
    with contextlib.suppress(OSError):
        relay(Path(sys.argv[1]), sys.argv[2:])
