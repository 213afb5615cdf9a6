"""The manual's examples run, its links lead somewhere, and the messages that it quotes exist."""

import ast
import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slurmbed import Cluster
from slurmbed.sites.rehearse.outcome.accept import read_agreements

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, pages=PAGES):
    """Each fenced block in a language, named by its page and line."""
    for page in pages:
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


def test_the_tutorial_prints_what_it_shows(tmp_path, cli):
    """Under a name of its own, so that a developer's `default` cluster is left alone."""
    name = f"tutorial-{secrets.token_hex(4)}"
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    session = "".join(text for _, text in blocks("console", [ROOT / "docs/tutorial.md"]))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)

    def lines(text):
        """Times, faults' ids and the order in which nodes answer differ from run to run."""
        text = re.sub(r"^([\d:.]{12}|[\da-f]{6})  ", "", text, flags=re.MULTILINE)
        return sorted(text.replace(name, "default").splitlines())

    assert (steps[0][0], steps[-1][0]) == ("slurmbed up", "slurmbed down")
    try:
        for command, shown in steps:
            line = re.sub(r"^slurmbed (fault )?\S+", rf"\g<0> --name {name}", command)
            pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
            done = subprocess.run(line, shell=True, cwd=tmp_path, env=env, timeout=900, **pipes)
            assert (done.returncode != 0) == ("error:" in shown), (command, done.stderr)
            if shown:
                assert lines(done.stdout + done.stderr) == lines(shown), command
    finally:
        cli("down", "--name", name)


def test_the_troubleshooting_page_quotes_real_messages():
    scripts = ("base/check-version", "slurm/install", "adopted/check-libc")
    texts = [(ROOT / "images/slurmbed_images" / name).read_text() for name in scripts]
    for path in ROOT.glob("cluster/**/*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        texts += [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    page = (ROOT / "docs/troubleshooting.md").read_text()
    tables = "".join(re.findall(r"^\| slurmbed says .*?\n\n", page, re.MULTILINE | re.DOTALL))
    cells = "".join(re.findall(r"^\| (.*?) \|", tables, re.MULTILINE))
    parts = [part.strip() for quote in re.findall(r"`(.*?)`", cells) for part in quote.split("…")]
    assert parts
    assert [part for part in parts if not any(part in text for text in texts)] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize("text", [pytest.param(text, id=name) for name, text in blocks("toml")])
def test_a_toml_example_is_a_valid_file(folder, text):
    if "[[request]]" in text:
        assert text == (folder / "examples/site/requests.toml").read_text()
    elif "[loss]" in text:
        (folder / "accept.toml").write_text(text)
        assert read_agreements(folder / "accept.toml", updating=False)
    else:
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
