"""What the driver is given. It travels as JSON, in which each of these tuples is a list."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple


class PlannedJob(NamedTuple):
    """`part` is the index of an array's task or a het job's component. One that is `withdrawn`
    is cancelled then, and has no `duration`. If it `resumes`, that is of all its runs together.
    Root gives it a time limit that is `raised` as it starts."""

    name: str
    part: int
    duration: int
    withdrawn: int | None
    resumes: bool
    raised: str = ""


class Parent(NamedTuple):
    """A dependency on the jobs of an earlier `call`, or on one `task` of it."""

    kind: str
    call: int
    task: int | None
    delay: int


class Underway(NamedTuple):
    """A run that began before the period. Its time limit is reached at `deadline`.

    Each component has its `nodes`, if they are known, and its partition, QOS and account.
    """

    end: int
    deadline: int | None
    nodes: Sequence[str]
    names: Sequence[Sequence[str]]


class Call(NamedTuple):
    """One call of sbatch. `request` is its place among the plan's `requests`, and an `array`
    has these ranges of tasks.

    If it waits at the period's start, it has been eligible `since` some time before. The calls in
    `shares_with` are running tasks of its array, which its `throttle` counts.
    """

    at: int
    user: str
    request: int
    jobs: Sequence[PlannedJob]
    array: str = ""
    begin: int | None = None
    held: bool = False
    parents: Sequence[Parent] = ()
    singleton: bool = False
    throttle: int | None = None
    shares_with: Sequence[int] = ()
    since: int | None = None
    underway: Underway | None = None

    @classmethod
    def load(cls, values: Sequence[Any]) -> "Call":
        call = cls(*values)
        return call._replace(
            jobs=[PlannedJob(*job) for job in call.jobs],
            parents=[Parent(*parent) for parent in call.parents],
            underway=call.underway and Underway(*call.underway),
        )


class Plan(NamedTuple):
    """The period begins at `start`. `calls` are in the order in which they are made.

    A request has the options of each component. The record takes about as long to replay from
    each of the `marks` to the next.
    """

    start: int
    calls: Sequence[Call]
    requests: Sequence[Sequence[Sequence[str]]]
    marks: Sequence[int]


class Habits(NamedTuple):
    """What the driver must know of a site.

    A scheduler passes within `reaction` seconds of a submission, and each one once an `interval`.
    A job's priority `ages` from its eligibility or its submission, or not at all. The `partitions`
    are those that are up.
    """

    suspends: bool
    has_accounting: bool
    reaction: int
    interval: int
    ages: Literal["", "eligibility", "submission"]
    partitions: Sequence[str]
