"""One Slurm task: task.py FOLDER. It leaves a server on its node, and ends with its standard input.

The server runs xdist's workers. It has all that Slurm and the runtime gave the task, but is not the
task's child. So, unless a cgroup holds it, it outlives a job that ends early or is cancelled.

Its first connection is the controller's, on which it answers each byte, and with which it ends.
Then come two from each relay: for a worker's standard error, and for its input and output.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

PING, INTERRUPT = b".", b"!"
_WAIT_FOR_CONTROLLER = 120
# What Slurm and its MPI plugins tell a task about its job and step.
_OF_THE_JOB = (
    *("SLURM_", "SLURMD_", "SRUN_", "_SLURM_", "SPANK_"),
    *("PMI_", "PMIX_", "OMPI_MCA_", "PRTE_MCA_", "I_MPI_", "HYDRA_"),
)


def main(folder: Path) -> None:
    with socket.create_server(("", 0)) as listener:
        address = {
            "host": socket.gethostname(),
            "port": listener.getsockname()[1],
            "node": os.environ["SLURMD_NODENAME"],
            "job": os.environ["SLURM_JOB_ID"],
        }
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            os.setsid()
            if os.fork():
                os._exit(0)
            _serve(listener)
    place = folder / os.environ["SLURM_PROCID"]
    place.with_suffix(".new").write_text(json.dumps(address))
    place.with_suffix(".new").rename(place)
    sys.stdin.read()


def _serve(listener: socket.socket) -> None:
    # Ctrl-C is for the workers, which would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    try:
        listener.settimeout(_WAIT_FOR_CONTROLLER)
        controller = listener.accept()[0]
        listener.settimeout(None)
        with controller.makefile("rb", buffering=0) as reader:
            env = _outside_the_job(json.loads(reader.readline()))
        threading.Thread(target=_accept_relays, args=(listener, env), daemon=True).start()
        while received := controller.recv(1):
            if received == INTERRUPT:
                os.killpg(0, signal.SIGINT)
            controller.sendall(PING)
    finally:
        os.killpg(0, signal.SIGKILL)


def _outside_the_job(given: dict[str, str]) -> dict[str, str]:
    """Return this task's environment, with what Slurm sets as it was `given` to srun."""
    env = {name: value for name, value in os.environ.items() if not _is_slurms(name, value)}
    env.update({name: value for name, value in given.items() if _is_slurms(name, value)})
    return {**env, "SLURMBED_JOB_ID": os.environ["SLURM_JOB_ID"]}


def _is_slurms(name: str, value: str) -> bool:
    # Any other TMPDIR is one that the runtime or a prolog made for the job.
    return name.startswith(_OF_THE_JOB) or (name, value) == ("TMPDIR", "/tmp")


def _accept_relays(listener: socket.socket, env: dict[str, str]) -> None:
    while True:
        errors, connection = listener.accept()[0], listener.accept()[0]
        threading.Thread(target=_run_worker, args=(errors, connection, env), daemon=True).start()


def _run_worker(errors: socket.socket, connection: socket.socket, env: dict[str, str]) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with errors, connection, connection.makefile("rb", buffering=0) as reader:
        argv, stream = [sys.executable, *json.loads(reader.readline())], connection.fileno()
        subprocess.run(argv, stdin=stream, stdout=stream, stderr=errors.fileno(), env=env)
        # A child of the dead worker may hold the socket, and xdist must see it end.
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
