"""What became of the model's nodes, and what its daemons logged."""

import contextlib
import re
from collections.abc import Mapping

from slurmbed.api.cluster import Cluster
from slurmbed.base.errors import WaitTimeout
from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.live.slurm import Slurm
from slurmbed.model.site import gres, ranges
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Pair
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.startup import Message, read_messages
from slurmbed.sites.rehearse.diagnosis import blame
from slurmbed.slurm_text.messages import Phrase
from slurmbed.slurm_text.states import NODE_FAULTS

_FIXES = {
    "gres": "Make Gres= and gres.conf agree on these nodes, or copy theirs in as gres.conf.NODE.",
    "nodename": "Correct what the reason names.",
}
# The setting behind a failure, by Slurm's words for it.
_SCRIPTS = {
    Phrase.TASK_PROLOG_FAILED: "taskprolog",
    Phrase.TASK_EPILOG_FAILED: "taskepilog",
    Phrase.CONTROLLER_PROLOG_FAILED: "prologslurmctld",
    Phrase.CONTROLLER_EPILOG_FAILED: "epilogslurmctld",
    Phrase.PROLOG_FAILED: "prolog",
    Phrase.EPILOG_FAILED: "epilog",
    Phrase.CLI_FILTER_FAILED: "clifilterplugins",
    Phrase.JOB_SUBMIT_FAILED: "jobsubmitplugins",
    Phrase.HEALTH_CHECK_FAILED: "healthcheckprogram",
}


def out_of_service(slurm: Slurm) -> dict[str, str]:
    """Return the state and reason of each node that takes no jobs."""
    return {
        name: f"{'+'.join(s for s in node.state.split('+') if s in NODE_FAULTS)}: {node.reason}"
        for name, node in slurm.nodes().items()
        if NODE_FAULTS & node.flags
    }


def node_findings(site: Site, layout: Layout, out: Mapping[str, str]) -> list[Finding]:
    """Return one finding for the nodes that are `out` of service for each cause."""
    groups: dict[tuple[Pair, str], list[str]] = {}
    of_gres = [name for name, why in out.items() if Phrase.OF_GRES.search(why)]
    bare = [name for name in of_gres if not gres.describes(site, name)]
    for name, why in out.items():
        if name in bare:
            continue
        record = layout.nodes[name]
        pair = failed_script(site, why) or record.head
        if name in of_gres:
            pair = record.pairs.get("gres", pair)
        groups.setdefault((pair, why), []).append(name)
    findings = [_undescribed(site, layout, bare, out[bare[0]])] if bare else []
    for (pair, why), names in groups.items():
        message = f"node {ranges.brief(names)} went {why}"
        if pair.name in _FIXES:
            findings.append(Finding.at(pair, "error", message, _FIXES[pair.name]))
        else:
            findings.append(script_finding(site, pair, message))
    return findings


def _undescribed(site: Site, layout: Layout, names: list[str], why: str) -> Finding:
    record = layout.nodes[names[0]]
    lack = "gres.conf has no line for" if gres.CONF in site.confs else "there is no gres.conf for"
    fix = (
        "Describe their devices in gres.conf. If nodes have files of their own, copy those in as "
        "gres.conf.NODE, or give --assume gres.conf."
    )
    message = f"{lack} {ranges.brief(names)}, which went {why}"
    return Finding.at(record.pairs.get("gres", record.head), "error", message, fix)


def script_finding(site: Site, pair: Pair, message: str) -> Finding:
    if finding := blame.in_script(site, message):
        return finding
    fix = "Make the script succeed. If only the real hosts can run it, name it with --assume."
    if pair.name in ("prolog", "epilog"):
        fix += " If it mounts, it needs --trust."
    if (count := len(site.lines(pair.name))) > 1:
        fix = f"Any of the {count} {pair.key} lines may be at fault. {fix}"
    return Finding.at(pair, "error", f"{pair.raw}: {message}", fix)


def await_epilogs(slurm: Slurm, timeout: float) -> None:
    """Wait until the last job's epilog has had its chance to drain a node."""

    def probe() -> NotYet | None:
        ending = [str(job) for job in slurm.jobs() if "COMPLETING" in job.flags]
        return NotYet(", ".join(ending)) if ending else None

    with contextlib.suppress(WaitTimeout):
        wait_for("the jobs to end", probe, timeout)


def failed_script(site: Site, text: str) -> Pair | None:
    """Return the setting of the script whose failure Slurm's words tell of, if any."""
    keys = (key for phrase, key in _SCRIPTS.items() if phrase.search(text))
    return next(filter(None, map(site.setting, keys)), None)


def logged(cluster: Cluster) -> list[Message]:
    lines = cluster.logs().splitlines()
    text = "\n".join(line for line in lines if re.match(r"\S+ slurm(ctl)?d: ", line))
    return [message for message in read_messages(text) if not Phrase.OF_SCALE.search(message.text)]
