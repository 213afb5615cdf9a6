"""What `image.copy` takes from a folder."""

import io
import os
import random
import subprocess
import tarfile

import pytest

from slurmbed.base import project_tree
from slurmbed.base.project_tree import Tree


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "project").mkdir()
    return root


def write(root, files):
    for name, text in (files if isinstance(files, dict) else dict.fromkeys(files, "")).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def git(folder, *arguments):
    argv = ["git", "-c", "user.name=a", "-c", "user.email=a@test", *arguments]
    return subprocess.run(argv, cwd=folder, check=True, capture_output=True, text=True).stdout


def copied(folder):
    files = (path for path in Tree(folder).files if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(folder)) for path in files if not path.name.endswith("ignore")}


def members(trees):
    packed = project_tree.archive({name: Tree(path) for name, path in trees.items()}, 1001)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        return {member.name: member for member in archive}


NAMES = ["a", "b", "ab", "a.log", "B.log", ".env", "a b", "#a", "!a", "a]", "é", "1", "a "]
GLOBS = [
    *(*NAMES, "*", "**", "*.log", "a*", "?", "**b", "[ab]", "[!a]*", "[^a]", "[a-c]*"),
    *("[[:digit:]]", "a[]]", r"\#a", r"\!a", r"a\ ", "[b-a]"),
]


@pytest.mark.parametrize("seed", range(20))
def test_random_patterns_leave_out_what_git_does(root, seed):
    pick = random.Random(seed)

    def pattern():
        glob = "/".join(pick.choices(GLOBS, k=pick.choice([1, 1, 1, 2, 3])))
        return pick.choice(["", "", "/", "!", "!/"]) + glob + pick.choice(["", "", "/", " "])

    folders = ["", "a/", "b/", "a/b/", "a/b/ab/", "b/a.log/"]
    names = [f"{folder}{name}" for folder in folders for name in NAMES]
    write(root, names := [name for name in names if f"{name}/" not in folders])
    git(root, "init")
    git(root, "--literal-pathspecs", "add", "1", *pick.sample(names, 3))
    for file in [".git/info/exclude", *(f"{folder}.gitignore" for folder in folders[:4])]:
        lines = pick.choice(["\n", "\r\n"]).join(pattern() for _ in range(pick.randrange(6)))
        write(root, {file: pick.choice(["", "\ufeff"]) + lines})
    listed = git(root, "ls-files", "-zco", "--exclude-standard").split("\0")[:-1]
    assert copied(root) == {name for name in listed if not name.endswith("ignore")}


@pytest.mark.parametrize("with_git", [True, False])
def test_a_folder_that_is_no_repository_still_has_its_patterns(root, monkeypatch, with_git):
    write(root, [".env", "keys/id", "src/a.py", "src/.env", "src/a.o", "src/keep.o", "a.swp"])
    write(root, {".gitignore": ".env\nkeys/\n*.o", "src/.gitignore": "!keep.o"})
    write(root.parent, {"config/git/ignore": "*.swp"})
    if not with_git:
        monkeypatch.setenv("PATH", "")
    assert copied(root) == {"src/a.py", "src/keep.o"}
    assert copied(root / "src") == {"a.py", "keep.o"}


def test_a_submodule_has_its_own_patterns_and_index(root, monkeypatch):
    write(root, ["a.dat", "lib/a.dat", "lib/key", "lib/tracked.key"])
    write(root, {".gitignore": "*.dat\nlib", "lib/.gitignore": "*key"})
    for folder, tracked in ((root / "lib", "tracked.key"), (root, "lib")):
        git(folder, "init")
        git(folder, "add", "-f", tracked)
        git(folder, "commit", "-m", "first")
    # As in a hook.
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))
    assert copied(root) == {"lib/a.dat", "lib/tracked.key"}


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        ("*.log", {"a.py", "src/a.log", "src/deep/b.py"}),
        ("**/*.log", {"a.py", "src/deep/b.py"}),
        ("\ufeff ./src/ \r\n# a.py\r\n", {"a.py", "a.log"}),
        ("*\n!src/deep", {"src/deep/b.py"}),
        ("/src\n!**/*.py\n?.py", {"a.log", "src/deep/b.py"}),
    ],
)
def test_dockerignore_is_read_as_docker_does(root, patterns, kept):
    write(root, ["a.py", "a.log", "src/a.log", "src/deep/b.py"])
    write(root, {".dockerignore": patterns})
    assert copied(root) == kept


@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "dist/\n*.whl"},
        {".gitignore": "dist/*\n!.gitkeep"},
        {"dist/.gitignore": "*"},
        {".dockerignore": "dist"},
    ],
)
def test_what_is_named_outright_is_copied(root, ignores):
    write(root, {"dist/a.whl": "", **ignores})
    assert copied(root) == set()
    assert copied(root / "dist") == {"a.whl"}
    assert members({"/a": root / "dist/a.whl"})["a"].isfile()


def test_a_named_folder_keeps_its_own_patterns(root):
    write(root.parent, {".gitignore": "*"})
    write(root, {".gitignore": ".env", ".env": "", "a.py": ""})
    assert copied(root) == {"a.py"}
    write(root, {".gitignore": "*\n!*.py"})
    assert copied(root) == {"a.py"}


def test_a_generated_version_module_is_kept(root):
    write(root, {".gitignore": "_*", "p/_version.py": "", "p/_local.py": ""})
    write(root, {"pyproject.toml": '[tool.setuptools_scm]\nversion_file = "p/_version.py"'})
    assert copied(root) == {"pyproject.toml", "p/_version.py"}


def test_no_link_is_followed_unless_it_is_named(root):
    write(root.parent, ["aws/key", "project/a"])
    links = {"near": "a", "full": root / "a", "out": "../aws", "loop": "loop", "sh": "/bin/sh"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    texts = {name: member.linkname for name, member in members({"/p": root}).items()}
    expected = {"near": "a", "full": "a", "out": "../aws", "loop": "loop", "sh": "/bin/sh", "a": ""}
    assert texts == {"p": "", **{f"p/{name}": text for name, text in expected.items()}}
    named = members({"/p/out": root / "out", "/p": root})
    assert named["p/out"].isdir() and named["p/out/key"].isfile()


def test_modes_are_kept_and_what_is_private_belongs_to_the_user(root):
    modes = {"open": 0o644, "key": 0o600, "tool": 0o750, "d/x": 0o444, "d": 0o700}
    write(root, ["open", "key", "tool", "d/x"])
    for name, mode in modes.items():
        (root / name).chmod(mode)
    found = members({"/p": root})
    assert {name: found[f"p/{name}"].mode for name in modes} == modes
    assert {name for name, member in found.items() if member.uid} == {"p/key", "p/tool", "p/d"}


def test_the_stamp_follows_what_is_copied(root):
    write(root, {".gitignore": "out", "a": ""})
    (root / "a").chmod(0o644)
    before = project_tree.stamp([root])
    write(root, ["out/log"])
    assert project_tree.stamp([root]) == before
    (root / "a").chmod(0o600)
    assert project_tree.stamp([root]) != before
