"""What every wrapper runs: client.py SETTINGS COMMAND ARGUMENT...

Tools call squeue and sacct in loops. So this imports nothing of slurmbed and little of the
standard library, and makes its three requests of the engine by hand.
"""

import _thread
import io
import json
import os
import signal
import socket
import sys
import time

# What describes this machine, and would mislead a job.
_LOCAL_NAMES = {
    *("_", "HOME", "HOSTNAME", "LANG", "LANGUAGE", "LOGNAME", "OLDPWD", "PATH", "PWD", "SHELL"),
    *("SLURM_CONF", "SLURM_CONF_SERVER", "TEMP", "TMP", "TMPDIR", "USER", "VIRTUAL_ENV"),
    "PYTHONHOME",
}
_LOCAL_PREFIXES = ("BASH_", "CONDA_", "DOCKER_", "DYLD_", "LC_", "LD_", "SSH_", "XDG_")
_FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
# The others would take input that is meant for whatever runs next.
_READERS = ("sacctmgr", "salloc", "sattach", "sbatch", "scrontab", "srun")
# As in slurmbed.engine.health.
_INTERVAL, _PATIENCE, _COULD_NOT_TELL = 10, 35, 3


class Unreachable(Exception):
    pass


class SubmitExec:
    def __init__(self, path: str, container: str, user: str) -> None:
        self._path, self._container, self._user = path, container, user

    def start(self, **config: object) -> tuple[str, socket.socket, io.BufferedReader]:
        """Start a program, and return its id, its input and its framed output."""
        config |= {"User": self._user, "AttachStdout": True, "AttachStderr": True}
        created = json.load(self.request("POST", f"/containers/{self._container}/exec", config)[1])
        return created["Id"], *self.request("POST", f"/exec/{created['Id']}/start", {})

    def status(self, program: str) -> int:
        while (state := json.load(self.request("GET", f"/exec/{program}/json")[1]))["Running"]:
            pass
        return int(state["ExitCode"])

    def kill(self, pid: int, number: int) -> None:
        self.start(Cmd=["kill", "-s", signal.Signals(number).name, str(pid)])[2].read()

    def request(
        self, method: str, path: str, body: object = None, timeout: float | None = None
    ) -> tuple[socket.socket, io.BufferedReader]:
        data = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.0\r\nContent-Type: application/json\r\n"
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(timeout)
        try:
            connection.connect(self._path)
            connection.sendall(f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data)
        except OSError as error:
            raise Unreachable(f"no answer from the engine: {error}") from None
        reply = connection.makefile("rb")
        status = reply.readline()
        while reply.readline().strip():
            pass
        if b" 20" not in status:
            raise Unreachable(reply.read().decode(errors="replace").strip())
        return connection, reply


def environment(local: dict[str, str]) -> list[str]:
    return [
        f"{key}={value}"
        for key, value in local.items()
        if key not in _LOCAL_NAMES and not key.startswith(_LOCAL_PREFIXES)
    ]


def on_hosts(path: str, shared: list[str]) -> str | None:
    """Return the path by which the hosts know a local file, if they have it."""
    real = os.path.realpath(path)
    for folder in shared:
        inside = os.path.relpath(real, os.path.realpath(folder))
        if inside.split(os.sep)[0] != os.pardir:
            return os.path.normpath(os.path.join(folder, inside))
    return None


def find_script(argv: list[str]) -> int:
    """Return the position of sbatch's script, or 0 if it is none of this machine's files."""
    for position, word in enumerate(argv[1:], 1):
        if word.startswith("--wrap"):
            break
        if os.path.isfile(word) and os.access(word, os.R_OK):
            with open(word, "rb") as file:
                if file.read(2) == b"#!":
                    return position
    return 0


def feed(source: int, connection: socket.socket) -> None:
    # The command need not read all its input.
    try:
        while data := os.read(source, 1 << 16):
            connection.sendall(data)
    except OSError:
        pass
    try:
        connection.shutdown(socket.SHUT_WR)
    except OSError:
        return


def run(host: SubmitExec, program: str, argv: list[str], shared: list[str], fallback: str) -> int:
    cwd = on_hosts(".", shared)
    script = find_script(argv) if argv[0] == "sbatch" else 0
    source = None
    seen_as = os.path.normpath(os.path.join(cwd or fallback, argv[script]))
    if script and on_hosts(argv[script], shared) == seen_as:
        script = 0
    elif script:
        source = os.open(argv[script], os.O_RDONLY)
    elif argv[0] in _READERS:
        source = 0
    started, connection, output = host.start(
        Cmd=[program, str(script), *argv],
        Env=environment(dict(os.environ)),
        WorkingDir=cwd or fallback,
        AttachStdin=source is not None,
    )
    if source is not None:
        _thread.start_new_thread(feed, (source, connection))

    pid = 0
    while header := output.read(8):
        data = output.read(int.from_bytes(header[4:], "big"))
        if header[0] == 1 and not pid:
            first, _, data = data.partition(b"\n")
            if not first.isdigit():
                raise Unreachable((first + data).decode(errors="replace").strip())
            pid = int(first)
            forward_signals(host, pid)
        try:
            while data:
                data = data[os.write(header[0], data) :]
        except BrokenPipeError:
            host.kill(pid, signal.SIGTERM)
            return 128 + signal.SIGPIPE
    return host.status(started)


def forward_signals(host: SubmitExec, pid: int) -> None:
    for name in _FORWARDED:
        signal.signal(signal.Signals[name], lambda number, _: host.kill(pid, number))


def watch(host: SubmitExec, complaint: str) -> None:
    """End the program once the engine is wedged, as a command may be silent for any time."""
    while True:
        time.sleep(_INTERVAL)
        try:
            host.request("GET", "/networks", timeout=_PATIENCE)
        except TimeoutError:
            print(complaint, file=sys.stderr, flush=True)
            os._exit(_COULD_NOT_TELL)
        except (Unreachable, OSError):
            pass


def main() -> int:
    settings, argv = json.loads(sys.argv[1]), sys.argv[2:]
    host = SubmitExec(settings["socket"], settings["container"], settings["user"])
    _thread.start_new_thread(watch, (host, f"{argv[0]}: error: {settings['if_wedged']}"))
    try:
        return run(host, settings["program"], argv, settings["shared"], settings["fallback"])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (Unreachable, OSError) as error:
        cluster = settings["cluster"]
        print(f"{argv[0]}: error: cannot reach the cluster {cluster!r}: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
