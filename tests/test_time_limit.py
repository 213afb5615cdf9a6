"""No test can hang the suite."""

from pathlib import Path

HANGING = """
import threading, pytest

def stuck_elsewhere():
    threading.Event().wait()

@pytest.fixture
def resource():
    yield
    threading.Event().wait()

def test_hang(resource):
    threading.Thread(target=stuck_elsewhere, daemon=True).start()
    try:
        threading.Event().wait()
    finally:
        threading.Event().wait()
"""


def test_a_hang_fails_with_stacks_even_if_cleaning_up_hangs_too(pytester, pytestconfig):
    assert float(pytestconfig.getini("timeout")) > 0
    pytester.makeconftest(Path(__file__).with_name("conftest.py").read_text())
    pytester.makepyfile(HANGING)
    result = pytester.runpytest_subprocess("--timeout=2", "--tb=native", "-n1", timeout=300)
    result.assert_outcomes(failed=1, errors=1)
    result.stdout.fnmatch_lines(["*in stuck_elsewhere*"])
