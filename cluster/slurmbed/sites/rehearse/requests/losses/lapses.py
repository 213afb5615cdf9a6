"""The restrictions that bound the old side and no longer bind, though they are still written."""

import re
from collections.abc import Iterator

from slurmbed.model.site.programs import LUA_PLUGINS, POLICIES
from slurmbed.sites.rehearse.requests.losses import access
from slurmbed.sites.rehearse.requests.losses.access import (
    ListOf,
    admitted,
    covered,
    existing,
    listed,
)
from slurmbed.sites.rehearse.requests.losses.conf_limits import strictness
from slurmbed.sites.rehearse.requests.losses.database import DatabaseLimit, bounds, partition_qos
from slurmbed.sites.rehearse.requests.losses.harm import Harm, Test, arrow, listing, stopped
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, words

_ENFORCE, _TRES = "AccountingStorageEnforce", "AccountingStorageTRES"
# What each item of AccountingStorageEnforce makes binding.
_ENFORCED = {
    "associations": "the rule that a job needs an association",
    "limits": "the limits of QOS and associations",
    "qos": "the QOS that each association may use",
    "safe": "the rule that a job must fit into what is left of a budget",
    "wckeys": "the rule that a job needs a WCKey",
}
_RESTRICTING = (
    "MaxTime MaxNodes MinNodes MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU MaxMemPerNode QOS "
    "AllowGroups AllowAccounts AllowQos DenyAccounts DenyQos AllocNodes RootOnly ReqResv"
)


