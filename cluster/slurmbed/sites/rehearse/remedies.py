"""What to do about a setting that Slurm refused: the advice, and a stopgap to carry on with.

The stopgap is the corrected setting where that is known, so that nothing follows from its absence.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from slurmbed.model.site import ranges
from slurmbed.model.site.layout import Layout
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import BOM, Pair
from slurmbed.sites.rehearse import successors
from slurmbed.sites.rehearse.blame import named_items
from slurmbed.sites.rehearse.choices import CHOICES

_GONE = "defunct|obsolete|removed|no longer"
_TIME = "Give {key} a time, such as 30 (minutes), 12:00:00 or 7-0."
_ADVICE = {
    r"more than once": "Keep one {key} line.",
    r"glob parsing": "Name each file in an Include of its own.",
    r"node names in partition|invalid node specified": "Define these nodes, or take them out.",
    r"file-less": "Give these GPUs a File= in gres.conf.",
    r"lack access": "Put these nodes in topology.conf.",
    r"invalid child": "Define that switch, or take it out of {key}.",
    r"topology\.(conf|yaml)|No (switches|blocks)": "Describe the network in topology.conf.",
    r"[Dd]uplicate": "Define each name once.",
    r"(?i)invalid \w*qos": "Create the QOS with `sacctmgr add qos` first, or name another.",
    r"association for account": "Create the account with `sacctmgr add account`, or take it out.",
    r"spank": "Copy the plugin into the folder, or vouch for it with --assume.",
    r"key file is insecure": "chmod 600 the key, and give it to SlurmUser.",
    r"cannot stat|load key file": "Put the key in the folder, or vouch for it with --assume.",
    r"(?i)slurmdbd|without a database|association data": (
        "{key} needs a database: set AccountingStorageType=accounting_storage/slurmdbd."
    ),
    r"TRES": "Name only resources that AccountingStorageTRES lists, as in CPU=1,GRES/gpu=2.",
    r"count must equal|At least as many": "Give {key} as many entries as the line has nodes.",
    r"\b(CPUs|Procs|Sockets|[Cc]ores|Threads)": (
        "Make CPUs the product of sockets, cores and threads; `slurmd -C` prints a node's line."
    ),
    r"PreemptType and PreemptMode": (
        "A PreemptType needs PreemptMode=CANCEL, REQUEUE or SUSPEND,GANG, and those need one."
    ),
    r"for select/linear": "Set SelectType=select/cons_tres, or give {key} CR_Memory alone.",
    r"cannot be zero|=0(,| is invalid)": "Give {key} a number above 0.",
    r"configured licenses": "Write each license as NAME:COUNT, with commas between.",
    r"MemSpecLimit=\d+ is invalid": "Keep MemSpecLimit below RealMemory.",
    r"power_save module disabled": "Set both SuspendProgram and ResumeProgram, or remove {key}.",
    r"but not stored|not to be stored": "Set AccountingStorageType, or remove {key}.",
    r"(?i)mutually exclusive|incompatible|combin": "Keep one of the two that Slurm names.",
    r"(?i)require[sd]|must be used with|needs to be": "Add what Slurm names, which {key} needs.",
    r"(?i)invalid \w*port": "Give {key} a port, or a range with the lower port first.",
    r"cluster-wide option": "Give the partition OFF, CANCEL, REQUEUE or SUSPEND, without GANG.",
    r"for OverSubscribe": "Use NO, YES, FORCE or EXCLUSIVE.",
    r"Bad EnforcePartLimits": "Use ALL, ANY or NO.",
    r"(?i)at least|must be|too (high|large|low|small)|greater|exceed|out of range|less than": (
        "Bring {key} within the bounds that Slurm names."
    ),
    r"not a valid number": "Give {key} a whole number, with no unit.",
    r"not a valid option": "Give {key} YES or NO.",
    r"(Bad|Invalid) .*(Time|HalfLife|MaxAge|CalcPeriod)\b": _TIME,
    r"(?i)invalid \w*debug\b": "Give {key} a level, such as error, info, verbose or debug.",
    r"(?i)(invalid|bad).* state": "Use UP, DOWN, DRAIN or INACTIVE for a partition, and UNKNOWN, "
    "DOWN, DRAIN, FUTURE or CLOUD for a node.",
    r"(?i)invalid gres|gres.conf record|GRES record": "List each Name of gres.conf in GresTypes, "
    "and write a node's as Gres=gpu:TYPE:COUNT.",
    r"group": "Name groups that the controller knows.",
    r"crashed": "This release crashes with {key} as it is. Change it, or use another release.",
}


@dataclass(frozen=True)
class Vocabulary:
    """What the Slurm at hand knows: the names in its library, and its plugins' files."""

    words: Sequence[str] = ()
    plugins: Sequence[str] = ()
    # The library has all manner of names. These were tried as corrections, and Slurm refused them.
    refuted: frozenset[str] = frozenset()

    def guesses(self) -> list[str]:
        return [word for word in self.words if word not in self.refuted]


