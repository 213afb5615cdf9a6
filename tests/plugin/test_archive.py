import io
import tarfile

import pytest

from slurmbed import SpecError
from slurmbed.on_nodes import archive


def packed(root):
    archive.pack(root, "p", buffer := io.BytesIO(), (3, 13))
    buffer.seek(0)
    with tarfile.open(fileobj=buffer) as tar:
        return {each.name: each for each in tar if not each.name.startswith(archive.TOOLS)}


def test_history_caches_and_environments_stay_and_links_that_leave_are_followed(tmp_path):
    root = tmp_path / "project"
    for name in ("a.py", ".git/HEAD", "env/pyvenv.cfg", "__pycache__/a.pyc", "../data/b.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name, target in {"near": "a.py", "far": "../data", "up": "..", "lost": "absent"}.items():
        (root / name).symlink_to(target)
    (tmp_path / "data/back").symlink_to(root)
    files = packed(root)
    assert {name for name, each in files.items() if each.isfile()} == {"p/a.py", "p/far/b.txt"}
    links = {name for name, each in files.items() if each.issym()}
    assert links == {"p/near", "p/up", "p/lost", "p/far/back"}


def test_a_huge_folder_is_refused(tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(2 << 30)
    with pytest.raises(SpecError, match="more than 1 GiB"):
        packed(tmp_path)
