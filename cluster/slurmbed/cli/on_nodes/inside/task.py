"""One Slurm task: task.py FOLDER. It runs an xdist worker for each connection from a relay.

A worker that crashes is replaced in the same task. The task ends with its standard input.
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path


def serve(folder: Path) -> None:
    # Ctrl-C is for the worker, which would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    with socket.create_server(("", 0)) as listener:
        place = folder / os.environ["SLURM_PROCID"]
        address = {
            "host": socket.gethostname(),
            "port": str(listener.getsockname()[1]),
            "node": os.environ["SLURMD_NODENAME"],
            "job": os.environ["SLURM_JOB_ID"],
        }
        place.with_suffix(".new").write_text(json.dumps(address))
        place.with_suffix(".new").rename(place)
        while listener in select.select([listener, sys.stdin], [], [])[0]:
            connection = listener.accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with connection, connection.makefile("rb", buffering=0) as reader:
                arguments = json.loads(reader.readline())
                stream = connection.fileno()
                subprocess.run([sys.executable, *arguments], stdin=stream, stdout=stream)
                # A child of the dead worker may hold the socket, and xdist must see it end.
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
