"""The names of the model's controllers, database host and submit hosts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slurmbed.model.site.editor import Editor
from slurmbed.model.site.ranges import expand
from slurmbed.model.site.syntax import Pair
from slurmbed.model.spec.base import HOST_NAME

KEYS = ("slurmctldhost", "controlmachine", "backupcontroller", "accountingstoragehost")

_MAX_SUBMIT = 8


@dataclass(frozen=True)
class Hosts:
    controllers: tuple[str, ...]
    database: str
    submit: tuple[str, ...]


def name_hosts(editor: Editor, nodes: Sequence[str]) -> Hosts:
    """Keep the site's names, but for those that are addresses or that two hosts would share."""
    site, taken = editor.site, {*nodes, "localhost"}

    def claim(pair: Pair | None, fallback: str) -> str:
        name = re.split(r"[(,]", pair.value)[0] if pair else fallback
        if not is_host_name(name) or name in taken:
            name = fallback
        while name in taken:
            name += "0"
        taken.add(name)
        if pair:
            moved = name not in pair.value and not re.fullmatch(r"[\d.]+", pair.value)
            why = "it has a container to itself" if moved else "the model has its own addresses"
            editor.replace(pair, name, why, "that address", inherent=True)
        return name

    pairs = [line[0] for line in site.lines("slurmctldhost")]
    pairs = pairs or [*filter(None, map(site.setting, ("controlmachine", "backupcontroller")))]
    controllers = [claim(pairs[0] if pairs else None, "controller")]
    controllers += [claim(pair, "backup") for pair in pairs[1:2]]
    for pair in pairs[2:]:
        editor.drop(pair, "the model has two controllers at most", "that controller")
    database = claim(site.setting("accountingstoragehost"), "database")

    submit = [claim(None, "submit")]
    for partition in site.layout.partitions.values():
        allowed = expand(",".join(partition.items("allocnodes")))
        usable = [name for name in allowed if is_host_name(name) and name not in taken]
        reached = {*submit, *controllers, *nodes} & {*allowed}
        if usable and not reached and len(submit) < _MAX_SUBMIT:
            submit.append(usable[0])
            taken.add(usable[0])
    return Hosts(tuple(controllers), database, tuple(submit))


def is_host_name(name: str) -> bool:
    return bool(re.fullmatch(HOST_NAME, name)) and not re.fullmatch(r"[\d.]+|localhost", name)
