"""The pieces that serve a Slurm with a runtime/lua of its own, which no image here has."""

import secrets

import pytest
from runtime_case import FILES

from slurmbed import SpecError
from slurmbed.engine import discovery, images
from slurmbed.model.build import Build
from slurmbed.model.plan.container import Container
from slurmbed.model.plan.make import make_plan
from slurmbed.model.spec.model import Spec
from slurmbed_configless import envelope, observed, source
from slurmbed_images import layers

SCRIPT = (FILES / "scripted.lua").read_bytes()
IMAGE = "site:native"


def conf_files(script=SCRIPT, lacks=(), **options):
    build = Build("26.11.0", IMAGE, dict.fromkeys(lacks, "left out"))
    plan = make_plan(Spec(slurm=IMAGE, runtime=script, **options), {IMAGE: build})
    files = plan.hosts["controller"].files.items()
    return {path.removeprefix("/etc/slurm/"): file.content for path, file in files}


def which(files, folder):
    paths = {name: folder / name for name in ("runtime.lua", envelope.NAME) if name in files}
    for name, path in paths.items():
        path.write_bytes(files[name])
    return source.read("runtime.lua", {name: str(path) for name, path in paths.items()})


def test_the_script_lies_beside_slurm_conf(tmp_path):
    files = conf_files()
    assert b"\nDefRuntimePlugin=runtime/lua\n" in files["slurm.conf"]
    assert envelope.Envelope(files[envelope.NAME].decode()).digests == {}
    assert files["runtime.lua"] == observed.add(SCRIPT)
    assert which(files, tmp_path) == SCRIPT


def test_a_publish_can_tell_an_edit_by_the_envelope():
    assert conf_files()[envelope.NAME] != conf_files(SCRIPT + b"\n")[envelope.NAME]


def test_without_the_bridge_the_script_is_not_traced(tmp_path):
    files = conf_files(lacks=["bridge"])
    assert files["runtime.lua"] == which(files, tmp_path) == SCRIPT


def test_without_slurms_plugin_the_envelope_carries_the_script(tmp_path):
    files = conf_files(lacks=["runtime_lua"])
    assert b"\nDefRuntimePlugin=runtime/lua\n" in files["slurm.conf"]
    assert "runtime.lua" not in files and which(files, tmp_path) == SCRIPT


def test_a_script_that_configless_mode_would_cut_is_refused():
    with pytest.raises(SpecError, match="NUL byte"):
        conf_files(SCRIPT + b"--\0")


@pytest.mark.parametrize("start", [b"", b"#!/bin/lua\n", b"\xef\xbb\xbf", b"\xef\xbb\xbf#!lua\n"])
def test_the_added_statement_moves_no_line(start):
    text = observed.add(start + SCRIPT)
    assert text.startswith(start + b"if ") and text.count(b"\n") == (start + SCRIPT).count(b"\n")
    assert observed.remove(text) == start + SCRIPT


def test_slurmstepd_loads_a_stand_in_also_from_a_library_that_is_bound_to_itself():
    engine = discovery.connect()
    command = ("bash", "-c", (FILES / "bound-to-itself").read_text())
    container = Container(images.ensure(engine, layers.built_in("24.11")), command=command)
    lines = engine.run(f"slurmbed-test.{secrets.token_hex(6)}", container).splitlines()
    assert lines == 2 * [
        "loads runtime/oci, chosen: scratch",
        "loads runtime/oci, chosen: ",
        "loads runtime/oci, chosen: ",
        "loads runtime/none, chosen: runtime/none",
    ]


OBSERVED = b"""-- A comment on the first line.
function slurm_runtime_setup(id) slurm.log_info("setting up %s", id) return "13" end
function slurm_runtime_task_init() error("boom") end
function slurm_runtime_cleanup() end
function slurm_runtime_run() require("posix").exec("/bin/echo", {"instead"}) end
"""


def test_the_observer_traces_each_call_and_changes_no_result(case):
    """A hook of the bridge's stands in for Slurm's plugin: it loads the script and calls it."""
    case.write("observed.lua", observed.add(OBSERVED).decode())
    case.lua("""
        function slurm_runtime_run()
          slurm.log = function() end
          dofile("/home/case/observed.lua")
          print(slurm_runtime_setup("7.0"), select(2, pcall(slurm_runtime_task_init, "7.0", 1)))
          slurm_runtime_cleanup("7.0")
          io.stdout:flush()
          slurm_runtime_run("7.0", 1)
        end
    """)
    error = "/home/case/observed.lua:3: boom"
    assert case.output("srun true") == f"13\t{error}\ninstead"
    calls = case.calls(digest=envelope.digest(OBSERVED), runtime="runtime/lua", id="7.0")
    assert [(call["hook"], call["task_id"], call["result"], call["error"]) for call in calls] == [
        ("setup", None, 13, None),
        ("task_init", 1, 7405, error),
        ("cleanup", None, -1, "it returned a non-numeric value"),
        ("run", 1, None, None),
    ]
    assert calls[-1]["exec"] and case.logged("lua: ") == ["setting up 7.0"]
