"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slurmbed import Cluster

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    """Each fenced block in a language, named by its page and line."""
    for page in PAGES:
        text = page.read_text()
        for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, match.start()) + 1
            yield f"{page.stem.lower().replace('-', '_')}_{line}", match[1]


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def test_the_python_examples_run(folder):
    """As one pytest run, so that examples share clusters. A plain script becomes a test."""
    files = []
    for name, code in blocks("python"):
        files.append(f"test_{name}.py")
        if not re.search(r"^def test_", code, re.MULTILINE):
            (folder / f"{name}.py").write_text(code)
            code = f"import runpy\ndef test_script(): runpy.run_path('{name}.py', None, '__main__')"
        (folder / files[-1]).write_text(code)
    argv = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--durations=5", *files]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=1500)
    print(done.stdout)
    assert files and done.returncode == 0, done.stderr


@pytest.mark.parametrize("text", [pytest.param(text, id=name) for name, text in blocks("toml")])
def test_a_toml_example_is_a_valid_file(folder, text):
    (folder / "slurmbed.toml").write_text(text)
    assert Cluster(file=folder / "slurmbed.toml").slurm


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
