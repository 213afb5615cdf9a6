"""One archive with the files of many hosts, as each copy into a container costs a process."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from slurmbed_images.files import File, pack


@dataclass(frozen=True)
class Archive:
    """A member is named `PART/PATH`. A part has the files that go to the same hosts.

    `parts` lists those that each host unpacks.
    """

    members: Mapping[str, File]
    parts: Mapping[str, list[str]]

    @classmethod
    def of(cls, files: Mapping[str, Mapping[str, File]]) -> Self:
        """Take the files by host, and then by path."""
        holders = defaultdict(list)
        for host, own in files.items():
            for item in own.items():
                holders[item].append(host)
        numbers: dict[tuple[str, ...], int] = {}
        members = {}
        for (path, file), hosts in holders.items():
            members[f"{numbers.setdefault(tuple(hosts), len(numbers))}{path}"] = file
        parts: dict[str, list[str]] = {host: [] for host in files}
        for sharers, number in numbers.items():
            for host in sharers:
                parts[host].append(str(number))
        return cls(members, parts)

    def file(self) -> File:
        """Return it as a tar file that only root can read."""
        return File(pack(self.members), 0o600)
