"""The files of a controller that has a site's every node and no slurmd.

It starts twice. The first time it has the site's settings, to show how it reads them. The second
time its nodes are cloud nodes that never come up, so it gives them to jobs and runs nothing.
"""

from collections.abc import Iterable
from dataclasses import replace

from slurmbed.model.site import hosts, ranges, syntax
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.model.site.syntax import Line, Pair, added
from slurmbed.sites.controller.container import HOST, MEMORY
from slurmbed.slurm_text.states import CONFIGURED_OUT

HOME = "/var/lib/trial"
CLIENT = "client.conf"
STATE = f"{MEMORY}/state"

_ALWAYS = {
    "SlurmctldHost": HOST,
    "SlurmUser": "slurm",
    "SlurmctldPort": "6817",
    "SlurmctldDebug": "info",
    "StateSaveLocation": STATE,
    "SlurmctldPidFile": f"{STATE}/pid",
    "MailProg": "/bin/true",
}
_ACCOUNTING = {"AccountingStorageHost": HOST, "AccountingStoragePort": "6819"}
_NEVER = (
    "defruntimeplugin slurmctldprimaryonprog slurmctldprimaryoffprog healthcheckprogram "
    "suspendprogram resumeprogram resumefailprogram suspendtime"
)
# The controller's clock runs a hundred times as fast as the commands'.
_FOR_REQUESTS = {
    "MessageTimeout": "30000",
    "TCPTimeout": "30000",
    "SlurmdTimeout": "0",
    "MinJobAge": "300",
    "SlurmSchedLogFile": f"{STATE}/sched.log",
    "SlurmSchedLogLevel": "1",
    # The other plugin would charge each request to the budgets of those that follow.
    "PriorityType": "priority/basic",
}
_NOT_FOR_REQUESTS = (
    "prologslurmctld epilogslurmctld jobcomptype jobcomploc completewait inactivelimit debugflags "
    "priorityflags"
)
_TIMERS = (
    "bf_interval=-1,sched_interval=1,batch_sched_delay=0,sched_min_interval=0,max_sched_time=9000"
)
_PACING = ("defer", "max_rpc_cnt", "sched_", "batch_sched", "max_sched", "bf_", "partition_job")
_SLURMDBD = {
    "DbdHost": HOST,
    "SlurmUser": "slurm",
    "PidFile": "/run/mysqld/slurmdbd.pid",
    "StorageType": "accounting_storage/mysql",
    "StorageHost": "localhost",
    "MessageTimeout": "120",
}


def for_survey(contained: Site) -> Site:
    """Slurm hides some nodes for their state, so none has one."""
    site = alone(contained)
    # Without a database, the multifactor plugin can crash the controller.
    if not site.has_accounting:
        site = with_settings(site, MAIN, {"PriorityType": "priority/basic"}, ())
    lines = (
        _in_state(line, None) for line in site.confs[MAIN] if line and line[0].name != "downnodes"
    )
    return replace(site, confs={**site.confs, MAIN: tuple(lines)})


def for_requests(contained: Site) -> Site:
    site = alone(contained)
    ours = dict(_FOR_REQUESTS)
    ours["SchedulerParameters"] = pruned(site, "schedulerparameters", _PACING, _TIMERS)
    if kept := pruned(site, "slurmctldparameters", ("rl_",)):
        ours["SlurmctldParameters"] = kept
    # Requests come from this host, whichever hosts a partition admits.
    gone = [*_NOT_FOR_REQUESTS.split(), "slurmctldparameters", "allocnodes"]
    site = with_settings(site, MAIN, ours, gone)
    layout = Layout(site)
    out = {each.head: each.value("state") for each in {layout.nodes[n] for n in layout.unusable}}
    lines = (_in_state(line, _state(out.get(line[0], ""))) for line in site.confs[MAIN] if line)
    return replace(site, confs={**site.confs, MAIN: tuple(lines)})


def files(site: Site) -> dict[str, bytes]:
    made = {name: syntax.render(lines) for name, lines in site.confs.items()}
    of_nodes = ("nodename", "nodeset", "downnodes", "partitionname")
    made[CLIENT] = syntax.render(e for e in site.confs[MAIN] if e and e[0].name not in of_nodes)
    made[DATABASE] = syntax.render(added(key, value) for key, value in _SLURMDBD.items())
    return made


def alone(site: Site) -> Site:
    """Return the site with its controller, database and nodes all on the bench."""
    ours = _ALWAYS | (_ACCOUNTING if site.has_accounting else {})
    site = with_settings(site, MAIN, ours, [*hosts.KEYS, *_NEVER.split()])
    # Only a slurmd can detect devices.
    detectors = (
        p for line in site.confs.get("gres.conf", ()) for p in line if p.name == "autodetect"
    )
    site = site.edited({pair: pair.with_value("off") for pair in detectors})
    lines = (on_loopback(line) for line in site.confs[MAIN] if line)
    return replace(site, confs={**site.confs, MAIN: tuple(lines)})


def _state(written: str) -> str:
    return written if written.lower().startswith(CONFIGURED_OUT) else "CLOUD"


def _in_state(line: Line, state: str | None) -> Line:
    if line[0].name != "nodename":
        return line
    kept = (pair for pair in line if pair.name != "state")
    return (*kept, *(added("State", state) if state else ()))


def pruned(site: Site, key: str, without: Iterable[str], *more: str) -> str:
    """Return a list's value without the items that start in these ways, and with `more`."""
    items = pair.items if (pair := site.setting(key)) else []
    return ",".join([*(each for each in items if not each.lower().startswith((*without,))), *more])


def with_settings(site: Site, conf: str, settings: dict[str, str], without: Iterable[str]) -> Site:
    gone = _pairs(site, conf, {*map(str.lower, settings), *without})
    lines = (added(key, value, conf) for key, value in settings.items())
    return site.edited(dict.fromkeys(gone)).extended(conf, *lines)


def _pairs(site: Site, conf: str, names: Iterable[str]) -> list[Pair]:
    wanted = {*names}
    return [pair for line in site.confs[conf] for pair in line if pair.name in wanted]


def on_loopback(line: Line) -> Line:
    """Give nodes addresses that need no lookup: as many as the site gave, which Slurm checks."""
    if not line or line[0].name != "nodename" or line[0].value.upper() == "DEFAULT":
        return line

    def addresses(like: Pair) -> str:
        return ",".join(["127.0.0.1"] * len(ranges.expand(like.value))) or like.value

    missing = () if syntax.find(line, "nodeaddr") else added("NodeAddr", addresses(line[0]))
    own = (p.with_value(addresses(p)) if p.name in ("nodeaddr", "bcastaddr") else p for p in line)
    return (*own, *missing)
