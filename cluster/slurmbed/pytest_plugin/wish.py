"""What cluster a test asks for: its markers, over pytest's settings, over slurmbed.toml."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pytest

from slurmbed.base.errors import SpecError
from slurmbed.model import loading
from slurmbed.model.spec.engines import Engines, choose
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import overlay, resolve
from slurmbed.pytest_plugin.settings import Settings


@dataclass(frozen=True)
class Wish:
    """Tests with equal keys can share a cluster."""

    spec: Spec
    name: str | None
    keep: bool
    engine: str | None
    engines: Engines | None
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

    options: dict[str, Any] = {"file": settings.file}
    for layer in (*layers, parameter):
        options = overlay(options, resolve(layer, settings.root))
    file, several = options.pop("file"), options.pop("engines", None)
    engine = options.pop("engine", settings.engine if several is None else None)
    engine, engines = choose(engine, several, options.pop("shared_on", None))
    name, keep = options.pop("name", None), bool(options.pop("keep", False))
    if not isinstance(fresh := options.pop("fresh", False), bool):
        raise SpecError(f"fresh is True or False, not {fresh!r}")

    spec = loading.load(options, file and settings.root / file)
    described = json.dumps([spec.model_dump(mode="json"), engine, repr(engines)], sort_keys=True)
    key = hashlib.sha256(described.encode()).hexdigest()
    return Wish(spec, name, keep, engine, engines, key, fresh or name is not None or keep)


def _arguments(marker: pytest.Mark) -> dict[str, Any]:
    if len(marker.args) > 1:
        raise SpecError("the marker takes the nodes, and all else by keyword")
    return {**dict(zip(["nodes"], marker.args, strict=False)), **marker.kwargs}
