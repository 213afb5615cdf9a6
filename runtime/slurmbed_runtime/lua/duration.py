"""slurm.time_str2mins."""

UNLIMITED = -1
INVALID = -2

# Seconds per field, by whether days are given and by the number of fields.
_UNITS = {
    (False, 1): (60,),
    (False, 2): (60, 1),
    (False, 3): (3600, 60, 1),
    (True, 2): (86400, 3600),
    (True, 3): (86400, 3600, 60),
    (True, 4): (86400, 3600, 60, 1),
}


def minutes(text: bytes) -> int:
    """A time limit in one of Slurm's six forms, in minutes, rounded up."""
    if text.upper() in (b"-1", b"INFINITE", b"UNLIMITED"):
        return UNLIMITED
    days, dash, clock = text.partition(b"-")
    if dash and not clock:
        clock = b"0"
    fields = [days, *clock.split(b":")] if dash else text.split(b":")
    units = _UNITS.get((bool(dash), len(fields)))
    if units is None or not all(field.isdigit() and len(field) < 20 for field in fields):
        return INVALID
    return (sum(int(field) * unit for field, unit in zip(fields, units, strict=True)) + 59) // 60
