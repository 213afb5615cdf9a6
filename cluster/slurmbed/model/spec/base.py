"""What all parts of a spec have in common."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from slurmbed.base.errors import unknown
from slurmbed.model.release import BUILT_IN

HOST_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"
WORD = r"\w[\w.:+-]*"


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )


def matching(pattern: str, expected: str) -> AfterValidator:
    """Accept the strings that match `pattern`; refuse others as not being `expected`."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} is not {expected}")
        return value

    return AfterValidator(check)


def _version(value: Any) -> str:
    # Unquoted in TOML, a version is a number.
    text = f"{value:.2f}" if isinstance(value, float) else str(value)
    if text not in BUILT_IN:
        raise ValueError(unknown("Slurm version", text, BUILT_IN))
    return text


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_setting, value))
    if isinstance(value, bool):
        return "YES" if value else "NO"
    if not isinstance(value, str | int | float):
        raise ValueError("a setting is text, a number, true or false, or a list of those")
    if re.search(r"[\r\n\0]", str(value)):
        raise ValueError("a setting must fit on one line")
    return str(value)


def words(value: Any) -> Any:
    """Let a list of words be written as one comma-separated string."""
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


Version = Annotated[str, BeforeValidator(_version)]
Key = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_]*", "the name of a Slurm setting")]
Setting = Annotated[str, BeforeValidator(_setting)]
Word = Annotated[str, matching(WORD, "a name made of letters, digits and . _ - : +")]
Words = Annotated[tuple[Word, ...], BeforeValidator(words)]
HostName = Annotated[str, matching(HOST_NAME, "a host name")]
