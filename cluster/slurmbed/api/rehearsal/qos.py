"""Set the limits of a site's QOS, and read them back: sacctmgr skips some values in silence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from slurmbed.api.cluster import Cluster
from slurmbed.model.site.dumps import Limits
from slurmbed.model.site.notes import Change, Finding

# What a column shows when nothing is set. A value that is given can mean the same.
_UNSET = ("", "00:00:00")
_NOTHING = ("", "0", "00:00:00", "-1", "none")


def load(cluster: Cluster, wanted: Mapping[str, Limits], file: str) -> Iterator[Finding | Change]:
    """Yield a finding and a change for each column that the database did not take."""

    def sacctmgr(*argv: str) -> tuple[bool, str]:
        done = cluster.run(["sacctmgr", "-i", *argv], on="controller", user="root")
        return done.returncode == 0, done.stdout if done.returncode == 0 else done.stderr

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
            unset = shown.get(name, "") in _UNSET and limits.get(key, "").lower() not in _NOTHING
            if (unset and known) or said.get((key, name)):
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
