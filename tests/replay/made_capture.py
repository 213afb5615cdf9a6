"""A capture of a day, written by hand. Times are seconds after the period's start."""

from by_hand import START

DAY = 86400
HEADERS = {
    "unread.txt": "Cause|Name|Detail",
    "events.txt": "NodeName|TimeStart|TimeEnd|State|User|TRES|Reason",
    "past_reservations.txt": "Name|ID|TimeStart|TimeEnd|NodeName|Flags|Assocs|TRES",
    "usage.txt": "Account|User|Partition|QOS|UsageRaw|WallMins|TRESMins",
    "resources.txt": "Name|Server|Type|Count|Allocated|ServerType|Cluster|Allowed",
    "groups.txt": "Group|GID|Members",
    "users.txt": "User|UID|GID",
    "jobs.txt": "JobID|User|Group|Account|Partition|QOS|Reservation|NodeList|Licenses|State|Submit|"
    "Start|End|Timelimit|ReqTRES|AllocTRES",
}


def ran(id, at, seconds, *, start=None, limit=None, nodes=1, tres="", **cells):
    """A row of jobs.txt, on nodes of one CPU. `limit` is in minutes."""
    cells = {"user": "ann", "group": "", "account": "lab", "partition": "", "qos": "normal"} | cells
    cells = [cells.pop(key) for key in ("user", "group", "account", "partition", "qos")] + [
        cells.get(key, "") for key in ("reservation", "on", "licenses")
    ]
    start = START + (at if start is None else start)
    hours, minutes = divmod(limit or seconds // 60 + 1, 60)
    tres = tres or f"cpu={nodes},node={nodes}"
    times = START + at, start, start + seconds, f"{hours:02}:{minutes:02}:00"
    return "|".join(map(str, [id, *cells, "COMPLETED", *times, tres, tres]))


def event(node, start, end, state):
    return f"{node}|{START + start}|{'Unknown' if end is None else START + end}|{state}|root||why"


def reserved(name, id, start, end, nodes, flags="SPEC_NODES", tres=""):
    return f"{name}|{id}|{START + start}|{START + end}|{nodes}|{flags}|7|{tres}"


def shown(name, start, end, nodes, flags="SPEC_NODES", more="Users=ann"):
    """A record of reservations.txt."""
    return (
        f"ReservationName={name} StartTime={START + start} EndTime={START + end}\n"
        f"   Nodes={nodes} Flags={flags}\n   {more}\n"
    )


def write_capture(folder, conf, release="24.11.5", **files):
    """`files` are by their names, with `_` for the dot. Each is a list of rows, or a text."""
    (folder / "slurm").mkdir(parents=True)
    (folder / "slurm/slurm.conf").write_text(conf)
    (folder / "capture.toml").write_text(
        f'version = 1\ncluster = "site"\nrelease = "{release}"\ntime = {START + DAY}\ndays = 1\n'
        'user = "root"\nfolder = "/etc/slurm"\ntimezone = "Etc/UTC"\nutc_offset = 0\n'
    )
    given = {".".join(name.rsplit("_", 1)): rows for name, rows in files.items()}
    for name, rows in (dict.fromkeys([*HEADERS, "reservations.txt"], ()) | given).items():
        header = [HEADERS[name]] if name in HEADERS else []
        text = rows if isinstance(rows, str) else "\n".join([*header, *rows, ""])
        (folder / name).write_text(text)
    return folder
