"""What cluster a test asks for: its markers, over pytest's settings, over slurmbed.toml."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pytest

from slurmbed.api.handle import Handle
from slurmbed.base.errors import SpecError
from slurmbed.model.spec.options import overlay, resolve
from slurmbed.pytest_plugin.settings import Settings


@dataclass(frozen=True)
class ClusterRequest:
    """`handle` has not been started. Tests with equal keys can share a cluster, unless `fresh`."""

    handle: Handle
    key: str
    fresh: bool


def read_request(
    request: pytest.FixtureRequest, settings: Settings, version: str | None
) -> ClusterRequest:
    try:
        layers = [tomllib.loads(settings.defaults), {"slurm": version}]
    except tomllib.TOMLDecodeError as error:
        raise SpecError(f"the setting slurmbed_cluster is not valid TOML: {error}") from None
    layers += map(_arguments, reversed(list(request.node.iter_markers("slurm_cluster"))))
    if not isinstance(parameter := getattr(request, "param", {}), Mapping):
        raise SpecError(f"its parameter is a dict of Cluster's arguments, not {parameter!r}")

    options: dict[str, Any] = {"file": settings.file}
    for layer in (*layers, parameter):
        options = overlay(options, resolve(layer, settings.root))
    if not isinstance(fresh := options.pop("fresh", False), bool):
        raise SpecError(f"fresh is True or False, not {fresh!r}")
    if options.get("engines") is None:
        options.setdefault("engine", settings.engine)
    if file := options["file"]:
        options["file"] = settings.root / file

    handle = Handle.of(options)
    described = [handle.plan.spec.model_dump(mode="json"), handle.engine, repr(handle.engines)]
    key = hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()
    return ClusterRequest(handle, key, fresh or options.get("name") is not None or handle.kept)


def _arguments(marker: pytest.Mark) -> dict[str, Any]:
    if len(marker.args) > 1:
        raise SpecError("the marker takes the nodes, and all else by keyword")
    return {**dict(zip(["nodes"], marker.args, strict=False)), **marker.kwargs}
