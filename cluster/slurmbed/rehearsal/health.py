"""What became of the model's nodes, and what its daemons logged."""

import re
from collections.abc import Mapping

from slurmbed.cluster import Cluster
from slurmbed.rehearsal.messages import Message, read_messages
from slurmbed.site import ranges
from slurmbed.site.layout import Layout
from slurmbed.site.notes import Finding
from slurmbed.site.reader import Site
from slurmbed.site.syntax import Pair

_OUT = {"INVALID_REG", "DRAIN", "DOWN", "FAIL"}
# The setting behind a failure, by Slurm's words for it.
_SCRIPTS = {
    r"(?i)TaskProlog|task_prolog": "taskprolog",
    r"(?i)prolog_?slurmctld|slurmctld.?prolog": "prologslurmctld",
    r"Prolog error|Prolog failure|prolog failed": "prolog",
    r"Epilog error|epilog failed": "epilog",
    r"cli_filter": "clifilterplugins",
}
# The model's own doing: topology.conf names nodes that do not run, and accounts are loaded late.
_SCALED = re.compile(r"Invalid hostnames in|lookup failure|invalid node spec|No association for")


def out_of_service(cluster: Cluster) -> dict[str, str]:
    """Return the state and reason of each node that takes no jobs."""
    nodes = cluster._deployment.query("scontrol", "show", "nodes", "--all")["nodes"]
    return {
        node["name"]: f"{'+'.join(s for s in node['state'] if s in _OUT)}: {node['reason']}"
        for node in nodes
        if _OUT & {*node["state"]}
    }


def node_findings(site: Site, layout: Layout, out: Mapping[str, str]) -> list[Finding]:
    groups: dict[tuple[Pair, str], list[str]] = {}
    for name, why in out.items():
        record = layout.nodes[name]
        pair = failed_script(site, why) or record.head
        if "gres" in why.lower():
            pair = record.pairs.get("gres", pair)
        groups.setdefault((pair, why), []).append(name)
    return [
        Finding.at(pair, "error", f"node {ranges.brief(names)} went {why}", _fix(pair))
        for (pair, why), names in groups.items()
    ]


def failed_script(site: Site, text: str) -> Pair | None:
    keys = (key for pattern, key in _SCRIPTS.items() if re.search(pattern, text))
    return next(filter(None, map(site.setting, keys)), None)


def logged(cluster: Cluster) -> list[Message]:
    lines = cluster.logs().splitlines()
    text = "\n".join(line for line in lines if re.match(r"\S+ slurm(ctl)?d: ", line))
    return [message for message in read_messages(text) if not _SCALED.search(message.text)]


def _fix(pair: Pair) -> str:
    if pair.name == "gres":
        return "Make Gres= and gres.conf agree on these nodes."
    if pair.name == "nodename":
        return "Correct what the reason names."
    return "Make the script succeed. If it needs a program, add that under [image] in --file."
