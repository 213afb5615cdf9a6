"""What kind of engine a plan is to run on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

DOCKER, PODMAN = "Docker", "Podman"

_OLDEST = {DOCKER: (20, 10), PODMAN: (4, 3)}


@dataclass(frozen=True)
class EngineInfo:
    """A `rootless` engine runs as a user. One that is `remapped` only makes containers so."""

    kind: str
    version: str
    system: str = "linux"
    rootless: bool = False
    remapped: bool = False
    selinux: bool = False
    storage: str = ""
    machine: str = ""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self:
        """`info` is what the engine says of itself."""
        security = {option.split(",")[0] for option in info.get("SecurityOptions") or ()}
        return cls(
            PODMAN if "BuildahVersion" in info else DOCKER,
            info.get("ServerVersion", ""),
            info.get("OSType", "linux"),
            rootless="name=rootless" in security or bool(info.get("Rootless")),
            remapped="name=userns" in security,
            selinux="name=selinux" in security,
            storage=info.get("Driver", ""),
            machine=info.get("Name", ""),
        )

    def __str__(self) -> str:
        return f"{'rootless ' if self.rootless else ''}{self.kind} {self.version}"

    @property
    def maps_users(self) -> bool:
        """Whether a uid in a container is another on the engine's machine."""
        return self.rootless or self.remapped

    def build_obstacle(self) -> str | None:
        if not self.remapped:
            return None
        return (
            "with userns-remap, Docker keeps a build from the machine's network. Carry the images "
            "over from another engine, with `slurmbed engine save` and `load`"
        )

    def swarm_obstacle(self) -> str | None:
        if self.kind == DOCKER and not self.rootless:
            return None
        return f"{self} has no overlay network. It takes a Docker that root runs"

    def obstacle(self) -> str | None:
        """Say why no cluster at all can run on it."""
        number, oldest = re.match(r"v?(\d+)\.(\d+)", self.version), _OLDEST[self.kind]
        # A build from a branch has no number.
        if number and (int(number[1]), int(number[2])) < oldest:
            return f"{self} is too old: install {oldest[0]}.{oldest[1]} or later"
        if self.system != "linux":
            return f"{self} runs {self.system} containers: switch it to Linux"
        return None
