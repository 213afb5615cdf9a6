"""How the captured controller charged jobs, decayed their usage, and reset it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from slurmbed.model.site.capture import Capture
from slurmbed.slurm_text import times, tres
from slurmbed.slurm_text.records import Fields

_WEIGHT = re.compile(r"([\d.]+(?:e-?\d+)?)([KMGTP]?)", re.IGNORECASE)
_MONTHS = {"MONTHLY": 1, "QUARTERLY": 3, "YEARLY": 12}


@dataclass(frozen=True)
class Decay:
    """Usage is multiplied by `factor` for each second. That is done every `step` seconds, as at
    the time `phase`, and running jobs are then charged."""

    factor: float
    step: int
    phase: int = 0

    @classmethod
    def of(cls, config: Fields, now: int = 0, boot: int = 0) -> "Decay":
        """Read it from `scontrol show config`. With no `boot` time, `now` is amid a step."""
        half_life = times.seconds(config.get("PriorityDecayHalfLife", ""))
        step = times.seconds(config.get("PriorityCalcPeriod", "")) or 300
        factor = 1 - 0.693 / half_life if half_life else 1
        return cls(factor, step, boot or now - step // 2)

    def last_step(self, time: int) -> int:
        return time - (time - self.phase) % self.step

    def over(self, seconds: float) -> float:
        """Return the share of usage that is left after so long."""
        return math.pow(self.factor, seconds)

    def charged(self, start: int, end: int, seen: int) -> float:
        """Return what is left at the step `seen` of each unit that ran from `start` to `end`."""
        if end <= start or self.factor == 1:
            return max(end - start, 0)

        def piece(length: int, charged_at: int) -> float:
            return length * self.over(length + seen - charged_at)

        # What a job has used since the last step is charged as it ends, and decays with that step.
        first, last = self.last_step(start) + self.step, self.last_step(end)
        if first > last:
            return piece(end - start, last)
        steps = (1 - self.over(last - first)) / (1 - self.over(self.step))
        whole = piece(self.step, last) * steps
        return piece(first - start, first) + whole + piece(end - last, last)


def billing(held: Mapping[str, int], partition: Fields, flags: str) -> float:
    """Return what a job is billed for each second. sacct has that without its fraction."""
    node, other = [0.0], 0.0
    for name, text in tres.items(partition.get("TRESBillingWeights", "")):
        if weight := _WEIGHT.fullmatch(text):
            unit = tres.amount(name, f"1{weight[2]}") if weight[2] else 1
            cost = held.get(name, 0) * float(weight[1]) / (unit or 1 / 1024)
            is_gres = name.startswith("gres/") and "MAX_TRES_GRES" not in flags
            if "MAX_TRES" in flags and (name in ("cpu", "mem", "node") or is_gres):
                node.append(cost)
            else:
                other += cost
    exact = max(node) + other
    if "billing" not in held:
        return exact if "TRESBillingWeights" in partition else held.get("cpu", 0)
    # The weights may have changed since the job ran.
    return exact if int(exact) == held["billing"] else held["billing"]


def last_reset(capture: Capture, time: int) -> int:
    """Return when PriorityUsageResetPeriod last cleared all usage before a time, or 0."""
    period = (capture.config() or {}).get("PriorityUsageResetPeriod", "").upper()
    day = datetime.fromtimestamp(time, _zone(capture)).replace(hour=0, minute=0, second=0)
    if period == "WEEKLY":
        day -= timedelta(days=day.isoweekday() % 7)
    elif period in _MONTHS:
        day = day.replace(day=1, month=day.month - (day.month - 1) % _MONTHS[period])
    elif period != "DAILY":
        return 0
    return int(day.timestamp())


def _zone(capture: Capture) -> tzinfo:
    try:
        return ZoneInfo(capture.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return timezone(timedelta(seconds=capture.utc_offset))
