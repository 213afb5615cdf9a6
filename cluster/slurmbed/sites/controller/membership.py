"""Who is in which Unix group, as far as a capture tells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from slurmbed.model.site.capture import Capture


@dataclass(frozen=True)
class Membership:
    """`members` has each group that is known, with its users."""

    members: Mapping[str, Sequence[str]]

    @classmethod
    def of_capture(cls, capture: Capture | None) -> "Membership":
        groups = (capture.groups() if capture else None) or {}
        return cls({name: group.members for name, group in groups.items()})

    def knows(self, groups: Iterable[str]) -> bool:
        return all(name in self.members for name in groups)

    def of(self, user: str, named: Iterable[str]) -> list[str]:
        """Return a user's groups, and those of the `named` ones that are not known."""
        unknown = (name for name in named if name not in self.members)
        return [*self._by_user.get(user.lower(), ()), *unknown]

    def kinds(self, named: Sequence[str]) -> dict[str, list[str]]:
        """Return one user, with all of that user's groups, for each set of the `named` ones."""
        users = sorted({user for name in named for user in self.members[name]} - {"root"})
        first = {(*(g for g in self.of(u, ()) if g in named),): u for u in reversed(users)}
        return {user: self.of(user, ()) for user in sorted(first.values())}

    @cached_property
    def _by_user(self) -> dict[str, list[str]]:
        # Slurm's database keeps names in lower case.
        found: dict[str, list[str]] = {}
        for name, users in self.members.items():
            for user in users:
                found.setdefault(user.lower(), []).append(name)
        return found
