"""What a capture could not see of its site, as findings, so that nothing unseen counts as tried."""

import posixpath
import re
from collections.abc import Collection, Iterator

from slurmbed.base.text import encode
from slurmbed.model.release import Release
from slurmbed.model.site import own_gres, programs, ranges
from slurmbed.model.site.capture import CONF, ELSEWHERE, HEAD, OF_NODES, Unread, read_capture
from slurmbed.model.site.reader import DATABASE, Site
from slurmbed.model.spec.site import SiteOptions
from slurmbed.report.finding import Finding

# The tables that decide a request's fate, those that matter to a comparison only, and the rest.
_FATES = ("accounts.cfg", "qos.txt", "groups.txt", "reservations.txt", "resources.txt")
_JOBS = ("queue.txt", "jobs.txt")
_STATE = ("nodes.txt", "partitions.txt", "licenses.txt", "usage.txt", "users.txt")
_AGAIN = "Capture the site on its controller, as root or SlurmUser"


def find(site: Site, options: SiteOptions, *, comparing: bool) -> list[Finding]:
    """Return a warning for each gap. It has a doubt if the verdict could depend on it."""
    if options.capture is None:
        return []
    capture = read_capture(options.capture)
    given = {"accounts.cfg": options.accounts, "qos.txt": options.qos}
    replaced = {name for name, path in given.items() if path and path != capture.file(name)}
    tables = {*_FATES, *_STATE, *(_JOBS if comparing else ())} - replaced
    lacking = (part for part in (*capture.unread, *capture.lost()) if part.name in tables)
    return [
        *(_gap(part, part.name not in _STATE) for part in lacking),
        *_files(site, options.assume),
        *_of_nodes(site, options.assume),
    ]


def of_release(options: SiteOptions, release: Release) -> Iterator[Finding]:
    """Yield a warning if the user has chosen another release to stand for the captured one."""
    capture = read_capture(options.capture) if options.capture else None
    if capture and capture.series != str(release):
        message = f"the site runs Slurm {capture.series}, and was tried on {release} in its place"
        fix = f"To try it on {capture.series}, give --base, --debs or --rpms with that release."
        yield Finding("warning", HEAD, None, message, fix, untried=True)


def _files(site: Site, assume: Collection[str]) -> Iterator[Finding]:
    folder = site.folder
    yield from (_gap(part, doubt=True) for part in folder.partial)
    # The model says for itself that it lacks a program from elsewhere, or a plugin.
    told = {f"{ELSEWHERE}{posixpath.normpath(pair.value)}" for pair in programs.named(site)}
    told |= {folder.name_for(path) for _, path in programs.spank_plugins(site)}
    for name, part in folder.unseen.items():
        if name in told or name.startswith(f"{OF_NODES}/") or part.cause in ("secret", "masked"):
            continue
        path = name.removeprefix(ELSEWHERE) if name.startswith(f"{ELSEWHERE}/") else name
        if folder.locate(path) or posixpath.basename(name) in map(posixpath.basename, assume):
            continue
        if part.cause in ("failed", "absent") or _is_mentioned(site, name):
            fix = f"{_AGAIN}, or vouch for the file with --assume {posixpath.basename(name)}."
            # The model has a slurmdbd.conf of its own.
            yield _gap(part, name != DATABASE, fix)


def _of_nodes(site: Site, assume: Collection[str]) -> Iterator[Finding]:
    """A node that could not be asked may have any gres.conf, unless the controller sends it one."""
    folder = site.folder
    is_configless = "enable_configless" in site.value("slurmctldparameters").lower()
    if is_configless and folder.has(own_gres.CONF):
        return
    files = [name for name in folder.unseen if name.startswith(f"{OF_NODES}/")]
    known = own_gres.owners(site.layout, folder.names).values()
    nodes = {*map(posixpath.basename, files)}.intersection(site.layout.nodes).difference(*known)
    if nodes and own_gres.CONF not in assume:
        part = Unread("failed", f"gres.conf of {ranges.collect(nodes)}", "it was not read by ssh")
        fix = "Capture as a user who can ssh to them, or vouch for it with --assume gres.conf."
        yield _gap(part, True, fix)


def _is_mentioned(site: Site, name: str) -> bool:
    """Say whether a script names the file, or Lua's module of that name."""
    folder = site.folder
    base = re.escape(encode(posixpath.basename(name).removesuffix(".lua")))
    scripts = (n for n in folder.names if n.endswith((".lua", ".sh")) or folder.mode(n) & 0o100)
    texts = (folder.read(script) for script in scripts if not folder.is_private(script))
    return any(re.search(rb"""[/"']%s(?![\w-])""" % base, text) for text in texts)


def _gap(part: Unread, doubt: bool, fix: str = f"{_AGAIN}.") -> Finding:
    whole = part.name == CONF
    what = "a part of the configuration" if whole else part.name
    return Finding(
        "warning",
        "unread.txt",
        None,
        f"the capture lacks {what}, so that was not tried: {part.detail}",
        fix,
        untried=True,
        doubt="untried" if doubt else "",
        subject=f"the capture lacks {what}" + (f": {part.detail}" if whole else ""),
    )
