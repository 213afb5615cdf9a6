"""How far a figure moves by chance.

The old side and its controls differ only in when the controller's timers fire. If a change does
nothing, the new side is one more draw from the same lot, and its difference from the old side has
the square root of two times their deviation. So few draws tell that deviation poorly, which
Student's t makes up for.
"""

import math
from collections.abc import Sequence

# Two-sided, at 95%, for one to five controls. More get the last, which errs towards noise.
_STUDENT = (12.71, 4.30, 3.18, 2.78, 2.57)


def bound(draws: Sequence[float | None], floor: float) -> float | None:
    """Return the largest change that is noise, from the old side's figure and its controls'."""
    known = [each for each in draws if each is not None]
    if len(known) < 2:
        return None
    mean, freedom = math.fsum(known) / len(known), len(known) - 1
    deviation = math.sqrt(math.fsum((each - mean) ** 2 for each in known) / freedom)
    return max(_STUDENT[min(freedom, len(_STUDENT)) - 1] * math.sqrt(2) * deviation, floor)
