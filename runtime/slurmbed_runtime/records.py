"""What hooks are given. In Slurm's records, None stands for a field that is not set."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Slotted(type):
    """Makes a class's annotations its slots, so that a hook cannot set a misspelt field."""

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> _Slotted:
        # A user's subclass inherits the fields of its record.
        if body["__module__"] == __name__:
            body["__slots__"] = tuple(sorted({*body["__annotations__"]} - {"__slots__"}))
        return super().__new__(cls, name, bases, body)


class _Record(metaclass=_Slotted):
    __slots__: tuple[str, ...]

    def __init__(self, **fields: object) -> None:
        for name in self.__slots__:
            setattr(self, name, fields.pop(name, None))
        if fields:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(fields))!r}")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__slots__)
        return f"{type(self).__name__}({fields})"


class Step(_Record):
    """One step on one node. Only a change to `env` has an effect."""

    id: str
    """As runtime.lua gets it: `12.0`, `12.batch`, `12_5.0`, `12+1.0`."""
    kind: str
    """`srun`, `batch`, `interactive` or `extern`."""
    job_id: int
    """The job's own number, also for an array task or a het component."""
    uid: int
    gid: int
    nodes: int
    node_id: int
    """This node's index among the step's nodes."""
    tasks: int
    local_tasks: int
    cpus_per_task: int
    argv: tuple[str, ...]
    env: dict[str, str]
    """A change in setup reaches every task on the node; in task_init or run, that task."""


class Task(_Record):
    """One task. A change to `argv`, in task_init or run, changes what is executed."""

    id: int
    """The index on this node: `SLURM_LOCALID`."""
    rank: int
    """The index in the step, or in its het component."""
    argv: list[str]


class Component(_Record):
    """The part of a command that a hook is applied to: the whole, unless it is heterogeneous."""

    index: int
    heterogeneous: bool
    options: dict[str, str | int | float | bool | None]
    """The runtime's own arguments that were given, by name."""


class JobDescription(_Record):
    """A job about to be submitted. Times are in minutes and memory is in megabytes."""

    name: str | None
    account: str | None
    partition: str | None
    qos: str | None
    reservation: str | None
    wckey: str | None
    comment: str | None
    extra: str | None
    array: str | None
    dependency: str | None
    features: str | None
    licenses: str | None
    nodelist: str | None
    exclude: str | None
    mail_user: str | None
    script: str | None
    work_dir: str | None
    stdin: str | None
    stdout: str | None
    stderr: str | None
    tres_per_job: str | None
    tres_per_node: str | None
    tres_per_task: str | None
    time_limit: int | None
    time_min: int | None
    priority: int | None
    min_nodes: int | None
    max_nodes: int | None
    min_cpus: int | None
    tasks: int | None
    tasks_per_node: int | None
    cpus_per_task: int | None
    memory_per_node: int | None
    memory_per_cpu: int | None
    """At most one of the two memory fields may be set."""


class StepRequest(_Record):
    """A step about to be created. Times are in minutes and memory is in megabytes."""

    id: str
    """The job's number, or the step's id in a later het component. A change has no effect."""
    name: str | None
    time_limit: int | None
    """0 if the step has no limit of its own."""
    min_nodes: int | None
    max_nodes: int | None
    tasks: int | None
    cpus: int | None
    """For all tasks together."""
    memory_per_node: int | None
    memory_per_cpu: int | None
    nodelist: str | None
    exclude: str | None
    features: str | None


class LaunchParameters(_Record):
    """A step about to be launched."""

    argv: list[str]
    env: dict[str, str]
    cwd: str | None
    task_prolog: str | None
    task_epilog: str | None
    label: bool
    """Whether output lines start with the task's rank."""
    buffered: bool


class InteractiveStep(_Record):
    """The step that salloc starts when it has no command."""

    command: str
    """A line for `/bin/sh -c` that runs srun."""
