"""The Lua scripts that Slurm loads, and how to tell which one a file is."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from slurmbed.lua import Chunk
from slurmbed_runtime.lua import hooks


@dataclass(frozen=True)
class Plugin:
    file: str
    prefix: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def hooks(self) -> tuple[str, ...]:
        return self.required + self.optional


RUNTIME = Plugin("runtime.lua", hooks.PREFIX, hooks.REQUIRED, hooks.OPTIONAL)
JOB_SUBMIT = Plugin("job_submit.lua", "slurm_job_", ("submit", "modify"))
CLI_FILTER = Plugin("cli_filter.lua", "slurm_cli_", ("setup_defaults", "pre_submit", "post_submit"))
_ALL = (RUNTIME, JOB_SUBMIT, CLI_FILTER)


def recognise(name: str, source: Chunk) -> Plugin:
    """Return a file's plugin: by Slurm's own name for it, else its hooks, else a similar name."""
    file = PurePath(name).name
    letters = re.sub(r"[^a-z]", "", file.lower())

    def evidence(plugin: Plugin) -> tuple[bool, int, bool]:
        named = sum(plugin.prefix + hook in words for hook in plugin.hooks)
        stem = plugin.file.removesuffix(".lua").replace("_", "")
        return file == plugin.file, named, stem in letters

    words = {node.text for node in source.nodes}
    return max(_ALL, key=evidence)
