"""Have Slurm and the scripts' interpreters read the whole site, before any of it is scaled down."""

import re
from dataclasses import replace

from slurmbed.model.build import Build
from slurmbed.model.site import model, real_features, syntax
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import DATABASE, MAIN, PLUGSTACK, Site
from slurmbed.model.site.syntax import Line
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding
from slurmbed.sites.controller import overrides
from slurmbed.sites.controller.agent import programs
from slurmbed.sites.controller.container import LoneController
from slurmbed.sites.controller.startup import Startup
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.validation import (
    access_lists,
    dropped_plugins,
    skipped_items,
    static_checks,
)
from slurmbed.slurm_text.messages import Phrase
from slurmbed_images.protocol import CONF_DIR

# It reads gres.conf for cloud nodes, which cannot report their own.
_CONTROLLER_READS = (MAIN, "gres.conf", "topology.conf", "cgroup.conf", "mpi.conf")
_LOADED = ("plugins", "type", "program", "slurmctld")


def validate(
    diagnosis: Diagnosis, lone: LoneController, options: SiteOptions, build: Build
) -> bool:
    """Add what Slurm objects to, and return whether what is left of the site is worth booting."""
    diagnosis.learn_names(lone.call(programs.library_words), build.plugins)
    _check_scripts(diagnosis, lone, model.contain(diagnosis.site, options))
    if not diagnosis.settle(lambda site: _parse(lone, site), [MAIN]):
        return False
    if DATABASE in diagnosis.site.confs:
        if DATABASE not in options.assume:
            diagnosis.add(*_check_mode(lone, diagnosis.site))
        diagnosis.settle(lambda site: _slurmdbd(lone, site), [DATABASE])
    readable = diagnosis.settle(lambda site: _slurmctld(lone, site, options), _CONTROLLER_READS)
    site = diagnosis.site
    diagnosis.add(*static_checks.find(site, options.assume))
    diagnosis.add(*static_checks.unknown_detectors(site, build.release))
    diagnosis.add(*static_checks.missing_certificates(site, options.assume, build.release))
    lacking = [*dropped_plugins.find(site, model.contain(site, options).site, build)]
    diagnosis.add(*lacking)
    items = skipped_items.BuildItems(lone.call(programs.last_words), build.release)
    diagnosis.add(*skipped_items.find(site, items))
    existing = access_lists.read_existing(site, options)
    for pair, finding in access_lists.find(site, existing, build.release):
        diagnosis.explain(pair, finding)
    diagnosis.open_to_all = access_lists.open_to_all(site, existing, build.release)
    if readable:
        _mark_fatal(diagnosis, lone, options, lacking)
    return readable


def _check_scripts(diagnosis: Diagnosis, lone: LoneController, contained: Editor) -> None:
    """Have each script that a site names read by its interpreter, as most never run here."""
    files, named = contained.files, {name: pair for pair, name in contained.scripts}
    helpers = [n for n in contained.mentioned if n.endswith(".sh") or files[n].startswith(b"#!")]
    lone.write({name: files[name] for name in [*named, *helpers]})
    for name in [*named, *helpers]:
        outcome, line, why = lone.call(programs.check_syntax, f"{CONF_DIR}/{name}")
        pair = named.get(name)
        if outcome == "unread" and pair:
            message = f"the syntax of this {pair.key} is not checked: {why}"
            diagnosis.add(Change(name, line, message, "that script's syntax"))
        elif outcome == "broken" and pair:
            message = f"{pair.key} cannot be run: {why}"
            diagnosis.add(Finding("error", name, line, message, "Correct the script."))
            # What follows from it would be reported too.
            for setting in (setting for setting, script in contained.scripts if script == name):
                diagnosis.set_aside(setting, setting.with_value("/bin/true"))
        elif outcome == "broken":
            message = f"a script names this file, which cannot be run: {why}"
            diagnosis.add(Finding("warning", name, line, message, "Correct the script."))


