"""Where the plugin of `slurmbed pytest` has reports written. With -n 0 it needs no cluster."""

import json
import os

import pytest


@pytest.mark.parametrize(("given", "fetched"), [("junit.xml", ["junit.xml"]), (os.devnull, [])])
def test_a_junit_file_is_named_as_the_user_gave_it(pytester, monkeypatch, given, fetched):
    folder, local = pytester.mkdir("run"), pytester.path / "local"
    run = {"folder": folder, "root": pytester.path, "local_root": local, "local_cwd": local}
    monkeypatch.setenv("SLURMBED_PYTEST", json.dumps({**run, "srun": []}, default=str))
    pytester.makepyfile("def test_nothing(): pass")
    plugins = ("-p", "no:slurmbed", "-p", "slurmbed.on_nodes.inside.plugin")
    result = pytester.runpytest_subprocess(*plugins, "-n0", f"--junitxml={given}", timeout=120)
    assert result.ret == 0
    result.stdout.fnmatch_lines([f"*generated xml file: {local / given} *"])
    places = json.loads((folder / "reports.json").read_text())
    assert list(places.values()) == [str(local / name) for name in fetched]
