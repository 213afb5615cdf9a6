"""Runs the plugins of one point in order, until one fails."""

from collections.abc import Callable, Mapping

from slurmbed_configless.envelope import Envelope
from slurmbed_runtime import trace
from slurmbed_runtime.prep import script, task_output
from slurmbed_runtime.prep.outcome import Outcome
from slurmbed_runtime.prep.python_plugin import PythonPlugin
from slurmbed_runtime.prep.records import Job, Task
from slurmbed_runtime.prep.settings import KEY, SCRIPT, TASK_PROLOG, Point, Settings

_TRACED_LINES = 200


class Stack:
    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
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
            digest = self._envelope.digests.get(f"{name}.py")
            call = trace.enter(
                f"prep/{name}", point.callback, id, task.id if task else None, digest
            )
            if name == SCRIPT:
                outcome = script.call(point, scripts, env, timeout)
            else:
                outcome = self.plugin(name).call(point, job, task, env, timeout)
            _record(call, outcome)
            if outcome.to_slurm and output and not output.endswith(b"\n"):
                output += b"\n"
            output += outcome.to_slurm
            if outcome.status:
                return outcome.status, output
            if point is TASK_PROLOG:
                env = task_output.apply(outcome.to_slurm, env)
        return 0, output


def _record(call: str, outcome: Outcome) -> None:
    for line in outcome.printed.decode(errors="replace").splitlines()[-_TRACED_LINES:]:
        trace.log("info", line, call)
    if outcome.skipped:
        trace.leave(call, None, skipped=True)
    else:
        trace.leave(call, outcome.status, outcome.error)
