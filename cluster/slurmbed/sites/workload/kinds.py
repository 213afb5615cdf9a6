"""What a row has in common with many others: its names and its request. Each is read once."""

import re
from functools import lru_cache
from itertools import repeat
from sys import intern
from typing import NamedTuple

from slurmbed.sites.workload import request, typed
from slurmbed.sites.workload.columns import Cells
from slurmbed.sites.workload.reading import LeftOut
from slurmbed.sites.workload.submit_line import read_submit_line

LONGEST_NAME = 1024

_NAMES = ("Account", "Group", "Reservation", "ReqReservation")
_COLUMNS = (*request.COLUMNS, *typed.COLUMNS, *_NAMES)
# One string is looked up faster than many. No cell has a CR, and none is only a line end.
_APART, _LACKING = "\r", "\n"
# It is measured, and so differs from job to job.
_ENERGY = re.compile(r",energy=[^,]*|^energy=[^,]*,?")


class Timing(NamedTuple):
    """What a job's command line has for --dependency, --array and --begin."""

    dependency: str
    array: str
    begin: str


class Kind(NamedTuple):
    """If it `names_nodes`, its request also depends on where the job ran."""

    account: str
    partition: str
    qos: str
    group: str
    reservation: str
    tres: str
    wanted: request.Resources
    timing: Timing
    names_nodes: bool


def kind_of(cells: Cells, offset: str | None) -> Kind:
    """`offset` is that of a het job's component."""
    cell = cells.get
    if "energy=" in (got := cell("AllocTRES", "")):
        cells = cells | {"AllocTRES": _ENERGY.sub("", got)}
    # Only a text with a space in it changes how a command line is read.
    name, comment = cell("JobName", ""), cell("Comment", "")
    name, comment = name if " " in name else "", comment if " " in comment else ""
    texts = _APART.join(map(cells.get, _COLUMNS, repeat(_LACKING)))
    kind = _kind(texts, name, comment, offset, "")
    return _kind(texts, name, comment, offset, cell("NodeList", "")) if kind.names_nodes else kind


@lru_cache(maxsize=1 << 16)
def _kind(texts: str, name: str, comment: str, offset: str | None, nodes: str) -> Kind:
    pairs = zip(_COLUMNS, texts.split(_APART), strict=True)
    cells = {column: text for column, text in pairs if text != _LACKING}
    cells.update(JobID=f"0+{offset or 0}", JobName=name, Comment=comment, NodeList=nodes)
    cell = cells.get
    options = read_submit_line(cell("SubmitLine", ""), name, comment).options(cells["JobID"])
    # sacct has no Reservation for a job that was submitted before the reservation began.
    asked = cell("ReqReservation") or options.get("reservation", "")
    return Kind(
        account=_name(cell("Account", "")),
        partition=_name(cell("Partition", "")),
        qos=_name(cell("QOS", "")),
        group=_name(cell("Group", "")),
        reservation=_name(cell("Reservation", "")) or _name(asked.partition(",")[0]),
        tres=intern(cell("AllocTRES") or cell("ReqTRES", "")),
        wanted=request.request(cells),
        timing=Timing._make(options.get(option, "") for option in Timing._fields),
        names_nodes="nodelist" in options or "exclude" in options,
    )


def _name(text: str) -> str:
    # A site may well have an account called `none` or `unknown`.
    if text in ("(null)", "Unknown"):
        return ""
    if not text.isprintable() or len(text) > LONGEST_NAME:
        raise LeftOut("has a name that is too long, or has a control character")
    return intern(text)
