"""Why a probe job did not run: the site's policy, which is no fault, or a cause to be named."""

import re
from collections.abc import Iterator, Sequence

from slurmbed.model.site import programs
from slurmbed.model.site.access import Access
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import find
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check

# A limit that the site has set.
LIMIT = re.compile(r"accounting/QOS policy|(QOS|Assoc)(Max|Min|Grp)|Partition(Node|Time)Limit")
POLICY = "the site's policy refuses it"

# The codes that a script can return, and Slurm's words for each.
_CODES = {
    "ACCESS_DENIED": "permission denied",
    "ACCOUNTING_POLICY": "accounting/QOS policy",
    "INVALID_ACCOUNT": "Invalid account",
    "INVALID_GRES": "Invalid generic resource",
    "INVALID_LICENSES": "Invalid license",
    "INVALID_NODE_COUNT": "Node count specification",
    "INVALID_PARTITION_NAME": "Invalid partition",
    "INVALID_QOS": "Invalid qos",
    "INVALID_TIME_LIMIT": "time limit is invalid",
    "JOB_MISSING_SIZE_SPECIFICATION": "size specification",
    "MISSING_TIME_LIMIT": "Time limit specification",
}
# Slurm itself has a reason for each refusal of its own.
_REASONLESS = re.compile("Unspecified error|Unknown error|cli_filter plugin terminated with error")
_LITERAL = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'""")
_ENDED = re.compile(r" is (FAILED|CANCELLED|NODE_FAIL|BOOT_FAIL|TIMEOUT)\b")
_NO_ROOM = re.compile("Memory specification|node configuration is not available")


def is_deliberate(site: Site, said: str) -> bool:
    """Say whether the site's Lua, or a QOS that asks for more, is what turned a job away."""
    if re.search(r"\.lua:\d", said):
        return False
    names = programs.policies(site)
    source = "\n".join(site.folder.read(name).decode(errors="replace") for name in names)
    texts = (one or other for one, other in _LITERAL.findall(source))
    parts = (part.strip() for text in texts for part in re.split(r"%[-\d.]*\w|\\.", text))
    own = [part for part in parts if len(part) >= 10 and " " in part]
    own += [words for code, words in _CODES.items() if f"ESLURM_{code}" in source]
    refused = re.search("submission failed|to allocate resources|submit/allocate|cli_filter", said)
    by_script = refused and names and (_REASONLESS.search(said) or any(t in said for t in own))
    return bool(by_script or "QOSMin" in said)


def explain(
    site: Site, layout: Layout, failed: Sequence[tuple[Check, Access]]
) -> Iterator[Finding]:
    """Return one finding for each cause, however many checks it failed."""
    alike: dict[str, list[tuple[Check, Access]]] = {}
    for check, access in failed:
        if cause := _memory(site, layout, check, access):
            yield cause
        else:
            alike.setdefault(re.sub(r"\d+", "", check.detail), []).append((check, access))
    for (check, access), *others in alike.values():
        verb = "can run nothing" if check.name.startswith("partition ") else "failed"
        more = f" (as with {', '.join(each.name for each, _ in others)})" if others else ""
        fix = "If the site means to refuse such a job, give what it needs with --job-option."
        if _ENDED.search(check.detail):
            fix = "Slurm accepted the job, which then failed on its node: mend what it says there."
        message = f"{check.name} {verb}{more}: {check.detail}"
        yield Finding.at(access.partition.head, "error", message, fix)


def _memory(site: Site, layout: Layout, check: Check, access: Access) -> Finding | None:
    if check.name == "memory limit" or "OUT_OF_MEMORY" in check.detail:
        pairs = (pair for line in site.confs.get("cgroup.conf", ()) for pair in line)
        limits = [pair.raw for pair in pairs if re.search("ram|swap", pair.name)]
        message = f"a job that stays well within its memory is killed, under {' '.join(limits)}"
        fix = "AllowedRAMSpace and MaxRAMPercent are percentages, and 100 unless set: raise them."
        killed = re.search("OUT_OF_MEMORY|Killed|oom", check.detail)
        return Finding("error", "cgroup.conf", None, message, fix) if limits and killed else None
    keys = ("defmempercpu", "defmempernode")
    default = find(access.partition.pairs.values(), *keys) or site.setting(*keys)
    if not (default and default.value.isdecimal() and _NO_ROOM.search(check.detail)):
        return None
    largest = max((layout.nodes[n] for n in access.nodes), key=lambda n: n.number("realmemory", 1))
    if int(default.value) <= (memory := largest.number("realmemory", 1)):
        return None
    if "realmemory" not in largest.pairs:
        message = f"{largest.head.raw} has no RealMemory, and so 1 MB: no job fits {default.raw}"
        return Finding.at(
            largest.head, "error", message, "Set RealMemory, as `slurmd -C` gives it."
        )
    message = f"{check.name} can run nothing: {default.raw} is more than RealMemory={memory}"
    return Finding.at(default, "error", message, f"Lower {default.key}, or raise RealMemory.")
