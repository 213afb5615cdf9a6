"""Find the setting that one of Slurm's messages is about. Most name no file or line."""

import re
from collections.abc import Iterator, Sequence

from slurmbed.model.site.ranges import expand
from slurmbed.model.site.reader import Site
from slurmbed.model.site.syntax import Line, Pair
from slurmbed.report.finding import Finding
from slurmbed.sites.controller.startup import Message
from slurmbed.slurm_text.messages import Phrase

# Scores of a suspect: worth a test, and plainly named.
WEAK, STRONG = 2, 4
# Keys that define a thing, so that no search leaves them out.
STRUCTURE = ("clustername", "slurmctldhost", "controlmachine", "nodename", "partitionname")

Accused = dict[Pair, list[Message]]

# The keys that a message is about, where it does not spell them.
_HINTS = {
    Phrase.UNKNOWN_NODE: "nodes suspendexcnodes",
    Phrase.UNKNOWN_NODE_AT_SWITCH: "nodes",
    Phrase.BAD_NODE_NAME: "nodename",
    Phrase.DUPLICATE_PARTITION: "partitionname",
    Phrase.BAD_TOPOLOGY: "topologyplugin",
    Phrase.UNKNOWN_SWITCH: "switches",
    Phrase.EMPTY_SWITCH: "switchname",
    Phrase.OF_JWT: "authaltparameters",
    Phrase.OF_SLURM_AUTH: "authtype",
    Phrase.NO_POWER_PROGRAM: "suspendtime",
    Phrase.NOT_STORED: "jobacctgathertype",
    Phrase.OF_JOB_SUBMIT: "jobsubmitplugins",
    Phrase.OF_CLI_FILTER: "clifilterplugins",
    Phrase.OF_BURST_BUFFER: "burstbuffertype",
    Phrase.OF_TRACKED_TRES: "accountingstoragetres",
    Phrase.UNKNOWN_ACCOUNT: "allowaccounts denyaccounts",
    Phrase.UNKNOWN_GROUP: "allowgroups",
    Phrase.BAD_GRES: "name",
}
_PLAIN_WORDS = {
    *("name", "type", "file", "files", "count", "nodes", "state", "default", "port", "flags"),
    *("reason", "priority", "gres", "qos", "cpus", "cores", "link", "required", "optional"),
    *("none", "yes", "no", "all", "up", "on", "off", "slurm", "root", "error", "info", "debug"),
}
# A script's name for each, by the function that it calls in turn.
_LOG_FUNCTIONS = {
    "user_msg": "log_user",
    "error": "log_error",
    "log (0": "log_info",
    "log (1": "log_verbose",
}
_RANGES = ("nodename", "nodes", "downnodes", "switches", "suspendexcnodes")


def suspects(text: str, site: Site, confs: Sequence[str], least: int = WEAK) -> list[Pair]:
    """Return the pairs that fit a message best, if any scores `least`."""
    if match := Phrase.PARSE_ERROR.search(text):
        return _at_line(site, match)
    lines = [line for conf in confs for line in site.confs.get(conf, ()) if line]
    if match := Phrase.UNKNOWN_KEY.search(text):
        return [line[0] for line in lines if line[0].key == match[1]]
    words = _words(text)
    for phrase, keys in _HINTS.items():
        if phrase.search(text):
            words |= {f"={key}" for key in keys.split()}
    scores = dict(score for line in lines for score in _scores(line, text.lower(), words, least))
    best = max([least, *scores.values()])
    found = [pair for pair, score in scores.items() if score == best]
    if all(pair.name in words for pair in found):
        # Of two keys, a message is about the one that it names first. Callers take the last.
        found.sort(key=lambda pair: -text.lower().find(pair.name))
    return found


def last_alike(pairs: list[Pair]) -> list[Pair]:
    """Return the last pair, and any that say the same."""
    if pairs and pairs[-1].name in STRUCTURE:
        return pairs[-1:]
    return [pair for pair in pairs if (pair.name, pair.value) == (pairs[-1].name, pairs[-1].value)]


