"""Submit hosts."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, model_validator

from slurmbed.base.errors import unknown
from slurmbed.model.spec.accounts import named
from slurmbed.model.spec.base import HostName, Model

_Source = Literal["sackd", "env", "dns", "local"]


def _source(value: Any) -> Any:
    if value is not None and value not in get_args(_Source):
        raise ValueError(unknown("source", str(value), get_args(_Source)))
    return value


class SubmitHost(Model):
    """`source` is where its commands get their files: by default sackd, or else `local`."""

    name: HostName = "submit"
    source: Annotated[_Source | None, BeforeValidator(_source)] = None

    _from_name = model_validator(mode="before")(staticmethod(named))