def _mark_fatal(
    diagnosis: Diagnosis, lone: LoneController, options: SiteOptions, lacking: list[Finding]
) -> None:
    """Find which of the faulty plugins and programs would stop slurmctld, and amend those findings.

    The model leaves them out, so slurmctld is started once with each. The findings in
    `lacking` are of plugins that no build of this release has.
    """
    pairs = {(pair.file, pair.line): pair for pair in diagnosis.site.heads()}
    for finding in diagnosis.findings:
        pair = pairs.get((finding.file, finding.line))
        undecided = finding.severity == "error" and not finding.effect
        if pair and pair.name.endswith(_LOADED) and undecided:
            startup = _slurmctld(lone, diagnosis.site, options, (pair,))
            # That this build lacks a plugin says nothing of the site's.
            absent = any(Phrase.NO_SUCH_PLUGIN.search(said.text) for said in startup.messages)
            if not startup.accepted and (not absent or finding in lacking):
                diagnosis.amend(finding, "dies")


def _parse(lone: LoneController, site: Site) -> Startup:
    """Try the site's own values, on a command that reads slurm.conf and talks to nobody."""
    lone.write({MAIN: syntax.render(overrides.for_parsing(site).confs[MAIN])})
    return lone.try_start("^accepted$", "scontrol", "show", "hostnames", "accepted")


def _slurmctld(lone: LoneController, site: Site, options: SiteOptions, *restored: Line) -> Startup:
    modes, jwt_key = _keys(site, options)
    contained = model.contain(site, options, real=[real_features.AUTH])
    site = contained.site.extended(MAIN, *restored)
    confs = overrides.for_validation(site, jwt_key).confs
    rendered = {name: syntax.render(confs[name]) for name in _CONTROLLER_READS if name in confs}
    keys = dict.fromkeys(modes, b"k" * 64)
    lone.write({**contained.files, **keys, PLUGSTACK: b"", **rendered}, modes)
    startup = lone.try_start(Phrase.CONTROLLER_RUNS.value, "slurmctld", "-D")
    if not site.has_accounting:
        return startup
    kept = (said for said in startup.messages if not Phrase.MISSES_DATABASE.search(said.text))
    return replace(startup, messages=tuple(kept))


def _keys(site: Site, options: SiteOptions) -> tuple[dict[str, int], str]:
    """Return the mode of each key that needs a stand-in, and the path of the JWT key.

    A key that belongs in the folder gets one only if it is there, so that Slurm misses it.
    """
    folder, ours = site.folder, "/jwt.key"
    named = re.search(r"jwt_key=([^,]+)", site.value("authaltparameters"))
    jwt = folder.inside(named[1]) if named else None
    if not named or not jwt or {jwt, named[1]} & {*options.assume}:
        jwt = ours
    modes = {"slurm.key": 0o600, ours: 0o600}
    for name in ("slurm.key", jwt):
        if name != ours and name not in options.assume and folder.has(name):
            modes[name] = folder.mode(name)
        elif folder.is_unseen(name):
            modes[name] = 0o600
    return modes, jwt if jwt == ours else f"{CONF_DIR}/{jwt}"


def _check_mode(lone: LoneController, site: Site) -> list[Finding]:
    if (mode := site.folder.mode(DATABASE)) == 0o600:
        return []
    lone.write({DATABASE: b""}, {DATABASE: mode})
    startup = lone.try_start(Phrase.NO_DATABASE_SERVER.value, "slurmdbd", "-D")
    fix = f"chmod 600 {DATABASE}. If only this copy has that mode, give --assume {DATABASE}."
    texts = (said.text for said in startup.messages if Phrase.WRONG_MODE.search(said.text))
    return [Finding("error", DATABASE, None, text, fix, "dies") for text in texts]


def _slurmdbd(lone: LoneController, site: Site) -> Startup:
    lines = overrides.for_validation_of_slurmdbd(site).confs[DATABASE]
    lone.write({DATABASE: syntax.render(lines)})
    return lone.try_start(Phrase.NO_DATABASE_SERVER.value, "slurmdbd", "-D")
