"""`slurmbed rehearse`."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from slurmbed.base import writing
from slurmbed.base.errors import EngineError, SlurmbedError, SpecError
from slurmbed.cli import COULD_NOT_TELL, FAILED, options
from slurmbed.model.build import DEFAULT
from slurmbed.model.spec.site import DEFAULT_BUDGET

_STATUS = {"ready": 0, "not ready": FAILED, "could not tell": COULD_NOT_TELL}


@contextlib.contextmanager
def _own_failures() -> Iterator[None]:
    """Keep status 1 for the verdict: an error that would give it is raised as one that gives 3."""
    try:
        yield
    except (SpecError, BrokenPipeError):
        raise
    except (SlurmbedError, OSError) as error:
        raise EngineError(str(error)) from error


@_own_failures()
def rehearse_command(
    site: options.Site,
    slurm: options.Slurm = None,
    base: options.Base = None,
    as_json: options.Json = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML too.")] = None,
    html: options.Html = None,
    accept: Annotated[
        Path | None, Option(metavar="FILE", help="The losses and errors that the site agrees to.")
    ] = None,
    update_accept: Annotated[
        bool, Option("--update-accept", help="Write those of this run into that file.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Fail if anything went unrehearsed.")] = False,
    requests: Annotated[
        Path | None, Option(metavar="FILE", help="Requests, each with the fate it must have.")
    ] = None,
    max_nodes: Annotated[
        int | None, Option(metavar="N", help=f"The most nodes to run. [default: {DEFAULT_BUDGET}]")
    ] = None,
    full_size: Annotated[
        bool, Option("--full-size", help="Then run every node, as light nodes.")
    ] = False,
    node: Annotated[
        list[str] | None, Option(metavar="RANGE", help="Nodes that must run. Repeatable.")
    ] = None,
    accounts: options.Accounts = None,
    qos: options.Qos = None,
    assume: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A script or plugin not to run. Repeatable."),
    ] = None,
    trust: Annotated[
        bool,
        Option(
            "--trust",
            help="Give the site's scripts SYS_ADMIN, for device limits and job_container. "
            "That is root on the engine's machine.",
        ),
    ] = False,
    debs: options.Debs = None,
    rpms: options.Rpms = None,
    job: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A batch script to run too. Repeatable.")
    ] = None,
    job_option: Annotated[
        list[str] | None, Option(metavar="OPTION", help="An option for every job. Repeatable.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The limit for each job.")] = 120,
    against: Annotated[
        Path | None, Option(metavar="OLD_DIR", help="Show what changes from this folder.")
    ] = None,
    old_accounts: options.OldAccounts = None,
    old_qos: options.OldQos = None,
    upgrade: Annotated[
        str | None, Option(metavar="OLD:NEW", help="Rehearse a rolling upgrade, as in 24.11:26.05.")
    ] = None,
    database: Annotated[
        Path | None, Option(metavar="FILE", help="A mysqldump for the upgrade to convert.")
    ] = None,
    state: Annotated[
        Path | None, Option(metavar="DIR", help="A copy of StateSaveLocation, for the upgrade.")
    ] = None,
    file: Annotated[
        Path | None, Option(metavar="FILE", help="A slurmbed.toml with further options.")
    ] = None,
) -> None:
    """Boot a scale model of a site's configuration, run jobs, and say what would break.

    Exits with 0 if the site is ready, 1 if it is not, 2 if the input cannot be used, and 3 if
    slurmbed could not tell.
    """
    from slurmbed.sites.rehearse.outcome.failures import report_of
    from slurmbed.sites.rehearse.outcome.report import Rehearsal
    from slurmbed.sites.rehearse.run import rehearse

    def deliver(report: Rehearsal, *, text: bool) -> None:
        try:
            if junit:
                writing.save(junit, report.to_junit())
            if html:
                writing.save(html, report.to_html())
        finally:
            if as_json or text:
                print(json.dumps(report.to_json(), indent=2) if as_json else report)

    writing.check_writable(junit, html)
    if accept and accept.resolve() in {path.resolve() for path in (junit, html) if path}:
        raise SpecError(f"cannot write a report to {accept}: it is the accept file")
    try:
        report = rehearse(
            site,
            slurm=slurm,
            max_nodes=max_nodes,
            include=node or None,
            accounts=accounts,
            qos=qos,
            assume=assume or None,
            jobs=job or (),
            job_options=job_option or (),
            timeout=timeout,
            against=against,
            old_accounts=old_accounts,
            old_qos=old_qos,
            requests=requests,
            accept=accept,
            update_accept=update_accept,
            strict=strict,
            full_size=full_size,
            trust=trust,
            upgrade=upgrade,
            database=database,
            state=state,
            file=file,
            image=options.given(base=base, debs=debs, rpms=rpms) or None,
        )
    except Exception as error:
        # A file from an earlier run must not pass for this one's.
        deliver(report_of(error, str(site), upgrade or base or slurm or DEFAULT), text=False)
        raise
    deliver(report, text=True)
    raise Exit(_STATUS[report.verdict])
