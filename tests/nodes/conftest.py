from contextlib import closing

import pytest

from slurmbed.api.handle import Handle


@pytest.fixture
def reset_in_place():
    """Reset a cluster, and fail if it would have to boot anew."""

    def reset(cluster):
        with closing(Handle.attach(cluster.name, None)) as handle:
            assert handle.undo() is None

    return reset
