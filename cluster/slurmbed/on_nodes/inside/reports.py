"""The files that go back to the user's machine, and the paths in them."""

from __future__ import annotations

import contextlib
import html
import json
import os
import shutil
from pathlib import Path
from typing import Any

import pytest

# The options of pytest, pytest-html and pytest-reportlog that name a report's file.
_OPTIONS = ("xmlpath", "log_file", "htmlpath", "report_log")
# coverage's settings for where a kind of report goes, if pytest-cov is not told.
_COVERAGE = {
    "html": "html:directory",
    **{kind: f"{kind}:output" for kind in ("xml", "json", "lcov")},
}


class Reports:
    """`places` has each one's path on the user's machine, by its path in the cluster."""

    def __init__(self, config: pytest.Config, run: dict[str, Any]) -> None:
        self._folder, self._root = Path(run["folder"]), run["root"]
        self._local_root, self._local_cwd = run["local_root"], run["local_cwd"]
        self.places: dict[str, str] = {}
        self._cov: Any = config.pluginmanager.get_plugin("_cov")
        self._data: Path | None = None
        self._of_coverage: list[Path] = []
        config.option.log_file = config.getoption("log_file", None) or config.getini("log_file")
        for name in _OPTIONS:
            if (given := config.getoption(name, None)) and given != os.devnull:
                setattr(config.option, name, self._divert(name, given))
        if self._cov and self._cov.cov_controller:
            self._add_coverage(self._cov.cov_controller.cov, self._cov.options.cov_report)
        self._list()

    def name_local_paths(self) -> None:
        """Mend what pytest-cov is about to print."""
        if self._data:
            text = self._cov.cov_report.getvalue()
            for here, local in (*self.places.items(), (self._root, self._local_root)):
                text = text.replace(here, local)
            self._cov.cov_report = type(self._cov.cov_report)(text)

    def finish(self) -> None:
        if not self._data:
            return
        _move_data(self._data, self._root, self._local_root)
        for report in self._of_coverage:
            for file in filter(Path.is_file, [report, *report.glob("*")]):
                _move_text(file, self._root, self._local_root)
        if self._cov.options.cov_report.get("annotate", "") is None:
            self.places.update({str(f): self._local(f) for f in Path(self._root).rglob("*,cover")})
            self._list()

    def _add_coverage(self, coverage: Any, kinds: dict[str, str | None]) -> None:
        self._data = Path(coverage.get_option("run:data_file")).absolute()
        self.places[str(self._data)] = self._local(self._data)
        # For --cov-append.
        _move_data(self._data, self._local_root, self._root)
        for kind in [kind for kind in kinds if not kind.startswith("term")]:
            given = kinds[kind] or (kind in _COVERAGE and coverage.get_option(_COVERAGE[kind]))
            if given and given not in ("-", os.devnull):
                kinds[kind] = here = self._divert(f"coverage-{kind}", given)
                self._of_coverage.append(Path(here))
                if kind.endswith("-append") and os.path.isfile(given):
                    shutil.copy(given, here)

    def _divert(self, name: str, given: str) -> str:
        """Have a report written where it can be."""
        here = str(self._folder / f"{name}{Path(given).suffix}")
        self.places[here] = self._local(Path(given))
        return here

    def _local(self, path: Path) -> str:
        if path.is_relative_to(self._root):
            path = Path(self._local_root, path.relative_to(self._root))
        return os.path.normpath(Path(self._local_cwd, path))

    def _list(self) -> None:
        (self._folder / "reports.json").write_text(json.dumps(self.places))


def _move_data(file: Path, old: str, new: str) -> None:
    """Give the sources in coverage's database another folder, as its own interface cannot."""
    import sqlite3  # Not every Python has it, but one with coverage does.

    if file.exists():
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            database.execute(
                "update or ignore file set path = :new || substr(path, length(:old) + 1) "
                "where instr(path, :old) = 1",
                {"old": f"{old}/", "new": f"{new}/"},
            )


def _move_text(file: Path, old: str, new: str) -> None:
    if file.suffix == ".json":
        old, new = (json.dumps(path)[1:-1] for path in (old, new))
    elif file.suffix in (".xml", ".html"):
        old, new = (html.escape(path, quote=False) for path in (old, new))
    file.write_bytes(file.read_bytes().replace(os.fsencode(old), os.fsencode(new)))
