"""The settings that a container cannot honour.

Only values known to be right are replaced. A misspelt one stays, for Slurm to refuse.
"""

import re
from collections.abc import Collection

from slurmbed.base import secrets
from slurmbed.model.plan import cgroup_conf
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.reader import CONTAINERS
from slurmbed.model.site.real_features import AUTH, CGROUPS, TRUST
from slurmbed.model.site.syntax import added, find

# The log levels that hide errors.
QUIET = ("quiet", "fatal", "0", "1")

_CGROUPS = "the model has no cgroups"
_HARDWARE = "it needs the site's hardware"
_SERVICE = "it needs a service outside the cluster"
_UNTRUSTED = "it needs SYS_ADMIN, which --trust gives"
_MOUNTS = "the model's nodes cannot mount"
_CERTIFICATES = "the model has no certificates"
_LOGS = "/var/log/slurm"

_PATHS = (
    "statesavelocation slurmdspooldir slurmctldpidfile slurmdpidfile slurmctldlogfile "
    "slurmdlogfile plugindir tmpfs"
)
# Keys that go whatever their value: the reason, and what that leaves unrehearsed.
# No model could keep the first kind.
_DROPPED_INHERENTLY = {
    "slurmctldaddr controladdr backupaddr": ("the model has its own addresses", "that address"),
    "authinfo authaltparameters": ("the model makes its own keys", "the site's keys"),
    "accountingstoragepass accountingstorageparameters": (
        "the model has its own slurmdbd",
        "the connection to the site's",
    ),
}
_DROPPED = {
    _PATHS: ("the model has its own paths", ""),
    "accountingstoragebackuphost accountingstorageexternalhost": (_SERVICE, "that slurmdbd"),
    "jobcomphost jobcomppass jobcomppassscript jobcompport jobcompuser jobcompparams": (
        _SERVICE,
        "job completion records there",
    ),
    "tlsparameters certmgrparameters certgenparameters": (_CERTIFICATES, "TLS"),
    "switchparameters": (_HARDWARE, "the interconnect"),
    "poweraction": ("the model's nodes are always on", "power saving"),
}
# Items that go from a list, with or without their plugin type.
_ITEMS_OF_CGROUPS = [
    ("taskplugin", "cgroup affinity", _CGROUPS, "binding, and CPU, memory and device limits"),
    ("taskpluginparam", "oomkillstep slurmdspecoverride slurmdoffspec", _CGROUPS, "that option"),
    ("prologflags", "x11", _CGROUPS, "X11 forwarding"),
    ("jobcontainertype namespacetype", "tmpfs", _MOUNTS, "jobs' private folders"),
]
_ITEMS_OF_TRUST = [("jobcontainertype namespacetype", "tmpfs", _UNTRUSTED, "jobs' private folders")]
_ITEMS_OF_AUTH = [
    ("authtype credtype", "slurm", "the model uses munge", "the site's authentication"),
    ("authalttypes", "jwt", "the model has none of the site's keys", "tokens"),
]
_ITEMS = [
    ("namespacetype", "linux", "the model has no namespace.yaml", "jobs' namespaces"),
    ("communicationparameters", "enableipv6 disableipv4", "the model has IPv4 alone", "IPv6"),
    ("authtype credtype", "none", "the model uses munge", "the site's authentication"),
    ("tlstype", "s2n", _CERTIFICATES, "TLS"),
    ("certmgrtype certgentype", "script", _CERTIFICATES, "TLS"),
    (
        "acctgatherenergytype",
        "gpu ibmaem ipmi pm_counters rapl xcc",
        _HARDWARE,
        "energy accounting",
    ),
    (
        "acctgatherinterconnecttype acctgatherinfinibandtype",
        "ofed sysfs",
        _HARDWARE,
        "network accounting",
    ),
    ("acctgatherfilesystemtype", "lustre", _HARDWARE, "file system accounting"),
    ("acctgatherprofiletype", "hdf5 influxdb", _SERVICE, "job profiles"),
    ("jobcomptype", "elasticsearch kafka mysql", _SERVICE, "job completion records"),
    ("switchtype", "hpe_slingshot nvidia_imex", _HARDWARE, "the interconnect"),
    ("nodefeaturesplugins", "helpers knl_generic", _HARDWARE, "changeable features"),
    ("burstbuffertype", "datawarp", _HARDWARE, "burst buffers"),
    ("usepam", "1 yes true", "the site's PAM stack is not in the folder", "PAM limits"),
]
_TYPES = (
    "task auth cred tls certmgr certgen acct_gather_energy acct_gather_interconnect "
    "acct_gather_filesystem acct_gather_profile jobcomp switch node_features burst_buffer "
    "job_container namespace"
)
# Without cgroups: the plugin that stands in, and what that leaves unrehearsed.
_SWAPPED = [
    ("proctracktype", "(proctrack/)?cgroup", "linuxproc", "tracking processes by cgroup"),
    ("jobacctgathertype", "(jobacct_gather/)?cgroup", "linux", "usage as cgroups count it"),
]


