"""The two sides of a change or an upgrade: which options are the old one's, and which the new."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from slurmbed.actions.upgrade import parse
from slurmbed.base.errors import SpecError
from slurmbed.model.build import BUILT_IN, is_image
from slurmbed.model.site import capture_options, programs
from slurmbed.model.site.reader import Site, read_site
from slurmbed.model.spec.model import Spec
from slurmbed.model.spec.options import PathLike, make_spec
from slurmbed.model.spec.project import package_files
from slurmbed.model.spec.site import SiteOptions

Options = Mapping[str, Any]

_OF_SLURM = ("base", "debs", "rpms")


@dataclass(frozen=True)
class SiteRunOptions:
    """The options of a rehearsal or a replay. `cluster` holds resolved options of `Cluster`."""

    site: SiteOptions
    cluster: Mapping[str, Any]
    engine: str | None = None
    jobs: Mapping[str, bytes] = field(default_factory=dict)
    job_options: Sequence[str] = ()
    timeout: float = 120
    every_node: bool = False
    trust: bool = False


@dataclass(frozen=True, eq=False)
class SiteUnderTest:
    """One side of a change: a site, and the Slurm that is to run it."""

    # As its folder has it.
    written: Site
    # Without the settings that had to be set aside for Slurm to start.
    running: Site
    run_options: SiteRunOptions
    # The options that choose the release and the image.
    slurm: Spec
    starts: bool = True

    @property
    def policies(self) -> list[str]:
        return programs.policies(self.running)

    @property
    def spec(self) -> Spec:
        features = ("accounting",) if self.running.has_accounting else ()
        return self.slurm.model_copy(update={"features": features})

    def unix_name(self, user: str) -> str:
        """Slurm's database keeps names in lower case, and finds the Unix user by that name."""
        return user.lower() if self.written.has_accounting else user


def site_sides(
    site: SiteOptions, against: PathLike | None, accounts: PathLike | None, qos: PathLike | None
) -> tuple[SiteOptions, SiteOptions]:
    """Return the options of the old side, which has `accounts` and `qos`, and of the new.

    Without `against` they are the same. A plain folder takes the other side's capture. If the old
    side has a database and is no capture, its exports default to the new side's.
    """
    if against is None:
        new = capture_options.with_capture(site)
        return new, new
    exports = {"accounts": accounts, "qos": qos}
    own = {name: Path(given) if given else None for name, given in exports.items()}
    old = site.model_copy(update={"path": Path(against), "capture": None, "include": (), **own})
    of_old = capture_options.own_capture(old)
    new = capture_options.with_capture(site, of_old)
    if not of_old and read_site(old.path, new.capture).has_accounting:
        old = old.model_copy(update={name: own[name] or getattr(new, name) for name in own})
    if new.accounts is None and accounts and read_site(new.path, new.capture).has_accounting:
        raise SpecError("the old side has accounts, so the new side needs its own too")
    return capture_options.with_capture(old, new.capture), new


def sides(upgrade: str, own: Options) -> tuple[Options, Options]:
    """Return the cluster's options before and after an upgrade.

    The user's base and packages go to the new side, unless the packages are of the old release.
    """
    old, new = parse(upgrade)
    image = make_spec(own).image
    given = image.model_dump(exclude_defaults=True)
    images = [{key: value for key, value in given.items() if key not in _OF_SLURM}, given]
    kind, folder = ("rpms", image.rpms) if image.rpms else ("debs", image.debs)
    names = " ".join(file.name for file in package_files(Path(folder), kind)) if folder else ""
    if old != new and re.search(rf"[_-]{re.escape(old)}\.", names):
        images.reverse()
    if not (is_image(old) or old in BUILT_IN or any(map(images[0].get, _OF_SLURM))):
        raise SpecError(
            f"Slurm {old} is not built in, and --base alone would be the new side's. Name an image "
            f"that has it, as in --upgrade my-slurm:{old},{new}, or give your packages of {old} "
            "with --debs DIR, or with --base IMAGE --rpms DIR"
        )
    before = {**own, "slurm": old, "image": images[0]}
    after = {**own, "slurm": new, "image": images[1]}
    if before == after:
        raise SpecError(f"{upgrade} is no upgrade; both sides are the same Slurm")
    return before, after
