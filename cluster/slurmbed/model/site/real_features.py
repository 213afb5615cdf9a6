"""What a rehearsal runs for real where a site uses it: cgroups, power saving and auth/slurm."""

import re
from collections.abc import Collection

from slurmbed.model.site.editor import Editor
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import added

CGROUPS, POWER, AUTH = "cgroups", "power", "auth"
# With cgroups: the nodes have SYS_ADMIN. Only the user can ask for this, and never the site.
TRUST = "trust"
# What each feature of a cluster runs for real. The one that gives more comes first.
CGROUP_FEATURES = {"cgroups": {CGROUPS, TRUST}, "limits": {CGROUPS}}

# The feature would fill these in, where Slurm's own default is none.
_UNSET = {"TaskPlugin": "task/none", "JobAcctGatherType": "jobacct_gather/none"}
_AT_LEAST = {
    "suspendtime": (86400, "no node powers down between two checks"),
    "resumetimeout": (600, "a busy machine starts containers slowly"),
}


def used(site: Site) -> set[str]:
    """Return those that a site has. Every site has some authentication."""
    keys = ("proctracktype", "taskplugin", "jobacctgathertype", "jobcontainertype", "namespacetype")
    plugins = site.with_plugin("cgroup", *keys) or site.with_plugin("tmpfs", *keys)
    uses = {AUTH: True, CGROUPS: plugins, POWER: _saves_power(site)}
    return {name for name, is_used in uses.items() if is_used}


def given_by(features: Collection[str]) -> set[str]:
    """Return what a cluster's features with cgroups run for real."""
    return {real for name in features for real in CGROUP_FEATURES.get(name, ())}


def features_for(real: Collection[str]) -> list[str]:
    """Return the features that a cluster needs to run these for real."""
    fitting = [name for name, given in CGROUP_FEATURES.items() if given <= {*real}]
    return [*fitting[:1], *({POWER} & {*real})]


def steady(editor: Editor, real: Collection[str]) -> None:
    """Keep the features from adding to a site, and its timers from deciding a check."""
    site = editor.site
    if CGROUPS in real:
        for key, value in _UNSET.items():
            if not site.setting(key.lower()):
                editor.add(MAIN, added(key, value))
        editor.add("cgroup.conf", ())
    elif not site.setting("proctracktype"):
        message = "ProctrackType=proctrack/linuxproc is added: the site names no cgroup plugin"
        editor.note(None, message, "Slurm's default, proctrack/cgroup", inherent=True)
    if POWER not in real:
        return
    for name, (least, why) in _AT_LEAST.items():
        for pair in editor.settings(name):
            if pair.value.isdecimal() and int(pair.value[:9]) < least:
                editor.replace(pair, str(least), why, "that timer", inherent=True)
    if not site.setting("resumetimeout"):
        editor.add(MAIN, added("ResumeTimeout", str(_AT_LEAST["resumetimeout"][0])))
    given = site.value("slurmctldparameters").split(",")
    kept = [item for item in given if item and not item.lower().startswith("power_save_")]
    editor.add(MAIN, added("SlurmctldParameters", ",".join([*kept, "power_save_interval=1"])))
    message = "the power programs run, but the model starts and stops the nodes"
    where = site.setting("resumeprogram")
    editor.note(where, message, "whether they reach the real nodes", inherent=True)


def _saves_power(site: Site) -> bool:
    times = (pair for pair in site.pairs() if pair.name == "suspendtime")
    programs = site.value("resumeprogram") and site.value("suspendprogram")
    return bool(programs) and any(re.fullmatch(r"\d+", pair.value) for pair in times)
