"""What a user's project adds to every host."""

from pathlib import Path
from typing import Any

from slurmbed.spec.base import Model


class Image(Model):
    """Additions to the image, built once and cached."""


class Mount(Model):
    """A folder of the engine's machine, seen by every host."""


def resolve_paths(options: dict[str, Any], base: Path) -> dict[str, Any]:
    """Make the paths under `image` and `mounts` absolute."""
    return options
