"""runtime.lua as Slurm 26.11 runs it: a fresh Lua state for every call."""

from slurmbed_runtime.lua import hooks, host

try:
    # The image's binding to the Lua that Slurm links. Outside the image, lupa's Lua 5.1 serves.
    from _slurmbed_lua import run as _run  # type: ignore[import-not-found]
except ModuleNotFoundError:

    def _run(chunk: bytes, host: object, *args: object) -> object:
        """Call the function that `chunk(host)` returns, in a new state which is then closed."""
        from lupa.lua51 import LuaRuntime

        lua = LuaRuntime(encoding=None, register_eval=False, register_builtins=False)
        lua.globals()[b"python"] = lua.globals()[b"package"][b"loaded"][b"python"] = None
        return lua.execute(chunk, host, name=b"=slurmbed/call")(*args)


TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_REQUIRED = " ".join(hooks.PREFIX + hook for hook in hooks.REQUIRED).encode()
_VERSION = b"return function() return _VERSION end"
# The last script's bytecode, by its path and source: no script can tell that it was kept.
_bytecode: dict[tuple[str, bytes], bytes] = {}


class Script:
    """One version of runtime.lua.

    `log` gets a level (error, info, verbose, debug, debug2, debug3 or debug4) and the final text.
    """

    def __init__(
        self, source: bytes, path: str, *, log: "Callable[[str, str], None]", cluster_name: str
    ) -> None:
        marked = source.startswith(host.BOM)
        newer = marked and _run(_VERSION, None) != b"Lua 5.1"
        self._chunk = host.chunk(source, skips_bom=newer)
        self._path = path
        self._log = log
        self._cluster_name = cluster_name

    def load(self) -> int | None:
        """Run the top level and look for the required functions, as plugin init does."""
        return self.call(None, None, None)

    def call(self, hook: str | None, id: str | None, task_id: int | None) -> int | None:
        """Return the hook's result, or Slurm's code for its failure. None if it is undefined."""
        texts = (self._path, self._cluster_name, hook and hooks.PREFIX + hook, id)
        path, cluster, name, step = (
            None if text is None else text.encode(errors="surrogateescape") for text in texts
        )
        chunk = _bytecode.get((self._path, self._chunk), self._chunk)
        args = (chunk, path, cluster, _REQUIRED, name, step, task_id)
        code = _run(host.module(b"call"), self._serve, *args)
        return int(code) if code else None

    def _serve(self, request: bytes, *args: bytes) -> bytes | None:
        if request == b"script":
            _bytecode.clear()
            _bytecode[self._path, self._chunk] = args[0]
            return None
        return host.serve(self._log, request, *args)
