"""sacct's header, and the cells of a row. sacct quotes nothing, not even a | in a job's name."""

import re
from functools import cache

from slurmbed.sites.workload.reading import Unreadable, quoted

COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct -a -X -D -P -S now-30days -E now -o "
    "JobID,JobName,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,Suspended,"
    "Timelimit,Reservation,Licenses,ReqTRES,AllocTRES,Constraints"
)

Cells = dict[str, str]

_TIME = r"\d{4}-\d\d-\d\d.*|\d+|Unknown|None|"
_NO_SPAN = "|UNLIMITED|Partition_Limit|INVALID|"
_COUNT = r"[\d.]*[KMGTP]?[nc?]?"
_TRES = r"(\S+=\S+)?"
# The columns that are read. Where a row has a | too many, their shapes tell which text it is in.
_SHAPES = {
    **dict.fromkeys(["JobID", "JobIDRaw"], r"\d\S*"),
    **dict.fromkeys(["Submit", "Eligible", "Start", "End"], _TIME),
    **dict.fromkeys(["Elapsed", "Suspended", "Timelimit"], rf"[\d:-]+:\d\d(\.\d+)?{_NO_SPAN}"),
    **dict.fromkeys(["ElapsedRaw", "TimelimitRaw"], rf"\d+{_NO_SPAN}"),
    **dict.fromkeys(["ReqCPUS", "AllocCPUS", "NCPUS", "ReqMem"], _COUNT),
    **dict.fromkeys(["ReqNodes", "AllocNodes", "NNodes", "UID"], _COUNT),
    **dict.fromkeys(["ReqTRES", "AllocTRES"], _TRES),
    **dict.fromkeys(["User", "Account", "Partition", "QOS", "Cluster", "Reservation"], ".*"),
    **dict.fromkeys(["JobName", "Constraints", "Licenses", "NodeList"], ".*"),
    "State": r"[A-Z_]+( by \d+)?\+?",
}
# A capture has these side by side, where no shape can tell them apart. So the last gets every |.
_TEXT_SHAPES = {**dict.fromkeys(["WCKey", "WorkDir", "Comment"], r"[^|]*"), "SubmitLine": ".*"}
_PROSE = ("JobName", "SubmitLine", "WorkDir", "Comment", "AdminComment", "SystemComment", "Extra")
_FREE_TEXT = (*_PROSE, "Constraints", "Licenses")
_SPELLING = {name.lower(): name for name in (*_SHAPES, *_TEXT_SHAPES, *_FREE_TEXT)}
_MOST_BARS = 200
_MOST_COLUMNS = 200


def is_header(line: str) -> bool:
    if not re.fullmatch(r"[A-Za-z_ |]+", line):
        return False
    return sum(name.strip().lower() in _SPELLING for name in line.split("|")) > 1


def why_no_header(line: str) -> str:
    names = [word for word in re.findall(r"\w+", line) if word.lower() in _SPELLING]
    if len(names) > 1 and "sacct" not in line:
        if "|" in line:
            cause = "the header has more than names and |, as if it was quoted or edited"
        elif other := re.search(r"[,;\t]", line):
            cause = f"its columns are parted by {other[0]!r}, not by |"
        else:
            cause = "this is sacct's output in fixed widths, which cuts values short; it needs -P"
    else:
        cause = (
            f"{quoted(line)} is not sacct's header, which must come first (leave out -n), "
            "nor in the Standard Workload Format; or the file is not UTF-8 text"
        )
    return f"{cause}. Write the file with: {COMMAND}"


class Header:
    """With `texts`, a row's cells include the job's WCKey, folder, comment and command line."""

    def __init__(self, line: str, *, texts: bool = False) -> None:
        self._shapes = _SHAPES | _TEXT_SHAPES if texts else _SHAPES
        names = [name.strip() for name in line.split("|")]
        # With -p, each line ends in a |, and so has a last column with no name.
        self._names = [_SPELLING.get(name.lower(), name) for name in names]
        self._read = [(name, at) for at, name in enumerate(self._names) if name in self._shapes]
        if len(names) > _MOST_COLUMNS:
            raise Unreadable(f"the header has more than {_MOST_COLUMNS} columns")
        needs = {
            "JobID": self.has("JobID", "JobIDRaw"),
            "Submit": self.has("Submit"),
            "Elapsed (or Start and End)": self.has("Elapsed", "ElapsedRaw")
            or (self.has("Start") and self.has("End")),
            "ReqTRES (or AllocTRES, ReqCPUS, AllocCPUS or NCPUS)": self.has(
                "ReqTRES", "AllocTRES", "ReqCPUS", "AllocCPUS", "NCPUS"
            ),
        }
        if missing := [name for name, there in needs.items() if not there]:
            lacks = " and no column ".join(missing)
            raise Unreadable(f"there is no column {lacks}. Write the file with: {COMMAND}")

    def has(self, *names: str) -> bool:
        """Whether it has any of them."""
        return any(name in self._names for name in names)

    def continues(self, line: str, following: str) -> bool:
        """Whether a row breaks off in a text that has a line break, and `following` has more."""
        bars, last = line.count("|"), len(self._names) - 1
        if bars > last or self._names[bars] not in _PROSE:
            return False
        if bars < last:
            return following.count("|") < last
        # The row may be whole, and the next one cut short after its first cell.
        return "|" not in following and not re.fullmatch(r"\d\S*|sacct: .*", following)

    def cells(self, line: str) -> Cells:
        parts = line.split("|")
        extra = len(parts) - len(self._names)
        if extra == 0:
            return {name: parts[at].strip() for name, at in self._read}
        readings = self._readings(parts) if 0 < extra <= _MOST_BARS else set()
        if len(readings) == 1:
            return dict(readings.pop())
        if readings:
            raise Unreadable(
                "a text has a | in it, and the columns do not tell which text. "
                f"Write the file with: {COMMAND}"
            )
        cause = ": the row is cut short, or a text has a line break" if extra < 0 else ""
        raise Unreadable(f"the header has {len(self._names)} columns, this row {len(parts)}{cause}")

    def _readings(self, parts: list[str]) -> set[tuple[tuple[str, str], ...]]:
        """Return up to two different readings of a row with too many parts."""

        @cache
        def rest(column: int, extra: int) -> set[tuple[tuple[str, str], ...]]:
            if column == len(self._names):
                return set() if extra else {()}
            name, at = self._names[column], len(parts) - len(self._names) - extra + column
            may_grow = name == "JobName" or (name in _FREE_TEXT and parts[at])
            found = set()
            for taken in range(extra + 1 if may_grow else 1):
                text = "|".join(parts[at : at + taken + 1]).strip()
                if re.fullmatch(self._shapes.get(name, ".*" if name else ""), text, re.DOTALL):
                    cell = ((name, text),) if name in self._shapes else ()
                    found |= {cell + later for later in rest(column + 1, extra - taken)}
                if len(found) > 1:
                    return {found.pop(), found.pop()}
            return found

        return rest(0, len(parts) - len(self._names))
