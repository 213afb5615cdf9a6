"""What a finding or a check is about, in words that stay the same from run to run."""

import re
from pathlib import PurePath

from slurmbed.base.text import of_file
from slurmbed.model.site.reader import Site
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check

# Each pattern's group is followed by what changes when a line moves, or when the run is repeated.
_UNSTEADY = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(\blines? |\.(?:lua|sh|py|pl|conf):|\bsh: )\d+(?:-\d+)?",
        r"(\b(?:job|step|pid)(?: |_?id[= ])|/job|\bslurm-)\d+(?:[._+]\d+)*",
        r"([:;] )\d[\d_+\[\],%-]*(?= is (?-i:[A-Z]{4}))",
        r"()\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?",
    )
]


def subject_of(source: Finding | Check) -> str:
    """Return its `subject`, or else what it says without line numbers, job ids and dates."""
    if isinstance(source, Finding):
        message = source.message
        if source.untried:
            # It names its own line, or a range from there.
            message = re.sub(rf"\b{source.line}(-\d+)?\b", "N", message, count=1)
        return source.subject or _steady(message)
    name, _, said = (source.subject or told(source)).partition(": ")
    return f"{name}: {_steady(said)}" if said else name


def told(check: Check) -> str:
    return f"{check.name}: {check.detail}" if check.detail else check.name


def context(finding: Finding, site: Site) -> str:
    """Return what tells a finding from one with the same message in another place.

    That is the head of a line with several settings, such as `PartitionName=gpu`, or a script's
    name and the text of its line. A line of configuration may move to any file.
    """
    file, number = finding.file, finding.line
    if file in site.folder.included:
        for line in (line for lines in site.confs.values() for line in lines if len(line) > 1):
            if any((pair.file, pair.line) == (file, number) for pair in line):
                return line[0].raw.strip()
        return ""
    if not number or PurePath(file).is_absolute() or not site.folder.has(file):
        return PurePath(file).name
    lines = of_file(site.folder.read(file)).split("\n")
    return f"{file}: {lines[number - 1].strip()}" if number <= len(lines) else file


def placed(finding: Finding, where: str) -> str:
    """Return a subject that begins with the finding's `context`, unless its message has that."""
    said = subject_of(finding)
    return f"{where}: {said}" if where and where not in re.split(r":?\s", said) else said


def _steady(text: str) -> str:
    for pattern in _UNSTEADY:
        text = pattern.sub(r"\1N", text)
    # Whether a job's epilog still runs is a matter of timing.
    return text.replace("+COMPLETING", "")
