"""Slurm's result codes, and their text."""

SUCCESS = 0
ERROR = -1
ESLURM_ACCESS_DENIED = 2002
ESLURM_NOT_SUPPORTED = 2036
ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR = 7405
ESLURM_LUA_FUNC_FAILED_ENOMEM = 7406
ESLURM_LUA_INVALID_CONVERSION_TYPE = 7408
ESLURM_PLUGIN_INVALID = 8002
ESLURM_REST_FAIL_PARSING = 9001
ESLURM_DATA_CONV_FAILED = 9202

# Slurm 24.11 lacks some of these codes, so its library cannot word them.
_TEXT = {
    SUCCESS: "No error",
    ERROR: "Unspecified error",
    ESLURM_NOT_SUPPORTED: "Requested operation not supported on this system",
    ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR: "Lua function execution failed due to runtime error",
    ESLURM_LUA_FUNC_FAILED_ENOMEM: "Lua function execution failed due to memory allocation failure",
    ESLURM_LUA_INVALID_CONVERSION_TYPE: "Unknown or unparsable Lua type found at top of Lua stack",
    ESLURM_PLUGIN_INVALID: "Plugin has invalid format or unable to be loaded",
    ESLURM_REST_FAIL_PARSING: "Failure during parsing",
    ESLURM_DATA_CONV_FAILED: "Unable to convert Data type",
}
_FIRST_SLURM_CODE = 1000


def strerror(code: int) -> str:
    """The text for a Slurm code or an errno.

    Inside a Slurm process this is Slurm's own wording. Elsewhere, and for a code that is newer
    than the running Slurm, most Slurm codes give their symbolic name.
    """
    if code in _TEXT:
        return _TEXT[code]
    if code < 0:
        return "Unknown negative error number"
    import os

    if code >= 2**31:
        return f"Unknown error {code}"
    system = os.strerror(code)
    if code < _FIRST_SLURM_CODE:
        return system
    text = _ask_slurm(code)
    return text if text and text != system else names().get(code, system)


def names() -> dict[int, str]:
    """Slurm's error table, such as 2002: "ESLURM_ACCESS_DENIED"."""
    with open(__file__.removesuffix("errors.py") + "lua/error_codes.lua", "rb") as table:
        entries = [word.partition("=") for word in table.read().decode().split() if "=" in word]
    return {int(code.rstrip(",")): name for name, _, code in entries}


def _ask_slurm(code: int) -> str | None:
    try:
        import ctypes

        slurm_strerror = ctypes.CDLL(None).slurm_strerror
    except (ImportError, AttributeError, OSError, TypeError):
        return None
    slurm_strerror.restype = ctypes.c_char_p
    text: bytes = slurm_strerror(code)
    return text.decode(errors="replace")
