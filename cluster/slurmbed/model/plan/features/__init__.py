"""Optional parts of a cluster. Each module here is a feature, with a function `add(draft)`."""

import importlib
import pkgutil

from slurmbed.base.errors import SpecError, unknown
from slurmbed.model.plan.draft import Draft

# These work on the hosts of the others, or replace their defaults.
_LATE = ("cgroups", "limits", "notifier", "ssh")


def add(draft: Draft) -> None:
    """Add the features that are named, and those whose settings are given."""
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    wanted = dict.fromkeys([*draft.spec.features, *filter(draft.spec.has, known)])
    for name in sorted(wanted, key=lambda name: name in _LATE):
        if name not in known:
            raise SpecError(unknown("feature", name, known))
        importlib.import_module(f"{__name__}.{name}").add(draft)
