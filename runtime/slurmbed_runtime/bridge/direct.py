"""What direct.c leaves to Python when it runs runtime.lua in slurmstepd: all that is not plain."""

from __future__ import annotations

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime import errors
from slurmbed_runtime.bridge import stepd
from slurmbed_runtime.bridge.slurm import calls, registry
from slurmbed_runtime.lua import host
from slurmbed_runtime.lua_runtime import LuaRuntime
from slurmbed_runtime.registry import LUA

_runtime = LuaRuntime(registry.envelope, registry.cluster_name)
registry.adopt(_runtime, LUA, None)
_raised: list[BaseException] = []


def start() -> None:
    """Called only to learn whether Python works."""


def serve(call: bytes, address: int, count: int) -> int:
    """Answer a request of `count` words, in the place after them. `conclude` reports a failure."""
    words = ffi.cast("sb_text_t *", address)
    try:
        answer = host.serve(
            lambda level, message: calls.log(level, message, call.decode()),
            *(ffi.buffer(words[index].data, words[index].size)[:] for index in range(count)),
        )
    except BaseException as exception:
        _raised.append(exception)
        return errors.ERROR
    if answer is not None:
        words[count].data, words[count].size = lib.sb_allocate(len(answer) + 1), len(answer)
        ffi.memmove(words[count].data, answer, len(answer))
    return errors.SUCCESS


def conclude(hook: str, call: bytes, digest: str, outcome: bytes, crashed: int) -> int:
    """Finish a call for which call.lua returned `outcome`, or `crashed` with that message."""

    def action() -> int:
        if _raised:
            raise _raised.pop()
        if crashed:
            raise RuntimeError(host.text(outcome))
        return _runtime.call(None if hook == "init" else hook, outcome=outcome)

    if hook != "init":
        return _answer(hook, calls.conclude(_runtime, hook, action, call.decode()))
    registry.adopt(_runtime, LUA, digest)
    if code := calls.invoke_quietly(_runtime, hook, action):
        calls.log("error", str(registry.init_failed(LUA, code)))
    return code


def invoke(hook: str, id: str, task: int) -> int:
    """Make a whole call, for which the C found no script in the envelope."""
    task_id = None if task < 0 else task
    code = calls.invoke(_runtime, hook, lambda: _runtime.call(hook, id, task_id), id, task_id)
    return _answer(hook, code)


def _answer(hook: str, code: int) -> int:
    if hook == "setup":
        return stepd.after_setup(code)
    return code if hook == "run" or calls.raised else errors.SUCCESS
