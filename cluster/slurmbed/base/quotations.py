"""Find where a message quotes a private file, as a shell's error or a script's output may."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix

from slurmbed.base import private
from slurmbed.base.text import decode

_WORD = re.compile(r"""[^\s"'`=,;:()\[\]{}<>|\\]*[^\s"'`=,;:()\[\]{}<>|\\.]""")
# Unlike a word of English, a name in a program, an option or a path.
_UNUSUAL = re.compile(r"(?![-$%]|/[^/])(?=.*[A-Za-z]).*(?:\d|\w[-!@#%^&*+~]).*")
_PROSE_OR_CODE = re.compile(r"(?i).*(\.(lua|py|pl|sh|md|rst)|readme|license)")
_SHELL = re.compile(r"#!.*sh\b")
_ECHOED = re.compile(r"""\b(?:echo|logger|printf)\b[^"'\n]*["']([^"'$%\\\n]+)""")
# What `set -x` prints.
_TRACED = re.compile(r"(?m)(?:^|(?<=\s))\++ (([^\s=]+).*)")
_BEFORE_A_VALUE = ("=", "'", '"', "`")
_SHORTEST, _SHORTEST_CODE, _SHORTEST_START = 6, 12, 24
_MOST_READ = 1 << 20


class Quotations:
    """Replaces a line of a private file, or a word that may be a password, with the file's name.

    What the `public` texts have as well is left as it is. Of several files, the first is named.
    """

    def __init__(self, files: Sequence[tuple[str, bytes]], public: Iterable[str]) -> None:
        # Each maps to the words that stand in for its file. Lines are found by their start.
        self._lines: dict[str, dict[str, str]] = defaultdict(dict)
        self._words: dict[str, str] = {}
        # Ordinary words, which count only in quotes or after `=`.
        self._values: dict[str, str] = {}
        self._commands: dict[str, str] = {}
        for name, content in reversed(files):
            if b"\0" not in content:
                self._learn(name, decode(content[:_MOST_READ]), private.stand_in(name, content))
        for text in public if self._lines or self._words or self._values else ():
            for line in map(str.strip, text.splitlines()):
                self._lines.get(line[:_SHORTEST], {}).pop(line, None)
            for word in _WORD.findall(text):
                self._words.pop(word, None)
                self._values.pop(word, None)

    def _learn(self, name: str, text: str, stand_in: str) -> None:
        is_code = text.startswith("#!") or bool(_PROSE_OR_CODE.fullmatch(name))
        lines = [line.strip() for line in text.splitlines()]
        phrases = lines
        if _SHELL.match(text) or name.endswith(".sh"):
            phrases = lines + [phrase.strip() for phrase in _ECHOED.findall(text)]
            self._commands |= dict.fromkeys(_WORD.findall(text), stand_in)
        for phrase in phrases:
            if len(phrase) >= (_SHORTEST_CODE if is_code else _SHORTEST) and _has_word(phrase):
                self._lines[phrase[:_SHORTEST]][phrase] = stand_in
        for line in lines:
            if not line.startswith(("#", "-- ")):
                for word, anywhere in _telling_words(line, is_code):
                    (self._words if anywhere else self._values)[word] = stand_in

    def withhold(self, text: str) -> str:
        if self._commands:
            text = _TRACED.sub(self._traced, text)
        if self._lines:
            text = "".join(self._without_lines(text))
        return _WORD.sub(self._word, text) if self._words or self._values else text

    def _traced(self, match: re.Match[str]) -> str:
        stand_in = self._commands.get(match[2])
        return match[0].replace(match[1], stand_in) if stand_in else match[0]

    def _without_lines(self, text: str) -> Iterator[str]:
        """A message may have cut a line short, so a long start of one counts too."""
        done = 0
        for at in (match.start() for match in re.finditer(r"(?<!\w)\S", text)):
            if at < done:
                continue
            longest, stand_in = 0, ""
            for line, its_file in self._lines.get(text[at : at + _SHORTEST], {}).items():
                if text.startswith(line[:_SHORTEST_START], at):
                    length = len(commonprefix([line, text[at : at + len(line)]]))  # noqa: RUF071
                    longest, stand_in = max((longest, stand_in), (length, its_file))
            if longest:
                yield text[done:at] + stand_in
                done = at + longest
        yield text[done:]

    def _word(self, match: re.Match[str]) -> str:
        value = self._values.get(match[0]) if _is_value(match) else None
        return self._words.get(match[0]) or value or match[0]


def _telling_words(line: str, is_code: bool) -> Iterator[tuple[str, bool]]:
    """Yield the words that may be a secret, and whether they are one wherever they stand."""
    words = [*_WORD.finditer(line)]
    # As in a file with a user and a password.
    bare = not is_code and len(words) <= 3 and not re.search("[=:]", line)
    for word in (word for word in words if len(word[0]) >= _SHORTEST):
        if bare or _UNUSUAL.fullmatch(word[0]):
            yield word[0], True
        elif _is_value(word) or (not is_code and word is not words[0]):
            yield word[0], False


def _is_value(word: re.Match[str]) -> bool:
    return word.string.endswith(_BEFORE_A_VALUE, 0, word.start())


def _has_word(text: str) -> bool:
    return any(map(str.isalnum, text))
