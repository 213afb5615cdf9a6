"""Runs the plugins of one point in order, until one fails."""

from __future__ import annotations

from slurmbed_runtime.prep import script, task_output
from slurmbed_runtime.prep.python_plugin import PythonPlugin
from slurmbed_runtime.prep.settings import KEY, SCRIPT, TASK_PROLOG, Point, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from slurmbed_configless.envelope import Envelope
    from slurmbed_runtime.calls import Trace
    from slurmbed_runtime.prep.outcome import Outcome
    from slurmbed_runtime.prep.records import Job, Task

_TRACED_LINES = 200


class Stack:
    def __init__(self, envelope: Envelope, trace: Trace) -> None:
        self._envelope, self._trace = envelope, trace
        self.settings = Settings.load(envelope.settings[KEY])

    def plugin(self, name: str) -> PythonPlugin:
        return PythonPlugin(name, self._envelope.read(f"{name}.py"), self.settings.parameters)

    def run(
        self,
        point: Point,
        id: str,
        job: Callable[[], Job],
        task: Task | None,
        env: Mapping[str, str],
    ) -> tuple[int, bytes]:
        """Return the exit status and the output to give Slurm. `id` names the job in the trace."""
        scripts = self.settings.scripts.get(point.callback, [])
        timeout = self.settings.timeouts.get(point.callback)
        output = b""
        for name in self.settings.plugins:
            if name == SCRIPT and not scripts:
                continue
            call = self._enter(name, point, id, task)
            if name == SCRIPT:
                outcome = script.call(point, scripts, env, timeout)
            else:
                outcome = self.plugin(name).call(point, job, task, env, timeout)
            self._leave(call, outcome)
            if outcome.to_slurm and output and not output.endswith(b"\n"):
                output += b"\n"
            output += outcome.to_slurm
            if outcome.status:
                return outcome.status, output
            if point is TASK_PROLOG:
                env = task_output.apply(outcome.to_slurm, env)
        return 0, output

    def _enter(self, name: str, point: Point, id: str, task: Task | None) -> str:
        call = self._trace.new_call()
        self._write(
            "enter",
            call=call,
            runtime=f"prep/{name}",
            hook=point.callback,
            id=id,
            task_id=task and task.id,
            digest=self._envelope.digests.get(f"{name}.py"),
        )
        return call

    def _leave(self, call: str, outcome: Outcome) -> None:
        for line in outcome.printed.decode(errors="replace").splitlines()[-_TRACED_LINES:]:
            self._write("log", level="info", message=line, call=call)
        if outcome.skipped:
            self._write("return", call=call, result=None, skipped=True)
        else:
            error = {"error": outcome.error} if outcome.error else {}
            self._write("return", call=call, result=outcome.status, **error)

    def _write(self, kind: str, **fields: object) -> None:
        try:
            self._trace.write(kind, **fields)
        except OSError:
            pass  # A full disk or a job's `ulimit -f` must not fail a prolog that would pass.