def of_enforcement(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the items of AccountingStorageEnforce that go or come while they bind somebody."""
    place = new.at_setting(_ENFORCE, "AccountingStorageType")
    # The rule on WCKeys is written nowhere else, so to drop it is to lift it openly.
    dropped = old.enforced - new.enforced - {"wckeys"}
    # A site that drops its whole database keeps what it had there.
    side = new if new.site.has_accounting else old
    for item, what in _ENFORCED.items():
        if item in new.enforced - old.enforced and (binds := _binds(item, new)) is not False:
            effect, tests = f"Slurm starts to enforce {what}", (_meets(item, new),)
            yield Harm("", "", _ENFORCE, f"gains {item}", effect, place, tests, sure=bool(binds))
        if item in dropped and (binds := _binds(item, side)) is not False:
            effect, fix = f"Slurm no longer enforces {what}", f"Put `{item}` back."
            yield Harm("", "", _ENFORCE, f"loses {item}", effect, place, (), fix, bool(binds))


def of_cluster(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    if "limits" in old.enforced & new.enforced:
        yield from _untracked(old, new)
    if strictness(new) < strictness(old):
        key, effect = "EnforcePartLimits", "a job over a partition's limits is taken, and waits"
        yield Harm(
            "", "", key, arrow(old.setting(key), new.setting(key)), effect, new.at_setting(key)
        )
    for key in POLICIES:
        script = LUA_PLUGINS[key]
        if script in old.scripts.keys() - new.scripts.keys() and new.site.folder.has(script):
            pair, effect = old.site.setting(key), f"{script} is still there, and no longer runs"
            fix = "Put `lua` back."
            name = pair.key if pair else key
            yield Harm("", "", name, "loses lua", effect, new.at_setting(key), (), fix)


def of_partition(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    was, now = (partition_qos(side, name) for side in (old, new))
    stranded = {harm.key: harm for harm in _stranded_defaults(name, old, new)}
    yield from stranded.values()
    dropped = was and not now and "QOS" not in stranded and "limits" in old.enforced & new.enforced
    if dropped and (not new.knows_qos or bounds(new.state.qos.get(was, {}))):
        effect, place = "that QOS's limits no longer bind there", new.at_record("partition", name)
        yield Harm("partition", name, "QOS", arrow(was, now), effect, place, sure=new.knows_qos)
    # Where the site has dropped `associations`, that is reported as the cause.
    if "associations" not in old.enforced - new.enforced:
        yield from _opened(name, "Accounts", old, new)
    if new.site.has_accounting:
        yield from _opened(name, "Qos", old, new)


def _opened(name: str, kind: ListOf, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield a list that lets in whom it kept out, though it does not say so."""
    known = access.candidates(kind, name, old, new)
    if not (gained := admitted(new, name, kind, known) - admitted(old, name, kind, known)):
        return
    allow, deny = f"Allow{kind}", f"Deny{kind}"
    allowed, denied = listed(new, name, allow), listed(new, name, deny)
    was_denied = listed(old, name, deny)
    unknown = denied - existing(new, kind, denied) - (was_denied - existing(old, kind, was_denied))
    unlisted = gained - covered(new, kind, allowed, gained) if allowed else set()
    overruled = covered(new, kind, denied, gained)
    if (unlisted or overruled) and kind == "Accounts" and "associations" not in new.enforced:
        key, why = allow if allowed else deny, f"this release needs {_ENFORCE}=associations for it"
        fix = f"Set {_ENFORCE}=associations."
    elif unlisted:
        key, why, fix = allow, f"{listing(allowed)} does not exist", "Correct the name."
    elif overruled:
        key, why = deny, f"Slurm ignores it beside {allow}"
        fix = f"Take {listing(denied)} out of {allow}, or do without that."
    elif unknown:
        key, why, fix = deny, f"{listing(unknown)} does not exist", "Correct the name."
    else:
        return
    whom = "anybody" if "" in gained or unlisted else listing(overruled or gained)
    change = f"{listing(listed(new, name, key))} no longer binds"
    place, effect = new.at_record("partition", name, key), f"{why}, so {whom} can use the partition"
    yield Harm("partition", name, key, change, effect, place, (), fix)


def _stranded_defaults(name: str, old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield what a partition had from `PartitionName=DEFAULT`, if that now reaches no partition."""
    before, after = (side.site.layout.partitions.get(name) for side in (old, new))
    if not (before and after):
        return
    lines = new.site.lines("partitionname")
    last = max(at for at, line in enumerate(lines) if line[0].value.upper() != "DEFAULT")
    unused = {pair.name: pair for line in lines[last + 1 :] for pair in line}
    for key in _RESTRICTING.split():
        if (pair := unused.get(key.lower())) and pair.name in before.pairs.keys() - after.pairs:
            effect = "a DEFAULT line holds only for the partitions below it"
            change, place = f"{pair.value} no longer binds", (pair.file, pair.line)
            yield Harm("partition", name, key, change, effect, place, (), "Move that line up.")


def _untracked(old: ComparedSide, new: ComparedSide) -> Iterator[Harm]:
    """Yield the TRES that are no longer tracked, though an export has a limit on them."""
    before, after = (set(words(side.setting(_TRES).lower())) for side in (old, new))
    exported = "\n".join(export.text for export in (new.accounts, new.qos) if export)
    for name in sorted(before.intersection(map(str.lower, old.site.items(_TRES.lower()))) - after):
        limited = bool(re.search(rf"(?i){re.escape(name)}=\d", exported))
        if limited or not (new.accounts and new.knows_qos):
            effect, fix = "limits on it no longer bind", "Put it back."
            place = new.at_setting(_TRES)
            yield Harm("", "", _TRES, f"loses {name}", effect, place, (), fix, limited)


def _binds(item: str, side: ComparedSide) -> bool | None:
    """Say whether an item of AccountingStorageEnforce holds anybody back. None is not known."""
    state = side.state
    if item == "qos":
        held = (words(row.get("QOS", "")) for key, row in state.inherited.items() if key[1])
        found = bool(side.accounts) and any(state.qos.keys() - names for names in held)
    elif item in ("limits", "safe"):
        columns = (bound.column for bound in _all_bounds(side))
        found = any(item == "limits" or column in ("GrpTRESMins", "GrpWall") for column in columns)
    else:
        return True
    return found or (False if side.accounts and side.knows_qos else None)


def _all_bounds(side: ComparedSide) -> set[DatabaseLimit]:
    records = (*side.state.qos.values(), *side.state.own.values())
    return {bound for record in records for bound in bounds(record).values()}


def _meets(item: str, side: ComparedSide) -> Test:
    """Return the test for a request that an item of AccountingStorageEnforce holds back."""
    limits = [bound.test for bound in _all_bounds(side)] if item in ("limits", "safe") else []

    def test(setback: Setback) -> bool:
        own = side.state.inherited.get((setback.account, setback.row.user, ""))
        if item == "associations":
            return stopped(setback) and not own
        if item == "qos":
            return stopped(setback) and setback.qos not in words((own or {}).get("QOS", ""))
        return stopped(setback) if item == "wckeys" else any(test(setback) for test in limits)

    return test
