"""The volume that an engine's hosts share, and the record on it. Both outlive every host.

Over several engines, a host's folder is on its own engine's, and all else on the first's.
"""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from slurmbed.base.errors import SlurmbedError
from slurmbed.base.secrets import Censor
from slurmbed.engine.ssh import Disconnected
from slurmbed.live import sidecar
from slurmbed.live.containers import Containers
from slurmbed.live.shell import Shell
from slurmbed.model.spec import privacy
from slurmbed_images.files import File
from slurmbed_images.protocol import Script, Shared

_RECORD_VERSION = 1


class Volume:
    def __init__(self, containers: Containers, shell: Shell) -> None:
        self._containers, self._shell = containers, shell

    def censor(self) -> Censor:
        """Return one that knows the secrets that the cluster booted with."""
        return privacy.censor_for(self._containers.plan.spec)

    def read(self, path: str, offset: int = 0, engine: int | None = None) -> bytes:
        """Return a file's content. A missing one is empty."""
        engine = self._engine_of(path) if engine is None else engine
        with contextlib.suppress(Disconnected):
            argv = ["tail", "-c", f"+{offset + 1}", "--", path]
            return self._shell.run(
                self._shell.live_host(engine), argv, check=False, timeout=None
            ).stdout
        return b"".join(sidecar.read_volume(self._containers, engine, path).values())[offset:]

    def write(self, path: str, file: File, engine: int | None = None) -> None:
        engine = self._engine_of(path) if engine is None else engine
        if running := self._containers.up(engine):
            self._shell.run(
                running[0], [Script.REPLACE, path, f"{file.mode:o}"], input=file.content
            )
        else:
            sidecar.write_volume(self._containers, engine, {path: file})

    def _engine_of(self, path: str) -> int:
        plan, host = self._containers.plan, path.removeprefix(f"{Shared.HOSTS}/").partition("/")[0]
        return plan.engine_of(host) if host in plan.hosts or host in plan.carriers else 0

    def read_json(self, path: str, version: int) -> dict[str, Any]:
        """Return the members of one of slurmbed's own files, but for its version."""
        members: dict[str, Any] = json.loads(self.read(path) or "{}")
        if members.pop("version", version) != version:
            name = self._containers.name
            raise SlurmbedError(f"the cluster {name!r} was changed by a newer slurmbed")
        return members

    def record(self) -> dict[str, Any]:
        """Return what has changed since the boot, in a section for each concern."""
        return self.read_json(Shared.RECORD, _RECORD_VERSION)

    def note(self, **sections: object) -> None:
        """Replace some sections of the record. The caller holds the cluster's lock."""
        self.store({**self.record(), **sections})

    def store(self, record: Mapping[str, object]) -> None:
        """Replace the whole record. The caller has held the cluster's lock since reading it."""
        content = json.dumps({"version": _RECORD_VERSION, **record})
        self.write(Shared.RECORD, File(content.encode(), 0o600))
