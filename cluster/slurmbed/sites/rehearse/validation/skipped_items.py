"""Find the items of a list, such as SchedulerParameters, that Slurm skips without a word.

Slurm searches such a value for each item that it knows, and never looks at the rest.
"""

import re
from collections.abc import Iterable, Iterator

from slurmbed.base.errors import nearest
from slurmbed.base.secrets import MASK
from slurmbed.base.text import cut
from slurmbed.model.release import Release
from slurmbed.model.site import gres
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import Pair
from slurmbed.report.finding import Finding, Severity
from slurmbed.sites.rehearse.validation import known_items
from slurmbed.sites.rehearse.validation.known_items import LISTS, SHORTENED

# How a list is left empty, by hand or by `scontrol show config`.
_NOTHING = ("none", "(null)", MASK.lower())
# Beyond so many in one list, it is not a list of Slurm's.
_MOST = 50


class BuildItems:
    """The items that a build looks for. `words` has the last word of each string in its code."""

    def __init__(self, words: Iterable[str], release: Release) -> None:
        self.release = release
        self._words = {word.lower() for word in words}
        self._text = "".join(f"{word}\n" for word in self._words)

    def has(self, item: str) -> bool:
        """Say whether a string ends so. A linker keeps one that ends another only as that tail."""
        shown = known_items.SHOWN_BY.get(item) or SHORTENED.get(item, item)
        return f"{shown.lower()}\n" in self._text

    def of(self, conf: str, key: str) -> list[str]:
        """Return the known items of a list that this build has."""
        known = LISTS[conf][key].split()
        if key in known_items.OF_OPTIONAL_PLUGINS:
            return known
        if key == "PrivateData" and self.release.hides_cloud_nodes:
            known.append("cloud")
        return [item for item in known if self.has(item)]

    def may_add(self, word: str, known: Iterable[str]) -> bool:
        """Say whether a word that no list is known to take can be an item of this build's own."""
        word = word.lower()
        if any(item.lower().endswith(f"_{word}") for item in known):
            return False
        if self.release.has_unknown_items:
            return word in self._words or self.has(f"_{word}")
        # Plain words are in any program.
        return word in self._words and bool(re.search("[_=]", word))

    def finds(self, known: str, item: str) -> bool:
        """Say whether Slurm, looking for `known`, finds it in an item."""
        sought, exact = SHORTENED.get(known, known), known in self.release.exact_items
        if not exact and known not in known_items.EXACT_CASE.split():
            sought, item = sought.lower(), item.lower()
        if known in known_items.WHOLE.split():
            return item == sought
        at_start = exact or known in known_items.AT_START.split()
        return item.startswith(sought) if at_start else sought in item


def find(site: Site, build: BuildItems) -> Iterator[Finding]:
    """Yield a finding for each item that Slurm skips, or takes for another."""
    for conf, key, pair in _lists(site):
        known = build.of(conf, key)
        if key == "SchedulerParameters" and site.with_plugin("builtin", "schedulertype"):
            known.append("interval=")
        judged = (_judge(conf, key, item, known, build) for item in _items(key, pair))
        for severity, name, message, fix in [*filter(None, judged)][:_MOST]:
            yield Finding(
                severity,
                pair.file,
                pair.line,
                f"{key} has {name}, {message}",
                fix,
                "ignores" if severity == "error" else "",
                subject=f"{key} has {name}",
            )


def _lists(site: Site) -> Iterator[tuple[str, str, Pair]]:
    """Yield each list that counts, with its file and the manual's spelling of its key."""
    for conf, lists in LISTS.items():
        keys = {key.lower(): key for key in lists}
        pairs = [pair for pair in site.pairs(conf) if pair.name in keys]
        last = {pair.name: pair for pair in pairs}
        for pair in pairs:
            of_one_line = conf == gres.CONF or (conf, pair.name) == (MAIN, "parameters")
            if of_one_line or last[pair.name] is pair:
                yield conf, keys[pair.name], pair


def _items(key: str, pair: Pair) -> list[str]:
    if key == "MCSParameters":
        # Groups follow the colon.
        pair = pair.with_value(pair.value.partition(":")[0])
    if key == "AuthInfo" and "=" not in pair.value and "/" in pair.value:
        # It is munge's socket.
        return []
    items = [item for item in dict.fromkeys(pair.items) if item.lower() not in _NOTHING]
    return items[1:] if key == "JobAcctGatherFrequency" and pair.value[:1].isdigit() else items


def _judge(
    conf: str, key: str, item: str, known: list[str], build: BuildItems
) -> tuple[Severity, str, str, str] | None:
    """Return how bad an item is, its name, what Slurm makes of it and a fix, unless it is sound."""
    stem, equals, _ = item.partition("=")
    word, name = stem + equals, cut(stem, 60)
    found = [other for other in known if build.finds(other, item)]
    if any(_spells(other, word, key) for other in found):
        return None
    if _listed(stem, known_items.ONLY_DOCUMENTED.get(key, "")):
        return None
    if _listed(stem, known_items.FORMER_OPTIONS.get(key, "")):
        return "warning", name, "which Slurm skips, as it is the default", f"Take {name} out."
    homes = [other for other, items in LISTS[conf].items() if _listed(stem, items)]
    if not homes and build.may_add(word, known):
        return None

    meant = nearest(stem[:100], [other.rstrip("=") for other in known], 0.7)
    fix = f"Correct it: the manual of this release has the items of {key}."
    if key in homes and not _listed(stem, " ".join(known)):
        why = f"which Slurm {build.release} does not have, and skips"
        fix = f"Take {name} out, and see Slurm's release notes for what does its work."
    else:
        why = "which Slurm skips without a word"
        if meant:
            fix = f"Did you mean {meant}{'=VALUE' if f'{meant}=' in known else ''}?"
    elsewhere = [home for home in homes if build.has(home) and home != "Parameters"]
    if key not in homes and elsewhere and (build.has(word) or build.has(stem)):
        fix = f"Move {name} to {elsewhere[0]}."
    if found:
        taken = max(found, key=len).rstrip("=")
        if equals and taken.lower() == stem.lower():
            return "warning", name, "which is on whatever its value", f"Write {taken} alone."
        return "warning", name, f"which Slurm takes for {taken}", fix
    # A later release may have moved it here, or added it to a plugin that this build lacks.
    unsure = (key not in homes and elsewhere) or key in known_items.OF_OPTIONAL_PLUGINS
    if unsure and build.release.has_unknown_items:
        return "warning", name, "which earlier releases skip there", fix
    return "error", name, why, fix


def _spells(known: str, word: str, key: str) -> bool:
    """Say whether an item's `word`, in which Slurm finds `known`, is just that."""
    # Slingshot's are families of items, or take a value or none.
    if key == "SwitchParameters":
        return True
    return word.lower() in (known.lower(), SHORTENED.get(known, known).lower())


def _listed(stem: str, items: str) -> bool:
    return stem.lower() in items.lower().replace("=", "").split()
