"""runtime.lua as Slurm 26.11 runs it: a fresh Lua state for every call."""

from slurmbed_runtime import errors
from slurmbed_runtime.lua import hooks, host, interpreter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_REQUIRED = " ".join(hooks.PREFIX + hook for hook in hooks.REQUIRED).encode()
_OUT_OF_MEMORY = "not enough memory"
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
        newer = marked and interpreter.run(_VERSION, None) != b"Lua 5.1"
        self._chunk = host.chunk(source, skips_bom=newer)
        self._path = path
        self._log = log
        self._cluster_name = cluster_name

    def load(self) -> int:
        """Run the top level and look for the required functions, as plugin init does."""
        kind, detail = self._run(None, None, None)
        return errors.SUCCESS if kind == "result" else self._load_failed(kind, detail)

    def call(self, hook: str, id: str | None, task_id: int | None) -> int | None:
        """The hook's result, or Slurm's code for its failure. None if the hook is undefined."""
        function = hooks.PREFIX + hook
        kind, detail = self._run(function, id, task_id)
        if kind == "result":
            return int(detail)
        if kind == "undefined":
            return None
        if kind == "non-numeric":
            self._error(f"{function} returned a non-numeric value")
            return errors.ERROR
        if kind != "error":
            return self._load_failed(kind, detail)
        message = self._raised("_call_lua", 2, detail)
        self._error(f"{function} failed: {message}")
        if hook == "run":
            return errors.ERROR
        if message == _OUT_OF_MEMORY:
            return errors.ESLURM_LUA_FUNC_FAILED_ENOMEM
        return errors.ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR

    def _run(self, function: str | None, id: str | None, task_id: int | None) -> tuple[str, str]:
        texts = (self._path, self._cluster_name, function, id)
        path, cluster, name, step = (
            None if text is None else text.encode(errors="surrogateescape") for text in texts
        )
        chunk = _bytecode.get((self._path, self._chunk), self._chunk)
        args = (chunk, path, cluster, _REQUIRED, name, step, task_id)
        outcome = interpreter.run(host.module(b"call"), self._serve, *args)
        kind, _, detail = host.text(outcome).partition(" ")
        return kind, detail

    def _serve(self, request: bytes, *args: bytes) -> bytes | None:
        if request == b"script":
            _bytecode.clear()
            _bytecode[self._path, self._chunk] = args[0]
            return None
        return host.serve(self._log, request, *args)

    def _load_failed(self, kind: str, detail: str) -> int:
        if kind == "missing":
            for function in detail.split():
                self._error(f"missing required function {function}")
            self._error("required function(s) not present")
        elif kind == "top-result":
            self._error(f"returned {detail} on load")
        elif kind == "top-error":
            self._error(self._raised("slurm_lua_loadscript", 0, detail))
        else:
            self._error(detail)
        return errors.ERROR

    def _raised(self, caller: str, arguments: int, detail: str) -> str:
        """Log the line that Slurm puts before its report of a Lua error; give the message."""
        address, _, message = detail.partition(" ")
        status = "LUA_ERRRUN(Runtime error)"
        if message == _OUT_OF_MEMORY:
            status = "LUA_ERRMEM(Memory allocation error)"
        self._log(
            "error", f"{caller}: lua_pcall(0x{address}, {arguments}, 1, 0)={status}={message}"
        )
        return message

    def _error(self, text: str) -> None:
        self._log("error", f"runtime/lua: {self._path}: {text}")
