"""The GitHub Action's shell steps, on an empty engine with a warm cache."""

import os
import re
import shutil
import subprocess
import venv
from pathlib import Path

import pytest
import yaml

from slurmbed.engine.private import PrivateEngine

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def runner_environment(folder, programs):
    """GitHub's variables, with its files in `folder`, and `programs` first on PATH."""
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    env |= {"PATH": f"{programs}:{env['PATH']}", "GITHUB_ACTION_PATH": str(ROOT)}
    env |= {name: str(folder / name) for name in ("GITHUB_OUTPUT", "GITHUB_PATH")}
    return env | {"RUNNER_TEMP": str(folder), "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}


def run_steps(env, inputs, cwd):
    """Run the shell steps as GitHub would. Return their standard error and the cached paths."""
    context = {"runner.temp": env["RUNNER_TEMP"]}
    for name, declared in ACTION["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name, declared["default"])

    def expand(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], text)

    said, cached = "", []
    for step in ACTION["runs"]["steps"]:
        if "uses" in step:
            cached.append(expand(step["with"]["path"]))
        elif "if" not in step or context["inputs.up"] == "true":
            own = {key: expand(text) for key, text in step["env"].items()}
            argv = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(argv, env=env | own, cwd=cwd, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            said += done.stderr
            outputs = Path(env["GITHUB_OUTPUT"]).read_text()
            context["steps.install.outputs.key"] = outputs.split("key=")[-1].strip()
    return said, cached


def test_each_use_in_a_job_caches_its_own_images(tmp_path):
    (python := tmp_path / "python").write_text(
        '#!/bin/sh\necho "$*" >&2\n[ "$4" != save ] || touch "$5"\n'
    )
    python.chmod(0o755)
    env = runner_environment(tmp_path, programs=tmp_path)
    for release, verb in [("22.05", "save"), ("26.05", "save"), ("22.05", "load")]:
        inputs = {"options": f"--slurm {release}", "up": "false"}
        said, (restored, saved) = run_steps(env, inputs, tmp_path)
        assert restored == saved and f"engine {verb} {saved}" in said


@pytest.mark.slow
def test_a_second_run_builds_nothing_and_has_slurm_on_its_path(slurm, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    (workspace := tmp_path / "my project").mkdir()
    (workspace / "two nodes.toml").write_text("nodes = 2")
    env = runner_environment(tmp_path, programs=tmp_path / "venv/bin")
    inputs = {"options": f"--slurm {slurm}", "file": "two nodes.toml"}
    said, _ = run_steps(env, {**inputs, "up": "false"}, workspace)
    assert "saved" in said

    empty = PrivateEngine(tmp_path / "engine")
    try:
        env["DOCKER_HOST"] = empty.start()
        said, _ = run_steps(env, inputs, workspace)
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
        (["save", tmp_path / "absent/images.tar"], 2, "there is no folder"),
    ]:
        done = cli("engine", *arguments)
        assert done.returncode == status and cause in done.stderr, done.stderr