@dataclass(frozen=True)
class Remedy:
    advice: str
    stopgap: Pair | None = None
    # The words in the stopgap that were chosen for their spelling alone.
    guesses: tuple[str, ...] = ()


def remedy(site: Site, pair: Pair, text: str, known: Vocabulary) -> Remedy:
    found = (
        _of_text(pair, text) or _of_key(site, pair, text, known) or _of_plugin(pair, text, known)
    )
    if found:
        return found
    if needed := re.search(rf"(?i){re.escape(pair.key)}=\w+ requires (\w+) too", text):
        fixed = pair.with_value(f"{pair.value},{needed[1]}")
        return Remedy(f"Write {fixed.raw}.", fixed)
    general = (
        each.format(key=pair.key) for words, each in _ADVICE.items() if re.search(words, text)
    )
    advice = next(general, "")
    if pair.name in ("nodes", "switches", "nodename"):
        return Remedy(advice or f"Correct the range in {pair.key}.", _defined(site, pair, text))
    if by_items := _of_items(pair, text, known):
        unknown = re.search(rf"{_GONE}|Bad \w+:|invalid:", text) and "TRES" not in text
        return by_items if unknown or not advice else replace(by_items, advice=advice)
    if advice:
        return Remedy(advice)
    if "Parse error" in text and "valid" not in text and "Bad" not in text:
        return Remedy(f"Correct {pair.key}, or give it a line of its own.")
    return Remedy(f"Give {pair.key} another value, or leave it out to have Slurm's default.")


def _of_text(pair: Pair, text: str) -> Remedy | None:
    if pair.raw == BOM:
        return Remedy("Save the file as UTF-8 without a byte order mark.")
    if not pair.key and re.match(r"\s+include\s", pair.raw, re.IGNORECASE):
        return Remedy("Start Include in the first column.")
    if not pair.key and "glob" not in text:
        return Remedy("Write Key=value, with quotes around a value that has spaces.")
    return None


def _of_key(site: Site, pair: Pair, text: str, known: Vocabulary) -> Remedy | None:
    """Return the remedy where the key itself is what Slurm does not have."""
    unknown = "unrecognized key" in text
    spoken_of = re.search(rf'(?i)\b{re.escape(pair.key)}\b(?! option ")', text)
    left = re.search(f"{_GONE}|renamed|replaced|moved", text) and not named_items(text, pair)
    if not (unknown or (spoken_of and (left or pair.name == "fastschedule"))):
        return None
    for pattern, setting in successors.MOVED.items():
        if re.fullmatch(pattern, f"{pair.name}={pair.value}", re.IGNORECASE):
            key, _, value = setting.format(value=pair.value).partition("=")
            where = "" if pair.file == MAIN else f" in {MAIN}"
            how = f"add {value} to {key}" if site.setting(key.lower()) else f"set {key}={value}"
            return Remedy(f"Remove {pair.key}, and {how}{where}.")
    new = successors.RENAMED.get(pair.name)
    if new and site.setting(new.lower()):
        return Remedy(f"Remove {pair.key}: {new} took its place, and is set.")
    if new:
        plain = new == "AccountingStorageType" and "/" not in pair.value
        value = f"accounting_storage/{pair.value}" if plain else pair.value
        fixed = replace(pair, key=new).with_value(successors.ITEMS.get(value, value))
        return Remedy(f"Write {fixed.raw} in its place.", fixed)
    if not unknown or pair.name in successors.GONE.split():
        return Remedy(f"Remove {pair.key}: this release of Slurm no longer has it.")
    if pair.name == "initscript":
        return Remedy("Put InitScript on the line of its BasePath or NodeName.")
    keys = [word for word in known.guesses() if word[0].isupper() and "_" not in word]
    if (new := _closest(pair.key, keys, 0.85)) and new.lower() != pair.name:
        fixed = replace(pair, key=new).with_value(pair.value)
        return Remedy(f"Did you mean {new}?", fixed, (new,))
    return Remedy(f"This release has no {pair.key} there: move it to its own file, or remove it.")


