"""A result as data for JSON."""

from collections.abc import Mapping
from typing import Any


def as_json(value: object, keys: Mapping[type, str]) -> Any:
    """Return lists and dicts. `keys` names the attributes to take from each class, by spaces.

    So a class can gain a field without changing a stored format.
    """
    if names := keys.get(type(value)):
        return {name: as_json(getattr(value, name), keys) for name in names.split()}
    if isinstance(value, tuple):
        return [as_json(item, keys) for item in value]
    return dict(value) if isinstance(value, Mapping) else value
