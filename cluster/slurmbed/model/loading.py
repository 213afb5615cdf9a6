"""Gather a spec from a file and from options, which override it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed.model import bundle
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike, make_spec, overlay, read_toml, resolve


def load(options: Mapping[str, Any], file: PathLike | None = None) -> Spec:
    stored = {} if file is None else _read(file)
    merged = overlay(stored, resolve(options, Path()))
    if "site" in merged:
        from slurmbed.model.site import loading

        merged = loading.expand(merged)
    return make_spec(merged, "" if file is None else os.fspath(file))


def _read(file: PathLike) -> dict[str, Any]:
    return bundle.read(file) if bundle.is_bundle(file) else read_toml(file)
