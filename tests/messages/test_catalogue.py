"""The catalogue of Slurm's messages, against what each built-in release was recorded to say."""

import re
import runpy
from importlib import resources

import pytest

from messages.recording import CASES, RELEASES, USUAL, files_of, record, recorded
from slurmbed.model.site.reader import read_site
from slurmbed.sites.controller.startup import Startup, read_messages
from slurmbed.sites.rehearse.diagnosis import remedies
from slurmbed.sites.rehearse.diagnosis.diagnosis import Diagnosis
from slurmbed.sites.rehearse.probing import health
from slurmbed.slurm_text.messages import ERROR_TEXTS, Phrase

RECORDED = {release: recorded(release) for release in RELEASES}
# The parts of phrases that no case can bring about, and why.
UNRECORDED = {
    "High latency": "it depends on the machine's load",
    "Core limit is only": "it depends on the machine's limits",
    "cgroup/v1 plugin is deprecated": "it needs cgroups",
    "OUT_OF_MEMORY": "it needs cgroups",
    "Killed": "it needs cgroups",
    "oom[-_]kill": "it needs cgroups",
    "(?i)database": "it needs a database that goes down",
    "Zero Bytes were": "it needs a controller that ends in the middle of a request",
    "Resource temporarily unavailable": "sbatch says it after two minutes of retries",
    "the DB index is being set": "it needs an update just as slurmdbd is told of the job",
}


def texts(result):
    """Return each line as it was printed, and a complaint's text without its level too."""
    lines = [*result["log"], *result["printed"]]
    return [*lines, *(match[2] for match in map(Phrase.COMPLAINT.search, lines) if match)]


def phrases(result):
    return {phrase.name for phrase in Phrase if any(map(phrase.search, texts(result)))}


def cases_with(key):
    return [
        pytest.param(case, RECORDED[release][name], id=f"{name}-{release}")
        for name, case in CASES.items()
        for release in case.get("releases", RELEASES)
        if key in case
    ]


def alternatives(pattern):
    """Split a regular expression at each | that is outside brackets."""
    flags, rest = re.fullmatch(r"(\(\?[im]\))?(.*)", pattern).groups("")
    parts, depth = [""], 0
    for token in re.findall(r"\\.|\[.*?\]|.", rest):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token == "|" and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [flags + part for part in parts]


def diagnose(site, case, result):
    """Return the findings if Slurm says what was recorded, and nothing once the site is edited."""
    said = read_messages("\n".join([*result["log"], *result["printed"]]))
    if case.get("node"):
        said = tuple(message for message in said if not Phrase.OF_SCALE.search(message.text))
    first = Startup(result["starts"], said)
    diagnosis = Diagnosis(site)
    diagnosis.settle(lambda now: first if now.confs == site.confs else Startup(True), [*site.confs])
    return diagnosis.findings


def test_each_release_has_a_recording_of_each_case():
    assert all([*results] == [*CASES] for results in RECORDED.values())


@pytest.mark.parametrize(("case", "result"), cases_with("shows"))
def test_a_phrase_matches_its_case(case, result):
    assert {*case["shows"]} <= phrases(result), result


def test_each_phrase_has_a_case():
    shown = {name for case in CASES.values() for name in case.get("shows", ())}
    assert {phrase.name for phrase in Phrase} - shown == {"OUT_OF_MEMORY"}


def test_each_part_of_a_phrase_matches_a_recorded_line():
    results = (result for release in RECORDED.values() for result in release.values())
    lines = {line for result in results for line in texts(result)}
    parts = {part for phrase in Phrase for part in alternatives(phrase.value)}
    assert {p for p in parts if not any(re.search(p, line) for line in lines)} == {*UNRECORDED}


@pytest.mark.parametrize("release", RELEASES)
def test_noise_is_what_a_sound_site_gets_and_hides_no_complaint(release):
    harmless = {*USUAL, "no-default-partition", "contain-without-cgroups"}
    for name, result in RECORDED[release].items():
        own = (line for line in result["log"] if not Phrase.OF_SCRIPT.search(line))
        noise = [line for line in own if not read_messages(line)]
        assert noise == (result["log"] if name in harmless else []), name


@pytest.mark.parametrize(("case", "result"), cases_with("fix"))
def test_a_complaint_is_laid_on_its_line_and_gets_its_advice(make_site, case, result):
    files = files_of(case)
    findings = diagnose(read_site(make_site(files.pop("slurm.conf"), files)), case, result)
    fixes = [found.fix for found in findings if f"{found.file}:{found.line}" == case["at"]]
    assert fixes == [case["fix"]], findings


def test_each_advice_has_a_case():
    fixes = [case["fix"] for case in CASES.values() if "fix" in case]
    for advice in remedies.ADVICE.values():
        pattern = re.escape(advice).replace(r"\{key\}", r"\w+")
        assert any(re.fullmatch(pattern, fix) for fix in fixes), advice


@pytest.mark.parametrize(("case", "result"), cases_with("script"))
def test_a_failed_script_is_told_from_the_others(make_site, case, result):
    kinds = ("Prolog", "Epilog", "TaskProlog", "TaskEpilog", "PrologSlurmctld", "EpilogSlurmctld")
    site = read_site(make_site("".join(f"{key}=/a\n" for key in (*kinds, "HealthCheckProgram"))))
    blamed = (health.failed_script(site, line) for line in texts(result))
    assert {pair.key for pair in blamed if pair} == {case["script"]}


@pytest.mark.parametrize("release", RELEASES)
def test_each_error_code_has_its_text(release):
    said = dict(line.split(": ", 1) for line in RECORDED[release]["submit-script-codes"]["printed"])
    # 22.05 does not give a script these.
    lacking = (
        {"INVALID_GRES", "INVALID_PARTITION_NAME", "INVALID_QOS"} if release == "22.05" else set()
    )
    assert {code for code, text in ERROR_TEXTS.items() if text not in said[code]} == lacking


@pytest.mark.parametrize("release", RELEASES)
def test_the_loader_of_accounts_knows_what_is_there_already(release):
    """It is a program of the image, and cannot import the catalogue."""
    loader = resources.files("slurmbed_images") / "top" / "host" / "python" / "slurmbed_accounts.py"
    known = runpy.run_path(str(loader))["_THERE_ALREADY"]
    said = RECORDED[release]["nothing-to-add"]["printed"]
    assert [line for line in said if not known.search(line)] == ["Nothing modified"]


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_a_release_still_says_what_was_recorded(release):
    for name, result in record(release).items():
        case, before = CASES[name], RECORDED[release][name]
        assert result["starts"] == before["starts"], name
        if not case.get("node") and "run" not in case:
            assert sorted(result["log"]) == sorted(before["log"]), name
        # Which lines a running daemon has logged by the end of a case depends on timing.
        if release in case.get("releases", RELEASES):
            assert {*case.get("shows", ())} <= phrases(result), name
