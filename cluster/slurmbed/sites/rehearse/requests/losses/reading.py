"""Gather from a side's files what the rules for losses need beside its state."""

from collections.abc import Collection, Mapping
from pathlib import Path

from slurmbed.base import text
from slurmbed.sites.controller.sides import SiteUnderTest
from slurmbed.sites.controller.state import SiteState
from slurmbed.sites.rehearse.requests import lua
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, Export


def compared(
    side: SiteUnderTest, state: SiteState, groups: Mapping[str, Collection[str]]
) -> ComparedSide:
    """Return a side with its exports and its Lua. `groups` has those of each sender."""
    options, folder = side.run_options.site, side.running.folder
    scripts = {name: folder.read(name) for name in lua.scripts(folder, side.policies)}
    exports = _export(options.accounts), _export(options.qos)
    return ComparedSide(state, side.written, *exports, scripts, groups)


def _export(path: Path | None) -> Export | None:
    return Export(path.name, text.of_file(path.read_bytes())) if path else None
