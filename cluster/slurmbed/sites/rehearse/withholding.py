"""Take out of a finished report all that it quotes from private files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from slurmbed.base import private
from slurmbed.base.secrets import MASK, Censor
from slurmbed.base.text import encode
from slurmbed.model.site import privacy
from slurmbed.model.site.reader import Site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.privacy import contents
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.sides import RunOptions
from slurmbed.sites.rehearse.differences import Behaviour, Difference, Fate
from slurmbed.sites.rehearse.report import Rehearsal

# As Lua, a shell or the checker quotes a piece of a script.
_QUOTED = re.compile(r"(?<!\w)['`](.{3,}?)['`](?!\w)")


def withhold(
    report: Rehearsal, new: tuple[Site, RunOptions], old: tuple[Site, RunOptions]
) -> Rehearsal:
    run_options = new[1]
    given = [*contents(make_spec(run_options.cluster)).items()]
    given += [(name, _job(Path(name), script)) for name, script in run_options.jobs.items()]
    sides = [(site, each.site) for site, each in ((new, old) if report.against else (new,))]
    censor = privacy.censor_for(sides, given)
    text = censor.text
    return replace(
        report,
        findings=_findings(report.findings, new[0], censor),
        resolved=_findings(report.resolved, old[0], censor),
        adapted=tuple(replace(each, message=text(each.message)) for each in report.adapted),
        checks=tuple(replace(each, detail=text(each.detail)) for each in report.checks),
        changes=tuple(_difference(each, new[0], censor) for each in report.changes),
        behaviour=tuple(_behaviour(each, censor) for each in report.behaviour),
        unrehearsed=tuple(map(text, report.unrehearsed)),
    )


def _job(path: Path, script: bytes) -> bytes:
    return private.marked(script, path.stat().st_mode) if path.exists() else script


def _findings(findings: Sequence[Finding], site: Site, censor: Censor) -> tuple[Finding, ...]:
    def clean(finding: Finding) -> Finding:
        message = finding.message
        if finding.file not in site.folder.included and privacy.is_private(site, finding.file):
            script = site.folder.read(finding.file)
            message = _QUOTED.sub(lambda m: MASK if encode(m[1]) in script else m[0], message)
        return replace(finding, message=censor.text(message), fix=censor.text(finding.fix))

    return tuple(map(clean, findings))


def _difference(each: Difference, site: Site, censor: Censor) -> Difference:
    if each.kind in ("script", "file"):
        return replace(each, diff=censor.mask(each.diff))
    if each.file and each.file in privacy.withheld_confs(site):
        stand_in = private.stand_in(each.file, site.folder.read(each.file))
        return replace(each, old=each.old and MASK, new=each.new and stand_in)
    old, new = (value and censor.value(value) for value in (each.old, each.new))
    return replace(each, old=old, new=new)


def _behaviour(each: Behaviour, censor: Censor) -> Behaviour:
    def fate(own: Fate) -> Fate:
        job = {key: censor.value(value) for key, value in own.job.items()}
        return replace(own, message=censor.text(own.message), job=job)

    summary, request = censor.text(each.summary), censor.text(each.request)
    return replace(each, summary=summary, request=request, old=fate(each.old), new=fate(each.new))
