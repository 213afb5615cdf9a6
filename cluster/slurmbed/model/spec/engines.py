"""The engines that one cluster spans. They say where it runs, and so are no part of its spec."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from slurmbed.base.errors import SpecError
from slurmbed.model.spec.base import words

# Each takes two of the addresses that Swarm gives out.
MAX_ENGINES = 16


@dataclass(frozen=True)
class Engines:
    """`shared_on` is a folder that all their machines have mounted, for the homes to lie in."""

    urls: tuple[str, ...]
    shared_on: str | None = None


def addresses(value: Any) -> tuple[str, ...]:
    """Return the addresses in a list, or in a text with commas."""
    listed = list(words(value)) if isinstance(value, Iterable) else []
    if not listed:
        raise SpecError(f"engines takes a list of Docker addresses, not {value!r}")
    urls = tuple(url.strip().rstrip("/") if isinstance(url, str) else url for url in listed)
    for url in urls:
        if not isinstance(url, str) or not re.fullmatch(r"(unix|tcp|ssh|https?)://[^\s,]+", url):
            raise SpecError(f"engines has {url!r}, which is no address such as ssh://USER@HOST")
    if twice := [url for url, times in Counter(urls).items() if times > 1]:
        raise SpecError(f"engines has {twice[0]} twice")
    if len(urls) > MAX_ENGINES:
        raise SpecError(f"a cluster spans at most {MAX_ENGINES} engines, not {len(urls)}")
    return urls


def choose(engine: str | None, engines: Any, shared_on: Any) -> tuple[str | None, Engines | None]:
    """Return the first engine, and all of them if there are several."""
    if engine is not None and engines is not None:
        raise SpecError("give engine or engines, not both")
    urls = () if engines is None else addresses(engines)
    if shared_on is not None:
        if len(urls) < 2:
            raise SpecError(
                "shared_on is for a cluster over several engines; name those in engines"
            )
        path = os.fspath(shared_on) if isinstance(shared_on, os.PathLike) else shared_on
        if not isinstance(path, str) or not re.fullmatch(r"/[^\0]*", path):
            raise SpecError(f"shared_on takes an absolute path on the engines, not {shared_on!r}")
        shared_on = os.path.normpath(path)
    return urls[0] if urls else engine, Engines(urls, shared_on) if len(urls) > 1 else None
