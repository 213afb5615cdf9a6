import shutil
import subprocess

import pytest
from testbench import Testbench


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(7200))


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    with Testbench(folder).running() as bench:
        yield bench
    # A dockerd that is killed leaves its data folder mounted on itself.
    subprocess.run(["umount", "--quiet", "--lazy", folder / "data"])
    shutil.rmtree(folder)
