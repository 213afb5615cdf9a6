"""A real Slurm cluster in containers, driven from Python.

The names below are the public ones. They load on first use, so importing this costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slurmbed.cluster import Cluster as Cluster
    from slurmbed.errors import BootError as BootError
    from slurmbed.errors import CommandError as CommandError
    from slurmbed.errors import CommandTimeout as CommandTimeout
    from slurmbed.errors import EngineError as EngineError
    from slurmbed.errors import PublishError as PublishError
    from slurmbed.errors import SlurmbedError as SlurmbedError
    from slurmbed.errors import SpecError as SpecError
    from slurmbed.errors import WaitError as WaitError
    from slurmbed.errors import WaitTimeout as WaitTimeout
    from slurmbed.faults import Fault as Fault
    from slurmbed.feed import Feed as Feed
    from slurmbed.forward import Forward as Forward
    from slurmbed.host import Host as Host
    from slurmbed.jobs import Job as Job
    from slurmbed.jobs.records import Step as Step
    from slurmbed.node import Node as Node
    from slurmbed.publish import Published as Published
    from slurmbed.publish.copies import Copy as Copy
    from slurmbed.rehearsal.report import Rehearsal as Rehearsal
    from slurmbed.rehearsal.run import rehearse as rehearse
    from slurmbed.sampler import SampledJob as SampledJob
    from slurmbed.sampler import SampledTask as SampledTask
    from slurmbed.subscriber import Subscriber as Subscriber
    from slurmbed.terminal import Terminal as Terminal
    from slurmbed.trace import Call as Call

_HOMES = {
    "BootError": "errors",
    "Call": "trace",
    "Cluster": "cluster",
    "CommandError": "errors",
    "CommandTimeout": "errors",
    "Copy": "publish.copies",
    "EngineError": "errors",
    "Fault": "faults",
    "Feed": "feed",
    "Forward": "forward",
    "Host": "host",
    "Job": "jobs",
    "Node": "node",
    "PublishError": "errors",
    "Published": "publish",
    "SampledJob": "sampler",
    "SampledTask": "sampler",
    "Rehearsal": "rehearsal.report",
    "SlurmbedError": "errors",
    "SpecError": "errors",
    "Step": "jobs.records",
    "Subscriber": "subscriber",
    "Terminal": "terminal",
    "WaitError": "errors",
    "WaitTimeout": "errors",
    "rehearse": "rehearsal.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
