"""One process's hold on a cluster, from before its boot until its removal.

Users get a `Cluster`, which wraps one. slurmbed's own programs use the handle as well.
"""

import secrets
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self, TypeVar

from slurmbed.actions.reset import reset
from slurmbed.actions.restore import restore
from slurmbed.actions.trace import Trace
from slurmbed.base import progress
from slurmbed.base.errors import SlurmbedError
from slurmbed.engine import discovery
from slurmbed.live import boot, provision
from slurmbed.live.deployment import Deployment
from slurmbed.model import loading
from slurmbed.model.plan import spread
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.sources import builds_of
from slurmbed.model.release import Release
from slurmbed.model.spec import scripts
from slurmbed.model.spec.engines import Engines, choose

T = TypeVar("T")


class Handle:
    """Each boot starts from `plan`. A cluster that is `kept` stays up after this process.

    Over several `engines`, `engine` is the first.
    """

    def __init__(
        self,
        plan: Plan,
        name: str | None = None,
        keep: bool = False,
        engine: str | None = None,
        engines: Engines | None = None,
    ) -> None:
        self.name = f"c{secrets.token_hex(4)}" if name is None else boot.check_name(name)
        self.plan, self.kept, self.engine = plan, keep, engine
        self.engines = engines
        if engines:
            spread.check(plan.spec)
        self._running: tuple[Deployment, Trace] | None = None
        self._stopped = False
        self._open = ExitStack()

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Return a handle for `Cluster`'s arguments, which this checks."""
        options = dict(arguments)
        own: dict[str, Any] = {key: options.pop(key) for key in ("name", "keep") if key in options}
        where = (options.pop(key, None) for key in ("engine", "engines", "shared_on"))
        own["engine"], own["engines"] = choose(*where)
        file = options.pop("file", None)
        return cls(make_plan(loading.load(options, file)), **own)

    @classmethod
    def attach(cls, name: str | None, engine: str | None) -> Self:
        deployment = Deployment.attach(name, engine)
        plan = deployment.plan
        urls = tuple(member.url for member in deployment.containers.fleet.engines)
        engines = Engines(urls, plan.spread.shared_on) if plan.spread else None
        self = cls(plan.first or plan, deployment.name, True, urls[0], engines)
        self._running = deployment, Trace(deployment)
        return self

    @property
    def is_up(self) -> bool:
        return self._running is not None

    @property
    def deployment(self) -> Deployment:
        """The running cluster. The first use boots it."""
        return self._started()[0]

    @property
    def release(self) -> Release:
        """The release of the spec's `slurm`."""
        plan = self.settled_plan()
        return builds_of(plan.spec, plan.found)[0][plan.spec.source].release

    def settled_plan(self) -> Plan:
        """Return the plan with no guess in it. Before the boot, this may inspect an image."""
        plan = self.deployment.plan if self.is_up else self.plan
        return provision.settle(discovery.connect(self.engine), plan) if plan.unseen else plan

    def current_plan(self) -> Plan:
        """Return the running cluster's plan, which another process may just have changed."""
        self.deployment.containers.refresh()
        return self.deployment.plan

    @property
    def trace(self) -> Trace:
        return self._started()[1]

    def start(self) -> Self:
        if self._running is None:
            for warning in scripts.warnings(scripts.contents(self.plan.spec)):
                progress.say(warning)
            deployment = boot.boot(
                self.plan, self.name, self.engines or self.engine, keep_failed=self.kept
            )
            self._running, self._stopped = (deployment, Trace(deployment)), False
            if self.kept:
                self.keep()
            try:
                restore(deployment)
            except BaseException:
                self.close()
                raise
        return self

    def stop(self) -> None:
        self.hang_up()
        if self._running is not None:
            self.deployment.containers.remove()
        self._running, self._stopped = None, True

    def keep(self) -> None:
        self.deployment.containers.keep()
        self.kept = True

    def close(self) -> None:
        """Remove the cluster, unless it is kept."""
        if self.kept:
            self.hang_up()
        else:
            self.stop()

    def undo(self) -> str | None:
        """Reset the cluster. Return None, or else why it must be replaced."""
        self._open.close()
        return reset(self.deployment)

    def reset(self) -> None:
        """Reset the cluster, or else boot it anew. Either way it keeps its owner."""
        if not (reason := self.undo()):
            return
        deployment = self.deployment
        judged = dict(deployment.containers.ids)
        with deployment.lock:
            # Another reset may have replaced the hosts while this one waited.
            if deployment.containers.ids == judged or (reason := self.undo()):
                progress.say(f"booting {self.name!r} anew: {reason}")
                boot.again(deployment)
                restore(deployment)

    def hold(self, resource: AbstractContextManager[T]) -> T:
        """Close a forward or a feed at the next reset or hang-up."""
        return self._open.enter_context(resource)

    def hang_up(self) -> None:
        self._open.close()
        if self._running is not None:
            self.deployment.close()

    def _started(self) -> tuple[Deployment, Trace]:
        if self._stopped:
            raise SlurmbedError(f"the cluster {self.name!r} has been removed")
        self.start()
        assert self._running is not None
        return self._running
