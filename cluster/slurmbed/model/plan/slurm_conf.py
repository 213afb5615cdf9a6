"""slurm.conf, merged from slurmbed's defaults, its needs and the user's settings."""

import re
from collections.abc import Mapping, Sequence

from slurmbed.base.errors import SpecError

# Comma-separated lists, to which a user adds. An item `-NAME` drops one of our defaults.
_LISTS = re.compile(r".*(parameters|params|flags|plugins)|grestypes|authalttypes|authinfo")
# Lists whose items exclude each other or have an order, so that a user's list stands alone.
_REPLACED = {"selecttypeparameters", "prepplugins", "prepparameters"}
# Keys that take one line for each value.
_REPEATED = {"slurmctldhost", "prolog", "epilog", "prologslurmctld", "epilogslurmctld"}
# Keys whose value is a name and then further settings.
_RECORDS = {"nodeset", "downnodes"}
_ELSEWHERE = {
    "nodename": "nodes=",
    "partitionname": "partitions=",
    "include": "conf= for the settings themselves",
}


class SlurmConf:
    """Keys are matched in any letter case, as Slurm matches them."""

    def __init__(self, user: Mapping[str, Sequence[str]]) -> None:
        self._spelling = {key.lower(): key for key in user}
        self._user = {key.lower(): tuple(values) for key, values in user.items()}
        self._defaults: dict[str, list[str]] = {}
        # The values that slurmbed needs, each with its reason.
        self._needs: dict[str, dict[str, str]] = {}
        self._tail: list[str] = []
        for key, option in _ELSEWHERE.items():
            if key in self._user:
                raise SpecError(f"conf cannot set {self._spelling[key]}; use {option}")

    def default(self, key: str, *values: object) -> None:
        """Set a key unless the user does. For a list, add items unless the user drops them."""
        self._spelling.setdefault(key.lower(), key)
        earlier = self._defaults.get(key.lower(), []) if _is_list(key.lower()) else []
        self._defaults[key.lower()] = [*earlier, *map(str, values)]

    def require(self, key: str, *values: object, because: str) -> None:
        """Set a key, or add items to a list, and refuse a user's setting that contradicts it."""
        self._spelling.setdefault(key.lower(), key)
        earlier = self._needs.get(key.lower(), {}) if _is_list(key.lower()) else {}
        self._needs[key.lower()] = earlier | dict.fromkeys(map(str, values), because)

    def append(self, line: str) -> None:
        """Add a whole line, such as a node or an include, after the settings."""
        self._tail.append(line)

    def get(self, key: str) -> str | None:
        """Return a key's value as merged so far."""
        return ",".join(self._values(key.lower())) or None

    def take(self, key: str) -> str | None:
        """Return a key's value and keep it out of the file, as stock Slurm would refuse it."""
        value = self.get(key)
        for table in (self._user, self._defaults, self._needs):
            table.pop(key.lower(), None)
        return value

    def render(self) -> str:
        lines = []
        for key in dict.fromkeys([*self._needs, *self._defaults, *self._user]):
            values, name = self._values(key), self._spelling[key]
            if key in _RECORDS:
                continue
            if key not in _REPEATED and values:
                values = [",".join(values)]
            lines += [setting(name, value) for value in values if value]
        records = [
            f"{self._spelling[key]}={value}"
            for key in sorted(_RECORDS)
            for value in self._values(key)
        ]
        return "\n".join([*lines, *self._tail, *records, ""])

    def _values(self, key: str) -> list[str]:
        if _is_list(key):
            return self._items(key)
        user = self._user.get(key)
        if needed := list(self._needs.get(key, ())):
            if user is not None and _folded(user) != _folded(needed):
                raise self._conflict(key, user, needed)
            return needed
        return list(self._defaults.get(key, []) if user is None else user)

    def _items(self, key: str) -> list[str]:
        items = {_item_name(item): item for item in self._defaults.get(key, [])}
        given = [item.strip() for item in ",".join(self._user.get(key, ())).split(",")]
        given = [item for item in given if item]
        for item in given:
            items.pop(_item_name(item), None)
        kept = [*items.values(), *(item for item in given if not item.startswith("-"))]
        for needed in self._needs.get(key, ()):
            for item in given:
                if _item_name(item) == _item_name(needed) and item.lower() != needed.lower():
                    raise self._conflict(key, [item], [needed])
            if needed.lower() not in _folded(kept):
                kept = [item for item in kept if _item_name(item) != _item_name(needed)]
                kept.append(needed)
        return kept

    def _conflict(self, key: str, given: Sequence[str], needed: Sequence[str]) -> SpecError:
        name = self._spelling[key]
        return SpecError(
            f"conf sets {name}={','.join(given)}, but slurmbed needs {name}={','.join(needed)}: "
            f"{self._needs[key][needed[0]]}"
        )


def setting(key: str, value: object) -> str:
    """Write `Key=value` so that Slurm reads the value back as it is."""
    text = str(value).replace("\\", "\\\\").replace("#", "\\#")
    if re.search(r"\s", text) and not re.fullmatch(r'"[^"]*"', text):
        if '"' in text:
            raise SpecError(f"slurm.conf cannot hold both spaces and quotes, as {key} has")
        text = f'"{text}"'
    return f"{key}={text}" if text else f'{key}=""'


def record(ours: Mapping[str, object], user: Mapping[str, str]) -> str:
    """Write a line of several settings, in which the user's replace ours."""
    replaced = _folded(list(user))
    kept = {key: value for key, value in ours.items() if key.lower() not in replaced}
    return " ".join(setting(key, value) for key, value in {**kept, **user}.items())


def _is_list(key: str) -> bool:
    return key not in _REPLACED and bool(_LISTS.fullmatch(key))


def _item_name(item: str) -> str:
    return item.removeprefix("-").partition("=")[0].lower()


def _folded(values: Sequence[str]) -> list[str]:
    return [value.lower() for value in values]
