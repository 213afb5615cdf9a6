"""What comes back from a run, with a folder in place of the cluster."""

import io
import json
import os
import tarfile
from pathlib import PurePosixPath

import pytest

from slurmbed import SlurmbedError
from slurmbed.on_nodes import archive, tools
from slurmbed.on_nodes.fetch import Fetch
from slurmbed.on_nodes.inside import changes
from slurmbed.on_nodes.project import Project


class Run:
    def __init__(self, folder):
        self.root, self.copy = folder / "project", folder / "cluster/p"
        self.root.mkdir()

    def send(self, files):
        write(self.root, files)
        self._sent = archive.pack(self.root, "p", packed := io.BytesIO(), (3, 13))
        packed.seek(0)
        with tarfile.open(fileobj=packed) as tar:
            tar.extraction_filter = lambda member, _: member
            tar.extractall(self.copy.parent)

    def fetch(self, *globs, reports=()):
        project = Project(self.root, self.root, PurePosixPath(self.copy))
        places = {str(remote): str(local) for remote, local in reports}
        fetch = Fetch(project, self._sent, {glob: glob for glob in globs}, places)
        changes.write(json.loads(fetch.request()), answer := io.BytesIO())
        answer.seek(0)
        fetch.unpack(answer)
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {str(path.relative_to(self.root)): path.read_text() for path in files}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "gather", lambda python: ())
    return Run(tmp_path)


def test_only_what_the_run_made_or_changed_comes_back(run):
    run.send(dict.fromkeys(["edited", "gone/deleted", "changed", "same", "removed"], "old"))
    write(run.root, {"edited": "new"})
    (run.root / "gone/deleted").unlink()
    (run.root / "gone").rmdir()
    write(run.copy, {"changed": "run", "sub/made": "run"})
    (run.copy / "removed").unlink()
    untouched = (run.root / "same").stat().st_ctime_ns

    kept = {"edited": "new", "same": "old", "removed": "old"}
    assert run.fetch("**") == {**kept, "changed": "run", "sub/made": "run"}
    assert (run.root / "same").stat().st_ctime_ns == untouched
    assert not (run.root / "gone").exists()


def test_both_versions_are_kept_when_both_sides_wrote(run):
    run.send({"a": "old", "b": "old", "a.from-cluster": "earlier"})
    write(run.root, {"a": "mine", "b": "alike", "new": "mine"})
    write(run.copy, {"a": "run", "b": "alike", "new": "run"})
    assert run.fetch("*", "a") == {
        **{"a": "mine", "a.from-cluster": "earlier", "a.from-cluster-2": "run"},
        **{"b": "alike", "new": "mine", "new.from-cluster": "run"},
    }


def test_links_stay_and_are_written_through(run, tmp_path):
    write(tmp_path, {"disk/old.png": "old", "table": "old"})
    links = {"plots": "../disk", "table": "../table", "near": "real"}
    for name, target in links.items():
        (run.root / name).symlink_to(target)
    run.send({"real/x": "old"})
    write(run.copy, {"plots/new.png": "run", "table": "run", "near/x": "run"})

    assert run.fetch("plots", "table", "near/*") == {"table": "run", "real/x": "run"}
    assert {name: os.readlink(run.root / name) for name in links} == links
    assert sorted(os.listdir(tmp_path / "disk")) == ["new.png", "old.png"]


def test_a_link_that_the_run_made_replaces_no_file_and_leads_no_write_elsewhere(run, tmp_path):
    write(tmp_path, {"elsewhere/x": "far"})
    (run.root / "latest").symlink_to("a")
    run.send({"a": "a", "b": "b", "file": "mine"})
    for name, target in {"latest": "b", "file": "b", "out": tmp_path / "elsewhere"}.items():
        (run.copy / name).unlink(missing_ok=True)
        (run.copy / name).symlink_to(target)

    files = run.fetch("*")
    assert (files["latest"], files["file"], files["out/x"]) == ("b", "mine", "far")
    assert not (run.root / "out").is_symlink()


def test_a_report_replaces_an_old_one_but_not_an_edit(run, tmp_path):
    write(tmp_path, {"junit.xml": "old"})
    run.send({"summary.md": "old", "pages/index.html": "old"})
    write(run.root, {"summary.md": "mine"})
    write(there := run.copy.parent, {"j.xml": "run", "s.md": "run", "html/index.html": "run"})
    reports = {
        there / "j.xml": tmp_path / "junit.xml",
        there / "s.md": run.root / "summary.md",
        there / "html": run.root / "pages",
        there / "never written": run.root / "log",
    }
    expected = {"summary.md": "mine", "summary.md.from-cluster": "run", "pages/index.html": "run"}
    assert run.fetch(reports=reports.items()) == expected
    assert (tmp_path / "junit.xml").read_text() == "run"


def test_a_file_that_cannot_be_written_is_named_and_the_others_come_back(run):
    run.send({})
    write(run.root, {"a": "a file"})
    write(run.copy, {"a/x": "run", "b": "run"})
    with pytest.raises(SlurmbedError, match=f"cannot bring back {run.root}/a/x"):
        run.fetch("*")
    assert [(run.root / name).read_text() for name in "ab"] == ["a file", "run"]
