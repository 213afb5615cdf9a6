"""A plugin for `--dist loadgroup --no-loadscope-reorder`: which worker runs a file, and when.

An empty engine needs minutes of builds, and Docker 20.10 builds one layer at a time. So the files
that build start first, in two lanes, and the other workers run what needs no further image.
"""

from fnmatch import fnmatch

import pytest

# One worker runs each lane's files, in this order. Each starts on the default image, so that
# nothing is built ahead of that, and the database's layer comes next, as many other files need it.
# A third lane would mostly wait for the other two.
LANES = [
    [
        "tests/project/test_accounting.py",
        "tests/project/test_users_software.py",
        "tests/distribution/test_sources.py",
        "tests/project/test_project_image.py",
        "tests/machines/test_several_machines.py",
        "tests/engines/test_root_image.py",
        "tests/core/test_compose.py",
    ],
    [
        "tests/core/test_images.py",
        "tests/plugin/test_fixture.py",
        "tests/faults/test_upgrade.py",
        "tests/rehearsal/test_real_data.py",
        "tests/sources/test_tour.py",
        "tests/sources/test_bases.py",
    ],
]
# What takes longest starts early, so that the run ends on short files. Those that need the
# database come last.
LONG = [
    "tests/runtime/*",
    "tests/plugin/test_reset.py",
    "tests/faults/test_fault_symptoms.py",
    "examples/bugs/*",
    "tests/nodes/test_light.py",
    "tests/plugin/test_on_nodes.py",
    "tests/distribution/test_publish.py",
    "tests/distribution/test_turns.py",
    "tests/plugin/test_fixture_leaks.py",
    "tests/test_docs.py",
    "tests/capture/*",
    "tests/rehearsal/*",
]
# The files in each of these folders share clusters, so one worker runs them all.
TOGETHER = ["tests/runtime", "examples/bugs"]
# A test in a lane may wait for the other lane's builds as well as for its own.
LANE_TIMEOUT = 1800


def place(path, boots):
    """Return a file's key in the order of the run, and the name of its group."""
    for number, lane in enumerate(LANES):
        if path in lane:
            return (0, number, lane.index(path)), lane[0]
    folder = path.rpartition("/")[0]
    group = folder if folder in TOGETHER else path
    for number, pattern in enumerate(LONG):
        if fnmatch(path, pattern):
            return (2, number), group
    # Files that boot nothing fill the time of the first build.
    return (3 if boots else 1,), group


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    paths = {item: item.nodeid.partition("::")[0] for item in items}
    booting = {paths[item] for item in items if _boots(item)}
    places = {item: place(path, path in booting) for item, path in paths.items()}
    items.sort(key=lambda item: places[item][0])
    for item in items:
        item.add_marker(pytest.mark.xdist_group(places[item][1]))
        in_lane = any(paths[item] in lane for lane in LANES)
        if in_lane and not (item.get_closest_marker("slow") or config.getoption("timeout")):
            item.add_marker(pytest.mark.timeout(LANE_TIMEOUT))


def _boots(item):
    return any(name.startswith(("slurm", "cluster")) for name in item.fixturenames)
