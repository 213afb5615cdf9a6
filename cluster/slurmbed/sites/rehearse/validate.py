"""Have Slurm's own programs read the whole site, before any of it is scaled down."""

import re
from dataclasses import replace

from slurmbed.model.build import Build
from slurmbed.model.site import gres, hosts, model, real_features, syntax
from slurmbed.model.site.reader import DATABASE, MAIN, PLUGSTACK, Site
from slurmbed.model.site.settings import QUIET
from slurmbed.model.site.syntax import Line
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.container import HOST, SCRATCH, LoneController
from slurmbed.sites.controller.overrides import on_loopback, with_settings
from slurmbed.sites.controller.startup import Verdict
from slurmbed.sites.rehearse import scripts, static_checks
from slurmbed.sites.rehearse.diagnosis import Diagnosis
from slurmbed.sites.rehearse.remedies import Vocabulary
from slurmbed_images.protocol import CONF_DIR

# It reads gres.conf for cloud nodes, which cannot report their own.
_CONTROLLER_READS = (MAIN, "gres.conf", "topology.conf", "cgroup.conf", "mpi.conf")
# slurmbed carries this key past the releases that do not have it.
_OURS = ("defruntimeplugin",)
# These are judged in the model, which has a database.
_NEED_DATABASE = [
    "accountingstoragetype",
    "accountingstorageenforce",
    "accountingstoragetres",
    "accountingstoreflags",
    "qos",
    "allowqos",
    "denyqos",
    "allowaccounts",
    "denyaccounts",
    "tresbillingweights",
    "priorityweighttres",
]
_LOADED = re.compile("(plugins|type|program|slurmctld)$")
_ABSENT = "find the specified plugin"
_MISSES_IT = re.compile("slurmdbd|accounting|database", re.IGNORECASE)


def validate(
    diagnosis: Diagnosis, bench: LoneController, options: SiteOptions, build: Build
) -> bool:
    """Return whether what is left of the site is worth booting."""
    diagnosis.vocabulary = Vocabulary(bench.examine({}, "words"), build.plugins)
    scripts.check(diagnosis, bench, model.contain(diagnosis.site, options))
    if not diagnosis.settle(lambda site: _as_written(bench, site), [MAIN]):
        return False
    if DATABASE in diagnosis.site.confs:
        if DATABASE not in options.assume:
            diagnosis.add(*_judge_mode(bench, diagnosis.site))
        diagnosis.settle(lambda site: _slurmdbd(bench, site), [DATABASE])
    readable = diagnosis.settle(lambda site: _slurmctld(bench, site, options), _CONTROLLER_READS)
    diagnosis.add(*static_checks.find(diagnosis.site, options.assume))
    diagnosis.add(*gres.unknown_detectors(diagnosis.site, build.release))
    if readable:
        _witness(diagnosis, bench, options)
    return readable


def _witness(diagnosis: Diagnosis, bench: LoneController, options: SiteOptions) -> None:
    """Put each faulty plugin or program that the model leaves out back in, to see Slurm's fate."""
    pairs = {(line[0].file, line[0].line): line[0] for line in diagnosis.site.confs[MAIN] if line}
    for finding in diagnosis.findings:
        pair = pairs.get((finding.file, finding.line))
        if (
            pair
            and _LOADED.search(pair.name)
            and (finding.severity, finding.effect) == ("error", "")
        ):
            verdict = _slurmctld(bench, diagnosis.site, options, (pair,))
            # That this build lacks a plugin says nothing of the site's.
            if not verdict.accepted and not any(_ABSENT in each.text for each in verdict.messages):
                diagnosis.amend(finding, "dies")


def _as_written(bench: LoneController, site: Site) -> Verdict:
    """Judge the site's own values. This command reads slurm.conf and talks to nobody."""
    site = with_settings(
        site, MAIN, {"SlurmUser": "root", "SlurmdUser": "root"}, [*_OURS, "plugindir"]
    )
    files = {MAIN: syntax.render(site.confs[MAIN])}
    return bench.attempt(files, "^accepted$", "scontrol", "show", "hostnames", "accepted")


