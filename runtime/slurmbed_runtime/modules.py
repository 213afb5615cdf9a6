"""Runs a Python file that came in the envelope."""

import sys


class _Source:
    """The loader that tracebacks ask for a module's lines."""

    def __init__(self, source: bytes) -> None:
        self._source = source

    def get_source(self, name: str) -> str:
        return self._source.decode(errors="replace")


def subclasses(file: str, source: bytes, base: type) -> list[type]:
    """Run a file, and return the subclasses of `base` that it defines and does not subclass.

    `file` is a bare name, such as `scratch.py`.
    """
    module = type(sys)("slurmbed_plugin_" + file.removesuffix(".py").replace(".", "_"))
    vars(module).update(__file__=file, __loader__=_Source(source))
    sys.modules[module.__name__] = module
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    found = dict.fromkeys(
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    )
    return [one for one in found if not any(one in other.__mro__[1:] for other in found)]
