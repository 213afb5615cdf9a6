"""The Unix groups of the workload's users."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from slurmbed.model.site.capture import Capture
from slurmbed.model.site.layout import Layout
from slurmbed.sites.controller.membership import Membership
from slurmbed.sites.controller.people import is_group
from slurmbed.sites.workload.records import RecordedJob


class UserGroups:
    """What a capture tells, or else the groups that a user's jobs were submitted under.

    Those are primary groups. So whoever the `old` side let into a partition is in its groups too,
    unless the `former` capture has that member and this one does not.
    """

    def __init__(
        self,
        jobs: Sequence[RecordedJob],
        capture: Capture | None,
        old: Layout,
        former: Capture | None = None,
    ) -> None:
        self._captured = Membership.of_capture(former, capture)
        self._former = Membership.of_capture(former)
        self._listed = {name.lower() for name in (capture.users() if capture else None) or ()}
        self._recorded = defaultdict[str, dict[str, None]](dict)
        rows = dict.fromkeys((job.user, job.group, job.partition) for job in jobs)
        for user, group, _ in rows:
            self._recorded[user].update({group: None} if group and is_group(group) else {})
        self._let_in = defaultdict[str, list[Sequence[str]]](list)
        for user, _, name in rows:
            if name in old.partitions:
                self._let_in[user].append(old.partitions[name].items("allowgroups"))

    def of_all(self, named: Sequence[str]) -> Mapping[str, list[str]]:
        """Return each user's groups, on a side whose partitions have the `named` ones."""
        return {user: self._of(user, named) for user in self._recorded}

    def notes(self, named: Sequence[str]) -> Iterator[str]:
        """Yield what is assumed about the `named` groups."""
        if not (unknown := ", ".join(n for n in named if n not in self._captured.members)):
            return
        if any(self._recorded.values()):
            yield (
                f"no capture has the members of {unknown}, so those are the users whose jobs have "
                "that Group, or were in a partition that only it opened to them"
            )
        else:
            yield f"every user is in {unknown}: no capture and no Group column tells who is"

    def _of(self, user: str, named: Sequence[str]) -> list[str]:
        recorded, listed = self._recorded[user], user.lower() in self._listed
        if not recorded:
            return self._captured.of(user, named) if listed else [*named]
        groups, before = [*self._captured.of(user, ()), *recorded], self._former.of(user, ())
        for allowed in self._let_in[user]:
            if {*allowed}.isdisjoint([*groups, *before]):
                groups += filter(is_group, allowed)
        removed = {*before} - {*self._captured.of(user, ())}
        return [group for group in dict.fromkeys(groups) if group not in removed]