def parse_errors(errors: list[Message], site: Site, confs: Sequence[str]) -> Accused:
    """Return the pairs that Slurm could not parse. What it says after that follows from them."""
    accused: Accused = {}
    for before, error in zip([None, *errors], errors, strict=False):
        if Phrase.PARSE_ERROR.search(error.text) or Phrase.UNKNOWN_KEY.search(error.text):
            for pair in suspects(error.text, site, confs):
                # The reason comes just before the line's number, and once for equal lines.
                reasons = [said for said in errors if _is_reason(said.text, pair, said is before)]
                accused[pair] = reasons[:1] or accused.get(pair, [error])
    return accused


def _is_reason(text: str, pair: Pair, adjacent: bool) -> bool:
    if Phrase.PARSE_ERROR.search(text):
        return False
    if match := Phrase.UNKNOWN_KEY.search(text):
        return match[1] == pair.key
    if not pair.key:
        return adjacent and bool(Phrase.INCLUDE_GLOB.search(text))
    return pair.name in text.lower() and (adjacent or pair.value in text)


def in_script(site: Site, text: str) -> Finding | None:
    """Return a Lua error as a finding in the script that it names."""
    placed = Phrase.LUA_ERROR.search(text)
    if not (match := placed or Phrase.SCRIPT_FAILED.search(text)):
        return None
    name = next(iter(site.folder.locate(match[1])), match[1])
    if not placed:
        return Finding("error", name, None, lua_error(match[2]), "Correct the script.")
    line = next(line for line in text.splitlines() if match[0] in line)
    return Finding("error", name, int(match[2]), line, "Correct the script.")


def lua_error(said: str) -> str:
    """Return the message for an error of Lua's, without the place that Lua put before it."""
    if match := Phrase.IN_LOG_FUNCTION.search(said):
        called = _LOG_FUNCTIONS.get(match[1], "log_debug")
        return f"Lua error in a call of slurm.{called}: {said[match.end() :]}"
    return "Lua error: " + re.sub(r"^\S+\.lua:\d+: ", "", said)


def named_items(text: str, pair: Pair) -> list[str]:
    """Return those items of a list that a message names."""
    words = _words(text)
    return [item for item in pair.items if _stem(item) in words]


def _at_line(site: Site, match: re.Match[str]) -> list[Pair]:
    lines, index = site.confs.get(match[1].rpartition("/")[2], ()), int(match[2]) - 1
    line = lines[index] if index < len(lines) else ()
    rest = (match[3] or "").removesuffix('"').split()
    # Slurm quotes what is left of the line from the word that it could not take.
    for start in range(len(line)):
        if " ".join(pair.raw for pair in line[start:]).split() == rest:
            return [line[start]]
    return list(line[-1:])


def _scores(line: Line, text: str, words: set[str], least: int) -> Iterator[tuple[Pair, int]]:
    in_record = 2 if len(line) > 1 and _value_score(line[0], text, words) else 0
    for index, pair in enumerate(line):
        key, value = 0, _value_score(pair, text, words)
        if f"={pair.name}" in words:
            key = 3 if value or in_record or not index else 1
        elif pair.name and (pair.name in words or pair.name.removesuffix("s") in words):
            key = 1 if pair.name in _PLAIN_WORDS else 2
        if key and value == 1:
            value = 2
        # A node's name is in most messages about it, and may be its address too.
        if key or value >= least:
            yield pair, key + value + (in_record if index else 0)


def _value_score(pair: Pair, text: str, words: set[str]) -> int:
    value = pair.value.lower()
    if pair.name in ("required", "optional"):
        return STRONG if value.partition(" ")[0] in words else 0
    if value.startswith("/") and value in words:
        return STRONG
    hits = words.intersection([value, *map(_stem, pair.items)])
    if pair.name in _RANGES and not hits:
        hits = {value} if "[" in value and value in text else words.intersection(expand(value))
    return max((1 if _is_vague(hit) else 2 for hit in hits), default=0)


def _is_vague(word: str) -> bool:
    return word in _PLAIN_WORDS or word.isdigit() or (word.isalpha() and len(word) < 3)


def _stem(item: str) -> str:
    return re.split("[=:]", item.lower())[0]


def _words(text: str) -> set[str]:
    found = {word.strip(".:") for word in re.findall(r"[^\s,;\"'`()=]+", text.lower())}
    return found | {part for word in found for part in re.split("[:/]", word) if word[:1] != "/"}
