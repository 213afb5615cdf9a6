"""Python and the hosts' scripts use the names in protocol.py, and no others."""

import re
from pathlib import Path

from slurmbed_images import protocol
from slurmbed_images.protocol import LIB, SHARED, Script, Service, Shared, Variable

ROOT = Path(__file__).parents[2]
FOLDER = Path(protocol.__file__).parent / "top/host"
FILES = [path for path in FOLDER.rglob("*") if path.is_file() and path.suffix != ".pyc"]
SCRIPTS = "\n".join(path.read_text() for path in FILES)


def test_the_scripts_read_exactly_the_variables():
    assert set(re.findall(r"\bSLURMBED_[A-Z_]+", SCRIPTS)) == set(Variable)


def test_the_scripts_use_only_what_is_listed_on_the_shared_volume():
    used = re.findall(
        rf"""(?:\$SHARED|\$shared|{SHARED})"?/([\w.]+?)(?:\.new)?(?![\w.])""", SCRIPTS
    )
    pythons_own = {Shared.RECORD, Shared.PUBLISHED, Shared.LOCK}
    assert {f"{SHARED}/{name}" for name in used} == set(Shared) - pythons_own


def test_the_scripts_announce_exactly_the_services():
    announced = re.findall(r"""(?m)(?:^announce "?|>"\$SHARED/up/)([a-z]+)""", SCRIPTS)
    assert set(announced) == set(Service)
    assert set(re.findall(r"""await_up "?([a-z]+)""", SCRIPTS)) <= set(Service)


def test_every_script_that_python_starts_is_there():
    assert set(Script) <= {f"{LIB}/{path.relative_to(FOLDER)}" for path in FILES}


def test_python_spells_none_of_it_elsewhere():
    spelled = re.compile(rf"{LIB}|{SHARED}|\{{(LIB|SHARED)\}}/|{'|'.join(Variable)}")
    sources = ROOT.glob("cluster/**/*.py")
    assert [path.name for path in sources if spelled.search(path.read_text())] == []


def test_the_architecture_page_names_all_of_it():
    page = (ROOT / "docs/architecture.md").read_text()
    names = [*Variable, *Service, *(path.removeprefix(f"{SHARED}/") for path in Shared)]
    assert [name for name in names if name.removeprefix("SLURMBED_") not in page] == []
