"""Slurm 26.11's job runtime interface. Subclass `Runtime` to write a runtime in Python."""

from slurmbed_runtime.arguments import Argument, ArgumentValue
from slurmbed_runtime.plugin import Refused, Runtime
from slurmbed_runtime.records import (
    Component,
    InteractiveStep,
    JobDescription,
    LaunchParameters,
    Step,
    StepRequest,
    Task,
)

__all__ = [
    "Argument",
    "ArgumentValue",
    "Component",
    "InteractiveStep",
    "JobDescription",
    "LaunchParameters",
    "Refused",
    "Runtime",
    "Step",
    "StepRequest",
    "Task",
]
