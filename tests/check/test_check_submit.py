"""job_submit.lua and cli_filter.lua. Each script marks the line at fault with `--!`."""

import json

import pytest

from slurmbed import SpecError
from slurmbed.check import Script

SUBMIT = "function slurm_job_submit(job, parts, uid)\n{}\nreturn slurm.SUCCESS end\n"
MODIFY = "function slurm_job_modify(job, rec, parts, uid)\n{}\nreturn slurm.SUCCESS end\n"
FILTER = """function slurm_cli_setup_defaults(options) return 0 end
function slurm_cli_post_submit(offset, job_id, step_id) return 0 end
function slurm_cli_pre_submit(options, offset)\n{}\nreturn slurm.SUCCESS end\n"""


def submit(body):
    return SUBMIT.format(body) + MODIFY.format("")


def modify(body):
    return SUBMIT.format("") + MODIFY.format(body)


def marked(source):
    return next((n for n, line in enumerate(source.split("\n"), 1) if "--!" in line), None)


cli_filter = FILTER.format
NEVER = "if uid == -1 then\n{} --!\nend".format

FAULTS = [
    ("missing-hook", SUBMIT.format(""), "slurm_job_modify is not defined"),
    ("missing-hook", cli_filter("").replace("cli_post_submit", "x"), "slurm_cli_post_submit"),
    ("misspelt-hook", "--\n" + submit("").replace("modify(", "modfy --!\n("), "slurm_job_modify?"),
    ("syntax", submit("x = = 1 --!"), "unexpected symbol"),
    ("unknown-name", submit(NEVER("return slurm.ESLURM_BAD_QOS")), "does not exist"),
    ("unknown-name", submit("slurm.cli_store(1, 'x') --!"), "slurm.cli_store does not exist"),
    ("unknown-name", cli_filter("slurm.log_user('x') --!"), "only in job_submit.lua"),
    ("format", submit(NEVER("slurm.log_user('%s of %s', 1)")), "takes 2 values"),
    ("unknown-field", submit(NEVER("x = job.timelimit")), "always nil; did you mean time_limit?"),
    ("unknown-field", submit(NEVER("job['partiton'] = 'a'")), "did you mean partition?"),
    ("unknown-field", submit("job.user_id = 0 --!"), "can be read, but not set"),
    ("unknown-field", submit("(function(j)\nx = j.nodes --!\nend)(job)"), "no job_desc.nodes"),
    ("unknown-field", submit("for _, p in pairs(parts) do x = p.maxtime end --!"), "max_time?"),
    ("unknown-field", modify("rec.qos = 'low' --!"), "only job_desc can be changed"),
    ("unknown-field", cli_filter("options.job_name = 'x' --!"), "did you mean job-name?"),
    ("lua-error", submit("x = job.partition:lower() --!"), "submit, for `sbatch job.sh`, fails"),
    ("lua-error", submit("x = job.script:len() --!"), "for `srun hostname`"),
    ("lua-error", submit("job.time_limit = 'long' --!"), "takes a number"),
    ("lua-error", submit("job.comment = nil --!"), "takes a string, not a nil"),
    ("lua-error", submit("job.qos = ''\nx = #job.qos --!"), "nil value"),
    ("lua-error", submit("if job.min_nodes == 77 then x = 1 + {} end --!"), "min_nodes=77"),
    ("lua-error", submit("if job.time_limit == 24 * 60 then x = job.qos .. '' end --!"), "=1440"),
    (
        "lua-error",
        cli_filter("if 'a' .. [[b]] == options.wckey then x = 1 + {} end --!"),
        "wckey=ab",
    ),
    ("lua-error", submit("if job.wckey == 'k' then x = 1 + {} end --!"), "wckey=k"),
    ("lua-error", submit("if uid == 0 then x = 1 + {} end --!"), "for root's"),
    ("lua-error", modify("x = job.name .. rec.name --!"), "`scontrol update TimeLimit=60`"),
    ("lua-error", cli_filter("x = options.ntasks > 1 --!"), "attempt to compare"),
    ("lua-error", cli_filter("x = options.time:len() --!"), "pre_submit, for `sbatch job.sh`"),
    ("lua-error", submit("goto a ::a:: x = job.qos:len() --!"), "nil value"),
    ("bad-return", submit("if job.array_inx then return false end --!"), "takes as success"),
    ("bad-return", submit("if job.array_inx then return end --!"), "returns nothing"),
    ("exit", submit("os.exit(1) --!"), "ends Slurm's own process"),
    ("endless", submit("while true do end --!"), "does not finish"),
]


