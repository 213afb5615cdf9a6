"""Cut the layers of resources.yaml down to the running nodes. To slurmctld, any other is fatal."""

from collections.abc import Collection
from typing import Any

import yaml

from slurmbed.model.site import network, ranges
from slurmbed.model.site.editor import Editor
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.notes import Change

NAME = "resources.yaml"


def adapt(editor: Editor, nodes: Collection[str]) -> None:
    folder, layout = editor.site.folder, editor.site.layout
    if not folder.has(NAME) or len(nodes) == len(layout.nodes):
        return
    try:
        resources = yaml.safe_load(folder.read(NAME))
        cut = [{**one, "layers": _layers(one, layout, {*nodes})} for one in resources]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        # Slurm says what is wrong with the file.
        return
    kept = [resource for resource in cut if resource["layers"]]
    editor.files[NAME] = yaml.safe_dump(kept, sort_keys=False).encode()
    message = "each layer keeps only the running nodes"
    editor.changes.append(Change(NAME, None, message, "these resources across the whole site"))


def _layers(resource: Any, layout: Layout, running: set[str]) -> list[Any]:
    """Return a resource's layers over the running nodes. No two may have the same nodes."""
    mode = str(resource.get("mode")).upper()
    layers = [
        ({*layout.resolve(",".join(network.listed(layer["nodes"])))}, layer)
        for layer in resource["layers"]
    ]
    if mode == "MODE_3":
        # Every leaf must be as deep as the others, so only they and the root stay.
        spans = [span for span, _ in layers]
        layers = [
            (span, layer)
            for span, layer in layers
            if not (any(span < other for other in spans) and any(other < span for other in spans))
        ]
    # In mode 1 any one layer serves a job, and in the others each must.
    layers.sort(key=lambda entry: int(entry[1]["count"]), reverse=mode == "MODE_1")
    kept: dict[str, Any] = {}
    for span, layer in layers:
        if names := ranges.collect(span & running):
            kept.setdefault(names, {**layer, "nodes": [names]})
    return list(kept.values())
