"""The patterns of .gitignore and .dockerignore, which look alike and match differently.

pathspec will not do: it misreads classes such as `[[:digit:]]`, and cannot tell a path's own match
from its folder's, which decides whether `!` brings a file back.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_TOKEN = re.compile(r"\\.|\*+|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]])*\]|.", re.DOTALL)
_CLASSES = {
    **{"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "digit": "0-9", "xdigit": "0-9A-Fa-f"},
    **{"lower": "a-z", "upper": "A-Z", "blank": r" \t", "space": r"\s", "cntrl": r"\0-\x1f"},
    **{"graph": "!-~", "print": " -~", "punct": r"!-/:-@\[-`{-~"},
}


@dataclass(frozen=True)
class Pattern:
    """One line of an ignore file. `regex` is for whole paths, so it starts with the folder."""

    regex: re.Pattern[bytes]
    negated: bool
    folders_only: bool = False

    def matches(self, path: Path, is_folder: bool = False) -> bool:
        if self.folders_only and not is_folder:
            return False
        return bool(self.regex.fullmatch(os.fsencode(path)))


def ignored(patterns: Sequence[Pattern], path: Path, is_folder: bool = False) -> bool:
    """Say whether the last pattern that matches a path ignores it."""
    return next((not p.negated for p in reversed(patterns) if p.matches(path, is_folder)), False)


def read_git(file: Path, folder: Path, ignore_case: bool = False) -> Iterator[Pattern]:
    """Read patterns in git's format, for a folder. One that names a folder matches only that."""
    for line in _lines(file):
        glob = re.sub(r"(\\.)| +$", r"\1", line.removeprefix("!"))
        folders_only, glob = glob.endswith("/"), glob.removesuffix("/")
        glob = glob.removeprefix("/") if "/" in glob else f"**/{glob}"
        *above, last = (
            None if re.fullmatch(r"\*\*+", part) else _translate(part, "[^/]*")
            for part in glob.split("/")
        )
        regex = "".join("(?:[^/]+/)*" if part is None else f"{part}/" for part in above)
        regex += ".+" if last is None else last
        yield Pattern(_below(folder, regex, ignore_case), line.startswith("!"), folders_only)


def read_docker(file: Path) -> Iterator[Pattern]:
    """Read a .dockerignore. Its patterns start at its folder, and match all below a match too."""
    for line in map(str.strip, _lines(file)):
        glob = posixpath.normpath(line.removeprefix("!").strip()).lstrip("/")
        regex = "(?:.*/)?".join(_translate(part, ".*") for part in glob.split("**/"))
        yield Pattern(_below(file.parent, f"{regex}(?:/.*)?"), line.startswith("!"))


def _below(folder: Path, regex: str, ignore_case: bool = False) -> re.Pattern[bytes]:
    whole = os.fsencode(re.escape(os.path.join(folder, "")) + regex)
    return re.compile(whole, re.DOTALL | (re.IGNORECASE if ignore_case else 0))


def _lines(file: Path) -> list[str]:
    if not os.path.isfile(file):
        return []
    lines = re.split(r"\r?\n|\r$", os.fsdecode(file.read_bytes().removeprefix(b"\xef\xbb\xbf")))
    return [line for line in lines if line.strip() and not line.startswith("#")]


def _translate(glob: str, double_star: str) -> str:
    """Return the regular expression for a glob."""
    regex = ""
    for token in _TOKEN.findall(glob):
        if token.startswith("**"):
            regex += double_star
        elif token.startswith("[") and token != "[":
            regex += _character_set(token[1:-1])
        else:
            regex += {"*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token[-1]))
    return regex


def _character_set(text: str) -> str:
    negated = text.startswith(("!", "^"))
    members = ""
    for name, low, high in re.findall(r"\[:([a-z]+):\]|\\?(.)(?:-\\?(.))?", text[negated:]):
        if name:
            members += _CLASSES.get(name, "")
        else:
            members += f"{re.escape(low)}-{re.escape(max(low, high))}"
    return f"(?!/)[{'^' if negated else ''}{members}]" if members else "(?!)"
