"""What to do about a setting that Slurm refused: the advice, and a stopgap to carry on with."""

import re

from slurmbed.api.rehearsal.blame import named_items
from slurmbed.model.site import ranges
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import MAIN, OTHER_CONFS, Site
from slurmbed.model.site.syntax import BOM, Pair

_ADVICE = {
    r"defunct|obsolete|removed": "Remove {key}: this release of Slurm no longer has it.",
    r"more than once": "Keep one {key} line.",
    r"unrecognized key": "Correct the spelling, or remove it: this release has no {key} there.",
    r"glob parsing": "Name each file in an Include of its own.",
    r"node names in partition|invalid node specified": "Define these nodes, or take them out.",
    r"lack access": "Put these nodes in topology.conf.",
    r"[Dd]uplicate": "Define each name once.",
    r"(?i)invalid \w*qos": "Create the QOS with `sacctmgr add qos` first, or name another.",
    r"spank": "Copy the plugin into the folder, or vouch for it with --assume.",
    r"plugin name for|find plugin|cannot find": "Name a plugin that this release has.",
}


def advice(pair: Pair, text: str) -> str:
    if pair.raw == BOM:
        return "Save the file as UTF-8 without a byte order mark."
    if not pair.key:
        if re.match(r"\s+include\s", pair.raw, re.IGNORECASE):
            return "Start Include in the first column."
        if "glob" not in text:
            return "Write Key=value, with quotes around a value that has spaces."
    for pattern, template in _ADVICE.items():
        if re.search(pattern, text):
            return template.format(key=pair.key)
    if "Parse error" in text and "valid" not in text and "Bad" not in text:
        return f"Correct {pair.key}, or give it a line of its own."
    page = pair.file if pair.file in OTHER_CONFS else MAIN
    return f"Correct {pair.key}; see `man {page}`."


def stopgap(site: Site, pair: Pair, text: str) -> Pair | None:
    """Return the least that must go from a setting, so that later faults come to light."""
    names = list(dict.fromkeys(ranges.expand(pair.value)))
    if pair.name == "nodes":
        layout = Layout(site)
        kept = [name for name in names if name in layout.nodes or name in layout.sets]
    elif pair.name == "switches":
        lines = site.confs.get("topology.conf", ())
        kept = [name for name in names if any(line and line[0].value == name for line in lines)]
    elif pair.name == "nodename" and "Duplicated" in text:
        nodes = Layout(site).nodes
        kept = [name for name in names if name in nodes and nodes[name].head is pair]
        # A name that is twice in this very range counts as one that must go.
        names = list(ranges.expand(pair.value))
    else:
        refused = named_items(text, pair)
        kept = [item for item in pair.items if item not in refused]
        return pair.with_value(",".join(kept)) if kept and refused else None
    return pair.with_value(ranges.collect(kept)) if 0 < len(kept) < len(names) else None
