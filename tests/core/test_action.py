"""The GitHub Action's shell steps, on an empty engine with a warm cache."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest
import yaml

from slurmbed.engine.private import PrivateEngine

ROOT = Path(__file__).parents[2]


def run_steps(env, inputs, cwd):
    """Run them as GitHub would, and return what they printed on standard error."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    values = {name: each["default"] for name, each in action["inputs"].items()} | inputs
    said = ""
    for step in action["runs"]["steps"]:
        if "run" in step and ("if" not in step or values["up"] == "true"):
            own = {
                key: values[text.split()[1].removeprefix("inputs.")]
                for key, text in step["env"].items()
            }
            argv = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(argv, env=env | own, cwd=cwd, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            said += done.stderr
    return said


@pytest.mark.slow
def test_a_second_run_builds_nothing_and_has_slurm_on_its_path(slurm, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    (workspace := tmp_path / "my project").mkdir()
    (workspace / "two nodes.toml").write_text("nodes = 2")
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    env |= {"PATH": f"{tmp_path}/venv/bin:{env['PATH']}", "GITHUB_ACTION_PATH": str(ROOT)}
    env |= {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_PATH")}
    env |= {"RUNNER_TEMP": str(tmp_path), "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}
    inputs = {"options": f"--slurm {slurm}", "file": "two nodes.toml"}
    assert "saved" in run_steps(env, {**inputs, "up": "false"}, workspace)

    empty = PrivateEngine(tmp_path / "engine")
    try:
        env["DOCKER_HOST"] = empty.start()
        said = run_steps(env, inputs, workspace)
        assert "loaded" in said and "building" not in said
        srun = Path((tmp_path / "GITHUB_PATH").read_text().strip(), "srun")
        hosts = subprocess.check_output([srun, "-N2", "hostname"], text=True, input="")
        assert sorted(hosts.split()) == ["n1", "n2"]
        subprocess.run(["slurmbed", "down"], env=env, check=True)
    finally:
        empty.stop()
        shutil.rmtree(empty.folder, ignore_errors=True)
    first, second = (tmp_path / "GITHUB_OUTPUT").read_text().splitlines()
    assert first == second and first.startswith("key=slurmbed-Linux-X64-")


def test_bad_archives_are_named(cli, tmp_path):
    (junk := tmp_path / "junk.tar").write_text("junk")
    for arguments, status, cause in [
        (["load", tmp_path / "absent.tar"], 2, "there is no file"),
        (["load", junk], 2, f"{junk} is no archive of images"),
        (["save", tmp_path / "absent/images.tar"], 2, "in a folder that exists"),
    ]:
        done = cli("engine", *arguments)
        assert done.returncode == status and cause in done.stderr, done.stderr
