"""sacct's header, and the cells of a row. sacct quotes nothing, not even a | in a job's name."""

import re
from collections.abc import Callable
from itertools import compress, takewhile
from operator import itemgetter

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
# The text of a column that the file lacks. No row has a CR.
LACKING = "\r"
_Known = dict[tuple[int, int], list[list[str]]]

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
    **dict.fromkeys(["ReqGRES", "AllocGRES", "QOSREQ", "ReqReservation"], ".*"),
    **dict.fromkeys(["Exclusive", "OverSubscribe"], r"[A-Za-z]*"),
    "SegmentSize": r"\d*",
    "Flags": r"[A-Za-z,]*",
    **dict.fromkeys(["WCKey", "WorkDir", "Comment", "SubmitLine"], ".*"),
}
# With -p, each line ends in a |, and so has a last column with no name.
_PATTERNS = {
    name: re.compile(shape) for name, shape in (_SHAPES | {"": ""}).items() if shape != ".*"
}
_PROSE = ("JobName", "SubmitLine", "WorkDir", "Comment", "AdminComment", "SystemComment", "Extra")
_FREE_TEXT = (*_PROSE, "Constraints", "Licenses")
_SPELLING = {name.lower(): name for name in (*_SHAPES, *_FREE_TEXT)}
_IDS = ("JobID", "JobIDRaw")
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
        self._names = [_SPELLING.get(name.lower(), name) for name in names]
        self._is_read = [name in _SHAPES for name in self._names]
        self._read = [*compress(self._names, self._is_read)]
        self._patterns = [_PATTERNS.get(name) for name in self._names]
        texts = set(_FREE_TEXT)
        if self._names[-1] == "SubmitLine":
            # A capture has these side by side, where no shape can tell them apart.
            texts -= {*takewhile(("WorkDir", "Comment").__contains__, self._names[-2::-1])}
        self._texts = [*(at for at, name in enumerate(self._names) if name in texts), len(names)]
        self._id_at = next((at for at, name in enumerate(self._names) if name in _IDS), 0)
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
        if self._begins_row(following):
            return False
        bars, last = line.count("|"), len(self._names) - 1
        if bars < last:
            # A | in a job's name makes the row seem to break off in a later column.
            return any(name in _PROSE for name in self._names[: bars + 1])
        # The next row may break off too, and so be short.
        if _ROW_START.match(following.split("|", self._id_at)[-1]):
            return False
        if self._names[last]:
            return self._names[last] in _PROSE
        return self._names[-2] in _PROSE and not line.endswith("|")

    def _begins_row(self, line: str) -> bool:
        """Whether a line is a row, one that is cut short, a header or one of sacct's warnings."""
        if self._id_at == 0:
            is_row = bool(_ROW_START.match(line))
        else:
            is_row = line.count("|") >= len(self._names) - 1
        return is_row or line.startswith("sacct: ") or is_header(line)

    def parts(self, line: str) -> list[str]:
        """Return the text of each column, and after them LACKING."""
        parts = line.split("|")
        if len(parts) != len(self._names):
            parts = self._mended(parts)
        parts.append(LACKING)
        return parts

    def cells(self, parts: list[str]) -> Cells:
        return dict(zip(self._read, map(str.strip, compress(parts, self._is_read)), strict=True))

    def picker(self, *names: str) -> Callable[[list[str]], tuple[str, ...]]:
        """Return a function that takes some columns from a row's parts, far faster than `cells`."""
        places = {name: at for at, name in enumerate(self._names)}
        return itemgetter(*(places.get(name, -1) for name in names))

    def _mended(self, parts: list[str]) -> list[str]:
        """Return the cells of a row in which texts have a |."""
        last, extra = len(self._names) - 1, len(parts) - len(self._names)
        if extra > 0 and self._names[last] == "SubmitLine" and self._fit(parts, 0, last):
            return [*parts[:last], "|".join(parts[last:])]
        readings = self._readings(parts, 0, 0, {}) if 0 < extra <= _MOST_BARS else []
        if len(readings) == 1:
            return readings[0]
        if readings:
            raise LeftOut("has a | in a text, and the columns do not tell in which")
        cause = ": the row is cut short, or a text has a line break" if extra < 0 else ""
        raise Unreadable(f"the header has {len(self._names)} columns, this row {len(parts)}{cause}")

    def _fit(self, parts: list[str], first: int, end: int) -> bool:
        """Whether the parts have the shapes of the columns from `first` to before `end`."""
        for pattern, text in zip(self._patterns[first:end], parts, strict=False):
            if pattern and not pattern.fullmatch(text.strip()):
                return False
        return True

    def _readings(self, parts: list[str], first: int, at: int, known: _Known) -> list[list[str]]:
        """Return up to two readings of the parts from `at` on, as the columns from `first` on.

        They differ in a column that is read.
        """
        if (first, at) in known:
            return known[first, at]
        names = self._names
        text = next(column for column in self._texts if column >= first)
        start, extra = at + text - first, len(parts) - at - (len(names) - first)
        fixed = parts[at:start]
        if not self._fit(fixed, first, text):
            return []
        if text == len(names):
            return [] if extra else [fixed]
        may_grow = names[text] == "JobName" or parts[start]
        found: dict[tuple[str, ...], list[str]] = {}
        for end in range(start + 1, start + 2 + (extra if may_grow else 0)):
            for later in self._readings(parts, text + 1, end, known):
                reading = [*fixed, "|".join(parts[start:end]), *later]
                found[tuple(compress(reading, self._is_read[first:]))] = reading
            if len(found) > 1:
                break
        return known.setdefault((first, at), [*found.values()][:2])
