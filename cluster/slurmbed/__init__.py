"""A real Slurm cluster in containers, driven from Python.

The names below are the public ones. They load on first use, so importing this costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slurmbed.actions.faults import Fault as Fault
    from slurmbed.actions.jobs import Job as Job
    from slurmbed.actions.node import Node as Node
    from slurmbed.actions.publish import Published as Published
    from slurmbed.actions.publish.copies import Copy as Copy
    from slurmbed.actions.sampler import SampledJob as SampledJob
    from slurmbed.actions.sampler import SampledTask as SampledTask
    from slurmbed.actions.subscriber import Subscriber as Subscriber
    from slurmbed.actions.trace import Call as Call
    from slurmbed.api.cluster import Cluster as Cluster
    from slurmbed.api.host import Host as Host
    from slurmbed.api.rehearsal.report import Rehearsal as Rehearsal
    from slurmbed.api.rehearsal.run import rehearse as rehearse
    from slurmbed.base.errors import BootError as BootError
    from slurmbed.base.errors import CommandError as CommandError
    from slurmbed.base.errors import CommandTimeout as CommandTimeout
    from slurmbed.base.errors import EngineError as EngineError
    from slurmbed.base.errors import PublishError as PublishError
    from slurmbed.base.errors import SlurmbedError as SlurmbedError
    from slurmbed.base.errors import SpecError as SpecError
    from slurmbed.base.errors import WaitError as WaitError
    from slurmbed.base.errors import WaitTimeout as WaitTimeout
    from slurmbed.engine.forward import Forward as Forward
    from slurmbed.engine.terminal import Terminal as Terminal
    from slurmbed.feed import Feed as Feed
    from slurmbed.live.slurm.records import Step as Step

_HOMES = {
    "BootError": "base.errors",
    "Call": "actions.trace",
    "Cluster": "api.cluster",
    "CommandError": "base.errors",
    "CommandTimeout": "base.errors",
    "Copy": "actions.publish.copies",
    "EngineError": "base.errors",
    "Fault": "actions.faults",
    "Feed": "feed",
    "Forward": "engine.forward",
    "Host": "api.host",
    "Job": "actions.jobs",
    "Node": "actions.node",
    "PublishError": "base.errors",
    "Published": "actions.publish",
    "SampledJob": "actions.sampler",
    "SampledTask": "actions.sampler",
    "Rehearsal": "api.rehearsal.report",
    "SlurmbedError": "base.errors",
    "SpecError": "base.errors",
    "Step": "live.slurm.records",
    "Subscriber": "actions.subscriber",
    "Terminal": "engine.terminal",
    "WaitError": "base.errors",
    "WaitTimeout": "base.errors",
    "rehearse": "api.rehearsal.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
