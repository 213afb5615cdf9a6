import shutil

import pytest
from testbench import Testbench


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    with Testbench(folder).running() as bench:
        yield bench
    shutil.rmtree(folder)
