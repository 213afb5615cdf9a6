"""Take out of a finished report its secrets, and all that it quotes from private files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from slurmbed.base import private
from slurmbed.base.secrets import MASK, Censor, redact
from slurmbed.base.text import encode, plain
from slurmbed.model.site import privacy
from slurmbed.model.site.reader import Site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.privacy import contents
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate
from slurmbed.sites.rehearse.outcome import identity
from slurmbed.sites.rehearse.outcome.report import Rehearsal
from slurmbed.sites.rehearse.outcome.verdict import kind_of
from slurmbed.sites.rehearse.requests.losses.fates import ACCEPT
from slurmbed.sites.rehearse.site_run import SiteRun
from slurmbed.sites.rehearse.stranded import StrandedJobs

# As Lua, a shell or the checker quotes a piece of a script.
_QUOTED = re.compile(r"(?<!\w)['`](.{3,}?)['`](?!\w)")


def withhold(report: Rehearsal, new: SiteRun, old: SiteRun) -> Rehearsal:
    given = [*contents(make_spec(new.options.cluster)).items()]
    given += [(name, _job(Path(name), script)) for name, script in new.options.jobs.items()]
    # The accept file may lie in the folder, where it must not count as a private file.
    given.append(("accepted", encode("\n".join(entry.subject for entry in report.agreed or ()))))
    sides = [(run.site, run.options.site) for run in ((new, old) if report.against else (new,))]
    censor = privacy.censor_for(sides, given)
    text, shared = partial(_shown, censor), report.inherited
    return replace(
        report,
        findings=_findings(report.findings, new.site, censor),
        resolved=_findings(report.resolved, old.site, censor),
        inherited=(
            *_findings([one for one in shared if isinstance(one, Finding)], new.site, censor),
            *(_check(one, new, censor) for one in shared if isinstance(one, Check)),
        ),
        adapted=tuple(replace(change, message=text(change.message)) for change in report.adapted),
        checks=tuple(_check(check, new, censor) for check in report.checks),
        changes=tuple(_difference(row, new.site, censor) for row in report.changes),
        behaviour=tuple(_behaviour(row, censor) for row in report.behaviour),
        stranded=_stranded(report, new.site, censor),
        unrehearsed=tuple(map(text, report.unrehearsed)),
    )


def _shown(censor: Censor, text: str, *, sentence: bool = False) -> str:
    return "\n".join(map(plain, censor.text(redact(text, sentence=sentence)).split("\n")))


def _check(check: Check, run: SiteRun, censor: Censor) -> Check:
    parts = (check.subject or identity.told(check)).partition(": ")
    subject = "".join(_shown(censor, part) for part in parts)
    for path in run.options.jobs:
        subject = subject.replace(path, Path(path).name, 1)
    return replace(check, detail=_shown(censor, check.detail), said="", subject=subject)


def _job(path: Path, script: bytes) -> bytes:
    return private.marked(script, path.stat().st_mode) if path.exists() else script


def _findings(findings: Sequence[Finding], site: Site, censor: Censor) -> tuple[Finding, ...]:
    """Return them censored. One that stands in the way gets a subject, which is censored too."""
    closed = privacy.withheld_confs(site)

    def clean(finding: Finding) -> Finding:
        file = finding.file
        if finding.loss and file in closed:
            content = site.folder.read(file)
            lost = f"a setting takes something away: {private.stand_in(file, content)}"
            # Another file may decide how much is lost. Without this one, no guess can be checked.
            which = private.digest(content + encode(finding.subject))[:10]
            return replace(finding, message=lost, fix=ACCEPT, subject=f"{lost} [{which}]")
        hidden = file not in site.folder.included and privacy.is_private(site, file)
        script = site.folder.read(file) if hidden else b""
        shown = partial(_shown, censor, sentence=finding.loss)
        message, subject = (
            shown(_QUOTED.sub(lambda m: MASK if encode(m[1]) in script else m[0], text))
            for text in (finding.message, finding.subject)
        )
        finding = replace(finding, message=message, fix=censor.text(finding.fix), subject=subject)
        if subject or not kind_of(finding):
            return finding
        where = Path(file).name if hidden or file in closed else identity.context(finding, site)
        return replace(finding, subject=identity.placed(finding, _shown(censor, where)))

    return tuple(map(clean, findings))


def _difference(row: Difference, site: Site, censor: Censor) -> Difference:
    if row.kind in ("script", "file"):
        return replace(row, diff=censor.mask(row.diff))
    if row.file and row.file in privacy.withheld_confs(site):
        stand_in = private.stand_in(row.file, site.folder.read(row.file))
        return replace(row, old=row.old and MASK, new=row.new and stand_in)
    old, new = (value and censor.value(value) for value in (row.old, row.new))
    return replace(row, old=old, new=new)


def _stranded(report: Rehearsal, site: Site, censor: Censor) -> tuple[StrandedJobs, ...]:
    """Return them censored, with their causes as the findings then have them."""
    if not report.stranded:
        return ()
    pairs = zip(report.findings, _findings(report.findings, site, censor), strict=True)
    subjects, text = (
        {was.subject: now.subject for was, now in pairs},
        cache(partial(_shown, censor)),
    )
    return tuple(
        replace(
            row,
            request=text(row.request),
            fate=text(row.fate),
            causes=tuple(subjects.get(cause) or text(cause) for cause in row.causes),
        )
        for row in report.stranded
    )


def _behaviour(row: Behaviour, censor: Censor) -> Behaviour:
    def fate(own: Fate) -> Fate:
        job = {key: censor.value(value) for key, value in own.job.items()}
        return replace(own, message=censor.text(own.message), job=job)

    summary, request = censor.text(row.summary), censor.text(row.request)
    return replace(row, summary=summary, request=request, old=fate(row.old), new=fate(row.new))
