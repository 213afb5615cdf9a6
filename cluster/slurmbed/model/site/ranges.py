"""Host ranges, such as `r2i[4-7]n[0-8]`."""

import re
from collections.abc import Iterable
from functools import lru_cache

import hostlist

from slurmbed.base.text import cut
from slurmbed.model.spec.nodes import count_hosts

# Slurm's own limit.
MAX_NODES = 65536

_ONE_NAME = re.compile(r"[^\s,\[\]]+")


def expand(text: str) -> tuple[str, ...]:
    """Return the names in order, with any repeats. A malformed or oversized range has none."""
    return (text,) if _ONE_NAME.fullmatch(text) else _expand(text)


@lru_cache(maxsize=256)
def _expand(text: str) -> tuple[str, ...]:
    text = re.sub(r"[\s,]+", ",", text).strip(",")
    if not text or count_hosts(text) > MAX_NODES:
        return ()
    try:
        return tuple(hostlist.expand_hostlist(text, allow_duplicates=True))
    except (hostlist.BadHostlist, RecursionError, ValueError):
        return ()


def collect(names: Iterable[str]) -> str:
    return str(hostlist.collect_hostlist(list(names)))


def brief(names: Iterable[str]) -> str:
    """Return a range that is short enough for a message."""
    return cut(collect(names), 80)
