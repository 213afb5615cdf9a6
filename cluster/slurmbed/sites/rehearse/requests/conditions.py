"""What a Lua policy compares a job with, guessed from its text.

Names are followed without regard to scope. A wrong guess costs only a needless request, and a
missed one shows as lines that no request reached.
"""

import contextlib
import math
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from slurmbed.check.source import Source, Token

# Before the name of a field of the job that is being modified.
EXISTING = "existing."

_OPEN, _CLOSE = ("(", "{", "["), (")", "}", "]")
_STOPS = ", ; = then do end else elseif until local if for while return repeat break function"
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "~=": "~="}
_NO_VALUES = {2**bits - less for bits in (16, 32) for less in (1, 2)}
_MOST_VALUES = 40


@dataclass
class Facts:
    """The job's fields and the constants that have gone into a value."""

    fields: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    strings: list[str] = field(default_factory=list)

    def absorb(self, other: "Facts") -> None:
        for name in ("fields", "numbers", "strings"):
            both = dict.fromkeys([*getattr(self, name), *getattr(other, name)])
            setattr(self, name, [*both][:_MOST_VALUES])


@dataclass(frozen=True)
class Test:
    """One comparison. `relation` is as if the field came first; `not` and "" test it alone."""

    facts: Facts
    relation: str


@dataclass(frozen=True)
class Condition:
    """A test, those that must hold for it to matter, and the hook or function that it is in."""

    test: Test
    given: tuple[Test, ...]
    function: str


@dataclass(frozen=True)
class Function:
    """`first` and `last` are the indexes of its `function` and its `end`."""

    name: str
    parameters: tuple[str, ...]
    first: int
    last: int


def functions(tokens: Sequence[Token]) -> list[Function]:
    found, opened = [], []
    texts = [token.text for token in tokens]
    for index, text in enumerate(texts):
        if text in ("function", "do", "if", "repeat"):
            opened.append(index)
        elif text in ("end", "until") and opened and texts[first := opened.pop()] == "function":
            head = re.match(r"(.*?)\((.*?)\)", " ".join(texts[first + 1 : first + 60]))
            own, parameters = head.groups() if head else ("", "")
            name = own.split()[-1] if own else texts[first - 2]
            found.append(Function(name, (*re.findall(r"\w+", parameters),), first, index))
    return found


def conditions(source: Source, fields: Container[str]) -> list[Condition]:
    """Return the script's tests that involve one of these fields."""
    return [each for each in _Reader(source.tokens, fields).read() if each.test.facts.fields]


