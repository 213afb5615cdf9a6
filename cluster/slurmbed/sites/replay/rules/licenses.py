"""The licences that a site has, and requests without those that nothing tells of."""

import re
from collections.abc import Callable

from slurmbed.base.text import decode
from slurmbed.model.site import resources
from slurmbed.model.site.capture import Capture
from slurmbed.model.site.reader import Site


def of_site(site: Site, capture: Capture | None) -> set[str]:
    """Return the names of a site's licences in lower case. A remote one is `NAME@SERVER`."""
    names = {_name(item) for item in re.split("[,;]", site.value("licenses"))}
    if site.folder.has(resources.NAME):
        layered = decode(site.folder.read(resources.NAME)).lower()
        names.update(re.findall(r"""\bresource: *["']?([^\s"',}]+)""", layered))
    if capture and site.has_accounting:
        for row in capture.resources() or ():
            if row.get("Cluster", "").lower() == capture.cluster.lower():
                names.add(f"{row.get('Name')}@{row.get('Server')}".lower())
    return names - {""}


def without(request: str, is_unknown: Callable[[str], bool]) -> str:
    """Return a value of --licenses as if there were no end of the unknown ones."""
    if "|" in request:
        return "" if any(is_unknown(_name(item)) for item in request.split("|")) else request
    return ",".join(item for item in re.split("[,;]", request) if not is_unknown(_name(item)))


def _name(item: str) -> str:
    return re.split("[:=*]", item)[0].strip().lower()
