"""What an expression may be worth, and Lua's arithmetic on that."""

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_MOST_OF_A_TYPE, _LONGEST_TEXT = 40, 1000
_NO_VALUES = {2**bits - less for bits in (16, 32) for less in (1, 2)}
# Every number is a float, so that no constant takes long to work out.
OPERATORS: dict[str, Callable[[float, float], float]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, "^": math.pow},
    **{"<<": lambda a, b: a * 2.0**b, ">>": lambda a, b: a // 2.0**b},
    **{"&": lambda a, b: int(a) & int(b), "|": lambda a, b: int(a) | int(b)},
    "~": lambda a, b: int(a) ^ int(b),
}


class JobField(NamedTuple):
    """A job's field, or a linear function of it that is `at_0` for 0 and `at_1` for 1."""

    name: str
    at_0: float = 0
    at_1: float = 1


Atom = JobField | float | str


class Flow(NamedTuple):
    """The `values` that an expression may have, and all the `inputs` that have gone into it.

    A table that the script made has `keys`, and its values are those of its entries. An entry that
    a job's field has picked is `chosen_by` that field and those keys.
    """

    values: tuple[Atom, ...] = ()
    inputs: tuple[Atom, ...] = ()
    keys: tuple[Atom, ...] = ()
    chosen_by: tuple[Atom, ...] = ()

    @classmethod
    def of(cls, atoms: Iterable[Atom]) -> "Flow":
        return cls(found := _some(atoms), found)

    @property
    def fields(self) -> list[str]:
        return [atom.name for atom in self.inputs if isinstance(atom, JobField)]


def merge(*flows: Flow) -> Flow:
    if len(filled := [*filter(any, flows)]) == 1:
        return filled[0]
    return Flow(*(_some(itertools.chain(*parts)) for parts in zip(*filled, strict=True)))


def _some(atoms: Iterable[Atom]) -> tuple[Atom, ...]:
    by_type: dict[type, list[Atom]] = {}
    for atom in dict.fromkeys(atoms):
        by_type.setdefault(type(atom), []).append(atom)
    return tuple(atom for alike in by_type.values() for atom in alike[:_MOST_OF_A_TYPE])


def number(atom: Atom) -> Atom:
    """Return a numeral's value, and anything else as it is."""
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(atom, str):
            return float.fromhex(atom) if "x" in atom.lower() else float(atom)
    return atom


def is_amount(value: float) -> bool:
    """Say whether a job could ask for this much. Slurm's NO_VAL and INFINITE are no amounts."""
    return abs(value) < 2**40 and value not in _NO_VALUES


def calculate(symbol: str, left: Flow, right: Flow) -> Iterator[Atom]:
    """Yield what a binary operator may give, where that is a constant or linear in a field."""
    for a, b in itertools.islice(itertools.product(left.values, right.values), 200):
        with contextlib.suppress(ArithmeticError, ValueError):
            match symbol, number(a), number(b):
                case "..", float() | str(), float() | str():
                    text = "".join(x if isinstance(x, str) else f"{x:.14g}" for x in (a, b))
                    yield text[:_LONGEST_TEXT]
                case _, float(x), float(y):
                    yield float(OPERATORS[symbol](x, y))
                case "+" | "-" | "*" | "/" | "//", JobField(name, x0, x1), float(y):
                    yield JobField(name, *(OPERATORS[symbol[0]](x, y) for x in (x0, x1)))
                case "+" | "-" | "*", float(x), JobField(name, y0, y1):
                    yield JobField(name, *(OPERATORS[symbol](x, y) for y in (y0, y1)))


def solve(subjects: Iterable[Atom], goals: Iterable[Atom]) -> Iterator[tuple[str, int | str]]:
    """Yield each field among `subjects`, with the values that make it equal one of `goals`."""
    for pair in itertools.product(subjects, goals):
        match pair:
            case JobField(name, 0, 1), str(text) if text:
                yield name, text
            case JobField(name, at_0, at_1), float(goal) if at_0 != at_1:
                if is_amount(goal) and is_amount(root := (goal - at_0) / (at_1 - at_0)):
                    yield name, round(root)
