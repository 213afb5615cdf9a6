"""sacct's header, and the cells of a row. sacct quotes nothing, not even a | in a job's name."""

import re
from functools import cache
from itertools import compress

from slurmbed.sites.workload.reading import LeftOut, Unreadable, quoted

# sacct refuses a column that it does not know, so it is asked which of the newer ones it has.
COMMAND = (
    "SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct -a -X -D -P --noconvert -S now-30days -E now -o "
    "JobID,JobName,State,User,Group,Account,Partition,QOS,WCKey,Reservation,Submit,Eligible,Start,"
    "End,Elapsed,Suspended,Timelimit,$(sacct -e | grep -owE "
    "'Licenses|QOSREQ|ReqReservation|Exclusive|OverSubscribe|SegmentSize' | tr '\\n' ,)"
    "ReqTRES,Constraints,AllocTRES,NodeList,Flags,SubmitLine"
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
    **dict.fromkeys(["User", "Group", "Account", "Partition", "QOS", "Cluster"], ".*"),
    **dict.fromkeys(["JobName", "Constraints", "Licenses", "NodeList", "Reservation"], ".*"),
    "State": r"[A-Z_]+( by \d+)?\+?",
    "Flags": r"[A-Za-z,]*",
    # A capture has these side by side, where no shape can tell them apart. The last gets every |.
    **dict.fromkeys(["WCKey", "WorkDir", "Comment"], r"[^|]*"),
    "SubmitLine": ".*",
}
_PATTERNS = {name: re.compile(shape, re.DOTALL) for name, shape in _SHAPES.items()}
_PROSE = ("JobName", "SubmitLine", "WorkDir", "Comment", "AdminComment", "SystemComment", "Extra")
_FREE_TEXT = (*_PROSE, "Constraints", "Licenses")
_SPELLING = {name.lower(): name for name in (*_SHAPES, *_FREE_TEXT)}
_HEADER = re.compile(r"[A-Za-z_ |]+")
_ROW_START = re.compile(r"\d+(?:[_+.][^\s|]*)?\|")
_MOST_BARS = 200
_MOST_COLUMNS = 200


def is_header(line: str) -> bool:
    if not _HEADER.fullmatch(line):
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
    def __init__(self, line: str) -> None:
        names = [name.strip() for name in line.split("|")]
        # With -p, each line ends in a |, and so has a last column with no name.
        self._names = [_SPELLING.get(name.lower(), name) for name in names]
        self._is_read = [name in _SHAPES for name in self._names]
        self._read = [*compress(self._names, self._is_read)]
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
        if bars < last:
            # A | in a job's name makes the row seem to break off in a later column.
            is_in_text = any(name in _PROSE for name in self._names[: bars + 1])
            return is_in_text and not self._begins_row(following)
        # With -p, the line's last | is still to come.
        ends_in_text = self._names[last] in _PROSE
        ends_in_text |= not self._names[last] and self._names[-2] in _PROSE and line[-1] != "|"
        return ends_in_text and not self._begins_row(following)

    def _begins_row(self, line: str) -> bool:
        """Whether a line is a row, one that is cut short, a header or one of sacct's warnings."""
        if self._names[0] in ("JobID", "JobIDRaw"):
            is_row = bool(_ROW_START.match(line))
        else:
            is_row = line.count("|") >= len(self._names) - 1
        return is_row or line.startswith("sacct: ") or is_header(line)

    def cells(self, line: str) -> Cells:
        parts = line.split("|")
        if self._names[-1] == "SubmitLine" and self._is_whole_but_for_last(parts):
            parts = line.split("|", len(self._names) - 1)
        extra = len(parts) - len(self._names)
        if extra == 0:
            return dict(
                zip(self._read, map(str.strip, compress(parts, self._is_read)), strict=True)
            )
        readings = self._readings(parts) if 0 < extra <= _MOST_BARS else set()
        if len(readings) == 1:
            return dict(readings.pop())
        if readings:
            raise LeftOut("has a | in a text, and the columns do not tell in which")
        cause = ": the row is cut short, or a text has a line break" if extra < 0 else ""
        raise Unreadable(f"the header has {len(self._names)} columns, this row {len(parts)}{cause}")

    def _is_whole_but_for_last(self, parts: list[str]) -> bool:
        """Whether a row has too many parts, and all columns before the last have their shapes."""
        shaped = zip(self._names[:-1], parts, strict=False)
        return len(parts) > len(self._names) and all(_fits(name, text) for name, text in shaped)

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
                if _fits(name, text):
                    cell = ((name, text),) if name in _SHAPES else ()
                    found |= {cell + later for later in rest(column + 1, extra - taken)}
                if len(found) > 1:
                    return {found.pop(), found.pop()}
            return found

        return rest(0, len(parts) - len(self._names))


def _fits(column: str, text: str) -> bool:
    if column in _PATTERNS:
        return bool(_PATTERNS[column].fullmatch(text.strip()))
    return bool(column or not text.strip())
