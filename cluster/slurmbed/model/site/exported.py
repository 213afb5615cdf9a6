"""A site's dump and QOS list as one whole, with what they leave open."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from slurmbed.model.site import dumps
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.dumps import Dump, Limits
from slurmbed.model.site.reader import Site
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding

# The columns that `sacctmgr show qos` prints only when asked, by their keys.
RARE_COLUMNS = {
    "grpjobsaccrue": "GrpJobsAccrue",
    "maxjobsaccruepa": "MaxJobsAccruePA",
    "maxjobsaccruepu": "MaxJobsAccruePU",
    "minpriothres": "MinPrioThreshold",
    "limitfactor": "LimitFactor",
}

_OF_NEW_QOS = {
    "priority": "0",
    "gracetime": "0",
    "preemptmode": "cluster",
    "usagefactor": "1.000000",
    # That of `normal`, which sacctmgr would put in lower case.
    "description": "Normal QOS default",
}
_TYPED = re.compile(r"(?:gres|license|bb|ic|fs)/[^=]+")
_ALWAYS_TRACKED = "fs/disk"


@dataclass(frozen=True)
class Omission:
    """A QOS that the list lacks, or a resource with a limit that slurm.conf does not track."""

    kind: Literal["qos", "resource"]
    name: str
    line: int | None = None

    def finding(self, options: SiteOptions) -> Finding:
        """Return it as a doubt. A stale export can cause it, and so can a change."""
        if self.kind == "qos":
            message = f"the dump has the QOS {self.name}, which {options.qos or 'its list'} lacks"
            fix = "Export both again. If the change deletes that QOS, take it out of the dump too."
            subject = f"QOS {self.name} is not in the list"
        else:
            message = f"the limits on {self.name} could not be loaded: it is not tracked"
            fix = f"Add {self.name} to AccountingStorageTRES."
            subject = f"limits on {self.name} are not loaded"
        file = str(options.accounts or options.qos)
        return Finding("warning", file, self.line, message, fix, doubt="untried", subject=subject)


@dataclass(frozen=True)
class Exports:
    """What sacctmgr can be given. Each QOS has only the settings in which it is not a new one.

    `qos` is None if no export lists them, and `unknown_columns` are of the `RARE_COLUMNS`.
    """

    dump: Dump
    qos: Mapping[str, Limits] | None
    omitted: tuple[Omission, ...]
    unknown_columns: tuple[str, ...]


def read_exports(site: Site, options: SiteOptions) -> Exports:
    """Return a site's exports, or raise UnusableSite if one cannot be read."""
    dump = dumps.read_dump(options.accounts) if options.accounts else Dump()
    listed = dumps.read_qos(options.qos) if options.qos else None
    captured = read_capture(options.capture).file("qos.txt") if options.capture else None
    if listed and captured and captured != options.qos:
        # The columns that a list lacks are as they were captured.
        known = dumps.read_qos(captured)
        listed = {name: {**known.get(name, {}), **own} for name, own in listed.items()}
    return combine(dump, listed, site.items("accountingstoragetres"))


def combine(dump: Dump, listed: Mapping[str, Limits] | None, tracked: list[str]) -> Exports:
    """Merge a dump's QOS with the `listed` ones, and leave out what sacctmgr would refuse.

    The list decides which QOS there are, and each column that it has. One that it lacks is taken
    from the associations, as `sacctmgr delete qos` does.
    """
    qos = {name: {**dump.qos.get(name, {}), **own} for name, own in (listed or dump.qos).items()}
    named: dict[str, int | None] = {**dict.fromkeys(dump.qos), **dump.named_qos}
    lacking = sorted({*named} - {*qos, "normal"}) if qos else []
    omitted = dict.fromkeys(Omission("qos", name, named[name]) for name in lacking)
    known = {_ALWAYS_TRACKED, *map(str.lower, tracked)}

    def usable(key: str, item: str) -> bool:
        if key in ("qos", "defaultqos", "preempt"):
            return item.strip(" +-").lower() not in lacking
        resource = _TYPED.match(item) if "tres" in key else None
        if resource and resource[0].lower() not in known:
            omitted[Omission("resource", resource[0])] = None
            return False
        return True

    def loadable(limits: Limits) -> Iterator[tuple[str, str]]:
        for key, value in limits.items():
            if kept := ",".join(item for item in value.split(",") if usable(key, item)):
                yield key, kept

    entries = [replace(entry, limits=dict(loadable(entry.limits))) for entry in dump.associations]
    settable = {
        name: {key: value for key, value in loadable(limits) if value != _OF_NEW_QOS.get(key)}
        for name, limits in qos.items()
    }
    # A dump's line has all that is set.
    partial = [limits for name, limits in qos.items() if name not in dump.qos]
    unknown = (key for key in RARE_COLUMNS if any(key not in limits for limits in partial))
    dump = replace(dump, associations=tuple(entries))
    return Exports(dump, settable or None, tuple(omitted), tuple(unknown))
