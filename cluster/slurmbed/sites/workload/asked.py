"""What a recorded job asks of Slurm, apart from when it asks and how long it then runs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from slurmbed.sites.workload.reading import Unreadable, quoted

# The options that are free text, which only a site's script can care about, with their fields.
TEXTS = {"job-name": "JobName", "comment": "Comment", "chdir": "WorkDir"}

_USER = re.compile(r"\w[\w.@$-]{0,127}", re.ASCII)


class Asked(NamedTuple):
    """A request, in which an empty field is left to Slurm. `time` is in minutes, or UNLIMITED.

    `size` has the options that choose nodes or take a share of them, and `more` all the others.
    """

    user: str
    account: str = ""
    partition: str = ""
    qos: str = ""
    time: str = ""
    size: tuple[str, ...] = ()
    more: tuple[str, ...] = ()
    command: str = "sbatch"

    @property
    def options(self) -> tuple[str, ...]:
        names = {"partition": self.partition, "account": self.account, "qos": self.qos}
        return (*spelt({**names, "time": self.time}), *self.size, *self.more)


def spelt(options: dict[str, str]) -> tuple[str, ...]:
    """Return the long options that have a value."""
    return tuple(f"--{name}={value}" for name, value in options.items() if value)


def by_name(options: Iterable[str]) -> dict[str, str]:
    """Return the value of each long option, which is empty for a switch."""
    return dict(option[2:].partition("=")[::2] for option in options)


def checked(asked: Asked) -> Asked:
    """Return the request, or raise Unreadable if no command could make it."""
    if not _USER.fullmatch(asked.user):
        raise Unreadable(f"the user is {quoted(asked.user)}, which is no Unix name")
    if "\0" in "".join([*asked[:5], *asked.size, *asked.more]):
        raise Unreadable("it has a NUL")
    return asked
