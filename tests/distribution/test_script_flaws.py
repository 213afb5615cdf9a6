"""Files as Windows and editors save them."""

import codecs

import pytest

from slurmbed import Cluster, EngineError
from slurmbed.model.spec import scripts

SHELL, LUA = b"#!/bin/sh\ntrue\n", b"#!/usr/bin/lua\nreturn 0\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("prolog", SHELL.replace(b"\n", b"\r\n"), "its #! line ends in a carriage return"),
        ("prolog", SHELL.replace(b"\n", b"\r"), "its #! line ends in a carriage return"),
        ("prolog", SHELL + b"true\r\n", "lines that end in a carriage return"),
        ("prolog", codecs.BOM_UTF8 + SHELL, "byte order mark"),
        ("prolog", b"\n    " + SHELL, "does not start with #!"),
        ("prolog", SHELL.decode().encode("utf-16"), "UTF-16"),
        ("job_submit.lua", "return 0".encode("utf-16-be"), "UTF-16"),
        ("runtime.lua", codecs.BOM_UTF8 + LUA, "byte order mark, which Lua 5.1 cannot read"),
        ("gres.conf", codecs.BOM_UTF8 + b"Name=gpu\n", "byte order mark"),
    ],
)
def test_a_flaw_is_named(name, content, cause):
    (warning,) = scripts.warnings({name: content})
    assert warning.startswith(f"warning: {name} ") and cause in warning


def test_what_works_gets_no_warning():
    files = {"prolog": SHELL, "runtime.lua": LUA.replace(b"\n", b"\r\n"), "empty.sh": b""}
    files |= {"a.py": codecs.BOM_UTF8 + b"pass\r\n", "/a.csv": "a,b\r\n".encode("utf-16")}
    assert scripts.warnings(files) == []


def test_a_boot_warns_before_it_starts(capsys):
    cluster = Cluster(files={"prolog.sh": "#!/bin/sh\r\n"}, engine="unix:///absent/docker.sock")
    with pytest.raises(EngineError):
        cluster.start()
    assert "prolog.sh cannot be run: its #! line ends in a carriage" in capsys.readouterr().err
