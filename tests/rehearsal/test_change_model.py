"""The parts of showing a change that need no Slurm."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed import SpecError, rehearse
from slurmbed.lua import Chunk
from slurmbed.model.site import model
from slurmbed.model.site.folder import Folder
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.options import make_spec
from slurmbed.model.spec.site import SiteOptions
from slurmbed.sites.controller.sides import SiteRunOptions, SiteUnderTest
from slurmbed.sites.rehearse.differences import Fate
from slurmbed.sites.rehearse.requests import changes, lua, policy
from slurmbed.sites.rehearse.requests.behaviour import differing
from slurmbed.sites.rehearse.requests.expectations import read_expectations
from slurmbed.sites.rehearse.requests.limits import Limit, of_database

CONF = "ClusterName=c\nSlurmctldHost=ctl\nNodeName=n1\nPartitionName=p Nodes=n1\n"
REQUEST = 'version = 1\n\n[[request]]\ncommand = "sbatch -t 5"\nfate = "accepted"\n'


def submit(body, before=""):
    return f"{before}\nfunction slurm_job_submit(job, parts, uid)\n{body}\nend"


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        (submit("if 90 < job.time_limit then end"), [{"time": str(n)} for n in (89, 90, 91)]),
        (submit("if job.time_limit > 2 * DAY then end", "local DAY = 24 * 60"), [{"time": "2881"}]),
        (submit("local h = job.time_limit / 60\nif h > 12 then end"), [{"time": "721"}]),
        (
            submit('if job.qos == "a" then elseif job.qos == "b" and job.min_nodes > 8 then end'),
            [{"qos": "a"}, {"qos": "b", "nodes": "9"}],
        ),
        (
            submit(
                "if job.time_limit > most[job.partition] then end", "most = {x = 5, ['y-z'] = 7}"
            ),
            [{"partition": "x", "time": "6"}, {"partition": "y-z", "time": "8"}],
        ),
        (
            submit("limit(job.num_tasks, 64)", "function limit(n, top) if n > top then end end"),
            [{"ntasks": "65"}],
        ),
        (
            submit('local n = job.tres_per_node:match("^gres/gpu:(%d+)")\nif n > 4 then end'),
            [{"gres": "gpu:1"}, {"gres": "gpu:5"}],
        ),
        (submit("if job.script == nil then end"), [{"command": "salloc"}]),
        (submit("if uid == 0 then end"), [{"user": "root"}]),
        (
            'function slurm_cli_pre_submit(o) if o["mem-per-cpu"] == "4G" then end end',
            [{"mem-per-cpu": "4G"}],
        ),
    ],
)
def test_requests_lie_on_both_sides_of_what_a_script_compares(script, wanted):
    found = [case.options for case in policy.cases(Chunk(script.encode())) if not case.update]
    assert [each for each in wanted if each not in found] == []


def test_a_modification_starts_from_the_job_that_the_script_asks_about():
    script = b"""function slurm_job_modify(new, job)
        if job.partition == "gpu" and new.time_limit > 60 then end end"""
    assert policy.Case({"partition": "gpu"}, {"time": "61"}) in policy.cases(Chunk(script))


WORDS = (
    "if then end else elseif function ( ) [ ] { } job . time_limit name = == > 5 0x * 1e999 , 'a%'"
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.sampled_from([*WORDS.split(), "return", "in", "and", "f", "'\\0'"]), max_size=30)
)
def test_any_text_gives_options_that_a_command_line_can_hold(words):
    for case in policy.cases(Chunk(" ".join(words).encode())):
        assert all(value.isprintable() for value in case.options.values() if value)


@pytest.mark.parametrize(
    ("was", "now", "lines"),
    [
        ("", "if uid == 7 then\nreturn slurm.ERROR\nend", [1]),
        ("if uid == 6 then\nreturn 2002\nend", "if uid == 7 then\nreturn 2002\nend", [1]),
        ("\nif uid==7 then -- Eve\n  return -1\nend", "if uid == 7 then\nreturn -1\nend", []),
        ("", "if uid == 7 then\nreturn slurm.SUCCESS\nend", []),
    ],
)
def test_a_new_refusal_that_no_request_met_is_a_doubt(make_site, was, now, lines):
    folder = Folder(make_site(CONF, {"job_submit.lua": now}))
    chunk = "@/etc/slurm/job_submit.lua"
    notes = [f"called\t{chunk}\t0\t0\t1,2,3", f"line\t{chunk}\t1", f"line\t{chunk}\t3"]
    found = lua.new_refusals(folder, ["job_submit.lua"], notes, {"job_submit.lua": was.encode()})
    assert [finding.line for finding in found if finding.doubt == "untried"] == lines


@pytest.mark.parametrize(
    ("test", "lines"),
    [
        ("\nif banned[uid] then", [12]),
        ("\nif is_banned(uid) then", [12]),
        ("for key in pairs(banned) do\nif key == uid then", [12]),
        ("\nif uid == limit then", []),
    ],
)
def test_a_changed_list_puts_the_untried_refusals_that_use_it_in_doubt(make_site, test, lines):
    was = "local banned = {\nu1 = true,\nu2 = true,\n}\nlocal limit = 7\n"
    was += "function is_banned(id)\nlocal key = 'u' .. id\nreturn banned[key]\nend\n"
    was += f"function slurm_job_submit(job, _, uid)\n{test}\nreturn slurm.ERROR\nend\nend\n"
    chunk = "@/etc/slurm/job_submit.lua"
    notes = [f"called\t{chunk}\t{span}\t13" for span in ("6\t9", "10\t15", "10\t16")]
    was += "end" * test.count(" do")

    def doubts(now):
        folder = Folder(make_site(CONF, {"job_submit.lua": now}))
        old = {"job_submit.lua": was.encode()}
        return [*lua.new_refusals(folder, ["job_submit.lua"], notes, old)]

    first, second = doubts(was.replace("u2", "u3")), doubts(was.replace("u2", "u4"))
    assert [finding.line for finding in first] == lines and not doubts(was)
    assert not {finding.subject for finding in first} & {finding.subject for finding in second}


def test_unreached_lines_are_those_with_code(make_site):
    script = "function a()\n  if x then\n    y(1,\n      2)\n  end\nend\nfunction b()\n  z()\nend"
    folder, chunk = (
        Folder(make_site(CONF, {"job_submit.lua": script})),
        "@/etc/slurm/job_submit.lua",
    )
    notes = [f"called\t{chunk}\t0\t0\t1,6,7,9", f"called\t{chunk}\t1\t6\t2,3,4,6"]
    notes += [f"line\t{chunk}\t{line}" for line in (1, 2, 6, 7, 9)]
    found = [*lua.unreached(folder, ["job_submit.lua"], notes)]
    assert all(finding.untried for finding in found)
    assert [finding.message for finding in found] == [
        "no request reached lines 3-4: y(1,",
        "no request reached line 8: z()",
    ]


def test_each_limit_of_the_database_has_its_option():
    record = {"MaxWall": "1-00:00:00", "MaxTRESPU": "gres/gpu:a100=4,mem=1G", "MaxSubmit": "3"}
    record |= {"MaxTRESPerNode": "cpu=8", "GrpJobs": "", "Priority": "7"}
    assert [[*limit.probes(4000)][-1] for limit in sorted(of_database(record))] == [
        {"nodes": "1", "ntasks": "9"},
        {"gpus": "a100:5", "gres": None},
        {"mem": "1025"},
        {"array": "0-3", "hold": ""},
        {"time": "1441"},
    ]
    totals = [int(e["nodes"]) * int(e["mem"]) for e in Limit("mem", 9000).probes(4000)]
    assert totals[0] < totals[1] == 9000 < totals[2]


def test_changed_files_are_shown_without_their_secrets(make_site):
    def side(word, mode):
        files = {"slurm.key": word, "p.sh": f"#!/bin/sh\nTOKEN={word}\nexit {len(word)}", "x": "x"}
        files |= {"slurmdbd.conf": f"StoragePass={word}\nPurgeJobAfter={len(word)}"}
        folder = make_site(CONF, files)
        (folder / "x").chmod(mode)
        site = read_site(folder).masked()
        return SiteUnderTest(
            site, site, SiteRunOptions(SiteOptions(path=folder), {}), make_spec({})
        )

    found = [*changes.of_files(side("hunter2", 0o755), side("sesame12", 0o644), main=False)]
    assert [each.name for each in found] == ["p.sh", "slurm.key", "slurmdbd.conf", "x"]
    assert "+exit 8" in found[0].diff and "+PurgeJobAfter=8" in found[2].diff
    assert "hunter2" not in repr(found) and "sesame12" not in repr(found)


def test_the_dumps_users_get_unix_accounts(make_site, tmp_path):
    users = "".join(f"User - '{name}'\n" for name in ("root", "ann", "user2", "b@ad", "c+d"))
    (dump := tmp_path / "dump").write_text(f"Cluster - 'c'\nParent - 'root'\n{users}")
    folder = make_site(CONF + "AccountingStorageType=accounting_storage/slurmdbd")
    options = SiteOptions(path=folder, accounts=dump)
    scaled = model.scale(model.contain(read_site(folder), options), options)
    assert [each["name"] for each in scaled.options["users"]] == ["user1", "ann", "b@ad"]
    assert any("c+d" in each.message and each.unrehearsed for each in scaled.changes)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (REQUEST.replace("= 1", "= 2"), "version: Input should be 1"),
        ("version = 1\nrequest = []", "from 1 to 1000"),
        (REQUEST + "fate", r"at end of document"),
        (REQUEST + 'mesage = "x"', ":3: .*'mesage'.*'message'"),
        (REQUEST.replace("accepted", "fine"), ":3: fate: "),
        (REQUEST.replace("sbatch", "rm"), "must start with sbatch"),
        (REQUEST.replace("-t 5", "'"), "No closing quotation"),
        (REQUEST.replace("-t 5", "--test-only"), "does not tell"),
        (REQUEST + 'reason = "Resources"', "only a request with"),
        (REQUEST + 'job = {Partiton = "p"}', "'Partition'"),
        (REQUEST + 'script = "absent.sh"', "absent.sh: cannot read"),
    ],
)
def test_a_faulty_file_of_requests_is_refused(make_site, tmp_path, text, complaint):
    (path := tmp_path / "requests.toml").write_text(text)
    with pytest.raises(SpecError, match=complaint):
        rehearse(make_site(CONF), requests=path)


def test_a_file_of_requests_may_come_from_windows(tmp_path):
    (path := tmp_path / "requests.toml").write_text(REQUEST)
    clean = read_expectations(path)
    path.write_bytes(b"\xef\xbb\xbf" + REQUEST.replace("\n", "\r\n").encode())
    assert read_expectations(path) == clean and clean.all[0].line == 3


def test_the_old_sides_exports_need_an_old_side(make_site):
    with pytest.raises(SpecError, match="need against"):
        rehearse(make_site(CONF), old_qos="qos.txt")


@pytest.mark.parametrize(
    ("old", "shared", "whole", "differs"),
    [("OK", "NO", "NO", False), ("NO", "NO", "NODE", False), ("OK", "NO", "NODE", True)],
)
def test_a_release_that_only_shows_sharing_otherwise_rewrites_nothing(old, shared, whole, differs):
    before = Fate("accepted", job={"OverSubscribe": old})
    after = Fate("accepted", job={"OverSubscribe": shared, "Exclusive": whole})
    assert differing(before, after) == ["OverSubscribe", "Exclusive"] * differs
