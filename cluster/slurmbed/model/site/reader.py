"""Read a site's configuration files, with their includes, within fixed limits."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from slurmbed.base.secrets import MASK, is_secret, redact
from slurmbed.model.site import accounts, borrowing, network, own_gres, syntax
from slurmbed.model.site.capture import read_capture
from slurmbed.model.site.folder import Folder, as_text
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.site.ranges import MAX_NODES
from slurmbed.model.site.syntax import BOM, Line, Pair
from slurmbed.model.spec.nodes import count_hosts
from slurmbed.report.finding import Finding

MAIN, PLUGSTACK, DATABASE = "slurm.conf", "plugstack.conf", "slurmdbd.conf"
MAX_TEXT_BYTES = 4 << 20
MAX_SETTINGS = 200_000
MAX_INCLUDES = 1000
MAX_DEPTH = 16
MAX_NAMES = 2_000_000

CONTAINERS = "job_container.conf"
SENT = ("gres.conf", "topology.conf", "cgroup.conf", "mpi.conf", "oci.conf", CONTAINERS)
_RANGES = re.compile(
    "(node|frontend)name|node(s|addr|hostname)|(down|alloc|suspendexc)nodes|bcastaddr|switches"
    "|(multiple)?files?"
)
_INCLUDE = re.compile(r"(\s*)include\s+(\S+)(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Site:
    """`confs` holds each configuration file's lines, with its includes put in their place."""

    folder: Folder
    confs: Mapping[str, tuple[Line, ...]]

    @cached_property
    def by_key(self) -> dict[str, list[Line]]:
        """The lines of slurm.conf by their first key, in lower case."""
        found: dict[str, list[Line]] = {}
        for line in filter(None, self.confs[MAIN]):
            found.setdefault(line[0].name, []).append(line)
        return found

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.by_key, self._topology)

    def _topology(self) -> Iterable[network.Unit]:
        if self.folder.has(network.YAML):
            return network.of_yaml(self.folder.read(network.YAML)).get("", ())
        return network.of_conf(self.confs.get(network.CONF, ()))

    def enforces(self, rule: str) -> bool:
        """Say whether AccountingStorageEnforce turns on a rule, such as `limits`."""
        return rule in accounts.enforced(self.value("accountingstorageenforce"))

    def lines(self, name: str) -> list[Line]:
        return self.by_key.get(name, [])

    def pairs(self, conf: str = MAIN) -> list[Pair]:
        """Return the pairs on all lines of a file, which may be missing."""
        return [pair for line in self.confs.get(conf, ()) for pair in line]

    def heads(self, conf: str = MAIN) -> list[Pair]:
        """Return the first pair on each line of a file, which may be missing."""
        return [line[0] for line in self.confs.get(conf, ()) if line]

    def setting(self, *names: str) -> Pair | None:
        return syntax.find(self.heads(), *names)

    def value(self, name: str) -> str:
        return pair.value if (pair := self.setting(name)) else ""

    def items(self, name: str) -> list[str]:
        return pair.items if (pair := self.setting(name)) else []

    def with_plugin(self, plugin: str, *names: str) -> Pair | None:
        """Return the first of these settings that lists a plugin."""
        pairs = filter(None, map(self.setting, names))
        return next((pair for pair in pairs if pair.has_plugin(plugin)), None)

    @property
    def has_accounting(self) -> bool:
        return self.value("accountingstoragetype").endswith("slurmdbd")

    def edited(self, edits: Mapping[Pair, Pair | None]) -> "Site":
        """Replace or remove pairs. A line goes with its first setting, and leaves an empty one."""

        def edit(line: Line) -> Line:
            if line and line[0].key and edits.get(line[0], line[0]) is None:
                return ()
            return tuple(new for pair in line if (new := edits.get(pair, pair)))

        confs = {name: tuple(map(edit, lines)) for name, lines in self.confs.items()}
        return replace(self, confs=confs)

    def extended(self, name: str, *lines: Line) -> "Site":
        return replace(self, confs={**self.confs, name: (*self.confs.get(name, ()), *lines)})

    def masked(self) -> "Site":
        """Return the site without its passwords, so that no message of Slurm's can quote one."""
        edits = {}
        for line in (line for lines in self.confs.values() for line in lines):
            secret = False
            for pair in line:
                secret = is_secret(pair.name) if pair.key else secret
                if secret:
                    edits[pair] = pair.with_value(MASK) if pair.key else pair.with_text(MASK)
                # Its `jwt_key` is a path, which is judged.
                elif pair.name != "authaltparameters" and (hidden := redact(pair.raw)) != pair.raw:
                    edits[pair] = pair.with_text(hidden, redact(pair.value))
        return self.edited(edits)


