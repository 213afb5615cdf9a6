"""The class that a PrEp plugin subclasses."""

# mypy: disable-error-code="empty-body"
from slurmbed_runtime.prep.records import Job, Task


class PrEp:
    """Override the callbacks you need. Each call has a process and an instance of its own.

    A callback succeeds by returning None or 0. It fails by returning an exit status from 1 to
    255, or by raising; `Refused` fails without a traceback. A failure stops the stack.
    """

    name: str
    """`prep/NAME`, after the plugin's file."""
    parameters: str = ""
    """`PrEpParameters`, which all plugins share."""

    def parameter(self, key: str, default: str | None = None) -> str | None:
        """Return the value of `key=value` among the comma-separated parameters; "" for `key`."""
        for item in self.parameters.split(","):
            name, _, value = item.partition("=")
            if name.strip().lower() == key.lower():
                return value
        return default

    def prolog_slurmctld(self, job: Job) -> int | None:
        """On the controller, as SlurmUser. The job is CONFIGURING until the stack ends."""

    def prolog(self, job: Job) -> int | None:
        """On each node, as root, before the job's first step there."""

    def task_prolog(self, job: Job, task: Task) -> int | None:
        """Before each task, as its user. Changes to `task.env`, and what is printed, reach it."""

    def task_epilog(self, job: Job, task: Task) -> int | None:
        """After each task, as its user."""

    def epilog(self, job: Job) -> int | None:
        """On each node of the job, as root, even where `prolog` did not run."""

    def epilog_slurmctld(self, job: Job) -> int | None:
        """On the controller, as SlurmUser. The job is COMPLETING until the stack ends."""
