"""Tell how two releases print the same thing from what differs between them."""

import re
from collections.abc import Collection

from slurmbed.slurm_text.records import Fields

# Each way in which a release prints that nothing is set, or that nothing limits.
_NEUTRAL = re.compile(
    r"(?i)|(\w+/)?(none|default)|topology/flat|\(null.*\)|n/a|unknown|unlimited|infinite"
)
_SHARING = ("oversubscribe", "exclusive", "exclusiveuser", "exclusivetopo")


def is_cosmetic(key: str, old: Fields, new: Fields, written: Collection[str]) -> bool:
    """Say whether a field of two releases' records differs only in how they print it.

    `written` has the keys, in lower case, that either side's slurm.conf has.
    """
    before, after = ({name.lower(): v for name, v in fields.items()} for fields in (old, new))
    key = key.lower()
    if key in _SHARING:
        return _sharing(before) == _sharing(after)
    if (key in before) != (key in after) and key not in written:
        return True
    return _meaning(before.get(key, "")) == _meaning(after.get(key, ""))


def _meaning(value: str) -> set[str]:
    """Return a value's items without their case, a plugin's type, and the space before a unit."""
    if _NEUTRAL.fullmatch(value):
        return set()
    if "/" in value and not re.fullmatch(r"(\w+/\w+,?)+", value):
        return {value}
    return {re.sub(r"^\w+/|(?<=\d) (?=[a-z]+$)", "", item) for item in value.lower().split(",")}


def _sharing(partition: Fields) -> tuple[str, str]:
    """Return OverSubscribe and Exclusive as the releases show them that have the latter."""
    shared = partition.get("oversubscribe", "")
    if "exclusive" in partition:
        return shared, partition["exclusive"]
    whole = {
        "TOPO": partition.get("exclusivetopo") == "YES",
        "NODE": shared == "EXCLUSIVE",
        "USER": partition.get("exclusiveuser") == "YES",
    }
    return "NO" if whole["NODE"] else shared, next(filter(whole.get, whole), "NO")
