"""What it means that a side cannot have one of a capture's reservations."""

from collections.abc import Iterator, Sequence

from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.client import SiteController


def findings(sides: Sequence[SiteController]) -> Iterator[Finding]:
    """Yield a loss for each that only the old side can have, and a doubt where neither can."""
    *old, new = sides
    could = {one.name for side in old for one in side.reservations}
    for name, refusal in new.unreserved.items():
        before = old[0].unreserved.get(name) if old else None
        subject = f"reservation {name}: {refusal.what}"
        message = f"{subject}: {refusal.said}" if refusal.said else subject
        if name in could and (before is None or before.what != refusal.what):
            fix = f"Change or delete the reservation {name} first, or keep what it needs."
            yield Finding("error", MAIN, None, message, fix, loss=True, subject=subject)
        else:
            message += ", so requests do not meet it as it was captured"
            fix = "Correct the reservation, and capture the site again."
            yield Finding("warning", MAIN, None, message, fix, doubt="untried", subject=subject)
