"""The one way slurmbed waits."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from slurmbed.base.errors import SlurmbedError, WaitTimeout

T = TypeVar("T")


@dataclass(frozen=True)
class NotYet:
    """A probe's answer while the wait goes on: what it saw instead."""

    seen: str


class NoAnswer(SlurmbedError):
    """What was asked is silent for now. Raised in a probe, this counts as `NotYet`."""


def wait_for(
    what: str, probe: Callable[[], T | NotYet], timeout: float | None, hint: str = ""
) -> T:
    """Call `probe` until it returns something other than `NotYet`, and return that.

    A probe that sees the awaited state can no longer come raises, which ends the wait at once.
    """
    start = time.monotonic()
    while True:
        try:
            if not isinstance(answer := probe(), NotYet):
                return answer
        except NoAnswer as silence:
            answer = NotYet(str(silence))
        waited = time.monotonic() - start
        if timeout is not None and waited >= timeout:
            advice = f"\n{hint}" if hint else ""
            error = WaitTimeout(
                f"waited {timeout:g} s for {what}; last seen: {answer.seen}{advice}"
            )
            error.seen = answer.seen
            raise error
        time.sleep(min(0.01 + waited / 10, 0.5))
