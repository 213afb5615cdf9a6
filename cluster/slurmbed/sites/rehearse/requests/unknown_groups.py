"""What it means that a change names a group in AllowGroups whose members were not captured."""

from collections.abc import Iterator

from slurmbed.report.finding import Finding
from slurmbed.report.units import counted
from slurmbed.sites.controller.membership import Membership
from slurmbed.sites.controller.people import ORDINARY, STRANGER
from slurmbed.sites.rehearse.requests.losses.harm import arrow, listing
from slurmbed.sites.rehearse.requests.losses.side import ComparedSide, value_of, words


def doubts(old: ComparedSide, new: ComparedSide, membership: Membership) -> Iterator[Finding]:
    """Yield one for each partition that some user keeps only as a member of such a group.

    Everybody was taken to be one, so no request has shown a loss.
    """
    shared = old.state.partitions.keys() & new.state.partitions.keys()
    for name in sorted(shared) if membership.captured else ():
        was, now = (
            {*words(value_of(side.state.partitions[name], "AllowGroups"))} for side in (old, new)
        )
        unknown = now - was - membership.members.keys()
        users = [
            user
            for user, own in old.groups.items()
            if user not in (ORDINARY, STRANGER) and (not was or was.intersection(own))
            if (admitting := now.intersection(own)) and admitting <= unknown
        ]
        if users:
            change = arrow(",".join(sorted(was)) or "ALL", ",".join(sorted(now)))
            subject = f"partition {name} AllowGroups: {change}, whose members are not known"
            message = (
                f"partition {name} AllowGroups: {change}: the capture does not tell who is in "
                f"{listing(unknown)}. Without that, {counted(len(users), 'user')} would lose the "
                f"partition: {listing(users)}"
            )
            fix = "Add the row NAME|GID|USER,USER to the capture's groups.txt, or accept this."
            place = new.at_record("partition", name, "AllowGroups")
            yield Finding("warning", *place, message, fix, doubt="untried", subject=subject)
