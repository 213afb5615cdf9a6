"""What to do about a setting that Slurm refused: the advice, and a stopgap to carry on with.

The stopgap is the corrected setting where that is known, so that nothing follows from its absence.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from slurmbed.base.errors import nearest
from slurmbed.model.site import ranges
from slurmbed.model.site.reader import MAIN, Site
from slurmbed.model.site.syntax import BOM, Pair
from slurmbed.sites.controller.startup import Message, joined
from slurmbed.sites.rehearse.diagnosis import vocabulary
from slurmbed.sites.rehearse.diagnosis.blame import named_items
from slurmbed.slurm_text.messages import Phrase

# The first that matches is given.
ADVICE = {
    Phrase.REPEATED: "Keep one {key} line.",
    Phrase.INCLUDE_GLOB: "Name each file in an Include of its own.",
    Phrase.UNKNOWN_NODE: "Define these nodes, or take them out.",
    Phrase.GPU_WITHOUT_FILE: "Give these GPUs a File= in gres.conf.",
    Phrase.NODE_WITHOUT_SWITCH: "Put these nodes in topology.conf.",
    Phrase.UNKNOWN_SWITCH: "Define that switch, or take it out of {key}.",
    Phrase.BAD_TOPOLOGY: "Describe the network in topology.conf.",
    Phrase.DUPLICATE: "Define each name once.",
    Phrase.UNKNOWN_QOS: "Correct the name, or first create the QOS with `sacctmgr add qos`.",
    Phrase.UNKNOWN_ACCOUNT: "Correct the name, or create the account with `sacctmgr add account`.",
    Phrase.OF_SPANK: "Copy the plugin into the folder, or vouch for it with --assume.",
    Phrase.KEY_INSECURE: "chmod 600 the key, and give it to SlurmUser.",
    Phrase.KEY_MISSING: "Put the key in the folder, or vouch for it with --assume.",
    Phrase.NEEDS_DATABASE: "{key} needs a database: set "
    "AccountingStorageType=accounting_storage/slurmdbd.",
    Phrase.UNKNOWN_TRES: "Name only resources that AccountingStorageTRES lists, as in "
    "CPU=1,GRES/gpu=2.",
    Phrase.UNEQUAL_COUNTS: "Give {key} as many entries as the line has nodes.",
    Phrase.BAD_CPUS: "Make CPUs the product of sockets, cores and threads; `slurmd -C` prints a "
    "node's line.",
    Phrase.PREEMPT_MISMATCH: "A PreemptType needs PreemptMode=CANCEL, REQUEUE or SUSPEND,GANG, "
    "and those need one.",
    Phrase.NOT_FOR_LINEAR: "Set SelectType=select/cons_tres, or give {key} CR_Memory alone.",
    Phrase.ZERO: "Give {key} a number above 0.",
    Phrase.BAD_LICENSES: "Write each license as NAME:COUNT, with commas between.",
    Phrase.BAD_MEMORY_RESERVE: "Keep MemSpecLimit below RealMemory.",
    Phrase.NO_POWER_PROGRAM: "Set both SuspendProgram and ResumeProgram, which {key} needs.",
    Phrase.NOT_STORED: "Set AccountingStorageType, so that what {key} gathers is stored.",
    Phrase.ALLOW_AND_DENY: "Slurm reads the Allow list alone: let it name only those who may use "
    "the partition.",
    Phrase.EXCLUSIVE: "Keep one of the two that Slurm names.",
    Phrase.NEEDS_OTHER: "Add what Slurm names, which {key} needs.",
    Phrase.BAD_PORT: "Give {key} a port, or a range with the lower port first.",
    Phrase.GANG_IN_PARTITION: "Give the partition OFF, CANCEL, REQUEUE or SUSPEND, without GANG.",
    Phrase.BAD_OVERSUBSCRIBE: "Use NO, YES, FORCE or EXCLUSIVE.",
    Phrase.BAD_ENFORCE_LIMITS: "Use ALL, ANY or NO.",
    Phrase.OUT_OF_BOUNDS: "Bring {key} within the bounds that Slurm names.",
    Phrase.NOT_A_NUMBER: "Give {key} a whole number, with no unit.",
    Phrase.NOT_A_BOOLEAN: "Give {key} YES or NO.",
    Phrase.BAD_TIME: "Give {key} a time, such as 30 (minutes), 12:00:00 or 7-0.",
    Phrase.BAD_LEVEL: "Give {key} a level, such as error, info, verbose or debug.",
    Phrase.BAD_STATE: "Use UP, DOWN, DRAIN or INACTIVE for a partition, and UNKNOWN, DOWN, DRAIN, "
    "FUTURE or CLOUD for a node.",
    Phrase.BAD_GRES: "List each Name of gres.conf in GresTypes, and write a node's as "
    "Gres=gpu:TYPE:COUNT.",
    Phrase.UNKNOWN_GROUP: "Name groups that the controller knows.",
}
_CRASH = "This release crashes with {key} as it is. Correct it if it is wrong, or use another."


@dataclass(frozen=True)
class KnownNames:
    """The words in the library of the Slurm at hand, which are of all kinds, and its plugins."""

    words: Sequence[str] = ()
    plugins: Sequence[str] = ()


@dataclass(frozen=True)
class Remedy:
    advice: str
    stopgap: Pair | None = None
    # The words in the stopgap that were chosen for their spelling alone.
    guesses: tuple[str, ...] = ()


def remedy(site: Site, pair: Pair, messages: Sequence[Message], known: KnownNames) -> Remedy:
    """Return what to do about a pair of which Slurm said these things."""
    if any(message.crash for message in messages):
        return Remedy(_CRASH.format(key=pair.key))
    text = joined(messages)
    found = _of_text(pair, text) or _of_key(site, pair, text, known)
    if found := found or _of_plugin(pair, text, known):
        return found
    if (needed := Phrase.NEEDS_ITEM.search(text)) and needed[1].lower() == pair.name:
        fixed = pair.with_value(f"{pair.value},{needed[2]}")
        return Remedy(f"Write {fixed.raw}.", fixed)
    advice = next((ADVICE[said] for said in ADVICE if said.search(text)), "").format(key=pair.key)
    if pair.name in ("nodes", "switches", "nodename"):
        return Remedy(advice or f"Correct the range in {pair.key}.", _defined(site, pair, text))
    if by_items := _of_items(pair, text, known):
        unknown = Phrase.GONE.search(text) or Phrase.BAD_ITEM.search(text)
        return by_items if unknown or not advice else replace(by_items, advice=advice)
    if not advice and messages and Phrase.PARSE_ERROR.search(messages[0].text):
        advice = f"Correct {pair.key}, or give it a line of its own."
    if not advice and _is_policy(pair):
        advice = f"Correct what Slurm names, and keep {pair.key}: the site's policy depends on it."
    return Remedy(advice or f"Correct the value of {pair.key}.")


def _is_policy(pair: Pair) -> bool:
    return bool(re.fullmatch(vocabulary.POLICY, pair.name))


def _of_text(pair: Pair, text: str) -> Remedy | None:
    if pair.raw == BOM:
        return Remedy("Save the file as UTF-8 without a byte order mark.")
    if not pair.key and re.match(r"\s+include\s", pair.raw, re.IGNORECASE):
        return Remedy("Start Include in the first column.")
    if not pair.key and not Phrase.INCLUDE_GLOB.search(text):
        return Remedy("Write Key=value, with quotes around a value that has spaces.")
    return None


def _of_key(site: Site, pair: Pair, text: str, known: KnownNames) -> Remedy | None:
    """Return the remedy where the key itself is what Slurm does not have."""
    unknown = Phrase.UNKNOWN_KEY.search(text)
    spoken_of = re.search(rf"(?i)\b{re.escape(pair.key)}\b", Phrase.OF_ITEM.remove(text))
    left = (Phrase.GONE.search(text) or Phrase.RENAMED.search(text)) and not named_items(text, pair)
    if not (unknown or (spoken_of and (left or pair.name == "fastschedule"))):
        return None
    for pattern, setting in vocabulary.MOVED.items():
        if re.fullmatch(pattern, f"{pair.name}={pair.value}", re.IGNORECASE):
            key, _, value = setting.format(value=pair.value).partition("=")
            where = "" if pair.file == MAIN else f" in {MAIN}"
            how = f"add {value} to {key}" if site.setting(key.lower()) else f"set {key}={value}"
            return Remedy(f"Remove {pair.key}, and {how}{where}.")
    new = vocabulary.RENAMED.get(pair.name)
    if new and site.setting(new.lower()):
        return Remedy(f"Remove {pair.key}: {new} took its place, and is set.")
    if new:
        plain = new == "AccountingStorageType" and "/" not in pair.value
        value = f"accounting_storage/{pair.value}" if plain else pair.value
        fixed = replace(pair, key=new).with_value(vocabulary.ITEMS.get(value, value))
        return Remedy(f"Write {fixed.raw} in its place.", fixed)
    if not unknown or pair.name in vocabulary.GONE.split():
        return Remedy(f"Remove {pair.key}: this release of Slurm no longer has it.")
    if pair.name == "initscript":
        return Remedy("Put InitScript on the line of its BasePath or NodeName.")
    keys = [word for word in known.words if word[0].isupper() and "_" not in word]
    if (new := nearest(pair.key, keys, 0.85)) and new.lower() != pair.name:
        fixed = replace(pair, key=new).with_value(pair.value)
        return Remedy(f"Did you mean {new}?", fixed, (new,))
    return Remedy(f"This release has no {pair.key} there: correct its name, or its place.")


def _of_plugin(pair: Pair, text: str, known: KnownNames) -> Remedy | None:
    match = Phrase.BAD_PLUGIN.search(text)
    if not match or Phrase.OF_SPANK.search(text):
        return None
    kind, name = (match[1], match[2]) if match[1] else pair.value.partition("/")[::2]
    names = [file.removeprefix(f"{kind}_") for file in known.plugins if file.startswith(f"{kind}_")]
    item = next((item for item in pair.items if item.endswith(name)), pair.value)
    new = vocabulary.ITEMS.get(f"{kind}/{name}") or vocabulary.ITEMS.get(name)
    close = nearest(name, names, 0.75)
    if not new and close and close != name:
        new = item.removesuffix(name) + close
    if new:
        return Remedy(f"Write {new} in place of {item}.", _swapped(pair, {item: new}))
    choice = f"This Slurm has {', '.join(names)}" if names else f"This Slurm has no {kind} plugin"
    return Remedy(f"{choice}. Use your own build for any other.", _swapped(pair, {item: ""}))


def _of_items(pair: Pair, text: str, known: KnownNames) -> Remedy | None:
    """Return the remedy where some items of a list are at fault, and the rest must stay."""
    choices = vocabulary.CHOICES.get(pair.name, "").split()
    is_list = choices or pair.items[1:] or re.search("(parameters|params?|flags)$", pair.name)
    # Of several messages, the first is the most exact.
    refused = named_items(text.partition("; ")[0], pair) or named_items(text, pair)
    if choices:
        valid = {choice.lower() for choice in choices}
        suspects = refused or (pair.items if len(pair.items) == 1 else [])
        refused = [item for item in suspects if item.lower() not in valid]
    if not is_list or not refused:
        return None
    if refused[1:] and refused == pair.items:
        # Slurm quotes the whole list.
        words = {word.lower() for word in known.words}
        refused = [item for item in refused if item.partition("=")[0].lower() not in words]
    # The names in such a list are the site's own: Slurm neither knows nor drops one.
    is_names = re.fullmatch(r"(allow|deny)\w+|qos", pair.name)
    swaps, guesses, gone = {}, [], Phrase.GONE.search(text) and not is_names
    for item in refused:
        name, equals, value = item.partition("=")
        new = vocabulary.ITEMS.get(name.lower())
        if not new and not gone and not value:
            new = nearest(name, choices, 0.8)
            if not new and not choices and not is_names:
                others = (word for word in known.words if word.lower() != name.lower())
                new = nearest(name, others, 0.85)
                guesses += [new] if new else []
        swaps[item] = new + equals + value if new else ""
    verb = "remove" if gone else "correct" if _is_policy(pair) else "correct or remove"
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


def _defined(site: Site, pair: Pair, text: str) -> Pair | None:
    """Return a range without the names that Slurm cannot take."""
    names = list(dict.fromkeys(ranges.expand(pair.value)))
    if pair.name == "nodes":
        kept = [name for name in names if name in site.layout.nodes or name in site.layout.sets]
    elif pair.name == "switches":
        switches = {pair.value for pair in site.heads("topology.conf")}
        kept = [name for name in names if name in switches]
    elif Phrase.DUPLICATE.search(text):
        nodes = site.layout.nodes
        kept = [name for name in names if name in nodes and nodes[name].head is pair]
        # A name that is twice in this very range counts as one that must go.
        names = list(ranges.expand(pair.value))
    else:
        return None
    return pair.with_value(ranges.collect(kept)) if 0 < len(kept) < len(names) else None
