"""Submit hosts."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from slurmbed.base.errors import unknown
from slurmbed.model.spec.base import HostName, Model

_SOURCES = ("sackd", "env", "dns", "local")


def _source(value: Any) -> Any:
    if value is not None and value not in _SOURCES:
        raise ValueError(unknown("source", str(value), _SOURCES))
    return value


class SubmitHost(Model):
    """`source` is where its commands get their files: by default from sackd's cache."""

    name: HostName = "submit"
    source: Annotated[Literal["sackd", "env", "dns", "local"] | None, BeforeValidator(_source)] = (
        None
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


def one_or_more(value: Any) -> Any:
    """Let a single submit host be written without a list around it."""
    return [value] if isinstance(value, str | dict) else value