@pytest.mark.parametrize(("rule", "source", "words"), FAULTS, ids=[each[2] for each in FAULTS])
def test_a_fault_is_found_once_with_its_line(rule, source, words):
    report = Script.from_source(source).check()
    assert [(each.rule, each.line) for each in report.findings] == [(rule, marked(source))]
    assert words in report.findings[0].message


SOUND = {
    "refusal": submit("slurm.log_user('no %s', job.name) do return slurm.ESLURM_ACCESS_DENIED end"),
    "default": submit("job.qos = job.qos or 'low' x = job.qos:upper()"),
    "unset limit": submit("if job.time_limit == slurm.NO_VAL then job.time_limit = 60 end"),
    "NO_VAL by hand": submit(
        "if job.min_nodes ~= 2^32 - 2 then for _ = 1, job.min_nodes do end end"
    ),
    "a count of GPUs": cli_filter(
        "function count(gres) return gres and gres:match('gpu:(%d+)') + 0 or 0 end\n"
        "x = count(options.gres) > 2 * 4"
    ),
    "state": submit("count = count + 1") + "count = 0",
    "slow top level": submit("") + "os.execute('sleep 1')",
    "environment": submit("job.environment.A = job.environment.HOME or 'none'"),
    "the site's partition": submit("x = parts['gpu'].max_time + 1"),
    "a table by partition": submit("if job.partition then x = ({a = 1})[job.partition] + 1 end"),
    "default account": submit("x = 'account ' .. (job.account or job.default_account)"),
    "a parameter used again": submit("for _, job in pairs({{own = 1}}) do x = job.own end"),
    "a code that 26.11 lacks": submit("do return slurm.ESLURM_INVALID_KNL end"),
    "only Lua 5.1": submit("x = unpack({1})"),
    "only newer Luas": submit("x = 7 // 2"),
    "options": cli_filter("options['cpus-per-task'] = 2 x = options.type:upper()"),
    "a filter that exits": cli_filter("os.exit(1)"),
    "stored": cli_filter("slurm.cli_store(offset, slurm.json_env()) x = #slurm.cli_retrieve(0)"),
}


@pytest.mark.parametrize("source", SOUND.values(), ids=SOUND)
def test_a_sound_script_is_clean(source):
    report = Script.from_source(source).check()
    assert report.ok and report.calls, str(report)


def test_a_field_that_can_crash_slurmctld_is_a_note():
    [note] = [
        n
        for n in Script.from_source(submit("x = job.assoc_qos")).check().notes
        if "24.11" in n.message
    ]
    assert (note.line, note.rule) == (2, "slurm-version") and "crashes slurmctld" in note.message


def test_what_only_another_slurm_or_lua_lacks_is_a_note():
    report = Script.from_source(submit("x = job.mcs_label\nx = table.unpack({})")).check()
    assert [(each.line, each.message, each.lua) for each in report.notes] == [
        (2, "Slurm 22.05 lacks job_desc.mcs_label", ("5.1", "5.3", "5.4")),
        (3, "table.unpack does not exist in every Lua", ("5.1",)),
    ]


@pytest.mark.parametrize(
    ("name", "source", "script"),
    [
        ("policy.lua", submit(""), "job_submit.lua"),
        ("policy.lua", cli_filter(""), "cli_filter.lua"),
        ("job_submit.lua.new", cli_filter(""), "cli_filter.lua"),
        ("etc/job_submit.lua", cli_filter(""), "job_submit.lua"),
        ("runtime.lua", submit(""), "runtime.lua"),
        ("Job-Submit.v2.lua", "", "job_submit.lua"),
        ("policy.lua", "-- slurm_job_submit", "runtime.lua"),
    ],
)
def test_a_script_is_known_by_its_name_or_else_its_hooks(name, source, script):
    assert Script.from_source(source, name).check().script == script


@pytest.mark.parametrize("save", [str, lambda text: text.replace("\n", "\r\n"), "\ufeff".__add__])
def test_the_command_says_what_it_took_the_file_for(cli, tmp_path, save):
    source = submit("x = job.timelimit --!")
    (file := tmp_path / "policy.lua").write_bytes(save(source).encode())
    done = cli("check", "--json", file)
    report = json.loads(done.stdout)
    assert (done.returncode, report["version"], report["script"]) == (1, 1, "job_submit.lua")
    assert [each["line"] for each in report["findings"]] == [marked(source)]


def test_call_is_refused_with_the_reason():
    with pytest.raises(SpecError, match=r"is a job_submit\.lua; call\(\) is for a runtime\.lua"):
        Script.from_source(submit("")).call("setup", "1.0")
