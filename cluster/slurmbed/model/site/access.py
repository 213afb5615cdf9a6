"""What a job needs to get into each partition of the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.model.plan.model import USER
from slurmbed.model.site.database import Database
from slurmbed.model.site.hosts import Hosts
from slurmbed.model.site.layout import Definition, Layout
from slurmbed.model.site.ranges import expand


@dataclass(frozen=True)
class PartitionAccess:
    partition: Definition
    # Those of its nodes that run.
    nodes: tuple[str, ...]
    # A host from which it takes jobs, if the model has one.
    on: str
    group: str | None
    # Only root or a group of the system's may use it.
    privileged: bool
    # Empty without a database, and None if it admits no account that exists.
    account: str | None
    qos: str | None
    # It admits no QOS that exists.
    lacks_qos: bool

    @property
    def name(self) -> str:
        return self.partition.head.value

    @property
    def user(self) -> str:
        return "root" if self.privileged else USER

    @property
    def least_nodes(self) -> int:
        least = self.partition.number("minnodes", 1)
        return least if 1 < least <= len(self.nodes) else 1


def plan(
    layout: Layout,
    name: str,
    nodes: Sequence[str],
    hosts: Hosts,
    database: Database | None,
    *,
    any_account: bool = False,
) -> PartitionAccess:
    partition, members = layout.partitions[name], set(layout.members[name])
    allowed = expand(",".join(partition.items("allocnodes"))) or hosts.submit
    groups = partition.items("allowgroups")
    group = next(filter(is_ordinary_group, groups), None)
    account = database.account_for(partition) if database else ""
    if database and any_account:
        account = account or database.usual_account
    return PartitionAccess(
        partition,
        tuple(node for node in nodes if node in members),
        next((host for host in (*hosts.submit, *hosts.controllers, *nodes) if host in allowed), ""),
        group,
        partition.is_on("rootonly") or bool(groups and not group),
        account,
        database.qos_for(partition, account) if database and account else None,
        bool(database and not database.has_qos_for(partition)),
    )


def is_ordinary_group(name: str) -> bool:
    system = name in ("root", "slurm", "munge")
    return not system and bool(re.fullmatch(r"[A-Za-z_][\w.-]{0,31}", name, re.ASCII))
