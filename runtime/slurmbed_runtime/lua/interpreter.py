"""`run` calls the function that `chunk(host)` returns, in a new Lua state which it then closes."""

try:
    # The image's binding to the Lua that Slurm links. Outside the image, lupa's Lua 5.1 serves.
    from _slurmbed_lua import run as run  # type: ignore[import-not-found]
except ModuleNotFoundError:

    def run(chunk: bytes, host: object, *args: object) -> object:
        from lupa.lua51 import LuaRuntime

        lua = LuaRuntime(encoding=None, register_eval=False, register_builtins=False)
        lua.globals()[b"python"] = lua.globals()[b"package"][b"loaded"][b"python"] = None
        return lua.execute(chunk, host, name=b"=slurmbed/call")(*args)
