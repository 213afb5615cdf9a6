"""Read the plan that a running cluster keeps in a container, for whoever attaches to it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from slurmbed.base.errors import SlurmbedError
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Refused
from slurmbed.model.build import Build
from slurmbed.model.plan.container import MANIFEST_VERSION
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.model import Plan
from slurmbed.model.plan.spread import Spread
from slurmbed.model.spec.model import Spec
from slurmbed_images.protocol import MANIFEST


class Missing(SlurmbedError):
    """No container has the cluster's plan."""


def load(engine: Engine, holders: Iterable[str], name: str) -> tuple[Plan, str]:
    """Return the plan and the subnet, from the first of these containers that has them."""
    if not (content := next(filter(None, (read(engine, holder) for holder in holders)), None)):
        raise Missing(
            f"the cluster {name!r} has no controller; if it is not still starting, "
            f"remove it with `slurmbed down --name {name}`"
        )
    stored = json.loads(content)
    if stored["version"] != MANIFEST_VERSION:
        raise SlurmbedError(f"the cluster {name!r} was made by a newer slurmbed")
    return _plan_of(stored), stored["subnet"]


def read(engine: Engine, container: str) -> bytes:
    """Return a container's manifest, which is empty if it has none."""
    try:
        return b"".join(engine.get_files(container, MANIFEST).values())
    except Refused:
        return b""  # The container is being removed.


def _plan_of(stored: Mapping[str, Any]) -> Plan:
    builds = {source: Build(**facts) for source, facts in stored["found"].items()}
    spread = Spread(**stored["spread"]) if "spread" in stored else None
    plan = make_plan(Spec.model_validate_json(json.dumps(stored["spec"])), builds, spread)
    return replace(plan, first=_plan_of(stored["first"])) if "first" in stored else plan
