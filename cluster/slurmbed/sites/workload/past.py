"""Read sacct's rows for what they ask, and gather the jobs that ask the same."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from slurmbed.sites.workload import sacct, values
from slurmbed.sites.workload.asked import TEXTS, Asked, checked, spelt
from slurmbed.sites.workload.columns import Cells
from slurmbed.sites.workload.reading import Tally, Unreadable
from slurmbed.sites.workload.request import COLUMNS, request
from slurmbed.sites.workload.submit_line import read_submit_line
from slurmbed.sites.workload.typed import Typed, typed_in

_OF_SIZE = tuple(column for column in COLUMNS if not column.startswith("Timelimit"))
_NAMES = ("User", "Account", "Partition", "QOS", "Timelimit", "WCKey", "Reservation")
# What the columns lack of a job's size: nodes by name, and resources that the site does not track.
_UNRECORDED = ("nodelist", "exclude", "gres", "gpus", "gpus-per-node")


class PastRequest(NamedTuple):
    """`asked` gets a job what it had. If that was more CPUs than it asked for, as when it had
    whole nodes, `least` is the size that it did ask for. Only a command line tells how those CPUs
    were split: into so many `tasks`, or into tasks of this `width`."""

    asked: Asked
    least: tuple[str, ...] = ()
    tasks: int = 0
    width: int = 0


def read_past(
    lines: list[str], tally: Tally, texts: Collection[str] = (), reservations: Collection[str] = ()
) -> dict[PastRequest, list[str]]:
    """Return the ids of the jobs that started, by request, with the options in `texts`.

    An array's tasks that ask the same are one request for the array. `tally` counts the rows
    that are left out. A job's reservation is part of its request only if it is in `reservations`.
    """
    columns = (*_NAMES, *_OF_SIZE, *(TEXTS[option] for option in texts))
    blank, pick = dict.fromkeys(columns, ""), itemgetter(*columns)
    rows: dict[tuple[tuple[str, ...], str, str], list[str]] = defaultdict(list)
    for cells in sacct.table(lines, tally):
        name = cells.get("JobID") or cells.get("JobIDRaw", "")
        if why := _why_left_out(name, cells):
            tally.left_out[why] += 1
            continue
        array, is_task, _ = name.partition("_")
        if cells.get("Reservation") not in reservations:
            cells["Reservation"] = ""
        line = cells.get("SubmitLine", "")
        # All components of a het job have the options of the first.
        line = line.partition(" ")[0] if "+" in name else line
        rows[pick(blank | cells), line, array if is_task else ""].append(name)
    found: dict[PastRequest, list[str]] = defaultdict(list)
    for (cells_of_row, line, array), names in rows.items():
        # A job that was requeued has a row for each run.
        ids = [*dict.fromkeys(names)]
        try:
            found[_request(cells_of_row, texts, line, ids if array else [])] += ids
        except Unreadable as cause:
            tally.unreadable += [f"job {name}: {cause}" for name in ids]
    return found


def _why_left_out(name: str, cells: Cells) -> str:
    if "." in name and "[" not in name:
        return "a job's step"
    state = cells.get("State", "")
    if state in ("PENDING", "PD"):
        return "still pending"
    no_nodes = cells.get("NodeList") == "None assigned" or cells.get("AllocTRES") == ""
    return "never started" if no_nodes or "[" in name or state == "REVOKED" else ""


def _request(
    cells: tuple[str, ...], texts: Collection[str], line: str, tasks: list[str]
) -> PastRequest:
    user, account, partition, qos, limit, wckey, reservation = cells[: len(_NAMES)]
    end = len(_NAMES) + len(_OF_SIZE)
    command, typed = read_submit_line(line).command, dict(typed_in({"SubmitLine": line}).options)
    unrecorded = Typed(tuple(pair for pair in typed.items() if pair[0] in _UNRECORDED))
    size, least, licenses = _sizes(cells[len(_NAMES) : end], unrecorded)
    more = {"reservation": reservation, "wckey": values.chosen_wckey(wckey)}
    more |= dict(zip(texts, cells[end:], strict=True))
    if tasks:
        top = max(values.count(task.partition("_")[2], "JobID") or 0 for task in tasks)
        # With one task at a time, the others need not be scheduled.
        more["array"] = f"{top - len(tasks) + 1}-{top}%1"
    time = values.time_option(limit, "Timelimit")
    # Either of those has no script, and neither can submit an array.
    command = "salloc" if command in ("salloc", "srun") and not tasks else "sbatch"
    asked = Asked(user, account, partition, qos, time, size, (*licenses, *spelt(more)), command)
    split = (int(typed.get(option, 0)) for option in ("ntasks", "cpus-per-task"))
    return PastRequest(checked(asked), least, *split)


@lru_cache(maxsize=1 << 16)
def _sizes(texts: tuple[str, ...], typed: Typed) -> tuple[tuple[str, ...], ...]:
    """Return the size that a job had, the one that it asked for if smaller, and its licences."""

    def options(cells: Cells) -> tuple[tuple[str, ...], tuple[str, ...]]:
        given = request(cells, typed).options
        licenses = tuple(option for option in given if option.startswith("--licenses="))
        return tuple(option for option in given if option not in licenses), licenses

    cells = dict(zip(_OF_SIZE, texts, strict=True))
    size, licenses = options(cells)
    least: tuple[str, ...] = ()
    asked, got = (values.tres(cells[column], column) for column in ("ReqTRES", "AllocTRES"))
    if got.get("cpu", 0) > asked.get("cpu", 1 << 62):
        least, _ = options({key: cells[key] for key in cells if not key.startswith(("Alloc", "N"))})
    return size, least, licenses
