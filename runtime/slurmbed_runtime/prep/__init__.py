"""Stackable prolog and epilog plugins. Subclass `PrEp`, and name the file in `PrEpPlugins`."""

from slurmbed_runtime.plugin import Refused
from slurmbed_runtime.prep.plugin import PrEp
from slurmbed_runtime.prep.records import Job, Task

__all__ = ["Job", "PrEp", "Refused", "Task"]