def _slurmctld(bench: LoneController, site: Site, options: SiteOptions, *restored: Line) -> Verdict:
    keys, modes, parameters = _keys(site, options)
    contained = model.contain(site, options, real=[real_features.AUTH])
    site = contained.site.extended(MAIN, *restored)
    ours = {
        "SlurmctldHost": HOST,
        "SlurmUser": "root",
        "SlurmctldDebug": "info",
        "StateSaveLocation": SCRATCH,
        "SlurmctldPidFile": f"{SCRATCH}/pid",
        "AuthAltParameters": parameters,
    }
    accounting = site.has_accounting
    if accounting and site.value("prioritytype") in ("", "multifactor", "priority/multifactor"):
        # With no database, that plugin's thread can crash slurmctld as it starts.
        ours["PriorityType"] = "priority/basic"
    site = with_settings(
        site, MAIN, ours, [*_OURS, *hosts.KEYS, "allowgroups", *_NEED_DATABASE * accounting]
    )
    site = replace(site, confs={**site.confs, MAIN: tuple(map(on_loopback, site.confs[MAIN]))})
    confs = [name for name in _CONTROLLER_READS if name in site.confs]
    files = {**contained.files, **keys, PLUGSTACK: b""}
    files |= {name: syntax.render(site.confs[name]) for name in confs}
    verdict = bench.attempt(files, "Running as .* controller", "slurmctld", "-D", modes=modes)
    kept = (each for each in verdict.messages if not (accounting and _MISSES_IT.search(each.text)))
    return replace(verdict, messages=tuple(kept))


def _keys(site: Site, options: SiteOptions) -> tuple[dict[str, bytes], dict[str, int], str]:
    """Return stand-ins for the site's keys, their modes, and the AuthAltParameters to use them.

    A key that belongs in the folder has one only if it is there, so that Slurm misses it.
    """
    folder, ours = site.folder, "/jwt.key"
    named = re.search(r"jwt_key=([^,]+)", site.value("authaltparameters"))
    name = folder.inside(named[1]) if named else None
    if not named or not name or {name, named[1]} & {*options.assume}:
        name = ours
    present = ["slurm.key", *[name] * (name == ours or folder.has(name))]
    judged = [each for each in present if each != ours and each not in options.assume]
    modes = dict.fromkeys(present, 0o600)
    modes |= {each: folder.mode(each) for each in judged if folder.has(each)}
    path = name if name == ours else f"{CONF_DIR}/{name}"
    return dict.fromkeys(present, b"k" * 64), modes, f"jwt_key={path}"


def _judge_mode(bench: LoneController, site: Site) -> list[Finding]:
    if (mode := site.folder.mode(DATABASE)) == 0o600:
        return []
    verdict = bench.attempt(
        {DATABASE: b""}, "mysql_real_connect", "slurmdbd", "-D", modes={DATABASE: mode}
    )
    fix = f"chmod 600 {DATABASE}. If only this copy has that mode, give --assume {DATABASE}."
    said = (each.text for each in verdict.messages if "should be 600" in each.text)
    return [Finding("error", DATABASE, None, text, fix, "dies") for text in said]


def _slurmdbd(bench: LoneController, site: Site) -> Verdict:
    given = {pair.name: pair.value.lower() for line in site.confs[DATABASE] for pair in line}
    ours = {
        "SlurmUser": "root",
        "AuthType": "auth/munge",
        "StorageHost": "localhost",
        "PidFile": f"{SCRATCH}/pid",
    }
    ours |= {"DbdHost": HOST} if "dbdhost" in given else {}
    # What shows that it took the file is an error message.
    ours |= {"DebugLevel": "error"} if given.get("debuglevel") in QUIET else {}
    outside = "logfile plugindir authinfo authalttypes authaltparameters dbdaddr dbdbackuphost"
    outside += " storagebackuphost storagepassscript tlstype tlsparameters archivedir archivescript"
    files = {
        DATABASE: syntax.render(
            with_settings(site, DATABASE, ours, outside.split()).confs[DATABASE]
        )
    }
    return bench.attempt(files, "mysql_real_connect failed", "slurmdbd", "-D")


audit = validate
