"""What a rehearsal runs for real where a site uses it: cgroups, power saving and auth/slurm."""

import re
from collections.abc import Collection, Iterator

from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import added
from slurmbed.report.finding import Finding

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
    keys = ("proctracktype", "taskplugin", "jobacctgathertype", "jobcontainertype", "namespacetype")
    pairs = [*filter(None, map(site.setting, keys))]
    plugins = any(pair.has_plugin("cgroup") or pair.has_plugin("tmpfs") for pair in pairs)
    return {AUTH, *[CGROUPS] * plugins, *[POWER] * _saves_power(site)}


def given_by(features: Collection[str]) -> set[str]:
    """Return the means that a user asks for by naming a feature with cgroups."""
    return {mean for name in features for mean in CGROUP_FEATURES.get(name, ())}


def features_for(real: Collection[str]) -> list[str]:
    """Return the features that a cluster needs to run these means."""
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
    editor.note(
        site.setting("resumeprogram"), message, "whether they reach the real nodes", inherent=True
    )


def never_resumed(site: Site, layout: Layout) -> Iterator[Finding]:
    """Find the cloud nodes that the model would run, though nothing starts them at the site."""
    states = (record.pairs.get("state") for record in layout.nodes.values())
    state = next((pair for pair in states if pair and pair.value.lower() == "cloud"), None)
    if state and not _saves_power(site):
        message = f"{state.raw}, but power saving is off, so Slurm never starts these nodes"
        fix = "Set ResumeProgram, SuspendProgram and SuspendTime."
        yield Finding.at(state, "warning", message, fix)


def _saves_power(site: Site) -> bool:
    times = (pair for line in site.confs[MAIN] for pair in line if pair.name == "suspendtime")
    programs = site.value("resumeprogram") and site.value("suspendprogram")
    return bool(programs) and any(re.fullmatch(r"\d+", pair.value) for pair in times)
