"""The two sides of `--upgrade`: which options belong to the old Slurm, and which to the new."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed.actions.upgrade import parse
from slurmbed.base.errors import SpecError
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.project import package_files

Options = Mapping[str, Any]

_OF_SLURM = ("base", "debs", "rpms")


def sides(upgrade: str, own: Options) -> tuple[Options, Options]:
    """The user's base and packages are the new side's, unless those are of the old release."""
    old, new = parse(upgrade)
    image = make_spec(own).image
    given = image.model_dump(exclude_defaults=True)
    images = [{key: value for key, value in given.items() if key not in _OF_SLURM}, given]
    kind, folder = ("rpms", image.rpms) if image.rpms else ("debs", image.debs)
    names = " ".join(each.name for each in package_files(Path(folder), kind)) if folder else ""
    if old != new and re.search(rf"[_-]{re.escape(old)}\.", names):
        images.reverse()
    before = {**own, "slurm": old, "image": images[0]}
    after = {**own, "slurm": new, "image": images[1]}
    if before == after:
        raise SpecError(f"{upgrade} is no upgrade; both sides are the same Slurm")
    return before, after