def _of_plugin(pair: Pair, text: str, known: Vocabulary) -> Remedy | None:
    match = re.search(r"(?:plugin name|plugin|context) for (\w+)/([\w/]+)|only permitted in", text)
    if not match or "spank" in text:
        return None
    kind, name = (match[1], match[2]) if match[1] else pair.value.partition("/")[::2]
    names = [each.removeprefix(f"{kind}_") for each in known.plugins if each.startswith(f"{kind}_")]
    item = next((each for each in pair.items if each.endswith(name)), pair.value)
    new = successors.ITEMS.get(f"{kind}/{name}") or successors.ITEMS.get(name)
    close = _closest(name, names, 0.75)
    if not new and close and close != name:
        new = item.removesuffix(name) + close
    if new:
        return Remedy(f"Write {new} in place of {item}.", _swapped(pair, {item: new}))
    choice = f"This Slurm has {', '.join(names)}" if names else f"This Slurm has no {kind} plugin"
    return Remedy(f"{choice}. Use your own build for any other.", _swapped(pair, {item: ""}))


def _of_items(pair: Pair, text: str, known: Vocabulary) -> Remedy | None:
    """Return the remedy where some items of a list are at fault, and the rest must stay."""
    choices = CHOICES.get(pair.name, [])
    is_list = choices or pair.items[1:] or re.search("(parameters|params?|flags)$", pair.name)
    # Of several messages, the first is the most exact.
    refused = named_items(text.partition("; ")[0], pair) or named_items(text, pair)
    if choices:
        valid = {each.lower() for each in choices}
        suspects = refused or pair.items * (len(pair.items) == 1)
        refused = [item for item in suspects if item.lower() not in valid]
    if not is_list or not refused:
        return None
    if refused[1:] and refused == pair.items:
        # Slurm quotes the whole list.
        words = {word.lower() for word in known.words}
        refused = [item for item in refused if item.partition("=")[0].lower() not in words]
    swaps, guesses, gone = {}, [], re.search(_GONE, text)
    for item in refused:
        name, equals, value = item.partition("=")
        new = successors.ITEMS.get(name.lower())
        if not new and not gone and not value:
            new = _closest(name, choices, 0.8)
            if not new and not choices:
                others = (word for word in known.guesses() if word.lower() != name.lower())
                new = _closest(name, others, 0.85)
                guesses += [new] if new else []
        swaps[item] = new + equals + value if new else ""
    verb = "remove" if gone else "correct or remove"
    steps = [f"write {new} for {old}" if new else f"{verb} {old}" for old, new in swaps.items()]
    if not steps:
        return None
    rest = ", and keep the rest" if len(swaps) < len(pair.items) else ""
    advice = f"In {pair.key}, {', '.join(steps)}{rest}."
    if choices and not gone and not all(swaps.values()):
        advice += f" Its values include {', '.join(choices)}."
    return Remedy(advice, _swapped(pair, swaps), (*guesses,))


def _swapped(pair: Pair, swaps: dict[str, str]) -> Pair | None:
    items = [*filter(None, (swaps.get(item, item) for item in pair.items))]
    return pair.with_value(",".join(items)) if items and items != pair.items else None


def _closest(word: str, words: Iterable[str], cutoff: float) -> str | None:
    spellings = {each.lower(): each for each in words}
    found = get_close_matches(word.lower(), spellings, 1, cutoff)
    return spellings[found[0]] if found else None


def _defined(site: Site, pair: Pair, text: str) -> Pair | None:
    """Return a range without the names that Slurm cannot take."""
    names = list(dict.fromkeys(ranges.expand(pair.value)))
    if pair.name == "nodes":
        layout = Layout(site)
        kept = [name for name in names if name in layout.nodes or name in layout.sets]
    elif pair.name == "switches":
        lines = site.confs.get("topology.conf", ())
        kept = [name for name in names if any(line and line[0].value == name for line in lines)]
    elif "Duplicated" in text:
        nodes = Layout(site).nodes
        kept = [name for name in names if name in nodes and nodes[name].head is pair]
        # A name that is twice in this very range counts as one that must go.
        names = list(ranges.expand(pair.value))
    else:
        return None
    return pair.with_value(ranges.collect(kept)) if 0 < len(kept) < len(names) else None
