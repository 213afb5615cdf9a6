"""`slurmbed rehearse`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from slurmbed.base import writing
from slurmbed.cli import COULD_NOT_TELL, FAILED, options
from slurmbed.model.build import DEFAULT
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.spec.site import DEFAULT_BUDGET

_STATUS = {"ready": 0, "not ready": FAILED, "could not tell": COULD_NOT_TELL}


def rehearse_command(
    site: options.Site,
    slurm: options.Slurm = None,
    base: options.Base = None,
    as_json: options.Json = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML too.")] = None,
    html: options.Html = None,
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
    file: Annotated[
        Path | None, Option(metavar="FILE", help="A slurmbed.toml with further options.")
    ] = None,
) -> None:
    """Boot a scale model of a site's configuration, run jobs, and say what would break.

    Exits with 0 if the site is ready, 1 if it is not, 2 if the input cannot be used, and 3 if
    slurmbed could not tell.
    """
    from slurmbed.sites.rehearse.report import Rehearsal
    from slurmbed.sites.rehearse.run import rehearse

    def deliver(report: Rehearsal, *, text: bool) -> None:
        if as_json or text:
            print(json.dumps(report.to_json(), indent=2) if as_json else report)
        if junit:
            writing.save(junit, report.to_junit())
        if html:
            writing.save(html, report.to_html())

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
            strict=strict,
            full_size=full_size,
            trust=trust,
            upgrade=upgrade,
            file=file,
            image=options.given(base=base, debs=debs, rpms=rpms) or None,
        )
    except UnusableSite as error:
        deliver(Rehearsal(str(site), base or slurm or DEFAULT, error.findings), text=False)
        raise
    deliver(report, text=True)
    raise Exit(_STATUS[report.verdict])
