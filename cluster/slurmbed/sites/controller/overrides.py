"""How a lone controller's settings differ from the site's, for each purpose that it serves."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from slurmbed.model.site import gres, hosts, ranges, syntax
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.model.site.scaling import ADDRESSES
from slurmbed.model.site.settings import QUIET
from slurmbed.model.site.syntax import Line, added
from slurmbed.sites.controller.agent import places
from slurmbed.sites.controller.agent.places import HOST, STATE
from slurmbed.slurm_text.states import CONFIGURED_OUT

# In a row, `Key=value` sets a key and a bare `Key` removes it. Of a list, `Key-=a,b` removes the
# items that start with a or b, and `Key+=c` adds one.
_TABLE = {
    # A command that only reads slurm.conf. slurmbed carries DefRuntimePlugin past the releases
    # that do not have it.
    "parse": ["SlurmUser=root SlurmdUser=root PluginDir DefRuntimePlugin"],
    "any slurmctld": [
        f"{' '.join(hosts.KEYS)} SlurmctldHost={HOST} SlurmctldDebug=info DefRuntimePlugin",
        f"StateSaveLocation={STATE} SlurmctldPidFile={STATE}/pid",
    ],
    # The multifactor plugin's thread can then crash slurmctld as it starts.
    "no database": ["PriorityType=priority/basic"],
    # The daemon is killed as soon as it has taken or refused its files.
    "validate": ["SlurmUser=root AllowGroups"],
    # These are judged in the model, which has a database.
    "validate, with accounting": [
        "AccountingStorageType AccountingStorageEnforce AccountingStorageTRES AccountingStoreFlags",
        "QOS AllowQos DenyQos AllowAccounts DenyAccounts TRESBillingWeights PriorityWeightTRES",
    ],
    "validate slurmdbd": [
        f"SlurmUser=root AuthType=auth/munge StorageHost=localhost PidFile={STATE}/pid",
        "LogFile PluginDir AuthInfo AuthAltTypes AuthAltParameters TLSType TLSParameters DbdAddr",
        "DbdBackupHost StorageBackupHost StoragePassScript ArchiveDir ArchiveScript",
    ],
    # slurmctld keeps running, to show its state. Requests and replays add their rows to these.
    "run": [
        f"SlurmUser=slurm SlurmctldPort={places.CONTROLLER_PORT} MailProg=/bin/true",
        "SlurmctldPrimaryOnProg SlurmctldPrimaryOffProg HealthCheckProgram",
        "SuspendProgram ResumeProgram ResumeFailProgram SuspendTime",
    ],
    "run, with accounting": [
        f"AccountingStorageHost={HOST} AccountingStoragePort={places.DATABASE_PORT}"
    ],
    # The whole of slurmdbd.conf.
    "run slurmdbd": [
        f"DbdHost={HOST} SlurmUser=slurm PidFile={places.DATABASE_RUN}/slurmdbd.pid",
        "StorageType=accounting_storage/mysql StorageHost=localhost MessageTimeout=120",
    ],
    "requests": [
        # The controller's clock runs a hundred times as fast as the commands'.
        "MessageTimeout=30000 TCPTimeout=30000 SlurmdTimeout=0 MinJobAge=300",
        f"SlurmSchedLogFile={places.SCHEDULER_LOG} SlurmSchedLogLevel=1",
        # The other plugin would charge each request to the budgets of those that follow.
        "PriorityType=priority/basic PriorityFlags",
        # Requests come from this host, whichever hosts a partition admits.
        "AllocNodes SlurmctldParameters-=rl_",
        "PrologSlurmctld EpilogSlurmctld JobCompType JobCompLoc CompleteWait InactiveLimit",
        "ResvProlog ResvEpilog",
        "SchedulerParameters-=defer,max_rpc_cnt,sched_,batch_sched,max_sched,bf_,partition_job",
        "SchedulerParameters+=bf_interval=-1,sched_interval=1,batch_sched_delay=0",
        "SchedulerParameters+=sched_min_interval=0,max_sched_time=9000 DebugFlags",
    ],
    # slurmctld shows the state that it has read, and does nothing to it.
    "saved state": [
        "SlurmdTimeout=0 MinJobAge=0 OverTimeLimit=UNLIMITED InactiveLimit MessageTimeout=120",
        "PriorityType=priority/basic PriorityFlags PrologSlurmctld EpilogSlurmctld JobCompType",
        "SchedulerParameters=sched_interval=-1,bf_interval=-1 SlurmctldParameters-=rl_",
    ],
    # For slurmctld, and each slurmd that registers a node.
    "replay": [
        # Waits for an answer are in real time, which must never run out.
        "MessageTimeout=900 TCPTimeout=900",
        "SlurmdPort=6818 SlurmdParameters=config_overrides DebugFlags=NO_CONF_HASH",
        "ProctrackType=proctrack/pgid TaskPlugin=task/none JobAcctGatherType=jobacct_gather/none",
        f"PlugStackConfig={STATE}/no-plugstack.conf MpiDefault=none",
    ],
    "replay slurmctld": [
        "SlurmdTimeout=0 ReturnToService=0 InactiveLimit RequeueExit RequeueExitHold AllocNodes",
        f"JobCompType=jobcomp/filetxt JobCompLoc={places.COMPLETIONS}",
        "Prolog Epilog PrologSlurmctld EpilogSlurmctld PrologFlags TaskProlog TaskEpilog",
        "PrEpPlugins TaskPluginParam JobContainerType NamespaceType BurstBufferType",
        "SlurmSchedLogFile SlurmSchedLogLevel AcctGatherNodeFreq JobAcctGatherParams",
        "FederationParameters CommunicationParameters LaunchParameters",
        # What depends on how busy the controller is, or has nodes pass messages on.
        "SchedulerParameters-=max_rpc_cnt,bf_yield_rpc_cnt TopologyParam-=route RoutePlugin",
        "SlurmctldParameters-=rl_,enable_rpc_queue,enable_stepmgr,cloud_,conmgr_",
        # Requests come one at a time, and each idle thread slows the clock.
        "SlurmctldParameters+=conmgr_threads=2",
    ],
    "replay, with accounting": ["AccountingStorageEnforce-=none AccountingStorageEnforce+=nojobs"],
    "replay slurmd": ["SlurmdDebug=error"],
}
# All that a replay's slurmd gets of the controller's settings.
_SLURMD_KEEPS = "clustername selecttype selecttypeparameters grestypes slurmuser slurmctldhost"


def for_parsing(site: Site) -> Site:
    return _apply(site, "parse")


def for_validation(site: Site, jwt_key: str) -> Site:
    multifactor = site.value("prioritytype") in ("", "multifactor", "priority/multifactor")
    if site.has_accounting and multifactor:
        site = _apply(site, "no database")
    site = _apply(site, "any slurmctld", "validate", AuthAltParameters=f"jwt_key={jwt_key}")
    return _with_nodes(site, _on_loopback)


def for_validation_of_slurmdbd(site: Site) -> Site:
    given = {pair.name: pair.value.lower() for pair in site.pairs(DATABASE)}
    more = {"DbdHost": HOST} if "dbdhost" in given else {}
    if given.get("debuglevel") in QUIET:
        # What shows that it took the file is an error message.
        more["DebugLevel"] = "error"
    return _apply(site, "validate slurmdbd", conf=DATABASE, **more)


def for_state(site: Site) -> Site:
    site = _running(site if site.has_accounting else _apply(site, "no database"))
    # Slurm hides some nodes for their state, so none has one.
    site = site.edited(dict.fromkeys(pair for line in site.lines("downnodes") for pair in line))
    return _with_nodes(site, lambda line: _without(line, "state"))


def for_saved_state(site: Site) -> Site:
    return _apply(_running(site), "saved state")


def for_requests(site: Site) -> Site:
    """Return the site with cloud nodes that never come up, so jobs get them and nothing runs."""
    site = _apply(_running(site), "requests")
    unusable = {site.layout.nodes[name] for name in site.layout.unusable}
    states = {record.head: record.value("state") for record in unusable}

    def in_cloud(line: Line) -> Line:
        state = states.get(line[0], "")
        state = state if state.lower().startswith(CONFIGURED_OUT) else "CLOUD"
        return (*_without(line, "state"), *added("State", state))

    return _with_nodes(site, in_cloud)


def for_replay(site: Site, written: Site, addresses: Mapping[str, str]) -> Site:
    """Return the site with its nodes at `addresses`. Those in the cloud are always on."""

    def at_address(line: Line) -> Line:
        if (state := syntax.find(line, "state")) and state.value.lower() == "cloud":
            line = _without(line, "state")
        line = _without(line, *ADDRESSES, "port")
        if line[0].value.upper() == "DEFAULT":
            return line
        own = ",".join(addresses[name] for name in ranges.expand(line[0].value))
        return (*line, *added("NodeAddr", own))

    # A requeued job waits for this long.
    expiry = re.search(r"(?i)cred_expire=\d+", written.value("authinfo"))
    site = _apply(
        _running(site), "replay", "replay slurmctld", AuthInfo=expiry[0] if expiry else ""
    )
    return _with_nodes(site, at_address)


def replay_node_conf(site: Site) -> str:
    """Return the lines that the slurm.conf of every slurmd has, given that of `for_replay`."""
    kept = [pair.raw for key in _SLURMD_KEEPS.split() if (pair := site.setting(key))]
    return "\n".join([*kept, *_words("replay", "replay slurmd"), ""])


def files(site: Site) -> dict[str, bytes]:
    """Return the configuration files of a slurmctld that keeps running."""
    made = {name: syntax.render(lines) for name, lines in site.confs.items()}
    of_nodes = ("nodename", "nodeset", "downnodes", "partitionname")
    general = (line for line in site.confs[MAIN] if line and line[0].name not in of_nodes)
    made[places.CLIENT_CONF.name] = syntax.render(general)
    made[DATABASE] = "\n".join([*_words("run slurmdbd"), ""]).encode()
    return made


def _words(*purposes: str) -> list[str]:
    return [word for purpose in purposes for row in _TABLE[purpose] for word in row.split()]


def _apply(site: Site, *purposes: str, conf: str = MAIN, **more: str) -> Site:
    """Return the site with the rows of these purposes, and `more` settings. Empty ones go."""
    words = _words(*purposes)
    if site.has_accounting:
        words += _words(*_TABLE.keys() & {f"{purpose}, with accounting" for purpose in purposes})
    ours: dict[str, str] = {}
    for word in words:
        key, _, value = word.partition("=")
        if (operation := key[-1]) in "+-":
            key = key[:-1]
            written = ",".join(site.items(key.lower()))
            items = [item for item in ours.get(key, written).split(",") if item]
            if operation == "+":
                value = ",".join([*items, value])
            else:
                starts = tuple(value.split(","))
                value = ",".join(item for item in items if not item.lower().startswith(starts))
        ours[key] = value
    ours |= more
    keys = {key.lower() for key in ours}
    gone = [pair for pair in site.pairs(conf) if pair.name in keys]
    lines = (added(key, value, conf) for key, value in ours.items() if value)
    return site.edited(dict.fromkeys(gone)).extended(conf, *lines)


def _running(site: Site) -> Site:
    site = _apply(site, "any slurmctld", "run")
    # Only a slurmd can detect devices.
    off = {
        pair: pair.with_value("off") for pair in site.pairs(gres.CONF) if pair.name == "autodetect"
    }
    return _with_nodes(site.edited(off), _on_loopback)


def _with_nodes(site: Site, change: Callable[[Line], Line]) -> Site:
    lines = (change(ln) if ln and ln[0].name == "nodename" else ln for ln in site.confs[MAIN])
    return replace(site, confs={**site.confs, MAIN: tuple(lines)})


def _without(line: Line, *keys: str) -> Line:
    return tuple(pair for pair in line if pair.name not in keys)


def _on_loopback(line: Line) -> Line:
    """Give nodes addresses that need no lookup: as many as the site gave, which Slurm checks."""
    if line[0].value.upper() == "DEFAULT":
        return line

    def addresses(like: str) -> str:
        return ",".join("127.0.0.1" for _ in ranges.expand(like)) or like

    missing = () if syntax.find(line, "nodeaddr") else added("NodeAddr", addresses(line[0].value))
    keys = ("nodeaddr", "bcastaddr")
    return (*(p.with_value(addresses(p.value)) if p.name in keys else p for p in line), *missing)
