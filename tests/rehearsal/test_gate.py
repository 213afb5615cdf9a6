"""The three verdicts, the accept file, and what the command does when slurmbed fails."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from slurmbed import Rehearsal, SpecError, rehearse
from slurmbed.base import writing
from slurmbed.base.errors import WaitTimeout
from slurmbed.report.finding import Finding
from slurmbed.sites.rehearse.checks import Check
from slurmbed.sites.rehearse.outcome import accept, failures, identity, outcome_diff

SAMPLE = Path(__file__).with_name("accept-v1.toml")


def loss(subject):
    return Finding("error", "slurm.conf", 9, subject, subject=subject, loss=True)


LOSS = loss("partition batch MaxTime: 7-00:00:00 -> 1-00:00:00")
ERROR = Finding(
    "error", "slurm.conf", 3, "Prolog=/etc/slurm/prolog.sh: node a01 went DRAIN: Prolog error"
)
FAILED = Check("nodes", "failed", "a01 is DRAIN: Prolog error")
UNTRIED = Check(
    "partition secret", "skipped", doubt="untried", subject="partition secret was not tried"
)
FAILURE = Finding("warning", "slurm.conf", None, "the boot timed out", doubt="failure")
DIES = Finding("error", "slurm.conf", 4, "FastSchedule is gone", effect="dies")
WARNING = Finding("warning", "slurm.conf", 5, "it is slow")
ALL = (LOSS, ERROR, FAILED, UNTRIED)


def report_of(*found, **more):
    findings = tuple(one for one in found if isinstance(one, Finding))
    checks = tuple(one for one in found if isinstance(one, Check))
    return Rehearsal("new", "24.11", findings, checks=checks, **{"against": "old", **more})


def red(junit):
    suite = ElementTree.fromstring(junit).find("testsuite")
    return {kind for kind in ("failures", "errors") if suite.get(kind) != "0"}


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(SAMPLE, tmp_path))


def judged(path, *found, **more):
    return report_of(*found, agreed=accept.read_agreements(path, updating=False), **more)


@pytest.mark.parametrize(
    ("found", "verdict", "junit"),
    [
        ([WARNING, Check("array", "skipped", untried=True)], "ready", set()),
        ([LOSS], "not ready", {"failures"}),
        ([ERROR], "not ready", {"failures"}),
        ([FAILED], "not ready", {"failures"}),
        ([UNTRIED], "could not tell", {"errors"}),
        ([FAILURE], "could not tell", {"errors"}),
        ([UNTRIED, LOSS], "not ready", {"failures", "errors"}),
    ],
)
def test_each_form_gives_the_same_verdict(found, verdict, junit):
    report = report_of(*found)
    assert (report.to_json()["verdict"], report.ready) == (verdict, verdict == "ready")
    assert red(report.to_junit()) == junit
    first, *_, last = str(report).lower().splitlines()
    for line in (first, last):
        assert verdict in line and ("is ready" in line) == report.ready


def test_a_cause_that_the_old_side_has_too_is_shown():
    report = outcome_diff.compare(report_of(*ALL[1:]), report_of(replace(ERROR, line=7), *ALL[2:]))
    assert (report.findings, report.checks, report.verdict) == ((), (), "not ready")
    assert [cause.inherited for cause in report.causes] == [True] * 3
    for form in (str(report), report.to_html(), report.to_junit(), json.dumps(report.to_json())):
        assert ERROR.message in form and "partition secret" in form


def test_a_failure_that_keeps_the_old_side_down_is_a_doubt():
    report = outcome_diff.compare(report_of(), report_of(FAILURE))
    assert (report.verdict, report.resolved) == ("could not tell", ())


def test_what_is_accepted_is_ready_and_still_shown():
    report = judged(SAMPLE, *ALL)
    assert report.ready and not report.stale and red(report.to_junit()) == set()
    for form in (str(report), report.to_html(), report.to_junit(), json.dumps(report.to_json())):
        assert "Maintenance in May" in form and ERROR.message in form


@pytest.mark.parametrize(
    "other",
    [
        loss("partition batch MaxTime: 7-00:00:00 -> 00:07:00"),
        loss("partition batch2 MaxTime: 7-00:00:00 -> 1-00:00:00"),
        replace(LOSS, loss=False),
        replace(ERROR, line=30),
        replace(FAILED, detail="a01 is DRAIN: Prolog error; a02 is DOWN"),
    ],
)
def test_an_entry_covers_one_thing(other):
    assert [cause.source for cause in judged(SAMPLE, *ALL, other).causes] == [other]


@pytest.mark.parametrize(
    "form",
    [
        "job {0} will never be COMPLETED: {0}_1 is FAILED; {0}+0 is CANCELLED",
        "/etc/slurm/prolog.sh: line {0}: x: command not found",
        "job_submit.lua:{0}: attempt to index a nil value",
        "[2027-01-0{0}T10:00:0{0}.123] JobId={0} StepId={0}.0 /var/spool/job0000{0}/slurm_script",
    ],
)
def test_a_subject_has_no_line_job_id_or_date(form):
    first, second = (Finding("error", "x", 1, form.format(number)) for number in (1, 2))
    assert identity.subject_of(first) == identity.subject_of(second)


def test_a_subject_keeps_names_and_values():
    message = "partition job1 can run nothing: MaxJobs=5 on line1, as 4 is more than 3"
    assert identity.subject_of(Finding("error", "x", 1, message)) == message


@pytest.mark.parametrize(
    "final", [DIES, Check("start", "failed", kind="start"), Check("strict", "failed", kind="whole")]
)
def test_what_stops_slurm_cannot_be_accepted(file, final):
    [cause] = report_of(final).causes
    file.write_text(f'version = 1\n[{cause.kind}]\n"{cause.subject}" = "by hand"\n')
    assert judged(file, final).verdict == "not ready"
    assert accept.update(file, report_of(final)).verdict == "not ready"


def test_an_update_drops_and_adds_lines_and_keeps_what_people_wrote(file):
    odd = loss('a "b" \\ \x1b\udcff é\nc')
    before = judged(file, LOSS, odd, ERROR, UNTRIED)
    assert [entry.kind for entry in before.stale] == ["check"] and "no longer found" in str(before)
    assert accept.update(file, before).ready
    added = r'"a \"b\" \\ \\x1b\\udcff é c" = ""'
    expected = SAMPLE.read_text().replace("[loss]\n", f"[loss]\n{added}\n")
    gone = '[check]\n"nodes: a01 is DRAIN: Prolog error" = ""\n\n'
    assert file.read_text() == expected.replace(gone, "")
    assert judged(file, LOSS, odd, ERROR, UNTRIED).ready


@pytest.mark.parametrize(
    "report",
    [report_of(FAILURE, loss("new")), report_of(DIES), report_of(*ALL[1:], against=None)],
    ids=["slurmbed failed", "Slurm does not start", "nothing was compared"],
)
def test_an_update_keeps_what_the_run_could_not_have_found(file, report):
    assert not accept.update(file, report).stale
    assert file.read_text() == SAMPLE.read_text()


def test_a_file_from_windows_reads_the_same(file):
    file.write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert judged(file, *ALL).ready


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"version = 2\n[new]", "this slurmbed reads version 1"),
        (b"[loss]", "version"),
        (b"version = 1\n[losses]", "did you mean 'loss'"),
        (b"version = 1\n[failure]", "unknown option 'failure'"),
        (b"version = 1\n<<<<<<< HEAD", "line 2"),
        (b"version = 1\n[loss]\nx = 1", "loss.x"),
        ("version = 1".encode("utf-16"), "utf-8"),
    ],
)
def test_a_bad_file_is_refused_before_the_run_and_left_as_it_is(file, content, said):
    file.write_bytes(content)
    with pytest.raises(SpecError, match=said):
        rehearse("absent", accept=file, update_accept=True)
    assert file.read_bytes() == content


def test_paths_are_checked_before_the_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("rehearse", "absent", "--junit", "no/r.xml")
    assert done.returncode == 2 and "cannot write no/r.xml: there is no folder" in done.stderr
    done = cli("rehearse", "absent", "--accept", "a", "--update-accept", "--html", "a")
    assert done.returncode == 2 and "it is the accept file" in done.stderr
    for paths, said in {(".",): "it is a folder", ("r", "./r"): "named twice"}.items():
        with pytest.raises(SpecError, match=said):
            writing.check_writable(*paths)
    for options, said in (
        ({"accept": "no/a", "update_accept": True}, "there is no folder"),
        ({"accept": "a"}, "--update-accept writes one"),
        ({"update_accept": True}, "needs accept"),
    ):
        with pytest.raises(SpecError, match=said):
            rehearse("absent", **options)
    writing.check_writable(None, "r", "/dev/null", "/dev/null")
    assert not [*tmp_path.iterdir()]


def test_a_failure_is_tried_once_more_and_bad_input_is_not():
    def attempts(*errors):
        left = [*errors]

        def attempt():
            if left:
                raise left.pop(0)
            return report_of()

        return attempt

    assert failures.retried(attempts(KeyError())).ready
    with pytest.raises(WaitTimeout):
        failures.retried(attempts(KeyError(), WaitTimeout()))
    with pytest.raises(SpecError):
        failures.retried(attempts(SpecError()))


def test_without_an_engine_every_form_says_could_not_tell(cli, make_site, file, monkeypatch):
    site = make_site("ClusterName=c\nSlurmctldHost=h\nNodeName=n\nPartitionName=p Nodes=n\n")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{file.parent}/absent.sock")
    junit, page = file.with_name("r.xml"), file.with_name("r.html")
    junit.write_text(report_of().to_junit())
    outputs = ("--json", "--junit", junit, "--html", page, "--accept", file, "--update-accept")
    done = cli("rehearse", site, *outputs)
    assert (done.returncode, done.stderr.count("trying once more")) == (3, 1), done.stderr
    assert json.loads(done.stdout)["verdict"] == "could not tell"
    assert red(junit.read_text()) == {"errors"} and "could not tell" in page.read_text()
    assert file.read_text() == SAMPLE.read_text()


@pytest.mark.slow
def test_entries_survive_moved_lines_and_another_folder(cli, make_site, slurm, tmp_path):
    def site(limit, padding=""):
        conf = f"""{padding}ClusterName=c
            SlurmctldHost=head
            Prolog=/etc/slurm/prolog.sh
            JobSubmitPlugins=lua
            NodeName=n[1-2] CPUs=2
            PartitionName=batch Nodes=ALL Default=YES MaxTime={limit}
        """
        policy = f"""{padding}function slurm_job_modify() return slurm.SUCCESS end
            function slurm_job_submit(job)
              if job.comment == "odd" then return job.missing.field end
              return slurm.SUCCESS
            end
        """
        prolog = f"#!/bin/sh\n{padding}password=swordfish; exit 1\n"
        return make_site(conf, {"job_submit.lua": policy, "prolog.sh": prolog})

    def gate(new, *flags):
        done = cli("rehearse", new, "--against", old, "--slurm", slurm, "--accept", file, *flags)
        return done.returncode, done.stdout

    old, file = site("7-0"), tmp_path / "accept.toml"
    status, text = gate(site("1-0"), "--update-accept")
    assert status == 0, text
    written = file.read_text()
    assert all(word in written for word in ("Prolog", "Lua error", "[check]"))
    assert "swordfish" not in written and str(tmp_path) not in written
    status, text = gate(site("1-0", "\n\n\n"))
    assert status == 0 and "no longer found" not in text, text
