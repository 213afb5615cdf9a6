import itertools
import textwrap

import pytest


@pytest.fixture
def make_site(tmp_path):
    """Write a site's folder. The first argument is slurm.conf; text with #! is executable."""
    numbers = itertools.count()

    def make(conf, files=()):
        folder = tmp_path / f"site{next(numbers)}"
        for name, content in {"slurm.conf": conf, **dict(files)}.items():
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o755 if content.startswith(b"#!") else 0o644)
        return folder

    return make
