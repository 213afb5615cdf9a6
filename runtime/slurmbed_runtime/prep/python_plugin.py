"""Calls a Python plugin in a child process, where it can hang, crash or exit like a script."""

from __future__ import annotations

import json
import mmap
import os
import sys
from dataclasses import replace

from slurmbed_runtime import modules
from slurmbed_runtime.calls import describe
from slurmbed_runtime.plugin import Refused
from slurmbed_runtime.prep import children, task_output
from slurmbed_runtime.prep.outcome import Outcome
from slurmbed_runtime.prep.plugin import PrEp
from slurmbed_runtime.prep.settings import TASK_EPILOG, TASK_PROLOG, Point

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from slurmbed_runtime.prep.records import Job, Task

# Only the pages that a report fills are ever allocated.
_REPORT_BYTES = 16 << 20


class PythonPlugin:
    def __init__(self, name: str, source: bytes, parameters: str) -> None:
        self._name, self._source, self._parameters = name, source, parameters

    def load(self) -> PrEp:
        """Run the file, and return an instance of the one plugin that it defines."""
        file = f"{self._name}.py"
        classes = modules.subclasses(file, self._source, PrEp)
        if len(classes) != 1:
            found = " and ".join(one.__name__ for one in classes) or "none"
            raise Refused(f"{file} must define one subclass of PrEp, but has {found}")
        plugin: type[PrEp] = classes[0]
        plugin.name, plugin.parameters = f"prep/{self._name}", self._parameters
        return plugin()

    def call(
        self,
        point: Point,
        job: Callable[[], Job],
        task: Task | None,
        env: Mapping[str, str],
        timeout: float | None,
    ) -> Outcome:
        """Run the point's callback. `job` may raise: it is called only if the plugin has one."""
        # Not a file, which a full disk or a job's `ulimit -f` could refuse.
        with mmap.mmap(-1, _REPORT_BYTES) as shared:

            def in_child() -> None:
                os.environ.clear()
                os.environ.update(env)
                with open(1, "w", buffering=1, errors="backslashreplace", closefd=False) as out:
                    sys.stdout = sys.stderr = out
                    pid, report = os.getpid(), self._report(point, job, task, env)
                if os.getpid() == pid:
                    shared.write(f"{json.dumps(report)}\n".encode())

            (ended,) = children.run([in_child], timeout)
            text = shared[: shared.find(b"\0")]

        lost = {"status": max(ended.code, 1), "summary": ended.describe()}
        report: dict[str, Any] = json.loads(text) if text.endswith(b"\n") else lost
        summary = report.get("summary")
        remark = os.fsencode(f"prep/{self._name}: {summary}\n") if summary else b""
        if point is TASK_PROLOG:
            exports = os.fsencode(report.get("exports", ""))
            to_slurm = exports + task_output.printed(ended.output) + task_output.printed(remark)
        else:
            to_slurm = remark if point is TASK_EPILOG else ended.output + remark
        error = report.get("traceback", summary)
        return Outcome(report["status"], to_slurm, ended.output, error, "skipped" in report)

    def _report(
        self, point: Point, job: Callable[[], Job], task: Task | None, env: Mapping[str, str]
    ) -> dict[str, Any]:
        try:
            callback = getattr(self.load(), point.callback)
            if getattr(callback, "__func__", None) is getattr(PrEp, point.callback):
                return {"status": 0, "skipped": True}
            task = task and replace(task, env=dict(env))
            try:
                result = callback(job(), task) if task else callback(job())
            except SystemExit as leaving:
                if isinstance(leaving.code, str):
                    raise Refused(leaving.code) from None
                result = leaving.code
            if result is not None and (type(result) is not int or not 0 <= result <= 255):
                raise TypeError(f"a callback must return None or 0 to 255, not {result!r}")
            if result:
                return {"status": result, "summary": f"{point.callback} returned {result}"}
            exports = task_output.changes(env, task.env) if task and point is TASK_PROLOG else b""
            return {"status": 0, "exports": os.fsdecode(exports)}
        except Refused as refusal:
            status = refusal.code if 0 < refusal.code <= 255 else 1
            return {"status": status, "summary": str(refusal) or "refused"}
        except BaseException as exception:
            summary, traceback = describe(exception)
            return {"status": 1, "summary": summary, "traceback": traceback}
