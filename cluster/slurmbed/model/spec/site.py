"""The `site` option: a folder, and how to scale it down."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from slurmbed.model.spec.base import Model, listed
from slurmbed.model.spec.nodes import MAX_NODES

DEFAULT_BUDGET = 16

_Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]


class SiteOptions(Model):
    """With a `capture`, `path` is its configuration folder, or one that takes the place of that."""

    path: Path
    capture: Path | None = None
    max_nodes: Annotated[int, Field(ge=1, le=MAX_NODES)] = DEFAULT_BUDGET
    include: _Texts = ()
    accounts: Path | None = None
    qos: Path | None = None
    assume: _Texts = ()

    @property
    def name(self) -> str:
        """The folder as the user gave it."""
        inside = self.capture is not None and self.path == self.capture / "slurm"
        return os.fspath(self.path.parent if inside else self.path)


def parse(value: Any, base: Path) -> SiteOptions:
    """Take a path, or a table with `path` in it. Paths are relative to `base`."""
    if isinstance(value, SiteOptions):
        return value
    table = dict(value) if isinstance(value, Mapping) else {"path": value}
    table = {key: item for key, item in table.items() if item is not None}
    for key in ("path", "capture", "accounts", "qos"):
        if isinstance(table.get(key), str | os.PathLike):
            table[key] = base / Path(table[key]).expanduser()
    return SiteOptions.checked(table, name="site")