def read_site(path: Path, capture: Path | None = None) -> Site:
    """Return the site in a folder, with what it borrows from a capture, or raise UnusableSite."""
    if path.name == MAIN and path.is_file():
        path = path.parent
    folder = Folder(path)
    if not folder.has(MAIN):
        message = f"the folder has no {MAIN}" if path.is_dir() else "no such folder"
        message = "this is a file, not a folder" if path.is_file() else message
        fix = "Give a copy of the site's /etc/slurm."
        raise UnusableSite.at(str(path), None, message, fix)
    if capture:
        folder.learn(read_capture(capture))
    if lender := borrowing.lender(folder, capture):
        borrowing.take_scripts(folder, lender)
    reader = _ConfReader(folder)
    names = [name for name in (MAIN, *SENT, DATABASE) if folder.has(name)]
    if folder.is_private(DATABASE):
        names.remove(DATABASE)
    confs = {name: tuple(reader.read(name)) for name in names}
    site = Site(folder, confs)
    if lender:
        borrowing.take_gres(folder, lender, site.layout)
    shared = confs.get(own_gres.CONF, ())
    if lines := own_gres.merge(site.layout, shared, folder.not_included, reader.read):
        site = Site(folder, {**confs, own_gres.CONF: lines})
    for name in folder.locate(site.value("plugstackconfig") or PLUGSTACK)[:1]:
        site = site.extended(PLUGSTACK, *reader.read(name, words=True))
    if reader.missing:
        raise UnusableSite(*reader.missing)
    if not any(pair.key for pair in site.pairs()):
        raise UnusableSite.at(MAIN, None, "the file holds no settings")
    return site


class _ConfReader:
    def __init__(self, folder: Folder) -> None:
        self.missing: list[Finding] = []
        self._folder = folder
        self._cluster = ""
        self._chain: list[str] = []
        self._used: dict[str, int] = {}

    def read(self, name: str, *, words: bool = False) -> Iterator[Line]:
        """Yield a file's lines. With `words`, each is a key and its value, as in plugstack.conf."""
        content = self._folder.read(name)
        self._folder.included.add(name)
        whole = Pair("", "", BOM, name, 1)
        self._spend("bytes of configuration", len(content), MAX_TEXT_BYTES, whole)
        text = as_text(content, name)
        if text.startswith(BOM):
            yield (whole,)
        self._chain.append(name)
        for statement in syntax.statements(text.removeprefix(BOM)):
            here = Pair("", "", statement.text, name, statement.line)
            self._spend("settings", statement.text.count("=") or 1, MAX_SETTINGS, here)
            if match := _INCLUDE.fullmatch(statement.text):
                yield from self._include(here, match, words)
            elif words:
                key, *rest = statement.text.split(None, 1) or [""]
                yield (replace(here, key=key, value="".join(rest)),)
            else:
                yield self._measured(syntax.pairs(statement, name))
        self._chain.pop()

    def _include(self, here: Pair, match: re.Match[str], words: bool) -> Iterator[Line]:
        indent, path, rest = match.groups()
        # Slurm fills it in only from a ClusterName above it, so only in slurm.conf.
        unfilled = "%c" in path and not (self._cluster and self._chain[0] == MAIN)
        if self._cluster and not words:
            path = path.replace("%c", self._cluster)
        if not words and (indent or rest):
            # Slurm refuses these forms. The file is still read, to find what else is wrong.
            yield (replace(here, raw=here.raw if indent else rest),)
        refused = not words and ("*" in path or unfilled)
        if refused:
            yield (here,)
        names = self._folder.locate(path)
        unseen = self._folder.is_unseen(self._folder.name_for(path))
        if not (names or words or refused or unseen):
            message = f"the included file {path} is not in the folder"
            self.missing.append(Finding.at(here, "error", message, "Copy it into the folder."))
        for name in names:
            if name in self._chain:
                loop = " -> ".join([*self._chain, name])
                raise UnusableSite.at(here.file, here.line, f"include loop: {loop}")
            if len(self._chain) > MAX_DEPTH:
                message = f"includes are nested more than {MAX_DEPTH} deep"
                raise UnusableSite.at(here.file, here.line, message)
            self._spend("includes", 1, MAX_INCLUDES, here)
            if not words:
                self._folder.learn_home(path, name)
            yield from self.read(name, words=words)

    def _measured(self, line: Line) -> Line:
        for pair in line:
            if pair.name == "clustername":
                self._cluster = pair.value.lower()
            if _RANGES.fullmatch(pair.name):
                if (count := count_hosts(pair.value)) > MAX_NODES:
                    message = f"the range {pair.raw[:80]} has more than {MAX_NODES} names"
                    raise UnusableSite.at(pair.file, pair.line, message, "Slurm takes no more.")
                self._spend("names in all ranges", count, MAX_NAMES, pair)
                defines = pair.name == "nodename" and pair.value.upper() != "DEFAULT"
                if defines and self._chain[0] == MAIN:
                    self._spend("nodes", count, MAX_NODES, pair)
        return line

    def _spend(self, what: str, amount: int, limit: int, where: Pair) -> None:
        self._used[what] = self._used.get(what, 0) + amount
        if self._used[what] > limit:
            message = f"the site has more than {limit} {what}, which is the limit"
            raise UnusableSite.at(where.file, where.line, message)
