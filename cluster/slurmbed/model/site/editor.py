"""Changes to a site, each recorded with its place and its reason."""

from collections.abc import Iterable

from slurmbed.base.text import cut
from slurmbed.model.site.notes import Change
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import Line, Pair
from slurmbed.report.finding import Finding, Severity


class Editor:
    """Collects edits, which `site` shows only after `apply()`."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.changes: list[Change] = []
        # Faults of the site that the changes hide from Slurm.
        self.findings: list[Finding] = []
        # What the hosts get besides the configuration, by name beside slurm.conf or by path.
        self.files: dict[str, bytes] = {}
        self.modes: dict[str, int] = {}
        # The files that settings run, and those that such files name.
        self.scripts: list[tuple[Pair, str]] = []
        self.mentioned: list[str] = []
        self._edits: dict[Pair, Pair | None] = {}
        self._added: list[tuple[str, Line]] = []

    def settings(self, *names: str, conf: str = MAIN) -> list[Pair]:
        """Return the pairs with these lower-case keys, on any line, that are not yet edited."""
        pairs = self.site.pairs(conf)
        return [pair for pair in pairs if pair.name in names and pair not in self._edits]

    def replace(
        self, pair: Pair, value: str, why: str, unrehearsed: str = "", *, inherent: bool = False
    ) -> None:
        if value != pair.value:
            self._edits[pair] = pair.with_value(value)
            message = f"{cut(pair.raw, 100)} became {value}: {why}"
            self.note(pair, message, unrehearsed, inherent=inherent)

    def drop(self, pair: Pair, why: str, unrehearsed: str = "", *, inherent: bool = False) -> None:
        self._edits[pair] = None
        self.note(pair, f"{cut(pair.raw, 100)} is left out: {why}", unrehearsed, inherent=inherent)

    def drop_items(self, pair: Pair, items: Iterable[str], why: str, unrehearsed: str = "") -> None:
        """Take items, given in lower case, out of a list."""
        kept = [item for item in pair.items if item.lower() not in items]
        if not kept:
            self.drop(pair, why, unrehearsed)
        elif kept != pair.items:
            self.replace(pair, ",".join(kept), why, unrehearsed)

    def put(self, pair: Pair, new: Pair | None) -> None:
        """Edit without a note, where the caller makes one for many."""
        self._edits[pair] = new

    def add(self, conf: str, line: Line) -> None:
        self._added.append((conf, line))

    def note(
        self, where: Pair | None, message: str, unrehearsed: str = "", *, inherent: bool = False
    ) -> None:
        """Record a `Change`, at a setting or else for slurm.conf as a whole."""
        file, line = (where.file, where.line) if where else (MAIN, None)
        self.changes.append(Change(file, line, message, unrehearsed, inherent))

    def find(self, pair: Pair, severity: Severity, message: str, fix: str) -> None:
        self.findings.append(Finding.at(pair, severity, message, fix))

    def result(self) -> Site:
        """Return the site with the edits so far."""
        site = self.site.edited(self._edits)
        for conf, line in self._added:
            site = site.extended(conf, line)
        return site

    def apply(self) -> None:
        self.site, self._edits, self._added = self.result(), {}, []
