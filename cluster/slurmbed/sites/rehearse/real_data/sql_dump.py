"""Read a mysqldump of the accounting database, a line at a time, as it may fill a disk."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from slurmbed.model.site.notes import UnusableSite

_FIX = "Make it with `mysqldump --single-transaction slurm_acct_db`; a name in .gz is unpacked."
_USE = re.compile(rb"USE `(.+)`;")
_TABLE = re.compile(rb"CREATE TABLE (?:IF NOT EXISTS )?`(.+?)`")
# All else is for the site's own server: replication, locks, and routines that slurmdbd makes anew.
_KEPT = re.compile(rb"CREATE TABLE |INSERT |REPLACE |/\*!\d+ SET NAMES ")
_PREAMBLE = b"SET SQL_MODE='NO_AUTO_VALUE_ON_ZERO', TIME_ZONE='+00:00', FOREIGN_KEY_CHECKS=0;\n"
# MariaDB before 11.4 lacks MySQL 8's default collation.
_OF_MYSQL, _OF_MARIADB = b"utf8mb4_0900_ai_ci", b"utf8mb4_general_ci"
_JOBS = "_job_table"
_ALWAYS = ("acct_table", "cluster_table", "convert_version_table", "qos_table", "user_table")


@dataclass(frozen=True)
class SqlDump:
    """`database` is Slurm's among those in the file, and empty if the file names none."""

    path: Path
    database: bytes
    tables: tuple[str, ...]
    # Unpacked.
    size: int

    @property
    def clusters(self) -> list[str]:
        return [name.removesuffix(_JOBS) for name in self.tables if name.endswith(_JOBS)]

    def statements(self) -> Iterator[bytes]:
        """Yield the lines that make and fill Slurm's tables."""
        yield _PREAMBLE
        keep = False
        for database, line, first in _lines(self.path):
            if first:
                keep = database in (b"", self.database) and bool(_KEPT.match(line))
                of_table = line.startswith(b"CREATE")
            if keep:
                yield line.replace(_OF_MYSQL, _OF_MARIADB) if of_table else line

    def refusal(self, message: str, fix: str = _FIX) -> UnusableSite:
        return UnusableSite.at(str(self.path), None, message, fix)


def read(path: Path, cluster: str, preferred: str = "") -> SqlDump:
    """Look through a dump, and raise unless it is whole and has this cluster.

    Of several databases that have it, the `preferred` one is taken.
    """
    nothing = SqlDump(path, b"", (), 0)
    if path.exists() and not path.is_file():
        raise nothing.refusal("the dump must be a regular file, as it is read more than once")
    tables: dict[bytes, list[str]] = {}
    size, whole, ended = 0, True, True
    for database, line, first in _lines(path):
        size += len(line)
        ended = line.rstrip().endswith(b";")
        if first and (match := _TABLE.match(line)):
            tables.setdefault(database, []).append(match[1].decode(errors="replace"))
        elif first and line.startswith(b"/*!") and b"@OLD_SQL_MODE" in line:
            # mysqldump saves the mode as it begins, and puts it back as it ends.
            whole = b"=@OLD_SQL_MODE" in line
    dumps = [SqlDump(path, name, tuple(own), size) for name, own in tables.items()]
    if not tables:
        raise nothing.refusal("this is no mysqldump: it creates no table")
    if not (whole and ended):
        raise nothing.refusal("the dump is cut short")
    ours = [dump for dump in dumps if cluster in dump.clusters]
    if not ours:
        others = ", ".join(name for dump in dumps for name in dump.clusters) or "none"
        raise nothing.refusal(f"the dump has no cluster {cluster}; its clusters are: {others}")
    if len(ours) > 1:
        names = ", ".join(dump.database.decode(errors="replace") for dump in ours)
        if not (ours := [dump for dump in ours if dump.database == preferred.encode()]):
            raise nothing.refusal(f"several databases have the cluster {cluster}: {names}")
    if missing := [name for name in _ALWAYS if name not in ours[0].tables]:
        raise nothing.refusal(f"the dump lacks the table {missing[0]}")
    return ours[0]


def _lines(path: Path) -> Iterator[tuple[bytes, bytes, bool]]:
    """Yield each line of a statement with its database, and whether the statement starts there.

    mysqldump escapes the line ends in data, so a line that ends in a semicolon ends a statement.
    """
    database, first, in_routine = b"", True, False
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for line in file:
                text = line.rstrip()
                if first and text.startswith(b"DELIMITER "):
                    in_routine = text != b"DELIMITER ;"
                elif not in_routine and not (first and _is_remark(text)):
                    if first and (match := _USE.match(text)):
                        database = match[1]
                    yield database, line, first
                    first = text.endswith(b";")
    except (OSError, EOFError, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        raise UnusableSite.at(str(path), None, f"the dump cannot be read: {why}", _FIX) from None


def _is_remark(text: bytes) -> bool:
    """Say whether a line is blank or a comment, as is MariaDB's first, for its sandbox."""
    bare = text.removeprefix(b"\xef\xbb\xbf")
    return not bare or bare.startswith(b"--") or (bare.startswith(b"/*") and bare.endswith(b"*/"))
