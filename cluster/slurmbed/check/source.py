"""A script as tokens: enough to look at the branches that no call reaches."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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
