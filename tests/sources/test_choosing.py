"""How options name a Slurm, and what is refused for what a build lacks. No engine is needed."""

import pytest

from slurmbed import Cluster, SpecError
from slurmbed.model import loading
from slurmbed.model.build import Build
from slurmbed.model.plan.make import make_plan
from slurmbed.model.plan.sources import asked_release
from slurmbed.model.release import Release

BASE = "site:latest"


def plan(version="25.05.8", lacks=(), **options):
    build = Build(version, "the image site", dict.fromkeys(("runtime_lua", *lacks), "it is absent"))
    return make_plan(loading.load({"image": {"base": "site"}, **options}), {BASE: build})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slurm": "25.05"}, r"25\.05 is not built in.* 22\.05, 24\.11, 26\.05.* image\.base"),
        ({"versions": {"n1": 23.11}}, r"23\.11 is not built in"),
        ({"slurm": "21.08"}, r"Slurm 21\.08 is too old"),
        ({"slurm": "rocky"}, r"unknown Slurm version 'rocky'.* image\.base"),
        ({"slurm": "a:1", "image": {"base": "b:1"}}, "slurm names the image a:1"),
        ({"image": {"base": "two words"}}, "not the name of an image"),
        ({"image": {"base": ""}}, "not the name of an image"),
        ({"image": {"python": "3.8"}}, r"from 3\.9 on"),
        ({"image": {"python": "3.12; rm"}}, r"from 3\.9 on"),
    ],
)
def test_unusable_options_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        Cluster(**options)


def test_rpms_need_a_base_and_a_folder_of_rpms(tmp_path):
    (tmp_path / "slurm.src.rpm").touch()
    with pytest.raises(SpecError, match=r"not a folder with \.rpm files"):
        Cluster(image={"base": "site", "rpms": tmp_path})
    (tmp_path / "slurm.rpm").touch()
    with pytest.raises(SpecError, match=r"needs an image\.base"):
        Cluster(image={"rpms": tmp_path})


def test_an_unquoted_python_keeps_its_zero(tmp_path):
    (tmp_path / "f.toml").write_text("[image]\npython = 3.10")
    assert loading.load({}, tmp_path / "f.toml").image.python == "3.10"


def test_the_base_and_the_rest_of_the_image_do_not_hide_each_other(tmp_path):
    (file := tmp_path / "f.toml").write_text('[image]\nbase = "old:1"\napt = ["jq"]')
    image = loading.load({"image": {"base": "new:1"}}, file).image
    assert (image.base, image.apt) == ("new:1", ("jq",))
    image = loading.load({"image": {"pip": ["six"]}}, file).image
    assert (image.base, image.apt, image.pip) == ("old:1", (), ("six",))


def test_only_a_release_beside_a_base_chooses_among_its_slurms():
    spec = loading.load({"slurm": "23.11", "image": {"base": "site"}, "versions": {"n1": "a:1"}})
    assert (asked_release(spec, BASE), asked_release(spec, "a:1")) == ("23.11", "")
    for options in ({"slurm": BASE}, {"image": {"base": BASE}}):
        assert asked_release(loading.load(options), BASE) == ""


def test_a_release_beside_a_base_is_a_claim_about_it():
    assert plan(slurm="25.05").hosts["n1"].build.version == "25.05.8"
    with pytest.raises(SpecError, match=r"slurm is 24\.11, but .* holds Slurm 25\.05\.8"):
        plan(slurm="24.11")


def test_an_unknown_newer_release_is_planned_like_the_newest():
    assert plan("31.05.1").hosts["submit"].files == plan("26.11.0").hosts["submit"].files


@pytest.mark.parametrize(
    ("lacking", "options", "named"),
    [
        ("bridge", {"runtime": b"--"}, "runtime.lua"),
        ("bridge", {"plugins": {"mine": b"#"}}, "Python plugin"),
        ("bridge", {"features": ["notifier"]}, "notifier"),
        ("accounting", {"features": ["accounting"]}, "accounting"),
        ("rest", {"features": ["rest"]}, "rest"),
        ("lua", {"files": {"job_submit.lua": "--"}}, "job_submit.lua"),
        (
            "lua",
            {"conf": {"CliFilterPlugins": "lua"}, "files": {"cli_filter.lua": ""}},
            "CliFilterPlugins=lua",
        ),
        ("mpicc apt-get", {"features": ["mpi"]}, "mpi"),
        ("apt-get", {"image": {"base": "site", "apt": ["jq"]}}, "image.apt"),
    ],
)
def test_what_a_build_lacks_is_refused_with_the_reason(lacking, options, named):
    assert plan(**options).hosts and plan(lacks=lacking.split()).hosts
    with pytest.raises(SpecError, match=rf"{named}.*25\.05\.8 .*: it is absent"):
        plan(lacks=lacking.split(), **options)


def test_a_slurm_without_munge_is_refused():
    with pytest.raises(SpecError, match=r'without auth="slurm" cannot work with Slurm 25\.05\.8'):
        plan(lacks=["munge"])


def test_mpi_is_the_images_own_or_one_that_its_slurm_can_start():
    assert plan(features=["mpi"]).packages[BASE] == ()
    assert "mpich" in plan(lacks=["mpicc", "pmix"], features=["mpi"]).packages[BASE]


@pytest.mark.parametrize(
    ("new", "oldest", "too_old"),
    [
        ("23.11", "22.05", None),
        ("24.05", "23.02", "22.05"),
        ("24.11", "23.02", "22.05"),
        ("25.05", "23.11", "23.02"),
        ("25.11", "24.05", "23.11"),
        ("26.11", "25.05", "24.11"),
    ],
)
def test_how_far_back_a_release_understands(new, oldest, too_old):
    new, oldest = Release.parse(new), Release.parse(oldest)
    assert new.understands(oldest) and not oldest.understands(new) and not new.steps_from(oldest)
    if too_old:
        assert len(new.steps_from(Release.parse(too_old))) == 1
