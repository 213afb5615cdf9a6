"""The bridge, and the runtimes and plugins that travel in the envelope."""

import re

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.draft import Draft
from slurmbed_configless import envelope, observed
from slurmbed_images.files import File
from slurmbed_images.protocol import BRIDGE

SCRIPT = "runtime.lua"
_BUILT_IN = ("lua", "none", "oci")


def add(draft: Draft) -> None:
    spec = draft.spec
    if draft.all_have("bridge"):
        draft.plugstack.insert(0, f"required {BRIDGE}")
    if spec.plugins:
        draft.need("bridge", "a Python plugin")
    if spec.runtime is not None and SCRIPT in spec.files:
        raise SpecError(f"give {SCRIPT} as runtime= or in files=, not as both")
    if (script := draft.user_files.pop(SCRIPT, spec.runtime)) is not None:
        if re.search(rb"(?m)^(from|import) slurmbed_runtime\b", script):
            raise SpecError(
                "the runtime script is Python, not Lua: give it as plugins= or --plugin"
            )
        _add_script(draft, script)
    if spec.runtime is not None:
        draft.conf.default("DefRuntimePlugin", "runtime/lua")

    for name, source in spec.plugins.items():
        if name in _BUILT_IN or name.lower() == "list":
            raise SpecError(f"a plugin cannot be named {name!r}: --runtime={name} has a meaning")
        draft.envelope_files[f"{name}.py"] = source

    if default := draft.conf.take("DefRuntimePlugin"):
        _set_default(draft, default)


def _add_script(draft: Draft, script: bytes) -> None:
    if not draft.all_have("runtime_lua"):
        draft.need("bridge", SCRIPT)
        draft.envelope_files[SCRIPT] = script
        return
    if b"\0" in script:
        raise SpecError(f"{SCRIPT} has a NUL byte, at which Slurm's configless mode would cut it")
    draft.conf_files[SCRIPT] = File(observed.add(script) if draft.all_have("bridge") else script)
    # A publish knows by the envelope that a host has the new files.
    draft.envelope_settings[observed.KEY] = envelope.digest(script)


def _set_default(draft: Draft, default: str) -> None:
    name, known = default.removeprefix("runtime/"), [*_BUILT_IN, *draft.spec.plugins]
    if draft.release.has_runtimes:
        # Any other name may be a C plugin's, which is for Slurm to judge.
        draft.conf.default("DefRuntimePlugin", f"runtime/{name}")
    elif name not in known and not draft.unseen:
        raise SpecError(f"DefRuntimePlugin: {unknown('runtime', name, known)}")
    elif name != "none":
        draft.need("bridge", f"DefRuntimePlugin={default}")
    draft.envelope_settings["DefRuntimePlugin"] = f"runtime/{name}"