def adapt(editor: Editor, real: Collection[str]) -> None:
    """Replace or drop them, but for those of the `real_features` in `real`."""
    _find_faults(editor)
    for names, (why, unrehearsed) in (_DROPPED_INHERENTLY | _DROPPED).items():
        for pair in editor.settings(*names.split()):
            editor.drop(pair, why, unrehearsed, inherent=names in _DROPPED_INHERENTLY)
    features = {CGROUPS: _ITEMS_OF_CGROUPS, TRUST: _ITEMS_OF_TRUST, AUTH: _ITEMS_OF_AUTH}
    unreal = [row for feature, rows in features.items() if feature not in real for row in rows]
    prefixes = ["", *(f"{kind}/" for kind in _TYPES.split())]
    for names, items, why, unrehearsed in unreal + _ITEMS:
        spellings = {prefix + item for prefix in prefixes for item in items.split()}
        for pair in editor.settings(*names.split()):
            editor.drop_items(pair, spellings, why, unrehearsed)
    for pair in editor.settings("slurmuser", "slurmduser"):
        user = "slurm" if pair.name == "slurmuser" else "root"
        editor.replace(pair, user, "the model has its own accounts", "that account", inherent=True)
    for pair in editor.settings("mpidefault"):
        if re.fullmatch(r"(mpi/)?pmix(_v[2-6])?", pair.value):
            editor.replace(pair, "none", "the site's PMIx library is not here", "MPI start-up")
    _adapt_logs(editor)
    if AUTH in real:
        _adapt_auth(editor)
    if CGROUPS in real:
        for pair in editor.settings("cgroupplugin", "cgroupmountpoint", conf="cgroup.conf"):
            editor.drop(pair, "the model has its engine's cgroups")
        if TRUST in real:
            _adapt_private_folders(editor)
        else:
            _do_without_trust(editor)
    else:
        _disable_cgroups(editor)
    for pair in editor.site.heads():
        if secrets.is_secret(pair.name):
            editor.put(pair, None)


def _find_faults(editor: Editor) -> None:
    """Look for the faults that the model's own values would hide."""
    site = editor.site
    state = site.setting("statesavelocation")
    if state and re.match(r"/(tmp|run|var/run|dev/shm)(/|$)", state.value):
        message = f"{state.raw} is emptied by a reboot, and the queue would be lost"
        editor.find(state, "warning", message, "Keep the state on a lasting disk.")
    for pair in editor.settings("plugindir"):
        if not all(folder.startswith("/") for folder in pair.value.split(":")):
            message = f"{pair.raw} is not a list of absolute paths, so no plugin would load"
            editor.find(pair, "error", message, "Give absolute paths, joined by colons.")
    for pair in editor.settings("slurmctldlogfile", "slurmdlogfile", "slurmctldpidfile"):
        if pair.value.endswith("/"):
            editor.find(pair, "error", f"{pair.raw} names a folder", "Name a file in it.")
    for pair in editor.settings("cgroupplugin", conf="cgroup.conf"):
        if pair.value not in ("autodetect", "cgroup/v1", "cgroup/v2", "disabled"):
            message = f"{pair.raw} names no cgroup plugin"
            editor.find(pair, "error", message, "Use autodetect, cgroup/v1 or cgroup/v2.")
    # Slurm takes a no-break space, as pasted from a web page, for a part of the value.
    for conf in editor.site.confs:
        for pair in editor.site.pairs(conf):
            if "\u00a0" in pair.value and '"' not in pair.raw:
                message = f"the value of {pair.key} has a no-break space (U+00A0) in it"
                editor.find(pair, "error", message, "Type an ordinary space.")


