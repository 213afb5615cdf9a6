"""Names that are safe in /etc/passwd and in sacctmgr's commands."""

import itertools
import re
from collections.abc import Iterable

# These part the fields of /etc/passwd, /etc/group and sacctmgr, or mean more at a name's start.
_USABLE = re.compile(r"""(?![-+#])[^\s:,|='"`\x00-\x1f\x7f\ufffd]{1,255}""")


def stand_ins(users: Iterable[str]) -> dict[str, str]:
    """Return a name for each user who needs another. No two users end up with the same."""
    names = set(users)
    unsafe = sorted(name for name in names if not _USABLE.fullmatch(name))
    # sacctmgr ignores case.
    taken = {name.lower() for name in names}
    numbers = itertools.count(2)
    made = {}
    for name in unsafe:
        stem = "u_" + (re.sub(r"[^a-z0-9_.-]", "_", name.lower())[:22] or "unknown")
        made[name] = stem
        while made[name] in taken:
            made[name] = f"{stem}_{next(numbers)}"
        taken.add(made[name])
    return made
