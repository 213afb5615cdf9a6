"""The class that a runtime subclasses."""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

from slurmbed_runtime import errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from slurmbed_runtime.arguments import Argument
    from slurmbed_runtime.records import (
        Component,
        InteractiveStep,
        JobDescription,
        LaunchParameters,
        Step,
        StepRequest,
        Task,
    )

    class Owner(Protocol):
        """What a runtime needs from the registry that loaded it."""

        def register(self, runtime: Runtime, argument: Argument) -> None: ...
        def log(self, level: str, message: str) -> None: ...


class Refused(Exception):
    """Fails a hook with a message and a Slurm code or errno, and no traceback."""

    def __init__(self, message: str, code: int = errors.ERROR) -> None:
        super().__init__(message)
        self.code = code or errors.ERROR


class Runtime:
    """A job runtime. Override the hooks you need; one instance serves one process.

    A hook succeeds by returning None or 0. Any other number, or an exception, is a failure.
    """

    name: str
    """`runtime/NAME`, after the plugin's file."""
    index: int
    """The runtime's place among those this process has loaded, from 1."""
    context: str
    """`slurmstepd`, `srun`, `sbatch`, `salloc`, `scrontab`, `scrun` or `slurmrestd`."""

    _registry: Owner
    _digest: str | None = None

    def register(self, argument: Argument) -> None:
        """Add a command-line option. Only `init` may call this."""
        self._registry.register(self, argument)

    def log(self, message: str, level: str = "info") -> None:
        """Write to Slurm's log and the trace: error, info, verbose, debug or debug2 to debug4."""
        self._registry.log(level, f"{self.name}: {message}")

    def init(self) -> int | None:
        """Called once, when a process loads the runtime. A failure is fatal to that process."""

    def fini(self) -> None:
        """Called when the process ends."""

    def setup(self, step: Step) -> int | None:
        """In slurmstepd, as root, once per step and node. A failure fails the step."""

    def cleanup(self, step: Step) -> int | None:
        """In slurmstepd, as root, after the step, unless setup failed. A failure is logged."""

    def task_init(self, step: Step, task: Task) -> int | None:
        """In the task's process, as the user, before TaskProlog. A returned failure is logged."""

    def run(self, step: Step, task: Task) -> int | None:
        """In the task's process, as the user, just before it is executed.

        Exec the task, or return to have slurmstepd execute `task.argv` with `step.env`. A failure
        from 1 to 255, or an OSError's errno, is the task's exit status; any other gives 255.
        """

    def apply_job_desc(self, job: JobDescription, component: Component) -> int | None:
        """In every submitting command and in slurmrestd, before the job is submitted."""

    def apply_step_req(self, request: StepRequest, component: Component) -> int | None:
        """In srun, before the step is created."""

    def apply_launch_params(self, launch: LaunchParameters, component: Component) -> int | None:
        """In srun, before the step is launched."""

    def apply_env(self, env: dict[str, str], component: Component) -> int | None:
        """Before a command passes `env` to what it starts. The arguments are already in it."""

    def apply_interactive_step(self, step: InteractiveStep, component: Component) -> int | None:
        """In salloc, before it starts its interactive step."""

    def reset_args(self, component: int) -> None:
        """Drop what the `on_arg` callbacks kept for a component that is about to be parsed."""

    def _prepare(self) -> None:
        """Bring `_digest` up to date before a call."""
