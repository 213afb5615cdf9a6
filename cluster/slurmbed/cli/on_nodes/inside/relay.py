"""What xdist starts in place of a Python: relay.py HOST PORT ARGUMENT...

It has a task start that Python, and carries its input and output. srun's own forwarding would
not do: it is one stream for all tasks, and holds output back until a line ends.
"""

import contextlib
import json
import os
import socket
import sys
import threading


def relay(host: str, port: str, *arguments: str) -> None:
    connection = socket.create_connection((host, int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(json.dumps(arguments).encode() + b"\n")

    def upstream() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(sys.stdin.fileno(), 1 << 16):
                connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)

    threading.Thread(target=upstream, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := connection.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    relay(*sys.argv[1:])
