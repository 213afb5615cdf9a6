"""What a capture gives a site's options: its configuration folder, its exports and its release."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slurmbed.base.errors import SpecError
from slurmbed.model.build import BUILT_IN
from slurmbed.model.site.capture import CONF, HEAD, Capture, is_capture, read_capture
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.site import SiteOptions

_EXPORTS = {"accounts": "accounts.cfg", "qos": "qos.txt"}


def own_capture(options: SiteOptions) -> Path | None:
    """Return the capture that a site's options name, as its folder or else as `capture`."""
    if options.capture and not is_capture(options.capture):
        raise SpecError(f"{options.capture} is no capture: it has no {HEAD}")
    return options.capture or (options.path if is_capture(options.path) else None)


def with_capture(options: SiteOptions, other: Path | None = None) -> SiteOptions:
    """Return a site's options, filled in from its own capture, or else from the `other` side's."""
    if not (folder := own_capture(options) or other):
        return options
    capture = read_capture(folder)
    path = options.path / CONF if is_capture(options.path) else options.path
    update: dict[str, Path | None] = {"path": path, "capture": folder}
    if read_site(path, folder).has_accounting:
        update |= {key: getattr(options, key) or capture.file(_EXPORTS[key]) for key in _EXPORTS}
    return options.model_copy(update=update)


def with_release(own: Mapping[str, Any], options: SiteOptions) -> dict[str, Any]:
    """Return a cluster's options with the capture's release, unless they choose a Slurm.

    Raises SpecError if that is not built in: what holds on one release may not on another.
    """
    image = own.get("image")
    chosen = isinstance(image, Mapping) and any(map(image.get, ("base", "debs", "rpms")))
    if not options.capture or own.get("slurm") or chosen:
        return {**own}
    capture = read_capture(options.capture)
    if capture.series not in BUILT_IN:
        raise SpecError(not_built_in(capture))
    return {**own, "slurm": capture.series}


def not_built_in(capture: Capture) -> str:
    """Say that slurmbed has no build of a capture's release, and what to give in its place."""
    # A later release still knows most of an earlier one's settings.
    near = min((name for name in BUILT_IN if name > capture.series), default=max(BUILT_IN))
    return (
        f"{capture.path} was captured from Slurm {capture.release}, which is not built in. "
        "To use it, add one of these:\n"
        f"  --debs DIR               your own .deb packages of {capture.series}\n"
        "  --base IMAGE --rpms DIR  your own .rpm packages, on an image of your distribution\n"
        f"  --base IMAGE             an image that has {capture.series}\n"
        f"  --slurm {near}            another release, which may differ: {', '.join(BUILT_IN)}\n"
        f'In Python, those are image={{"debs": DIR}} and so on, and slurm="{near}".'
    )
