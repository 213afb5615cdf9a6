"""Applies a component's runtime to what a client is about to send."""

from __future__ import annotations

from slurmbed_runtime import errors, selection
from slurmbed_runtime.checks import check_environment
from slurmbed_runtime.plugin import Runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from slurmbed_runtime.selection import Choice


class Rejected(Exception):
    """A client hook failed. The user has been told."""

    def __init__(self, code: int) -> None:
        self.code = code


def apply(
    choice: Choice, hook: str, subject: object, store: Callable[[], object], id: str | None = None
) -> None:
    """Call one client hook on `subject`. `store` takes the changes back, as part of the call."""
    runtime, registry = choice.runtime, choice.registry
    if getattr(type(runtime), hook) is getattr(Runtime, hook):
        return

    def action() -> object:
        result = getattr(runtime, hook)(subject, choice.component)
        if not result:
            store()
        return result

    with registry.lock.writer if hook == "apply_env" else registry.lock:
        code = registry.calls.invoke(runtime, hook, action, id)
    if code:
        registry.calls.log("error", f"{runtime.name}: {hook} failed: {errors.strerror(code)}")
        raise Rejected(code)


def export(choice: Choice, env: dict[str, str], het_offset: int | None = None) -> None:
    """Put the runtime's name and arguments into an environment."""
    with choice.registry.lock.writer:
        env.update(selection.exports(choice, het_offset))
    if choice.exported and not het_offset:
        env.setdefault("SLURM_RUNTIME", choice.exported)


def apply_env(choice: Choice, env: dict[str, str], het_offset: int | None = None) -> None:
    export(choice, env, het_offset)
    before = dict(env)
    apply(choice, "apply_env", env, lambda: check_environment(env, before))
