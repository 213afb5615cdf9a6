"""What of a spec is private, and the censor that keeps that out of reports."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from slurmbed.base import private
from slurmbed.base.private import Private
from slurmbed.base.secrets import Censor
from slurmbed.base.text import encode
from slurmbed.model.spec import scripts
from slurmbed.model.spec.model import Spec
from slurmbed_images.protocol import CONF_DIR

CONTENTS = {"runtime", "plugins", "files"}


def contents(spec: Spec) -> dict[str, bytes]:
    """Return a spec's files. They are `Private` where they came so, or by their `modes`."""

    def is_private(name: str, content: bytes) -> bool:
        if private.is_private(spec.modes.get(name, 0o644)):
            return True
        return bool(spec.private) and private.digest(content) in spec.private

    return {
        name: Private(content) if is_private(name, content) else bytes(content)
        for name, content in scripts.contents(spec).items()
    }


def private_paths(spec: Spec) -> set[str]:
    """Return where hosts have the private files. Those in the envelope count as beside it."""
    names = (name for name, content in contents(spec).items() if isinstance(content, Private))
    return {str(PurePosixPath(CONF_DIR, name)) for name in names}


def setting_digest(key: str, value: str) -> str:
    """Return how `Spec.private` lists a setting that came from a site's private file."""
    return private.digest(encode(f"{key.lower()}={value}"))


def private_settings(spec: Spec) -> dict[str, Private]:
    """Return the lines of each such setting, by its key."""
    return {
        key: Private(encode("".join(f"{key}={value}\n" for value in values)))
        for key, values in spec.conf.items()
        if any(setting_digest(key, value) in spec.private for value in values)
    }


def public_settings(spec: Spec) -> dict[str, Any]:
    """Return all but the files and what is private, as JSON data."""
    found = spec.model_dump(mode="json", exclude_defaults=True, exclude={*CONTENTS, "private"})
    for key in private_settings(spec):
        del found["conf"][key]
    if spec.state and spec.state.private:
        del found["state"]
    return found


def censor_for(*specs: Spec, more: Iterable[tuple[str, bytes]] = ()) -> Censor:
    """Return a censor that knows these specs' secrets, and those of `more` files."""
    files = [
        item
        for spec in specs
        for item in (*contents(spec).items(), *private_settings(spec).items())
    ]
    nodes = [name for spec in specs for name in spec.node_names]
    # Equal contents are equal keys, whether private or not.
    distinct = {(*item, isinstance(item[1], Private)): item for item in (*more, *files)}
    return Censor([*map(public_settings, specs), nodes], distinct.values())
