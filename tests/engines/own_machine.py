"""A machine in namespaces, with no engine running, and a user who is not root."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOME, UID = "/var/local", 4321
RUNTIME = f"/run/user/{UID}"
FOR_BUILDS = ("SLURMBED_MIRROR", "SLURMBED_STALE_MIRROR", "http_proxy", "https_proxy", "no_proxy")


class Machine:
    def __init__(self, pid, home):
        self._pid, self.home = pid, home

    def argv(self, line, root=False):
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin"
        env = {"HOME": HOME, "USER": "ada", "XDG_RUNTIME_DIR": RUNTIME, "PATH": path}
        env |= {"PYTHONPATH": os.environ.get("PYTHONPATH", ""), "PYTHONDONTWRITEBYTECODE": "1"}
        env |= {name: os.environ[name] for name in FOR_BUILDS if name in os.environ}
        user = [] if root else ["setpriv", "--reuid=ada", "--regid=ada", "--clear-groups"]
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--net", "--pid", *user]
        variables = [f"{name}={value}" for name, value in env.items()]
        return [*enter, "env", "-i", "-C", HOME, *variables, "sh", "-c", line]

    def run(self, line, input="", root=False, check=True):
        argv = self.argv(line, root)
        done = subprocess.run(argv, input=input, capture_output=True, text=True, timeout=600)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def python(self, program, **options):
        return self.run("python -", input=program, **options).stdout


@contextlib.contextmanager
def start(home, online=False):
    """When it ends, so does every process on it. Only one that is online reaches a mirror."""
    needed = sorted({os.path.realpath(each) for each in (sys.base_prefix, sys.prefix, ROOT)})
    argv = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    argv += [] if online else ["--net"]
    argv += ["bash", Path(__file__).with_suffix(".sh"), home, *needed]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    try:
        with subprocess.Popen(argv, text=True, **pipes) as unshare:
            assert unshare.stdout.readline() == "ready\n", "it takes root to make a machine"
            children = subprocess.check_output(["pgrep", "-P", str(unshare.pid)])
            yield Machine(int(children), home)
    finally:
        shutil.rmtree(home, ignore_errors=True)