def _adapt_auth(editor: Editor) -> None:
    """Make CredType match AuthType, as a cluster has one plugin for both."""
    site, why = editor.site, "the model has one plugin for both"
    own = site.with_plugin("slurm", "authtype")
    for pair in editor.settings("authtype"):
        if pair.value in ("slurm", "munge"):
            editor.put(pair, pair.with_value(f"auth/{pair.value}"))
    for pair in editor.settings("credtype"):
        if pair.has_plugin("slurm") and own:
            editor.put(pair, pair.with_value("cred/slurm"))
        elif pair.has_plugin("munge" if own else "slurm"):
            editor.replace(pair, "cred/slurm" if own else "cred/munge", why, "that mixture")
    if own and not site.setting("credtype"):
        editor.add("slurm.conf", added("CredType", "cred/slurm"))
        message = f"CredType=cred/slurm is added: {why}"
        editor.note(site.setting("authtype"), message, "Slurm's default, cred/munge")


def _adapt_private_folders(editor: Editor) -> None:
    for pair in editor.settings("basepath", conf=CONTAINERS):
        if pair.value.startswith("/"):
            editor.replace(pair, "/srv", "the model makes its own folder, with AutoBasePath")
    if CONTAINERS in editor.site.confs:
        # Some builds add the node's name to the path, and the model has no such folder.
        for pair in editor.settings("autobasepath", conf=CONTAINERS):
            editor.put(pair, pair.with_value("true"))
        if not find(editor.site.heads(CONTAINERS), "autobasepath"):
            editor.add(CONTAINERS, added("AutoBasePath", "true", CONTAINERS))
    for pair in editor.settings("dirs", conf=CONTAINERS):
        odd = {item.lower() for item in pair.items} - {"/tmp", "/var/tmp", "/dev/shm"}
        editor.drop_items(pair, odd, "the model has its own paths", "those folders")


def _do_without_trust(editor: Editor) -> None:
    """Turn off the limits on devices, and note that no OCI container can start."""
    site = editor.site
    enforced = site.with_plugin("cgroup", "taskplugin")
    for pair in editor.settings("constraindevices", conf="cgroup.conf"):
        if pair.value.lower() in cgroup_conf.TRUE:
            editor.replace(pair, "no", _UNTRUSTED, "device limits" if enforced else "")
    if first := next(iter(site.pairs("oci.conf")), None):
        editor.note(first, f"no job can run a container: {_UNTRUSTED}", "OCI containers")


def _adapt_logs(editor: Editor) -> None:
    for pair in editor.settings("slurmctlddebug", "slurmddebug"):
        if pair.value.lower() in QUIET:
            editor.replace(pair, "error", "the logs are read for errors")
    for pair in editor.settings("slurmschedlogfile"):
        editor.replace(pair, f"{_LOGS}/sched.log", "the model has its own paths")
    kind = editor.site.value("jobcomptype").removeprefix("jobcomp/")
    for pair in editor.settings("jobcomploc"):
        if kind == "filetxt":
            editor.replace(pair, f"{_LOGS}/jobcomp.txt", "the model has its own paths")
        elif kind != "script":
            editor.drop(pair, _SERVICE, "job completion records there")
    if kind == "filetxt" and not editor.site.setting("jobcomploc"):
        editor.add("slurm.conf", added("JobCompLoc", f"{_LOGS}/jobcomp.txt"))


def _disable_cgroups(editor: Editor) -> None:
    for name, pattern, plugin, unrehearsed in _SWAPPED:
        for pair in editor.settings(name):
            if re.fullmatch(pattern, pair.value):
                editor.replace(pair, pair.value.replace("cgroup", plugin), _CGROUPS, unrehearsed)
    plugins = editor.settings("cgroupplugin", conf="cgroup.conf")
    unrehearsed = "every constraint in cgroup.conf, which Slurm reads but cannot apply"
    for pair in plugins:
        editor.replace(pair, "disabled", _CGROUPS, unrehearsed)
    if not plugins:
        line = added("CgroupPlugin", "disabled", "cgroup.conf")
        editor.add("cgroup.conf", line)
        if "cgroup.conf" in editor.site.confs:
            editor.note(line[0], f"CgroupPlugin=disabled is added: {_CGROUPS}", unrehearsed)
