"""What a finding or a check is about, in words that stay the same from run to run."""

import re

from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check


def subject_of(source: Finding | Check) -> str:
    """Return its `subject`, or else what it says, without line numbers and job ids."""
    if source.subject:
        return source.subject
    if isinstance(source, Check):
        return _steady(f"{source.name}: {source.detail}")
    message = source.message
    if source.untried:
        # It names its own line, or a range from there.
        message = re.sub(rf"\b{source.line}(-\d+)?\b", "", message, count=1)
    return _steady(message)


def _steady(text: str) -> str:
    return re.sub(r"(?i)(job ?(id=)?|\.lua:)\d+", r"\1", re.sub(r"sha256:\w+", "", text))
