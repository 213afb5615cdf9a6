"""The bridge, and the runtimes and plugins that travel in the envelope."""

import re

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.draft import Draft
from slurmbed_images.protocol import BRIDGE

SCRIPT = "runtime.lua"
_BUILT_IN = ("lua", "none", "oci")


def add(draft: Draft) -> None:
    spec = draft.spec
    if draft.all_have("bridge"):
        draft.plugstack.insert(0, f"required {BRIDGE}")
    if spec.runtime is not None or SCRIPT in spec.files:
        draft.need("bridge", SCRIPT)
    if spec.plugins:
        draft.need("bridge", "a Python plugin")
    if spec.runtime is not None and SCRIPT in spec.files:
        raise SpecError(f"give {SCRIPT} as runtime= or in files=, not as both")
    if (script := draft.user_files.pop(SCRIPT, spec.runtime)) is not None:
        if re.search(rb"(?m)^(from|import) slurmbed_runtime\b", script):
            raise SpecError(
                "the runtime script is Python, not Lua: give it as plugins= or --plugin"
            )
        draft.envelope_files[SCRIPT] = script
    if spec.runtime is not None:
        draft.conf.default("DefRuntimePlugin", "runtime/lua")

    for name, source in spec.plugins.items():
        if name in _BUILT_IN or name.lower() == "list":
            raise SpecError(f"a plugin cannot be named {name!r}: --runtime={name} has a meaning")
        draft.envelope_files[f"{name}.py"] = source

    if default := draft.conf.take("DefRuntimePlugin"):
        name = default.removeprefix("runtime/")
        if name != "none":
            draft.need("bridge", f"DefRuntimePlugin={default}")
        if name not in (known := [*_BUILT_IN, *spec.plugins]):
            raise SpecError(f"DefRuntimePlugin: {unknown('runtime', name, known)}")
        draft.envelope_settings["DefRuntimePlugin"] = f"runtime/{name}"
