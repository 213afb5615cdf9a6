"""Set the limits of a site's QOS, and read them back: sacctmgr skips some values in silence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from slurmbed.api.cluster import Cluster
from slurmbed.model.site.dumps import Limits
from slurmbed.model.site.notes import Change
from slurmbed.report.finding import Finding

# What columns show when nothing is set, and the values that ask for that.
_UNSET = ("", "0", "00:00:00", "cluster", "1.000000")
_NOTHING = re.compile(r"(?i)-1|none|unlimited|cluster|off|[0:-]+")


def load(cluster: Cluster, wanted: Mapping[str, Limits], file: str) -> Iterator[Finding | Change]:
    """Yield a finding and a change for each column that the database did not take."""

    def sacctmgr(*argv: str) -> tuple[bool, str]:
        done = cluster.run(["sacctmgr", "-i", *argv], on="controller", user="root")
        return done.returncode == 0, done.stdout + done.stderr

    def modify(name: str, limits: Limits) -> tuple[bool, str]:
        return sacctmgr("modify", "qos", name, "set", *(f"{k}={v}" for k, v in limits.items()))

    said: dict[tuple[str, str], str] = {}
    for name, limits in wanted.items():
        for key, value in limits.items() if limits and not modify(name, limits)[0] else ():
            if not (result := modify(name, {key: value}))[0]:
                said[key, name] = result[1].strip().partition("\n")[0]
    lost = defaultdict(list)
    for key in dict.fromkeys(key for limits in wanted.values() for key in limits):
        known, rows = sacctmgr("-nP", "show", "qos", f"format=name,{key}")
        shown = dict(row.partition("|")[::2] for row in rows.splitlines()) if known else {}
        for name, limits in wanted.items():
            if key in limits and (not known or _is_lost(key, limits[key], shown.get(name, ""))):
                lost[key].append(name)
    for key, names in lost.items():
        why = said.get((key, names[0])) or "sacctmgr skipped it"
        given = f"{key}={wanted[names[0]][key]}"
        message = f"the column {key} could not be loaded for {', '.join(names)} ({given}): {why}"
        fix = "Export the QOS with `sacctmgr -P show qos`; this release may lack that column."
        yield Finding("warning", file, None, message, fix)
        yield Change(
            file, None, f"the column {key} is left out for {', '.join(names)}", "its limits"
        )


def _is_lost(key: str, given: str, shown: str) -> bool:
    if shown not in _UNSET or (key.startswith(("max", "grp")) and shown == "0"):
        return False
    if shown == "1.000000":
        return not re.fullmatch(r"1(\.0*)?", given)
    return not _NOTHING.fullmatch(given)
