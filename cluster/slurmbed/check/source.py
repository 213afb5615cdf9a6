"""A script as tokens: enough to look at the branches that no call reaches."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<skip>    \s+ | \A\#[^\n]* | --\[(?P<level>=*)\[.*?\](?P=level)\] | --[^\n]* )
    | (?P<string>  \[(?P<depth>=*)\[.*?\](?P=depth)\] | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' )
    | (?P<name>    [A-Za-z_]\w* )
    | (?P<other>   \d[\w.]* | \.\.\.? | [=~<>]= | :: | . )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_KEYWORD = re.compile(
    "and|break|do|else|elseif|end|false|for|function|goto|if|in|local|nil|not|or|repeat|return"
    "|then|true|until|while"
)
_COMPARISONS = ("==", "~=", "<", ">", "<=", ">=")
_NESTING = {"function": 1, "if": 1, "do": 1, "repeat": 1, "end": -1, "until": -1}


class Token(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass(frozen=True)
class Mention:
    """A variable with its fields, such as `slurm.log_info`, and the tokens around it."""

    name: str
    line: int
    end: int
    before: tuple[str, str]
    after: tuple[str, str]

    @property
    def root(self) -> str:
        return self.name.partition(".")[0]

    @property
    def assigned(self) -> bool:
        return self.before[1] in ("function", "local") or self.after[0] == "="

    @property
    def called(self) -> bool:
        return not self.assigned and self.after[0].startswith(("(", "{", '"', "'", "[[", "[="))

    @property
    def tested(self) -> bool:
        """Whether the code only asks if it exists, as in `unpack or table.unpack`."""
        before, after = self.before[1], self.after[0]
        if self.called or before in _COMPARISONS:
            return False
        if after in _COMPARISONS:
            return self.after[1] == "nil"
        return (
            after in ("and", "then")
            or (after == "or" and before != "and")
            or before == "not"
            or self.before in (("type", "("), ("pcall", "("), ("if", "("))
        )


class Source:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        # Lua takes any of these for one line break.
        self.text = re.sub(r"\r\n|\n\r|\r", "\n", raw.decode("utf-8-sig", errors="replace"))

    @cached_property
    def tokens(self) -> list[Token]:
        tokens, line = [], 1
        for match in _TOKEN.finditer(self.text):
            kind, text = str(match.lastgroup), match[0]
            if kind != "skip":
                tokens.append(Token("other" if _KEYWORD.fullmatch(text) else kind, text, line))
            line += text.count("\n")
        return tokens

    @cached_property
    def mentions(self) -> list[Mention]:
        texts = ["", "", *(token.text for token in self.tokens), "", ""]
        found = []
        for index, token in enumerate(self.tokens):
            before = texts[index], texts[index + 1]
            if token.kind == "name" and before[1] not in (".", ":", "::", "goto"):
                end = index + 1
                while texts[end + 2] == "." and end + 2 <= len(self.tokens):
                    end += 2
                name = "".join(texts[index + 2 : end + 2])
                after = texts[end + 2], texts[end + 3]
                found.append(Mention(name, token.line, end, before, after))
        return found

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(mention.name for mention in self.mentions)

    def words(self, line: int | None) -> list[str]:
        return [token.text for token in self.tokens if token.line == line]

    def first(self, name: str) -> Mention | None:
        return next((each for each in self.mentions if each.name == name), None)

    def arguments(self, call: Mention) -> Iterator[list[Token]]:
        """The tokens of each argument of a call with parentheses."""
        depth = 0
        argument: list[Token] = []
        for index in range(call.end + 1, len(self.tokens)):
            token = self.tokens[index]
            if depth == 0 and token.text in (",", ")"):
                yield argument
                if token.text == ")":
                    return
                argument = []
            else:
                depth += (token.text in ("(", "{", "[")) - (token.text in (")", "}", "]"))
                argument.append(token)

    def function(self, name: str) -> tuple[list[str], range]:
        """The parameters of a global function, and the places of its tokens."""
        texts = [token.text for token in self.tokens]
        for each in self.mentions:
            if each.name == name and (
                each.before[1] == "function" or each.after == ("=", "function")
            ):
                start = each.end + 2 * (each.after[0] == "=")
                head = takewhile(lambda text: text != ")", texts[start + 1 :])
                depths = accumulate((_NESTING.get(text, 0) for text in texts[start:]), initial=1)
                length = sum(1 for _ in takewhile(bool, depths))
                return [text for text in head if text != ","], range(start, start + length)
        return [], range(0)

    def fields_of(self, variable: str, scope: range) -> Iterator[tuple[str, int, bool]]:
        """Each `variable.name` or `variable["name"]`, its line, and whether it is assigned.

        There is none if the variable is itself assigned, as it may then be something else.
        """
        own = [each for each in self.mentions if each.root == variable and each.end in scope]
        if any(each.name == variable and (each.assigned or each.after[0] == "in") for each in own):
            return
        for each in own:
            if field := self._field_at(each.end - 2 * each.name.count(".")):
                yield field[0], each.line, self._texts(field[1], 1) == ["="]

    def comparisons(self) -> Iterator[tuple[str, str]]:
        """The name of each field that is compared with something, and the first token of that."""
        for index in range(len(self.tokens)):
            if field := self._field_at(index):
                after = [text for text in self._texts(field[1], 3) if text != ")"]
                if len(after) > 1 and after[0] in _COMPARISONS:
                    yield field[0], after[1]

    def _field_at(self, index: int) -> tuple[str, int] | None:
        """The name in a `.name` or `["name"]` that starts here, and the place after it."""
        match self._texts(index, 3):
            case [".", name, *_]:
                return name, index + 2
            case ["[", name, "]"] if name[0] in "\"'":
                return name[1:-1], index + 3
        return None

    def _texts(self, start: int, count: int) -> list[str]:
        return [token.text for token in self.tokens[start : start + count]]
