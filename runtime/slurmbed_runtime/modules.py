"""Runs a Python file that came in the envelope."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


class _Source:
    """The loader that tracebacks ask for a module's lines."""

    def __init__(self, source: bytes) -> None:
        self._source = source

    def get_source(self, name: str) -> str:
        return self._source.decode(errors="replace")


def load(file: str, source: bytes) -> ModuleType:
    """Execute `source` as a new module. `file` is a bare name, such as `scratch.py`."""
    module = type(sys)("slurmbed_plugin_" + file.removesuffix(".py").replace(".", "_"))
    vars(module).update(__file__=file, __loader__=_Source(source))
    sys.modules[module.__name__] = module
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


def subclasses(module: ModuleType, base: type) -> list[type]:
    """The subclasses of `base` that the module defines and does not subclass further."""
    found = dict.fromkeys(
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    )
    return [one for one in found if not any(one in other.__mro__[1:] for other in found)]
