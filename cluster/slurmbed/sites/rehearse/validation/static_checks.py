"""Faults in what the model replaces or leaves out, which its Slurm therefore never meets."""

import re
from collections.abc import Collection, Iterator

from slurmbed.model.release import Release
from slurmbed.model.site import gres, ranges, syntax
from slurmbed.model.site.folder import as_text
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.report.finding import Finding

_LOOPBACK = re.compile(r"(?i)localhost(\.localdomain)?|127(\.\d+){3}|::1")
_INFLUX = "ProfileInfluxDBHost ProfileInfluxDBDatabase ProfileInfluxDBRTPolicy"
# By keys and plugin: the file without which it does not load, and the settings needed in it.
_NEEDS = [
    ("jobcontainertype namespacetype", "tmpfs", "job_container.conf", "BasePath"),
    ("jobcontainertype namespacetype", "linux", "namespace.yaml", ""),
    ("nodefeaturesplugins", "helpers", "helpers.conf", ""),
    ("acctgatherprofiletype", "influxdb", "acct_gather.conf", _INFLUX),
    ("acctgatherprofiletype", "hdf5", "acct_gather.conf", "ProfileHDF5Dir"),
    ("jobcomptype", "kafka", MAIN, "JobCompLoc"),
    ("jobcomptype", "elasticsearch", MAIN, "JobCompLoc"),
]


def find(site: Site, assume: Collection[str]) -> list[Finding]:
    return [
        *_addresses(site),
        *_companions(site, assume),
        *_database(site),
        *_cgroups(site),
        *_devices(site, assume),
        *_key(site, assume),
    ]


def unknown_detectors(site: Site, release: Release) -> list[Finding]:
    """Find the values of AutoDetect that the model would take, and this release does not."""
    fix = f"Use one of {', '.join(release.gpu_detectors)}."
    return [
        Finding.at(pair, "error", f"Slurm {release} has no {pair.raw}, so it finds no GPU", fix)
        for pair in site.pairs(gres.CONF)
        if pair.name == "autodetect"
        and pair.value.lower() in {*gres.DETECTORS} - {*release.gpu_detectors}
    ]


def missing_certificates(site: Site, assume: Collection[str], release: Release) -> list[Finding]:
    """Find what slurmctld needs for TLS and lacks. Like a key, a copy is often made without it."""
    if not release.uses_tls_certificates or not (pair := site.with_plugin("s2n", "tlstype")):
        return []
    given = dict(item.partition("=")[::2] for item in site.items("tlsparameters"))
    needed = ["ctld_cert", "ctld_cert_key"]
    if "load_system_certificates" not in given:
        needed.insert(0, "ca_cert")
    paths = (given.get(f"{name}_file") for name in needed)
    names = (
        site.folder.inside(path) if path else f"{name}.pem"
        for name, path in zip(needed, paths, strict=True)
    )
    missing = [name for name in names if name and _lacks(site, name, assume)]
    if not missing:
        return []
    message = f"{pair.raw} needs {', '.join(missing)} on the controller, and the folder has none"
    fix = "Put each beside slurm.conf, or vouch for it with --assume."
    return [Finding.at(pair, "warning", message, fix)]


def _lacks(site: Site, key: str, assume: Collection[str]) -> bool:
    return not (site.folder.has(key) or site.folder.is_unseen(key) or key in assume)


def _addresses(site: Site) -> Iterator[Finding]:
    """Every host reads the one slurm.conf, and takes a loopback address for its own."""
    controller = next((line[0] for line in site.lines("slurmctldhost")), None)
    controller = controller or site.setting("controlmachine")
    names = re.findall(r"[^()]+", controller.value) if controller else [""]
    addresses = {
        name: record.value("nodeaddr") or record.value("nodehostname") or name
        for name, record in site.layout.nodes.items()
    }
    local = [name for name, address in addresses.items() if _LOOPBACK.fullmatch(address)]
    remote = [*addresses.keys() - {names[0], *local}]
    if not remote:
        return
    given = site.setting("controladdr") or controller
    # One node may well be the controller under another name.
    if given and remote[1:] and _LOOPBACK.fullmatch(given.value.rstrip(")").rpartition("(")[2]):
        message = f"{given.raw}: each node would look for slurmctld on itself"
        yield Finding.at(given, "error", message, "Give the name or address that nodes reach.")
    if strays := [name for name in local if name != names[0]]:
        message = f"slurmctld and the other nodes would each take {ranges.brief(strays)} for itself"
        fix = "Give each node the address at which the others reach it."
        yield Finding.at(site.layout.nodes[strays[0]].head, "warning", message, fix)
    host = site.setting("accountingstoragehost")
    where = host or site.setting("accountingstoragetype")
    if where and site.has_accounting and (not host or _LOOPBACK.fullmatch(host.value)):
        said = host.raw if host else "AccountingStorageHost is localhost unless it is set"
        message = f"{said}, so sacct and sacctmgr fail on every host but the controller"
        name = "" if _LOOPBACK.fullmatch(names[0]) else names[0]
        fix = f"Set AccountingStorageHost={name or 'NAME'}, the host that runs slurmdbd."
        yield Finding.at(where, "warning", message, fix)


