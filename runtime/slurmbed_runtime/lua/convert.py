"""The Python half of slurm.to_json and its kin: see convert.lua."""

import json
import math

from slurmbed_runtime import errors

_MIME = {b"json": "application/json", b"yaml": "application/x-yaml"}


def refusal(
    direction: bytes, language: bytes, code: int = errors.ESLURM_LUA_INVALID_CONVERSION_TYPE
) -> bytes:
    """The message of the Lua error that a failed conversion raises."""
    reason = errors.strerror(code)
    return f"Conversion {direction.decode()} {_MIME[language]} failed: {reason}".encode()


def dump(language: bytes, encoded: bytes) -> bytes:
    """A value, given as JSON, as a document in `language`."""
    value = json.loads(encoded.decode(errors="surrogateescape"))
    if language == b"json":
        text = json.dumps(value, indent=2, ensure_ascii=False)
    else:
        import yaml

        text = yaml.safe_dump(
            value, allow_unicode=True, sort_keys=False, version=(1, 1), explicit_end=True
        )
    return text.encode(errors="surrogateescape")


def parse(language: bytes, document: bytes) -> bytes:
    """A Lua chunk that returns the document's value, or nil and a message."""
    text = document.decode(errors="surrogateescape")
    if language == b"json":
        try:
            return b"return " + literal(json.loads(text))
        except (ValueError, OverflowError, RecursionError):
            code = errors.ESLURM_REST_FAIL_PARSING
    else:
        import yaml

        try:
            return b"return " + literal(yaml.safe_load(text))
        except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
            code = errors.ESLURM_DATA_CONV_FAILED
    return b"return nil, " + literal(refusal(b"from", language, code))


def literal(value: object) -> bytes:
    """A value as Lua source."""
    match value:
        case None:
            return b"nil"
        case bool():
            return b"true" if value else b"false"
        case float() if math.isnan(value):
            return b"0/0"
        case float() if math.isinf(value):
            return b"1/0" if value > 0 else b"-1/0"
        case int() | float():
            return repr(value).encode()
        case bytes():
            return b'"%s"' % b"".join(b"\\%03d" % byte for byte in value)
        case list():
            return b"{%s}" % b",".join(map(literal, value))
        case dict():
            fields = (b"[%s]=%s" % (literal(_key(k)), literal(v)) for k, v in value.items())
            return b"{%s}" % b",".join(fields)
    return literal(str(value).encode(errors="surrogateescape"))


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)
