"""Which of a site's files are private, and the censor that keeps those out of reports."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from slurmbed.base import private
from slurmbed.base.private import Private
from slurmbed.base.secrets import Censor
from slurmbed.model.site.accounts import DUMP
from slurmbed.model.site.folder import MAX_FILE_BYTES
from slurmbed.model.site.reader import DATABASE, MAIN, Site
from slurmbed.model.spec.privacy import setting_digest
from slurmbed.model.spec.site import SiteOptions

# Of the files that anyone may read, a censor reads so much, the smallest first.
_MOST_PUBLIC = 1 << 20


def is_private(site: Site, name: str) -> bool:
    return site.folder.has(name) and private.is_private(site.folder.mode(name))


def sources(site: Site, conf: str) -> set[str]:
    """Return the names of a configuration file and of those that it includes."""
    return {conf, *(pair.file for pair in site.heads(conf))}


def shown_by_slurm(site: Site) -> set[str]:
    """Return the files whose settings may be named, though the files are private.

    Slurm works only if every user can read slurm.conf. Where that is private, the folder is a copy
    made under a strict umask, and its modes say nothing of Slurm's own files.
    """
    confs = [conf for conf in site.confs if conf != DATABASE] if is_private(site, MAIN) else []
    return {name for conf in confs for name in sources(site, conf)}


def withheld_confs(site: Site) -> set[str]:
    """Return the configuration files whose settings may not be named."""
    return {name for name in site.folder.included if is_private(site, name)} - shown_by_slurm(site)


def with_privacy(site: Site, site_options: SiteOptions, options: dict[str, Any]) -> dict[str, Any]:
    """Return a model's options, with what came from private files marked as that."""
    files = dict(options["files"])
    for conf in files.keys() & site.confs.keys():
        if any(is_private(site, name) for name in sources(site, conf)):
            files[conf] = Private(files[conf])
    if DUMP in files and site_options.accounts:
        files[DUMP] = private.marked(files[DUMP], site_options.accounts.stat().st_mode)
    closed = withheld_confs(site)
    digests = [setting_digest(pair.key, pair.value) for pair in site.heads() if pair.file in closed]
    return options | {"files": files, "private": digests}


def censor_for(
    sides: Iterable[tuple[Site, SiteOptions]], more: Iterable[tuple[str, bytes]] = ()
) -> Censor:
    """Return a censor that knows the secrets of these sites' folders, and of `more` files."""
    files, nodes = [*more], list[str]()
    for site, options in sides:
        files += _read(site, options)
        nodes += site.layout.nodes
    return Censor(nodes, files)


def _read(site: Site, options: SiteOptions) -> Iterator[tuple[str, bytes]]:
    """Yield a folder's files. The exports of accounts are what a report is asked to describe."""
    exports = {path.resolve() for path in (options.accounts, options.qos) if path}
    shown, room = shown_by_slurm(site), _MOST_PUBLIC
    paths = {name: site.folder.file(name) for name in {*site.folder.names, *site.folder.included}}
    for size, name in sorted((path.stat().st_size, name) for name, path in paths.items()):
        if size > MAX_FILE_BYTES or not os.access(paths[name], os.R_OK):
            continue
        if is_private(site, name) and name not in shown and paths[name].resolve() not in exports:
            yield name, Private(paths[name].read_bytes())
        elif (room := room - size) >= 0:
            yield name, paths[name].read_bytes()
