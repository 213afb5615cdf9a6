"""runtime.lua as Slurm's own runtime/lua gets it: with a statement that has its calls traced.

The statement shares the script's first line, so that every line keeps its number.
"""

from slurmbed_configless import envelope

# In the envelope's settings when runtime.lua lies beside slurm.conf. Its value is the digest.
KEY = "RuntimeLuaDigest"

_START = b"if not package.loaded.slurmbed_observer then "
_CALL = b'return dofile("/usr/lib/slurmbed/python/slurmbed_runtime/lua/observer.lua")'
_END = b" end --[[slurmbed]] "
_BOM = b"\xef\xbb\xbf"


def add(script: bytes) -> bytes:
    arguments = f'(debug.getinfo(1, "f").func, "{envelope.digest(script)}")'.encode()
    # Lua skips a byte order mark and a `#!` line only where the file begins.
    at = len(_BOM) if script.startswith(_BOM) else 0
    if script.startswith(b"#", at) and not (at := script.find(b"\n") + 1):
        return script
    return script[:at] + _START + _CALL + arguments + _END + script[at:]


def remove(text: bytes) -> bytes:
    """Return the script that `add` was given."""
    before, _, rest = text.partition(_START + _CALL)
    return before + rest.partition(_END)[2]
