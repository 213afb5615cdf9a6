"""Settings of the `accounting` feature."""

import shlex
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from slurmbed.model.spec.base import HostName, Model, Setting, Settings


def _arguments(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


Arguments = Annotated[tuple[Setting, ...], BeforeValidator(_arguments), Field(min_length=1)]


class Accounting(Model):
    """`before` and `after` are sacctmgr commands, run before and after slurmctld starts."""

    host: HostName = "database"
    conf: Settings = Field(default_factory=dict)
    before: tuple[Arguments, ...] = ()
    after: tuple[Arguments, ...] = ()
    # Whether every user gets an association. Unset, it follows the spec's `defaults`.
    enroll: bool | None = None