def _companions(site: Site, assume: Collection[str]) -> Iterator[Finding]:
    for keys, plugin, file, needed in _NEEDS:
        pair = site.setting(*keys.split())
        if not (pair and pair.has_plugin(plugin)) or file in assume or site.folder.is_private(file):
            continue
        if site.folder.is_unseen(file):
            continue
        if not site.folder.has(file):
            message = f"{pair.raw} needs {file}, which is not in the folder"
            having = f", with {needed.replace(' ', ', ')}" if needed else ""
            fix = f"Put {file} beside slurm.conf{having}, or vouch for it with --assume {file}."
            yield Finding.at(pair, "error", message, fix)
            continue
        keys_set = _keys(site, file) if needed else set()
        missing = [key for key in needed.split() if key.lower() not in keys_set]
        if missing and not keys_set & {"include"}:
            message = f"{pair.raw} needs {', '.join(missing)}, which {file} does not set"
            yield Finding.at(pair, "error", message, f"Set {', '.join(missing)} in {file}.")


def _keys(site: Site, file: str) -> set[str]:
    lines = site.confs.get(file)
    if lines is None:
        statements = syntax.statements(as_text(site.folder.read(file), file))
        lines = tuple(syntax.pairs(statement, file) for statement in statements)
    return {pair.name or pair.raw.lower() for line in lines for pair in line}


def _database(site: Site) -> Iterator[Finding]:
    """slurm.conf and slurmdbd.conf must agree on how to talk."""
    if not site.has_accounting or DATABASE not in site.confs:
        return
    theirs = site.pairs(DATABASE)
    for own_key, their_key, default in (
        ("AuthType", "AuthType", "munge"),
        ("TLSType", "TLSType", "none"),
        ("AccountingStoragePort", "DbdPort", "6819"),
    ):
        pairs = site.setting(own_key.lower()), syntax.find(theirs, their_key.lower())
        own, their = (pair.value.rpartition("/")[2] if pair else default for pair in pairs)
        if own != their and (where := pairs[1] or pairs[0]):
            message = (
                f"slurmctld cannot talk to slurmdbd: {own_key} is {own} in {MAIN}, "
                f"and {their_key} is {their} in {DATABASE}"
            )
            yield Finding.at(where, "error", message, "Give both the same value.")


def _cgroups(site: Site) -> Iterator[Finding]:
    plugin = syntax.find(site.pairs("cgroup.conf"), "cgroupplugin")
    user = site.with_plugin("cgroup", "proctracktype", "taskplugin", "jobacctgathertype")
    if plugin and plugin.value == "disabled" and user:
        message = f"{plugin.raw}, but {user.raw} needs cgroups"
        yield Finding.at(plugin, "error", message, "Set CgroupPlugin=autodetect.")


def _devices(site: Site, assume: Collection[str]) -> Iterator[Finding]:
    """The model makes every device that gres.conf names, on whichever node."""
    if gres.CONF in assume or "gpu" not in gres.types(site):
        return
    without = [name for name, record in site.layout.nodes.items() if not gres.has_gpus(record)]
    for line in filter(gres.is_gpu, site.confs.get(gres.CONF, ())):
        if without and syntax.find(line, "file") and not syntax.find(line, "nodename"):
            message = (
                f"the line is for all nodes, but {ranges.brief(without)} list no GPU, "
                "and slurmd stops where a device is missing"
            )
            fix = "Start it with NodeName=. If those have no gres.conf, give --assume gres.conf."
            yield Finding.at(line[0], "warning", message, fix)
            return


def _key(site: Site, assume: Collection[str]) -> Iterator[Finding]:
    """A warning only, as a copy of the folder is often made without its keys."""
    present = not all(_lacks(site, name, assume) for name in ("slurm.key", "slurm.jwks"))
    if not present and (pair := site.with_plugin("slurm", "authtype")):
        message = f"{pair.raw} needs slurm.key on every host, and the folder has none"
        fix = "Make it with mode 600 for SlurmUser, or vouch for it with --assume slurm.key."
        yield Finding.at(pair, "warning", message, fix)
