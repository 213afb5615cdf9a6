"""What a site's controller held when it was captured, apart from its files and its database."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from slurmbed.model.spec.base import Key, Model, Setting


@dataclass(frozen=True)
class RawUsage:
    """The decayed usage of an association, or of a QOS if `qos` is set."""

    account: str
    user: str
    partition: str
    qos: str
    seconds: float
    wall_minutes: float
    tres_minutes: Mapping[str, int]


class SavedReservation(Model):
    """`start` and `end` are in seconds after the capture, and never before it."""

    name: Setting
    start: int
    end: int
    nodes: tuple[str, ...] = ()
    flags: tuple[Setting, ...] = ()
    # Where it has only a part of its nodes: the cores and the GRES on all of them together.
    cores: int = 0
    gres: dict[str, int] = Field(default_factory=dict)
    # Users, Licenses and the like, as scontrol takes them.
    settings: dict[Key, Setting] = Field(default_factory=dict)


class SavedNode(Model):
    """A `dead` node did not respond."""

    dead: bool = False
    states: tuple[Literal["DOWN", "DRAIN", "FAIL"], ...] = ()
    reason: Setting = ""
    comment: Setting = ""
    extra: Setting = ""


class SavedState(Model):
    """`nodes` has only those with something to restore, and `partitions` the state of each that is
    not up. It is `private` if it came from files that others cannot read."""

    reservations: tuple[SavedReservation, ...] = ()
    nodes: dict[str, SavedNode] = Field(default_factory=dict)
    partitions: dict[str, Setting] = Field(default_factory=dict)
    usage: tuple[RawUsage, ...] = ()
    private: bool = False
