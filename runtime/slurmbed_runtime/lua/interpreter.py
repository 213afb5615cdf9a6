"""Runs one chunk in a new Lua 5.1 state, and closes the state."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Run = Callable[..., bytes]


def _run_in_lupa(chunk: bytes, *args: object) -> bytes:
    from lupa.lua51 import LuaRuntime

    lua = LuaRuntime(encoding=None, register_eval=False, register_builtins=False)
    lua.globals()[b"python"] = lua.globals()[b"package"][b"loaded"][b"python"] = None
    outcome: bytes = lua.execute(chunk, *args, name=b"=slurmbed/call")
    return outcome


def _choose() -> "Run":
    """The image's binding to the liblua5.1 that Slurm links; outside the image, PyPI's lupa."""
    try:
        from _slurmbed_lua import run  # type: ignore[import-not-found]
    except ModuleNotFoundError:
        return _run_in_lupa
    binding: Run = run
    return binding


run = _choose()
