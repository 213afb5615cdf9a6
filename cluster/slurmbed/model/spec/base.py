"""What all parts of a spec have in common."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.build import source_name

HOST_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"
WORD = r"\w[\w.:+-]*"
# The switches that Slurm reads as numbers, and the keys that have a word of their own for off.
_NUMBERED = {"jobrequeue", "jobfileappend", "killonbadexit", "groupupdateforce", "commitdelay"}
_NUMBERED |= {"propagateprioprocess", "returntoservice", "slurmschedloglevel"}
_OFF = {"preemptmode": "OFF", "suspendtime": "INFINITE", "priorityusageresetperiod": "NONE"}


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )

    @classmethod
    def options(cls) -> list[str]:
        """Return the keys that a user may give."""
        return list(cls.model_fields)

    @classmethod
    def checked(cls, table: Mapping[str, Any], *, name: str = "", source: str = "") -> Self:
        """Validate a user's table, which is the option `name` of the file `source`.

        Raise SpecError with a line for each problem.
        """
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            causes = error.errors()
        # A list whose items were refused is also called too short.
        causes = [cause for cause in causes if cause["type"] != "too_short"] or causes
        prefix = f"{source}: " if source else ""
        raise SpecError("\n".join(prefix + _describe(cls, name, cause) for cause in causes))


def _describe(model: type[Model], name: str, cause: Mapping[str, Any]) -> str:
    location = list(cause["loc"])
    message = cause["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
    if cause["type"] == "extra_forbidden":
        key = location.pop()
        for step in location:
            if field := model.model_fields.get(str(step)):
                model = _model_in(field.annotation) or model
        message = unknown("option", str(key), model.options())
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    where = (name + "".join(step for step in steps if step != ".[key]")).lstrip(".")
    return f"{where}: {message}" if where else message


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def matching(pattern: str, expected: str) -> AfterValidator:
    """Accept the strings that match `pattern`; refuse others as not being `expected`."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} is not {expected}")
        return value

    return AfterValidator(check)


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


def switches(conf: Any) -> Any:
    """Spell true and false as each key wants them, where that is not YES and NO."""
    if not isinstance(conf, Mapping):
        return conf

    def spelled(key: Any, value: Any) -> Any:
        if isinstance(value, bool) and str(key).lower() in _NUMBERED:
            return int(value)
        return _OFF.get(str(key).lower(), value) if value is False else value

    return {key: spelled(key, value) for key, value in conf.items()}


def listed(value: Any) -> Any:
    """Let a single string or table be written without a list around it."""
    return [value] if isinstance(value, str | dict) else value


def words(value: Any) -> Any:
    """Let a list of words be written as one comma-separated string."""
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


Source = Annotated[str, BeforeValidator(source_name)]
Key = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_]*", "the name of a Slurm setting")]
Setting = Annotated[str, BeforeValidator(_setting)]
Settings = Annotated[dict[Key, Setting], BeforeValidator(switches)]
Word = Annotated[str, matching(WORD, "a name made of letters, digits and . _ - : +")]
Words = Annotated[tuple[Word, ...], BeforeValidator(words)]
HostName = Annotated[str, matching(HOST_NAME, "a host name")]
