"""What a row has in common with many others: its names and its request. Each is read once."""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from slurmbed.sites.workload import request, typed
from slurmbed.sites.workload.asked import by_name, spelt
from slurmbed.sites.workload.columns import LACKING
from slurmbed.sites.workload.reading import LeftOut
from slurmbed.sites.workload.submit_line import completed, read_submit_line

LONGEST_NAME = 1024

_NAMES = ("Account", "Group", "Reservation", "ReqReservation")
COLUMNS = (*request.COLUMNS, *typed.COLUMNS, *_NAMES)
# One string is looked up faster than many. No text has this in it.
_APART = "\r|"
# It is measured, and so differs from job to job.
_ENERGY = re.compile(r",energy=\w*")


class Timing(NamedTuple):
    """What a job's command line has for --dependency, --array and --begin."""

    dependency: str
    array: str
    begin: str


class Kind(NamedTuple):
    """`options` are all but the job's name. If it `names_nodes`, they depend on where it ran."""

    account: str
    partition: str
    qos: str
    group: str
    reservation: str
    tres: str
    wanted: request.Resources
    options: tuple[str, ...]
    timing: Timing
    names_nodes: bool


def with_options(texts: tuple[str, ...], options: str) -> tuple[str, ...]:
    """Return the texts of COLUMNS, with more options on the command line."""
    at = COLUMNS.index("SubmitLine")
    return (*texts[:at], completed(texts[at].strip(), options), *texts[at + 1 :])


def kind_of(
    texts: tuple[str, ...], name: str, comment: str, offset: str | None, nodes: str
) -> Kind:
    """`texts` are those of COLUMNS. `offset` is that of a het job's component."""
    joined = _APART.join(texts)
    if ",energy=" in joined:
        joined = _ENERGY.sub("", joined)
    # Only a text with a space in it changes how a command line is read.
    name, comment = name if " " in name else "", comment if " " in comment else ""
    kind = _kind(joined, name, comment, offset, "")
    return _kind(joined, name, comment, offset, nodes) if kind.names_nodes else kind


@lru_cache(maxsize=1 << 16)
def _kind(joined: str, name: str, comment: str, offset: str | None, nodes: str) -> Kind:
    pairs = zip(COLUMNS, joined.split(_APART), strict=True)
    cells = {column: text.strip() for column, text in pairs if text != LACKING}
    cells.update(JobID=f"0+{offset or 0}", JobName=name, Comment=comment, NodeList=nodes)
    cell = cells.get
    options = read_submit_line(cell("SubmitLine", ""), name, comment).options(cells["JobID"])
    # sacct has no Reservation for a job that was submitted before the reservation began.
    asked = cell("ReqReservation") or options.get("reservation", "")
    names = {key.lower(): _name(cell(key, "")) for key in ("Partition", "Account", "QOS")}
    wanted = request.request(cells)
    # The request may have a list of partitions or of QOS to choose from.
    chosen = spelt(names | dict.fromkeys(by_name(wanted.options).keys() & names.keys(), ""))
    return Kind(
        account=names["account"],
        partition=names["partition"],
        qos=names["qos"],
        group=_name(cell("Group", "")),
        reservation=_name(cell("Reservation", "")) or _name(asked.partition(",")[0]),
        tres=intern(cell("AllocTRES") or cell("ReqTRES", "")),
        wanted=wanted,
        options=(*map(intern, chosen), *wanted.options),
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
