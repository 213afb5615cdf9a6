"""What cluster a test asks for: its markers, over pytest's settings, over slurmbed.toml."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pytest

from slurmbed.api.cluster import Cluster
from slurmbed.base.errors import SpecError
from slurmbed.model.spec.options import overlay, resolve
from slurmbed.pytest_plugin.settings import Settings


@dataclass(frozen=True)
class Wish:
    """`options` are `Cluster`'s arguments. Tests with equal keys can share a cluster."""

    options: Mapping[str, Any]
    key: str
    fresh: bool


def wish_of(request: pytest.FixtureRequest, settings: Settings, version: str | None) -> Wish:
    try:
        layers = [tomllib.loads(settings.defaults), {"slurm": version}]
    except tomllib.TOMLDecodeError as error:
        raise SpecError(f"the setting slurmbed_cluster is not valid TOML: {error}") from None
    layers += map(_arguments, reversed(list(request.node.iter_markers("slurm_cluster"))))
    if not isinstance(parameter := getattr(request, "param", {}), Mapping):
        raise SpecError(f"its parameter is a dict of Cluster's arguments, not {parameter!r}")

    options: dict[str, Any] = {"file": settings.file, "engine": settings.engine}
    for layer in (*layers, parameter):
        options = overlay(options, resolve(layer, settings.root))
    options["file"] = options["file"] and settings.root / options["file"]
    if not isinstance(fresh := options.pop("fresh", False), bool):
        raise SpecError(f"fresh is True or False, not {fresh!r}")

    spec = Cluster(**options)._spec.model_dump(mode="json")
    key = hashlib.sha256(json.dumps([spec, options["engine"]], sort_keys=True).encode())
    return Wish(options, key.hexdigest(), fresh or "name" in options or bool(options.get("keep")))


def _arguments(marker: pytest.Mark) -> dict[str, Any]:
    if len(marker.args) > 1:
        raise SpecError("the marker takes the nodes, and all else by keyword")
    return {**dict(zip(["nodes"], marker.args, strict=False)), **marker.kwargs}