class _Reader:
    def __init__(self, tokens: Sequence[Token], fields: Container[str]) -> None:
        self._tokens, self._fields = tokens, fields
        self._texts = [*(token.text for token in tokens), "", ""]
        self._functions = functions(tokens)
        self._named = {each.name: each for each in self._functions}
        self._known: dict[str, Facts] = {}
        for hook, place in (("slurm_job_submit", 2), ("slurm_job_modify", 3)):
            for name in self._named[hook].parameters[place:] if hook in self._named else ():
                self._known[name] = Facts(["user_id"])

    def read(self) -> Iterator[Condition]:
        # A function is defined before the calls that give its parameters their values.
        for _ in range(2):
            for name, start in self._assignments():
                facts = self._facts(start, self._end(start))
                self._known.setdefault(name, Facts()).absorb(facts)
        blocks: list[list[Test]] = []
        for index, text in enumerate(self._texts):
            if text in ("end", "until", "else", "elseif") and blocks:
                blocks.pop()
            if text in ("if", "elseif"):
                ways = self._ways(index + 1)
                around = [test for block in blocks for test in block]
                for way in ways:
                    for test in way:
                        given = (*around, *(other for other in way if other is not test))
                        yield Condition(test, given, self._within(index)[-1].name)
                blocks.append(ways[0])
            elif text in ("function", "do", "repeat", "else"):
                blocks.append([])

    def _assignments(self) -> Iterator[tuple[str, int]]:
        """Yield each name that is given a value, with where that value starts."""
        texts = self._texts
        for index, token in enumerate(self._tokens):
            before, after = texts[index - 1], texts[index + 1]
            if token.text == "return" and after != "slurm":
                yield self._within(index)[0].name, index + 1
            elif token.text == "in":
                yield before, index + 1
                if texts[index - 2] == ",":
                    yield texts[index - 3], index + 1
            elif token.kind != "name":
                continue
            elif after == "=" and not (before == "." and token.text in self._fields):
                yield token.text, index + 2
            elif after == "(" and before != "function" and token.text in self._named:
                start = index + 2
                for parameter in self._named[token.text].parameters:
                    yield parameter, start
                    if texts[end := self._end(start)] != ",":
                        break
                    start = end + 1

    def _within(self, index: int) -> list[Function]:
        """Return the functions around a token, the innermost first."""
        around = [each for each in self._functions if each.first < index < each.last]
        return around or [Function("", (), 0, 0)]

    def _end(self, start: int) -> int:
        """Return the index after an expression."""
        depth, complete, stops = 0, False, _STOPS.split()
        for index in range(start, len(self._tokens)):
            kind, text, _ = self._tokens[index]
            if not depth and (text in stops or text in _CLOSE or (complete and kind == "name")):
                return index
            depth += (text in _OPEN) - (text in _CLOSE)
            complete = kind != "other" or text in (*_CLOSE, "nil", "true", "false")
            complete = complete or text[0].isdigit()
        return len(self._tokens)

    def _ways(self, start: int) -> list[list[Test]]:
        """Return the alternatives of a condition, each as the tests that it needs."""
        ways: list[list[Test]] = [[]]
        end, depth = self._end(start), 0
        for index in range(start, end + 1):
            text = self._texts[index]
            depth += (text in _OPEN) - (text in _CLOSE)
            if text in ("and", "or") or index == end:
                ways[-1].append(self._test(start, index))
                ways += [[]] if text == "or" and not depth else []
                start = index + 1
        return ways

    def _test(self, start: int, end: int) -> Test:
        texts = self._texts[start:end]
        relation = "not" if "not" in texts else ""
        for index, text in enumerate(texts, start):
            if text in _MIRRORED:
                relation = text if self._facts(start, index).fields else _MIRRORED[text]
        return Test(self._facts(start, end), relation)

    def _facts(self, start: int, end: int) -> Facts:
        facts, texts = Facts(), self._texts
        for index in range(start, end):
            kind, text, _ = self._tokens[index]
            name = _unquoted(text) if kind == "string" else text
            if name in self._fields and texts[index - 1] == ("." if kind == "name" else "["):
                facts.absorb(Facts([self._owner(index) + name]))
            elif kind == "string" or (kind == "name" and texts[index + 1] == "="):
                facts.absorb(Facts(strings=[name] if name else []))
            if kind == "name" and texts[index + 1] != "=" and name in self._known:
                facts.absorb(self._known[name])
            if texts[index - 1] != "*" and (number := self._product(index)) is not None:
                facts.absorb(Facts(numbers=[] if number in _NO_VALUES else [number]))
        return facts

    def _owner(self, index: int) -> str:
        hook = self._within(index)[-1]
        existing = (
            hook.name == "slurm_job_modify" and self._texts[index - 2] in hook.parameters[1:2]
        )
        return EXISTING if existing else ""

    def _product(self, index: int) -> int | None:
        """Work out a number, or numbers such as `7 * DAY` or `2 * 24 * 60`."""
        factors = []
        while True:
            text, known = self._texts[index], self._known.get(self._texts[index])
            if known and not known.fields and len(known.numbers) == 1:
                factors.append(float(known.numbers[0]))
            elif text[:1].isdigit():
                with contextlib.suppress(ValueError):
                    factors.append(int(text, 16) if "x" in text.lower() else float(text))
            if self._texts[index + 1] != "*":
                break
            index += 2
        return int(product) if factors and (product := math.prod(factors)) < 2**40 else None


def _unquoted(text: str) -> str:
    return re.sub(r"^\[=*\[|\]=*\]$", "", text) if text[0] == "[" else text[1:-1]
