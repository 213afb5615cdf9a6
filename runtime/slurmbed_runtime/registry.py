"""The runtimes that one process has loaded, and their arguments."""

from __future__ import annotations

from slurmbed_runtime import errors
from slurmbed_runtime.lock import SharedLock
from slurmbed_runtime.plugin import Refused, Runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from slurmbed_configless.envelope import Envelope
    from slurmbed_runtime.arguments import Argument
    from slurmbed_runtime.calls import Calls

PREFIX = "runtime/"
LUA, NONE, OCI = "runtime/lua", "runtime/none", "runtime/oci"
MAX_ARGUMENTS = 24
MAX_OWNERS = 5


class NotFound(Exception):
    """No runtime has that name."""


class InitFailed(Exception):
    """A runtime exists but did not load, which is fatal."""


def full_name(name: str) -> str:
    return name if name.startswith(PREFIX) else PREFIX + name


class Registry:
    """`envelope` reads the current envelope afresh. `compiled` names Slurm's own runtimes."""

    def __init__(
        self,
        context: str,
        calls: Calls,
        envelope: Callable[[], Envelope],
        cluster_name: str,
        compiled: Callable[[], set[str]] = set,
    ) -> None:
        self.context = context
        self.calls = calls
        self.log = calls.log
        self.envelope = envelope
        self.cluster_name = cluster_name
        self._compiled = compiled
        self.lock = SharedLock()
        self.loaded: dict[str, Runtime] = {}
        self.arguments: dict[str, dict[str, Argument]] = {}
        """By option name, then by the name of the runtime that registered it."""
        self._initializing: Runtime | None = None

    def default_name(self) -> str:
        return full_name(self.envelope().settings.get("DefRuntimePlugin", OCI))

    def is_slurms(self, name: str) -> bool:
        """Say whether Slurm calls this runtime's hooks itself."""
        return name in self._compiled() and _file(name) not in self.envelope().digests

    def available(self) -> list[str]:
        """Every runtime's name. Runs each Python file, to see whether it holds one."""
        envelope = self.envelope()
        names = {LUA, NONE, OCI, *self._compiled()}
        for file in envelope.digests:
            try:
                if file.endswith(".py") and _runtime_classes(file, envelope.read(file)):
                    names.add(PREFIX + file.removesuffix(".py"))
            except Exception as exception:
                self.log("error", f"{file}: {type(exception).__name__}: {exception}")
        return sorted(names)

    def load(self, name: str) -> Runtime:
        """The one instance of a runtime, initialized."""
        name = full_name(name)
        with self.lock.writer:
            if name not in self.loaded:
                runtime = self._create(name)
                self._initializing = runtime
                code = self.calls.invoke_quietly(runtime, "init", runtime.init)
                self._initializing = None
                if code:
                    for owners in self.arguments.values():
                        owners.pop(name, None)
                    raise self._init_failed(name, code)
                self.loaded[name] = runtime
            return self.loaded[name]

    def register(self, runtime: Runtime, argument: Argument) -> None:
        if runtime is not self._initializing:
            raise RuntimeError("arguments can only be registered from init()")
        if argument.name not in self.arguments and len(self.arguments) == MAX_ARGUMENTS:
            raise Refused("Too many runtime arguments registered")
        owners = self.arguments.setdefault(argument.name, {})
        if runtime.name not in owners and len(owners) == MAX_OWNERS:
            raise Refused(f"Too many runtimes registered --{argument.name}")
        owners[runtime.name] = argument

    def arguments_of(self, runtime: Runtime) -> list[Argument]:
        return [by[runtime.name] for by in self.arguments.values() if runtime.name in by]

    def unload_if_edited(self) -> None:
        """For a process that outlives a publish. runtime/lua reads its script for every call."""
        digests = self.envelope().digests
        for name, runtime in list(self.loaded.items()):
            if name != LUA and runtime._digest != digests.get(_file(name)):
                self.fini()
                return

    def fini(self) -> None:
        with self.lock.writer:
            while self.loaded:
                _, runtime = self.loaded.popitem()
                self.calls.invoke_quietly(runtime, "fini", runtime.fini)
            self.arguments.clear()

    def _create(self, name: str) -> Runtime:
        if name in (NONE, OCI) or self.is_slurms(name):
            return self._adopt(Runtime(), name, None)
        if name == LUA:
            from slurmbed_runtime.lua_runtime import LuaRuntime

            return self._adopt(LuaRuntime(self.envelope, self.cluster_name), name, None)

        envelope, file = self.envelope(), _file(name)
        created: list[Runtime] = []

        def execute() -> None:
            created.extend(instantiate(file, envelope.read(file)))

        if file in envelope.digests:
            stand_in = self._adopt(Runtime(), name, envelope.digests[file])
            if code := self.calls.invoke_quietly(stand_in, "init", execute):
                raise self._init_failed(name, code)
        if not created:
            raise NotFound(f"cannot create runtime context for {name}")
        return self._adopt(created[0], name, envelope.digests[file])

    def _adopt(self, runtime: Runtime, name: str, digest: str | None) -> Runtime:
        runtime.name, runtime.index, runtime.context = name, len(self.loaded) + 1, self.context
        runtime._registry, runtime._digest = self, digest
        return runtime

    def _init_failed(self, name: str, code: int) -> InitFailed:
        return InitFailed(f"_load_runtime: {name} init() failed: {errors.strerror(code)}")


def instantiate(file: str, source: bytes) -> list[Runtime]:
    """Run a Python file, and return an instance of its runtime, if it defines one."""
    classes = _runtime_classes(file, source)
    if len(classes) > 1:
        listed = " and ".join(one.__name__ for one in classes)
        raise Refused(f"{file} must define one runtime, but has {listed}")
    return [one() for one in classes]


def _file(name: str) -> str:
    return "runtime.lua" if name == LUA else name.removeprefix(PREFIX) + ".py"


def _runtime_classes(file: str, source: bytes) -> list[type]:
    from slurmbed_runtime import modules

    return modules.subclasses(file, source, Runtime)
