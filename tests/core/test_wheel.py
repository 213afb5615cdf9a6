"""The wheel holds all that slurmbed needs, and the demo shows each hook."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_demo_runs_from_a_wheel(cli, slurm, build, tmp_path):
    argv = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(argv, cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    for source in ROOT.glob("*/slurmbed*/**/*"):
        inside = Path(*source.relative_to(ROOT).parts[1:])
        assert (site / inside).exists() or "__pycache__" in inside.parts

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    where = [sys.executable, "-c", "import slurmbed_images as m; print(m.__file__)"]
    assert subprocess.check_output(where, text=True, **outside).startswith(str(site))
    done = cli("demo", "--slurm", slurm, **outside)
    assert done.returncode == 0, done.stderr
    assert "task_init" in done.stdout
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["Slurm", str(build.release)] == rows[0][:2]
    assert ["setup", "slurmstepd", "root", "1.0", "3", "n[1-3]"] in rows
    assert ["run", "slurmstepd", "user1", "1.0", "6", "n[1-3]"] in rows
    assert ["apply_interactive_step", "salloc", "user1", "-", "1", "submit"] in rows
    assert any(row[:1] == ["cleanup"] and row[3].endswith(".interactive") for row in rows)
