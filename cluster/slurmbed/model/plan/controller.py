"""The controller, and the cluster-wide settings."""

import re

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import light
from slurmbed.model.plan.draft import Draft
from slurmbed_images.protocol import SPOOL, Service, Shared, Variable, daemon_file

COMPLETION_LOG = f"{Shared.STATE}/completed.log"

_LAYOUT = "the hosts are laid out for it"


def add(draft: Draft) -> None:
    spec, conf = draft.spec, draft.conf
    host = draft.add_host(spec.controller, "controller", "slurmctld")
    host.env[Variable.PORT] = port(draft)
    draft.services += [Service.SLURMCTLD, Service.BASELINE]

    conf.default("ClusterName", "slurmbed")
    conf.require("SlurmctldHost", spec.controller, because="controller= names that host")
    conf.require("SlurmUser", "slurm", because=_LAYOUT)
    conf.require("SlurmdUser", "root", because=_LAYOUT)
    conf.require("StateSaveLocation", Shared.STATE, because=_LAYOUT)
    conf.require("SlurmdSpoolDir", light.OWN_SPOOL if draft.light else SPOOL, because=_LAYOUT)
    if draft.light:
        conf.require("SlurmdPidFile", f"{light.OWN_SPOOL}/slurmd.pid", because=_LAYOUT)
    conf.require("SlurmctldPidFile", "/run/slurmctld/slurmctld.pid", because=_LAYOUT)
    conf.require("SlurmctldLogFile", "/var/log/slurm/slurmctld.log", because=_LAYOUT)
    conf.require("SlurmdLogFile", daemon_file("%n", "slurmd", "log"), because=_LAYOUT)
    conf.default("ProctrackType", "proctrack/linuxproc")
    conf.default("TaskPlugin", "task/none")
    conf.default("MailProg", "/bin/true")

    if spec.defaults:
        if not draft.release.shares_nodes_by_default:
            conf.default("SelectType", "select/cons_tres")
        linear = (conf.get("SelectType") or "").endswith("linear")
        conf.default("SelectTypeParameters", "CR_Memory" if linear else "CR_Core_Memory")
        # Het jobs start only in a backfill pass.
        conf.default("SchedulerParameters", "bf_interval=1", "batch_sched_delay=0")
        conf.default("LaunchParameters", "use_interactive_step")
        conf.default("ReturnToService", 2)
        conf.default("KillWait", 5)


def log_completions(draft: Draft) -> None:
    """Keep a log of ended jobs, which answers for those that slurmctld has purged."""
    conf = draft.conf
    kind = conf.get("JobCompType") or "filetxt"
    if draft.spec.defaults and kind.endswith("filetxt") and not conf.get("JobCompLoc"):
        conf.default("JobCompType", "jobcomp/filetxt")
        conf.default("JobCompLoc", COMPLETION_LOG)


def port(draft: Draft) -> str:
    """Return the first port that slurmctld listens on."""
    value = draft.conf.get("SlurmctldPort") or "6817"
    if not (match := re.fullmatch(r"\[?(\d+)(-\d+)?\]?", value)):
        raise SpecError(f"SlurmctldPort={value} is not a port or a range of ports")
    return match[1]
