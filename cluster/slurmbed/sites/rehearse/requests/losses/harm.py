"""One thing that a change takes away, and the tests that tell which setbacks it explains."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from slurmbed.base import private
from slurmbed.base.text import encode
from slurmbed.model.site import ranges
from slurmbed.sites.rehearse.requests.losses.setbacks import Setback
from slurmbed.sites.rehearse.requests.losses.side import Place

Test = Callable[[Setback], bool]

RESTORE = "Put it back as it was."

_LONGEST = 80


@dataclass(frozen=True)
class Harm:
    """`key` of the `kind` called `name` has a `change`, and `effect` says what users lose by it.

    The cluster's own settings have no kind and no name. A setback is explained if it passes all
    `tests`, and none is where there are no tests. If not `sure`, it depends on a missing export.
    """

    kind: str
    name: str
    key: str
    change: str
    effect: str
    place: Place
    tests: tuple[Test, ...] = field(default=(), compare=False)
    fix: str = RESTORE
    sure: bool = True
    # The one user whose requests it can explain, if there is only one.
    user: str = ""


def arrow(old: str, new: str) -> str:
    return f"{brief(old or '(unset)')} -> {brief(new or '(unset)')}"


def listing(names: Iterable[str], kind: str = "") -> str:
    """Return the names in an order of their own, so that the order of lines does not show."""
    ordered = sorted(set(names))
    return brief(ranges.collect(ordered) if kind == "node" else ",".join(ordered))


def brief(text: str) -> str:
    """Cut a long text short. A digest of the whole keeps it apart from any other."""
    if len(text) <= _LONGEST:
        return text
    # Only whole words stay, as the censor would not know a part of a secret.
    return f"{re.sub(r'[^ ,]*$', '', text[: _LONGEST - 20])}... {digest(text)}"


def digest(text: str) -> str:
    return f"[{private.digest(encode(text))[:10]}]"


def stopped(setback: Setback) -> bool:
    return not setback.less


def in_partitions(names: Collection[str]) -> Test:
    return lambda setback: not setback.partitions.isdisjoint(names)


def over(of: str, most: float, *, together: bool = False) -> Test:
    """Return the test for a job that asks for more than a limit, or is cut down to it.

    A limit on jobs `together` counts each task of an array.
    """
    resource = "time" if of.endswith(" minutes") else of.partition(" ")[0]

    def test(setback: Setback) -> bool:
        jobs = setback.demand["jobs"] if together and of != "jobs" else 1
        if setback.less:
            # Slurm cuts a job down to the limit and no further. It rounds minutes down.
            step = setback.asks(of.removesuffix(" minutes")) if of.endswith(" minutes") else 0
            had = (setback.given["time"] + 1) * step if step else setback.given.get(of, 0)
            return setback.less == resource and setback.asks(of) > most and had >= most
        return setback.asks(of) * jobs > most

    return test


def under(of: str, least: float) -> Test:
    return lambda setback: bool(of) and not setback.less and setback.asks(of) < least


def by_default(of: str, amount: float, *options: str) -> Test:
    """Return the test for a job that is given a new default, as it has none of these options."""

    def test(setback: Setback) -> bool:
        unasked = setback.less == of.partition(" ")[0] and setback.options.keys().isdisjoint(
            options
        )
        return unasked and setback.given[of] >= amount

    return test


def now_held(setback: Setback) -> bool:
    return setback.row.new.outcome == "held"
