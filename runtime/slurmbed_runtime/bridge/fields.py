"""Copies fields between Slurm's structures and the records that hooks see."""

from __future__ import annotations

from _slurmbed_ffi import ffi, lib

from slurmbed_runtime.bridge import slurm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PER_CPU = 1 << 63
_MEMORY = ("memory_per_node", "memory_per_cpu")


class Fields:
    """`pointers` maps a record's field to a typed pointer into the structure.

    The one named `memory` stands for both memory fields, which share a word in Slurm.
    """

    def __init__(self, pointers: dict[str, Any]) -> None:
        self._pointers = pointers
        self.values = {name: _read(pointer) for name, pointer in pointers.items()}
        if "memory" in pointers:
            memory = self.values.pop("memory")
            per_cpu = memory is not None and memory >= _PER_CPU
            self.values["memory_per_node"] = None if per_cpu else memory
            self.values["memory_per_cpu"] = memory - _PER_CPU if per_cpu else None

    def store(self, record: object) -> set[str]:
        """Write back what the hook changed, and return those fields' names."""
        changed = {name for name, value in self.values.items() if getattr(record, name) != value}
        for name in changed.difference(_MEMORY):
            _write(name, self._pointers[name], getattr(record, name))
        if changed.intersection(_MEMORY):
            _write("memory", self._pointers["memory"], _memory(record, changed))
        return changed


def members(structure: Any, names: dict[str, str]) -> Fields:
    """The fields of a structure in slurm.h. `names` maps a record's field to the member."""
    return Fields({name: ffi.addressof(structure, member) for name, member in names.items()})


def _memory(record: object, changed: set[str]) -> int | None:
    """Setting one of the two fields replaces the other."""
    given = {name: getattr(record, name) for name in _MEMORY if getattr(record, name) is not None}
    if len(given) > 1:
        given = {name: value for name, value in given.items() if name in changed}
    if len(given) > 1:
        raise ValueError("memory_per_node and memory_per_cpu cannot both be set")
    for name, value in given.items():
        _check_number(name, value, _PER_CPU - 2)
        return int(value) + (_PER_CPU if name == "memory_per_cpu" else 0)
    return None


def _unset(pointer: Any) -> int:
    """NO_VAL, in the field's width."""
    return int((1 << 8 * ffi.sizeof(ffi.typeof(pointer).item)) - 2)


def _read(pointer: Any) -> Any:
    value = pointer[0]
    if isinstance(value, bool):
        return value
    if isinstance(value, int):
        return None if value == _unset(pointer) else value
    return slurm.text(value)


def _write(name: str, pointer: Any, value: object) -> None:
    if isinstance(pointer[0], bool):
        if not isinstance(value, bool):
            raise TypeError(f"{name} must be True or False, not {value!r}")
        pointer[0] = value
    elif isinstance(pointer[0], int):
        if value is not None:
            _check_number(name, value, _unset(pointer) + 1)
        pointer[0] = _unset(pointer) if value is None else value
    elif value is None:
        pointer[0] = ffi.NULL
    elif isinstance(value, str) and "\0" not in value:
        # The old string is not freed: the commands often point it at their options.
        pointer[0] = lib.slurm_xstrdup(slurm.encode(value))
    else:
        raise TypeError(f"{name} must be text or None, not {value!r}")


def _check_number(name: str, value: object, largest: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value <= largest:
        raise TypeError(f"{name} must be None or a whole number up to {largest}, not {value!r}")
