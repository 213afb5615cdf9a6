"""Where `publish FILE` puts a file."""

import pytest

from slurmbed import SpecError
from slurmbed.actions.publish import edits
from slurmbed.model.spec.options import make_spec

RUNTIME = b"function slurm_runtime_run() return 0 end"
SUBMIT = b"function slurm_job_submit() return 0 end"


def edit(folder, name, content):
    (folder / name).write_bytes(content)
    return edits.read(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plugstack.conf", b"optional /opt/mine.so\n"),
        ("prolog", b"#!/bin/sh\n"),
        ("prolog.py", b"#!/usr/bin/python3\n"),
        ("job_submit.lua", b"not lua"),
        ("runtime.lua.orig", RUNTIME),
    ],
)
def test_a_file_keeps_its_name(tmp_path, name, content):
    assert edit(tmp_path, name, content) == {"files": {name: content}}


@pytest.mark.parametrize(
    ("name", "content"), [("runtime.lua", b""), ("new.lua", RUNTIME), ("new.lua", b"not lua")]
)
def test_a_version_of_the_runtime_script_replaces_it(tmp_path, name, content):
    assert edit(tmp_path, name, content) == {"runtime": content}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (SUBMIT, "--as job_submit.lua"),
        (SUBMIT + b" end", "--as job_submit.lua"),
        (b"return {}", "--as /etc/slurm/other.lua"),
        (b"\xef\xbb\xbf#!/usr/bin/lua\r\nLIMIT = 5\r\n", "--as /etc/slurm/other.lua"),
    ],
)
def test_other_lua_is_refused(tmp_path, content, advice):
    with pytest.raises(SpecError, match=advice):
        edit(tmp_path, "other.lua", content)


def test_a_file_replaces_the_one_that_has_its_place(tmp_path):
    spec = make_spec({"files": {"/etc/slurm/gres.conf": b"old"}, "plugins": {"mine": b"old"}})
    spec = edits.apply(spec, edit(tmp_path, "gres.conf", b"new"))
    spec = edits.apply(spec, edit(tmp_path, "mine.py", b"#!/usr/bin/python3"))
    assert spec.files == {"/etc/slurm/gres.conf": b"new"}
    assert spec.plugins == {"mine": b"#!/usr/bin/python3"}
