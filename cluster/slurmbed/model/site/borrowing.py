"""What a plain folder takes from a capture: the files that lie outside /etc/slurm at the site."""

from pathlib import Path

from slurmbed.model.site import own_gres
from slurmbed.model.site.capture import CONF, ELSEWHERE, OF_NODES
from slurmbed.model.site.folder import Folder
from slurmbed.model.site.layout import Layout

_ELSEWHERE, _OF_NODES = f"{ELSEWHERE}/", f"{OF_NODES}/"


def lender(folder: Folder, capture: Path | None) -> Folder | None:
    """Return a capture's configuration folder, unless that is `folder` itself."""
    if capture is None or (capture / CONF).resolve() == folder.path.resolve():
        return None
    return Folder(capture / CONF)


def take_scripts(folder: Folder, captured: Folder) -> None:
    """Borrow each file from elsewhere, unless the folder has been given a copy of its own."""
    borrowed = {}
    for name in captured.names:
        if name.startswith(_ELSEWHERE) and not folder.has(name):
            copies = folder.locate(f"/{name.removeprefix(_ELSEWHERE)}")
            # What the capture has beside slurm.conf as well is another file of the same name.
            if all(map(captured.has, copies)):
                borrowed[name] = captured.file(name)
    folder.borrowed |= borrowed


def take_gres(folder: Folder, captured: Folder, layout: Layout) -> None:
    """Borrow the gres.conf of each node for which the folder has no file of its own."""
    owners = own_gres.owners(layout, folder.not_included)
    covered = {node for nodes in owners.values() for node in nodes}
    for name in captured.names:
        if name.startswith(_OF_NODES) and name.removeprefix(_OF_NODES) not in covered:
            folder.borrowed[name] = captured.file(name)
