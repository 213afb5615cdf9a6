"""The findings that stranded jobs add to, or are: one for each cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from slurmbed.model.site.reader import MAIN
from slurmbed.report.finding import Finding
from slurmbed.report.units import counted
from slurmbed.sites.rehearse.requests.captured.fates import JobFates
from slurmbed.sites.rehearse.stranded import StrandedJobs, total

_LOOK = "Look at those jobs in the report."


def with_jobs(findings: Sequence[Finding], rows: Sequence[StrandedJobs]) -> Iterator[Finding]:
    """Yield the findings, each with the jobs that it strands, and one for each other cause."""
    by_cause: dict[str, list[StrandedJobs]] = {}
    for row in rows:
        for cause in row.causes:
            by_cause.setdefault(cause, []).append(row)
    for finding in findings:
        if own := by_cause.pop(finding.subject, None):
            finding = replace(finding, message=f"{finding.message}. It {_strands(own)}")
            if finding.doubt and any(row.sure for row in own):
                finding = replace(finding, severity="error", doubt="", loss=True)
        yield finding
    for subject, own in sorted(by_cause.items()):
        message = f"{subject}. That {_strands(own)}, such as {own[0].jobs[0]}: `{own[0].request}`"
        if any(row.sure for row in own):
            fix = f"{_LOOK} Undo the cause, or accept it with --accept FILE --update-accept."
            yield Finding("error", MAIN, None, message, fix, subject=subject, loss=True)
        else:
            why = "Slurm's record does not tell what a user asked for from what was filled in."
            yield _doubt(subject, message, f"{why} {_LOOK}")


def doubts(fates: JobFates, unreadable: Mapping[str, Sequence[str]], cap: int) -> Iterator[Finding]:
    """Yield a doubt for each reason why some jobs were not tried."""
    for name, faults in unreadable.items():
        subject = f"rows of the capture's {name} that cannot be read"
        message = (
            f"{counted(len(faults), 'row')} of the capture's {name} cannot be read: {faults[0]}"
        )
        yield _doubt(subject, message, "Capture the site again.")
    for partition, count in sorted(fates.refused.items()):
        subject = f"captured jobs in partition {partition} that the old side does not take again"
        message = (
            f"{counted(count, 'captured job')} in partition {partition} could not be tried, as the "
            f"old side does not take them again from their record: {fates.examples[partition]}"
        )
        yield _doubt(subject, message, "Put such a job, as its user sends it, in --requests.")
    if fates.unsent:
        subject = f"captured jobs past the first {cap} kinds"
        message = (
            f"{counted(fates.unsent, 'captured job')} could not be tried: at most {cap} kinds are"
        )
        yield _doubt(subject, message, "Capture fewer --days, or make the change in smaller steps.")


def _strands(rows: Sequence[StrandedJobs]) -> str:
    sure, unsure = ([row for row in rows if row.sure == wanted] for wanted in (True, False))
    parts = [f"strands {total(sure)}"] if sure else []
    parts += [f"may strand {total(unsure)}"] if unsure else []
    return ", and ".join(parts)


def _doubt(subject: str, message: str, fix: str) -> Finding:
    return Finding("warning", MAIN, None, message, fix, doubt="untried", subject=subject)
