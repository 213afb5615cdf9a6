"""What a script finds in its hooks' arguments. records.lua asks for each field."""

import json
from collections.abc import Callable

from slurmbed.base.text import decode, encode
from slurmbed.check.protocol import Execution, HookCall, Use, Value
from slurmbed.check.submit import fields, options, requests
from slurmbed.check.submit.fields import Fields
from slurmbed_runtime.lua.convert import literal

KNOWN = {
    "job_desc": fields.JOB_DESC,
    "job_rec": fields.JOB_REC,
    "partition": fields.PARTITION,
    "options": options.OPTIONS,
}
_ENVIRONMENT: Fields = {"HOME": "/home/user1", "PATH": "/usr/bin:/bin", "USER": "user1"}
# Only a cluster with accounting has these.
_FROM_DATABASE = {
    "job_desc": ("assoc_comment", "assoc_qos", "default_account", "default_qos"),
    "job_rec": ("account", "qos"),
}
# The site has its own, which the checker does not know.
_SITE_NAMES = ("partition", "account", "qos", "features", "constraint")
_MADE_UP = "1"


class HookArguments:
    """The arguments of the calls in one state. `invent` says whether the host has everything."""

    def __init__(self, invent: Callable[[], bool]) -> None:
        self._invent = invent
        self._run = Execution(None)
        self._given: Fields = {}
        self._values: dict[str, dict[str, Value]] = {}
        self._defaults: dict[str, Value] = {}

    def begin(self, run: Execution, call: HookCall) -> None:
        self._run, given = run, dict(call.given)
        self._given = given
        if "type" in given:
            self._values = {
                "options": {**options.of(str(given["type"])), **self._defaults, **given}
            }
        else:
            self._values = {
                "job_desc": {**fields.JOB_DESC, **given},
                "job_rec": {**fields.JOB_REC, **requests.PENDING},
                "environment": dict(_ENVIRONMENT) if given.get("script") else {},
            }

    def get(self, record: bytes, key: bytes, line: int | None, own: bytes = b"") -> bytes:
        """Return a chunk that gives the field. `own` is a partition's name."""
        kind, name = record.decode(), decode(key)
        value = self._value(kind, name, decode(own))
        if kind in KNOWN:
            self._run.uses.append(Use(kind, name, False, line))
        if isinstance(value, tuple):
            # Only job_desc counts its arguments from 0.
            words = enumerate(value, kind != "job_desc")
            return b"return {%s}" % b",".join(b"[%d]=%s" % (at, literal(one)) for at, one in words)
        # Where Lua has integers too, Slurm's numbers are floats.
        return b"return " + literal(float(value) if type(value) is int else value)

    def set(self, record: bytes, key: bytes, line: int | None, value: object) -> bytes | None:
        """Set a field. `value` is None if it is no scalar. On a refusal, return the right type."""
        kind, name = record.decode(), decode(key)
        if kind in KNOWN:
            self._run.uses.append(Use(kind, name, True, line))
        if kind == "job_desc" and (name not in fields.JOB_DESC or name in fields.READ_ONLY):
            return None
        if kind == "job_desc" and name not in fields.JOB_DESC_TEXTS:
            try:
                self._values[kind][name] = float(value)  # type: ignore[arg-type]
            except (TypeError, ValueError):
                return b"number"
            return None
        if value is None:
            return b"string"
        text = decode(value) if isinstance(value, bytes) else str(value)
        if kind == "options" and name in options.OPTIONS:
            # Slurm may read it back in other words.
            self._run.guessed = True
            self._defaults[name] = self._values[kind][name] = text
        elif kind == "job_desc":
            self._values[kind][name] = text or None
        elif kind == "environment" and self._given.get("script"):
            self._values[kind][name] = text
        return None

    def partitions(self) -> bytes:
        return encode(
            " ".join(dict.fromkeys(["batch", str(self._given.get("partition", "batch"))]))
        )

    def as_json(self, record: bytes) -> bytes:
        return json.dumps(_ENVIRONMENT if record == b"environment" else self._given).encode()

    def _value(self, kind: str, name: str, own: str) -> Value:
        if kind == "partition":
            default = int(own == "batch")
            named: Fields = {
                "name": own,
                "nodes": "n[1-4]",
                "flag_default": default,
                "flags": default,
            }
            self._run.guessed = True
            return {**fields.PARTITION, **named}.get(name)
        value = self._values.get(kind, {}).get(name)
        unseen = kind == "environment" and bool(self._given.get("script"))
        if value is None and (unseen or name in _FROM_DATABASE.get(kind, ())) and self._invent():
            self._run.misled = True
            return _MADE_UP
        self._run.guessed |= name in _SITE_NAMES and value is not None
        return value
