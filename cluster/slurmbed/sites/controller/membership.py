"""Who is in which Unix group, as far as a capture tells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from slurmbed.model.site.capture import Capture


@dataclass(frozen=True)
class Membership:
    """`members` has each group that is known, with its users. Those are `captured` if a capture
    has looked up the groups that its site named, even if there were none."""

    members: Mapping[str, Sequence[str]]
    captured: bool = True

    @classmethod
    def of_capture(cls, *captures: Capture | None) -> "Membership":
        """Return what any of them tells. A later one counts over an earlier one."""
        members: dict[str, Sequence[str]] = {}
        captured = False
        for capture in filter(None, captures):
            if (groups := capture.groups()) is not None:
                captured = True
                members |= dict.fromkeys(capture.groups_sought(), ())
                members |= {name: group.members for name, group in groups.items()}
        return cls(members, captured)

    def of(self, user: str, named: Iterable[str]) -> list[str]:
        """Return a user's groups, and those of the `named` ones that are not known."""
        unknown = (name for name in named if name not in self.members)
        return [*self._by_user.get(user.lower(), ()), *unknown]

    def kinds(self, named: Sequence[str]) -> dict[str, list[str]]:
        """Return one user, with all of that user's groups, for each set of the `named` ones."""
        users = sorted({user for name in named for user in self.members.get(name, ())} - {"root"})
        first = {(*(g for g in self.of(u, ()) if g in named),): u for u in reversed(users)}
        return {user: self.of(user, named) for user in sorted(first.values())}

    @cached_property
    def _by_user(self) -> dict[str, list[str]]:
        # Slurm's database keeps names in lower case.
        found: dict[str, list[str]] = {}
        for name, users in self.members.items():
            for user in users:
                found.setdefault(user.lower(), []).append(name)
        return found
