"""Workloads small enough that their schedule follows by hand."""

HEAD = """
ClusterName=site
SlurmctldHost=head.example.org
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
"""
START = 1_700_000_000
COLUMNS = (
    "JobID|JobName|User|Account|Partition|QOS|State|Submit|Eligible|Start|End|Timelimit|ReqTRES"
)


def job(id, at, seconds, *, limit=None, nodes=1, eligible=None, more="", **names):
    """A row of sacct's, for a job that ran at once on nodes of one CPU. `limit` is in minutes."""
    names = {"name": "job", "user": "user1", "account": "", "partition": "", "qos": "", **names}
    start = START + (eligible or at)
    hours, minutes = divmod(limit or seconds // 60 + 1, 60)
    cells = [id, *names.values(), "COMPLETED", START + at, start, start, start + seconds]
    cells += [f"{hours:02}:{minutes:02}:00", f"cpu={nodes},node={nodes}{more}"]
    return "|".join(map(str, cells))


QUEUE = [
    job(1, 0, 1000, partition="queue"),
    job(2, 100, 1000, nodes=2, partition="queue"),
    # It ends before the first does, so it could use the idle node.
    job(3, 200, 300, partition="queue"),
    # It would keep the second waiting.
    job(4, 600, 1000, partition="queue"),
]


def write(path, rows):
    path.write_text("\n".join([COLUMNS, *rows, ""]))
    return path


def late(report, expected):
    """Return the jobs that start before their time, or over a scheduling interval after it."""
    starts = {each.id: each.start and each.start - START for each in report.jobs}
    return {
        id: (starts[id], time)
        for id, time in ((str(id), time) for id, time in expected.items())
        if starts[id] is None or not 0 <= starts[id] - time <= report.site.interval
    }
