"""Run a project's tests inside a cluster: copy it in, run pytest, and bring the reports back."""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from slurmbed.api.host import Host
from slurmbed.base import progress
from slurmbed.engine.command import as_line
from slurmbed.model.plan.model import USER
from slurmbed.on_nodes import archive
from slurmbed.on_nodes.fetch import Fetch
from slurmbed.on_nodes.project import Project

_PASSED_ON = ("CI", "FORCE_COLOR", "NO_COLOR", "PY_COLORS", "PYTEST_ADDOPTS", "PYTHONWARNINGS")


class Suite:
    """A project, and pytest's arguments for it.

    `srun` has more options for the workers' step, and `fetch` globs of more files to bring back.
    """

    def __init__(
        self, root: Path, arguments: Sequence[str], srun: Sequence[str], fetch: Sequence[str]
    ) -> None:
        self.folder = PurePosixPath(f"/home/{USER}/pytest-{secrets.token_hex(3)}")
        self._project = Project(root, Path.cwd(), self.folder / "project" / root.name)
        self._arguments, self._srun = arguments, srun
        self._globs = {glob: self._project.below_root(glob) for glob in fetch}

    @contextlib.contextmanager
    def installed(self, host: Host) -> Iterator[str]:
        """Copy the suite in, and give the line of bash that runs it. Then fetch the reports."""
        project = self._project
        major, minor = re.findall(r"\d+", host.run("python3 -V", check=True).stdout)[:2]
        with tempfile.TemporaryFile() as packed:
            name = str(project.copy.relative_to(self.folder))
            sent = archive.pack(project.root, name, packed, (int(major), int(minor)))
            packed.seek(0)
            unpack = f"mkdir {self.folder} && tar -x -C {self.folder}"
            host.run(unpack, input=packed, check=True, timeout=None)
        argv = ["python3", "-m", "pytest", "-p", "no:slurmbed", "-p", archive.PLUGIN]
        argv += map(project.translate, self._arguments)
        cwd = project.inside(project.cwd) or str(project.copy)
        try:
            with self._passing_ctrl_c(host):
                line = f"echo $$ >{self.folder}/pid && exec {shlex.join(argv)}"
                yield as_line(line, self._environment(), cwd)
        finally:
            self._fetch(host, sent)

    @contextlib.contextmanager
    def _passing_ctrl_c(self, host: Host) -> Iterator[None]:
        """Give the first Ctrl-C to pytest, which may take long over its teardown and summary."""
        pid = self.folder / "pid"
        send = f"until [ -s {pid} ]; do sleep 0.1; done; kill -INT $(<{pid})"

        def pass_on(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            threading.Thread(target=host.run, args=(send,), daemon=True).start()

        usual = signal.signal(signal.SIGINT, pass_on)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)

    def _environment(self) -> dict[str, str]:
        project = self._project
        run = {
            "folder": str(self.folder),
            "root": str(project.copy),
            "local_root": str(project.root),
            "local_cwd": str(project.cwd),
            "srun": list(self._srun),
        }
        # A project that is installed as editable, or is on PYTHONPATH, can be imported there too.
        own = filter(None, (project.inside(Path(entry)) for entry in sys.path if entry))
        return {
            **({"PY_COLORS": "1"} if sys.stdout.isatty() and "NO_COLOR" not in os.environ else {}),
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "COLUMNS": str(shutil.get_terminal_size().columns),
            "PYTHONPATH": ":".join([f"{self.folder}/{archive.TOOLS}", *own]),
            "SLURMBED_PYTEST": json.dumps(run),
        }

    def _fetch(self, host: Host, sent: dict[str, str]) -> None:
        try:
            reports = json.loads(host.read(f"{self.folder}/reports.json"))
        except FileNotFoundError:
            reports = {}
        fetch = Fetch(self._project, sent, self._globs, reports)
        argv = ["python3", "-IS", f"{self.folder}/{archive.TOOLS}/{archive.CHANGES}"]
        with tempfile.TemporaryFile() as packed:
            done = host.run(argv, input=fetch.request(), stdout=packed, check=True, timeout=None)
            for warning in done.stderr.splitlines():
                progress.say(warning)
            packed.seek(0)
            fetch.unpack(packed)
