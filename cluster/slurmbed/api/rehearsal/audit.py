"""Have Slurm's own programs read the whole site, before any of it is scaled down."""

import re
from collections.abc import Iterable
from dataclasses import replace

from slurmbed.api.rehearsal.bench import HOST, SCRATCH, Bench
from slurmbed.api.rehearsal.inquiry import Inquiry
from slurmbed.api.rehearsal.messages import Verdict
from slurmbed.model.site import hosts, model, ranges, syntax
from slurmbed.model.site.reader import DATABASE, MAIN, PLUGSTACK, Site
from slurmbed.model.site.syntax import Line, Pair, added
from slurmbed.model.spec.site import SiteOptions

_CONTROLLER_READS = (MAIN, "topology.conf", "cgroup.conf", "mpi.conf")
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
_MISSES_IT = re.compile("slurmdbd|accounting|database", re.IGNORECASE)


def audit(inquiry: Inquiry, bench: Bench, options: SiteOptions) -> bool:
    """Return whether what is left of the site is worth booting."""
    if not inquiry.settle(lambda site: _as_written(bench, site), [MAIN]):
        return False
    if DATABASE in inquiry.site.confs:
        inquiry.settle(lambda site: _slurmdbd(bench, site), [DATABASE])
    return inquiry.settle(lambda site: _slurmctld(bench, site, options), _CONTROLLER_READS)


def _as_written(bench: Bench, site: Site) -> Verdict:
    """Judge the site's own values. This command reads slurm.conf and talks to nobody."""
    site = _with(site, MAIN, {"SlurmUser": "root", "SlurmdUser": "root"}, [*_OURS, "plugindir"])
    files = {MAIN: syntax.render(site.confs[MAIN])}
    return bench.attempt(files, "^accepted$", "scontrol", "show", "hostnames", "accepted")


def _slurmctld(bench: Bench, site: Site, options: SiteOptions) -> Verdict:
    contained = model.contain(site, options)
    site = contained.site
    ours = {
        "SlurmctldHost": HOST,
        "SlurmUser": "root",
        "SlurmctldDebug": "info",
        "StateSaveLocation": SCRATCH,
        "SlurmctldPidFile": f"{SCRATCH}/pid",
    }
    accounting = site.has_accounting
    site = _with(
        site, MAIN, ours, [*_OURS, *hosts.KEYS, "allowgroups", *_NEED_DATABASE * accounting]
    )
    site = replace(site, confs={**site.confs, MAIN: tuple(map(_on_loopback, site.confs[MAIN]))})
    confs = [name for name in _CONTROLLER_READS if name in site.confs]
    files = {**contained.files, PLUGSTACK: b""}
    files |= {name: syntax.render(site.confs[name]) for name in confs}
    verdict = bench.attempt(files, "Running as .* controller", "slurmctld", "-D")
    kept = (each for each in verdict.messages if not (accounting and _MISSES_IT.search(each.text)))
    return replace(verdict, messages=tuple(kept))


def _slurmdbd(bench: Bench, site: Site) -> Verdict:
    ours = {
        "DbdHost": HOST,
        "SlurmUser": "root",
        "AuthType": "auth/munge",
        "StorageHost": "localhost",
        "PidFile": f"{SCRATCH}/pid",
    }
    outside = "logfile plugindir authinfo authalttypes authaltparameters dbdaddr dbdbackuphost"
    outside += " storagebackuphost storagepassscript tlstype tlsparameters archivedir archivescript"
    files = {DATABASE: syntax.render(_with(site, DATABASE, ours, outside.split()).confs[DATABASE])}
    return bench.attempt(files, "mysql_real_connect failed", "slurmdbd", "-D")


def _with(site: Site, conf: str, settings: dict[str, str], without: Iterable[str]) -> Site:
    gone = _pairs(site, conf, {*map(str.lower, settings), *without})
    lines = (added(key, value, conf) for key, value in settings.items())
    return site.edited(dict.fromkeys(gone)).extended(conf, *lines)


def _pairs(site: Site, conf: str, names: Iterable[str]) -> list[Pair]:
    wanted = {*names}
    return [pair for line in site.confs[conf] for pair in line if pair.name in wanted]


def _on_loopback(line: Line) -> Line:
    """Give nodes addresses that need no lookup: as many as the site gave, which Slurm checks."""
    if not line or line[0].name != "nodename" or line[0].value.upper() == "DEFAULT":
        return line

    def addresses(like: Pair) -> str:
        return ",".join(["127.0.0.1"] * len(ranges.expand(like.value))) or like.value

    missing = () if syntax.find(line, "nodeaddr") else added("NodeAddr", addresses(line[0]))
    own = (p.with_value(addresses(p)) if p.name in ("nodeaddr", "bcastaddr") else p for p in line)
    return (*own, *missing)
