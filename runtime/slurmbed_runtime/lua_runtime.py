"""runtime/lua: the runtime that hands each hook to runtime.lua."""

from __future__ import annotations

from slurmbed_runtime import errors
from slurmbed_runtime.calls import Failed, Undefined
from slurmbed_runtime.lua.script import Script
from slurmbed_runtime.plugin import Runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from slurmbed_configless.envelope import Envelope
    from slurmbed_runtime.records import Step, StepRequest, Task

FILE = "runtime.lua"


class LuaRuntime(Runtime):
    def __init__(self, envelope: Callable[[], Envelope], cluster_name: str) -> None:
        self._envelope = envelope
        self._cluster_name = cluster_name
        self._source: bytes | None = None

    def _prepare(self) -> None:
        envelope = self._envelope()
        digest = envelope.digests.get(FILE)
        if digest != self._digest:
            self._source = None if digest is None else envelope.read(FILE)
            self._digest = digest

    def init(self) -> int:
        self._prepare()
        return self._call(None)

    def setup(self, step: Step) -> int:
        return self._call("setup", step.id)

    def cleanup(self, step: Step) -> int:
        return self._call("cleanup", step.id)

    def task_init(self, step: Step, task: Task) -> int:
        return self._call("task_init", step.id, task.id)

    def run(self, step: Step, task: Task) -> int:
        return self._call("run", step.id, task.id)

    def apply_job_desc(self, job: object, component: object) -> int:
        return self._call("apply_job_desc")

    def apply_step_req(self, request: StepRequest, component: object) -> int:
        return self._call("apply_step_req", request.id)

    def apply_launch_params(self, launch: object, component: object) -> int:
        return self._call("apply_launch_params")

    def apply_env(self, env: object, component: object) -> int:
        return self._call("apply_env")

    def apply_interactive_step(self, step: object, component: object) -> int:
        return self._call("apply_interactive_step")

    def _call(self, hook: str | None, id: str | None = None, task_id: int | None = None) -> int:
        problems = []

        def log(level: str, message: str) -> None:
            self._registry.log(level, message)
            # The script's own lines start with "lua: ".
            if message.startswith(self.name):
                problems.append(message)

        code: int | None = errors.ERROR
        if self._source is None:
            log("error", f"{self.name}: Unable to stat {FILE}: No such file or directory")
        else:
            script = Script(self._source, FILE, log=log, cluster_name=self._cluster_name)
            code = script.call(hook, id, task_id)
        if code is None:
            raise Undefined
        if code and hook in ("task_init", "cleanup"):
            text = f"slurm_runtime_{hook}() failed: {errors.strerror(code)}"
            self._registry.log("error", f"{self.name}: {FILE}: {text}")
        if code and problems:
            raise Failed("\n".join(problems), code)
        return code
