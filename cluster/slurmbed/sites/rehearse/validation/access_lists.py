"""What Slurm makes of a partition's Allow and Deny lists, where they name what does not exist."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from slurmbed.base.errors import nearest
from slurmbed.base.text import cut
from slurmbed.model.release import Release
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.exported import read_exports
from slurmbed.model.site.layout import Definition
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Pair
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding, Severity

_KEYS = {
    "AllowAccounts": "account",
    "DenyAccounts": "account",
    "AllowQos": "QOS",
    "DenyQos": "QOS",
    "AllowGroups": "group",
}
_MOST_GUESSES = 5


@dataclass(frozen=True)
class Existing:
    """The names that a site has, each None if it is not known. Those of accounts and QOS are in
    lower case. Of groups, only those in `groups_sought` were looked up."""

    accounts: Collection[str] | None = None
    qos: Collection[str] | None = None
    groups: Collection[str] | None = None
    groups_sought: Collection[str] = ()


def read_existing(site: Site, options: SiteOptions) -> Existing:
    """Return what the site's exports and capture say. They are read only if a list needs them."""
    existing = Existing()
    if site.has_accounting and site.layout.named(*map(str.lower, _KEYS)):
        exports = read_exports(site, options)
        accounts, qos = exports.dump.accounts, exports.qos
        existing = Existing(
            {*accounts, "root"} if accounts else None, {*qos, "normal"} if qos else None
        )
    capture = read_capture(options.capture) if options.capture else None
    if capture and capture.is_whole("groups.txt"):
        existing = replace(existing, groups=capture.groups(), groups_sought=capture.groups_sought())
    return existing


def open_to_all(site: Site, existing: Existing, release: Release) -> set[str]:
    """Return the partitions that take any account, whatever their lists say."""
    if not release.looks_up_partition_accounts:
        return set()
    if not site.enforces("associations"):
        return {*site.layout.partitions}
    return {
        name
        for name, partition in site.layout.partitions.items()
        if existing.accounts and (allowed := partition.items("allowaccounts"))
        if not any(account.lower() in existing.accounts for account in allowed)
    }


def find(site: Site, existing: Existing, release: Release) -> Iterator[tuple[Pair, Finding]]:
    """Yield each list that does not do what it says, with its finding."""
    enforced = site.enforces("associations")
    for partition in site.layout.partitions.values():
        for key, kind in _KEYS.items():
            # Slurm itself says that it reads no Deny list beside an Allow list.
            unread = key.startswith("Deny") and partition.items(key.replace("Deny", "Allow"))
            if unread or not partition.items(key):
                continue
            found: Finding | None
            if kind == "account" and release.looks_up_partition_accounts and not enforced:
                found = _unenforced(partition, key)
            elif kind == "QOS" and release.refuses_unknown_partition_qos:
                found = None
            else:
                found = _misnamed(partition, key, existing, release)
            if found:
                yield partition.pairs[key.lower()], found


def _unenforced(partition: Definition, key: str) -> Finding:
    pair, subject = partition.pairs[key.lower()], f"partition {partition.head.value} {key}"
    message = (
        f"partition {partition.head.value} is open to every account: Slurm applies {key} only "
        "where it enforces associations"
    )
    fix = "Add associations to AccountingStorageEnforce, which needs slurmdbd."
    subject += " is not enforced"
    return Finding("error", pair.file, pair.line, message, fix, "ignores", subject=subject)


def _misnamed(
    partition: Definition, key: str, existing: Existing, release: Release
) -> Finding | None:
    kind, names = _KEYS[key], partition.items(key)
    known = {"account": existing.accounts, "QOS": existing.qos, "group": existing.groups}[kind]
    if known is None:
        return None
    missing = [name for name in names if (name if kind == "group" else name.lower()) not in known]
    if not missing:
        return None
    said = f"the site has no {kind} {cut(', '.join(missing), 200)}"
    severity, result = _result(key, wholly=missing == names, release=release)
    if kind == "group" and not {*missing} <= {*existing.groups_sought}:
        said = f"the capture has no group {cut(', '.join(missing), 200)}"
        severity, result = "warning", f"{result}, unless the site has it"
    others = [name for name in known if name not in names]
    guesses = [*filter(None, (nearest(name, others, 0.75) for name in missing[:_MOST_GUESSES]))]
    fix = f"Correct the name, or create the {kind}."
    if guesses:
        fix = f"Did you mean {', '.join(guesses)}? If not, create the {kind}."
    pair, name = partition.pairs[key.lower()], partition.head.value
    message = f"{key} of partition {name}: {said}, so {result}"
    subject = f"partition {name} {key} has {','.join(missing)}"
    return Finding(severity, pair.file, pair.line, message, fix, subject=subject)


def _result(key: str, *, wholly: bool, release: Release) -> tuple[Severity, str]:
    """Return how bad it is that a list has names that do not exist, and what follows."""
    if key.startswith("Deny"):
        return "error", f"the {_KEYS[key]} that was meant can use the partition"
    if not wholly:
        # A list often outlives an account or a group. Later releases die of a missing QOS.
        severity: Severity = "error" if key == "AllowQos" else "warning"
        return severity, "only the list's other names let a job in"
    if key == "AllowAccounts" and release.looks_up_partition_accounts:
        return "error", "Slurm drops the restriction, and anybody can use the partition"
    return "error", "the partition runs no user's job"
