"""How a job gets into each partition, or why none can."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.base.text import cut
from slurmbed.model.site.database import Database
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.hosts import Hosts
from slurmbed.model.site.layout import Layout, Record
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.syntax import Pair
from slurmbed.model.spec.accounts import ACCOUNT_NAME, SYSTEM_USERS
from slurmbed.report.finding import Finding, Severity

_CLOSED = ("down", "drain", "inactive")
_SYSTEM_GROUPS = ("root", "slurm", "munge")


@dataclass(frozen=True)
class Access:
    """`closed` says why no job is tried in the partition."""

    partition: Record
    nodes: tuple[str, ...]
    closed: str = ""
    on: str = "submit"
    group: str | None = None
    account: str | None = None
    qos: str | None = None

    @property
    def name(self) -> str:
        return self.partition.head.value


def plan(
    layout: Layout, name: str, nodes: Sequence[str], hosts: Hosts, database: Database | None
) -> tuple[Access, list[Finding]]:
    partition, members = layout.partitions[name], set(layout.members[name])
    running = tuple(node for node in nodes if node in members)
    findings = []
    account = database.account_for(partition) if database else None
    allowed = expand(",".join(partition.items("allocnodes")))
    places = [each for each in (*hosts.submit, *hosts.controllers, *nodes) if each in allowed]

    obstacle = _obstacle(layout, name)
    if not obstacle and database and not account:
        pair = partition.pairs.get("allowaccounts") or partition.pairs["denyaccounts"]
        obstacle = pair, "error", f"{pair.raw} admits no account that exists", "Name one that does."
    elif database and (missing := database.missing_accounts(partition)):
        message = f"partition {name} allows accounts that do not exist: {', '.join(missing)}"
        pair = partition.pairs["allowaccounts"]
        findings.append(Finding.at(pair, "warning", message, "Add them, or take them out."))
    if not obstacle and (not running or (allowed and not places)):
        message = f"partition {name} was not tried: the model has none of its hosts"
        fix = "Raise --max-nodes, or name one of its nodes with --node."
        findings.append(Finding.at(partition.head, "warning", message, fix))
        return Access(partition, running, "the model has none of its hosts"), findings
    if obstacle:
        pair, severity, why, fix = obstacle
        findings.append(Finding.at(pair, severity, f"partition {name} can run nothing: {why}", fix))
        return Access(partition, running, why), findings

    groups = partition.items("allowgroups")
    group = next(filter(is_ordinary_group, groups), None)
    if partition.is_on("rootonly") or (groups and not group):
        return Access(partition, running, "it is closed to ordinary users"), findings
    return Access(
        partition,
        running,
        on=places[0] if places else hosts.submit[0],
        group=group,
        account=account,
        qos=database.qos_for(partition, account) if database and account else None,
    ), findings


def logins(editor: Editor, users: Sequence[str]) -> list[str]:
    """Return those of a dump's users that need a Unix account, and can have one."""
    needed = [name for name in users if name not in {*SYSTEM_USERS, "user1", "user2"}]
    if odd := [name for name in needed if not re.fullmatch(ACCOUNT_NAME, name)]:
        message = f"for their names, these users get no Unix account: {cut(', '.join(odd), 80)}"
        editor.note(None, message, "jobs that they run")
    return [name for name in needed if re.fullmatch(ACCOUNT_NAME, name)]


def is_ordinary_group(name: str) -> bool:
    return name not in _SYSTEM_GROUPS and bool(re.fullmatch(r"[A-Za-z_][\w.-]{0,31}", name, re.A))


def _obstacle(layout: Layout, name: str) -> tuple[Pair, Severity, str, str] | None:
    """A partition that is shut on purpose gets a warning, unless jobs go there by default."""
    partition, members = layout.partitions[name], layout.members[name]
    on_purpose: Severity = "error" if name == layout.default_partition else "warning"
    listed = partition.pairs.get("nodes", partition.head)
    least = partition.number("minnodes", 0)
    if partition.value("state").lower() in _CLOSED:
        state = partition.pairs["state"]
        return state, on_purpose, f"it has {state.raw}", "Set State=UP to open it."
    if not members:
        severity: Severity = "warning" if layout.takes_dynamic_nodes else "error"
        return listed, severity, "it has no nodes", "Name some in Nodes=."
    if layout.unusable.issuperset(members):
        return listed, on_purpose, "its nodes are all out of service", "Put some in service."
    if least > len(members):
        why = f"MinNodes={least} is more than its {len(members)} nodes"
        return partition.pairs["minnodes"], "error", why, "Lower MinNodes, or add nodes."
    if max(least, 1) > (most := partition.number("maxnodes", len(members))):
        why = f"a job needs at least {max(least, 1)} nodes, but MaxNodes={most}"
        return partition.pairs["maxnodes"], "error", why, "Raise MaxNodes."
    return None
