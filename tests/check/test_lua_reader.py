"""What slurmbed.lua reads in a script, without running it."""

import lupa.lua51
import lupa.lua54
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed import lua
from slurmbed.base.text import decode

FIELDS = {"time_limit", "qos", "user_id"}

LITERALS = [
    *(b'"a b"', b"'a \"b\"'", b'""', b"[[]]", b'"-- a"', b'"a\\n  -- b"', b"[[--a]]"),
    *(rb'"\a\b\f\n\r\t\v\\\"\'"', rb'"\65\0661\0"', b'"a\\\nb"', b'"a\\\r\nb"', rb'"a\\"'),
    *(b"[[\na\\n\n]]", b"[==[a]]b]=]c]==]", b"[[\r\na\rb\n\rc]]", rb"[[a\]]", b"[=[\n\na]=]"),
    *(b'"a\0b"', b"[[a\0b]]", b'"caf\xe9"', '"café"'.encode(), b'"global goto"'),
]


@pytest.mark.parametrize(
    ("version", "literal"),
    [
        *((lupa.lua54, literal) for literal in LITERALS),
        *((lupa.lua54, literal) for literal in (rb'"\x41\u{e9}\u{D800}"', b'"a\\z \n  b"')),
        *((lupa.lua51, literal) for literal in (rb'"a\.b\-\]"', rb"'\%d\/'")),
    ],
    ids=lambda value: ascii(value) if isinstance(value, bytes) else value.__name__,
)
def test_a_string_has_the_value_that_lua_gives_it(version, literal):
    value = version.LuaRuntime(encoding=None).execute(b"return " + literal)
    assert lua.strings(b"f(%s, 'next')" % literal) == [decode(value), "next"]


def test_a_comment_holds_no_strings():
    source = b"#!/bin/lua 'a'\n-- 'b'\n--[==[ 'c' ]] \0\n'd' ]==] f'e' --[ it's\nf[[g]]"
    assert lua.strings(source) == ["e", "g"]


def test_the_strings_around_a_syntax_error_are_read():
    assert lua.strings(b"f('a') x = = 1 if y then g('b')") == ["a", "b"]


def hook(body, top=""):
    return f"{top}\nfunction slurm_job_submit(job, parts, uid)\n{body}\nend\n".encode()


def compared(source):
    conditions = lua.conditions(lua.Chunk(source), FIELDS)
    return {pair for condition in conditions for pair in condition.test.compared}


@pytest.mark.parametrize(
    "constant",
    [
        *("24 * 60", "(24 * 60)", "2 * (10 + 2) * 60", "1500 - 60", "2880 / 2", "2881 // 2"),
        *("3440 % 2000", "2^5 * 45", "-(-1440)", "2000 + -560", "45 << 5", "2880 >> 1"),
        *("1024 | 416", "1441 & 2046", "1441 ~ 1", "0x5A0", "0X5a0", "0x2.dp9", "1440.0"),
        *("1.44e3", "14400E-1", ".5 * 2880", "'24' * 60", "tonumber('1440')", "math.floor(1440.2)"),
        "24 --[[hours]] *\n-- minutes\n60",
    ],
)
def test_a_constant_has_the_value_that_lua_gives_it(constant):
    assert lupa.lua54.LuaRuntime().eval(constant) == 1440
    assert compared(hook(f"if job.time_limit == {constant} then end")) == {("time_limit", 1440)}


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("", "if 24 * 60 < job.time_limit then end"),
        ("", "if ((job.time_limit)) == (1440) then end"),
        ("", "if not (job['time_limit'] >= 1440) then end"),
        ("", "local long = job.time_limit > 1440"),
        ("", "while job.time_limit > 1440 do end"),
        ("", "if job.time_limit / 60 > 24 then end"),
        ("", "if 60 * job.time_limit + 1 == 86401 then end"),
        ("", "if minutes(job.time_limit) > 1440 then end"),
        ("", "local t = job.time_limit if t == 1440 then end"),
        ("", "local j = job local t = tonumber(j.time_limit or 0) if t == 1440 then end"),
        ("local NAME = 'time_limit'", "if job[NAME] == 1440 then end"),
        ("HOUR = 60 local DAY = 24 * HOUR", "if job.time_limit == DAY then end"),
        ("local HOUR <const>, DAY = 60, 1440", "if job.time_limit == DAY then end"),
        ("local MOST = {short = 60, long = 24 * 60}", "if job.time_limit == MOST.long then end"),
        ("MOST = {gpu = {time_limit = 1440}}", "x = job.time_limit > MOST.gpu['time_limit']"),
        ("MOST = {} MOST.short = 60 MOST.long = 1440", "if job.time_limit > MOST.long then end"),
        ("MOST = {} MOST['a-b'] = 1440", "if job.time_limit > MOST[job.partition] then end"),
        ("MOST = {1440}", "for _, most in ipairs(MOST) do x = job.time_limit == most end"),
        ("function days(n) return n * 24 * 60 end", "if job.time_limit > days(1) then end"),
        ("M = {over = function(n, most) return n > most end}", "M.over(job.time_limit, 1440)"),
        ("function f() local t = 5 end", "local t = 1440 if job.time_limit == t then end"),
        ("function f(t) return t == 5 end", "local t = job.time_limit if t == 1440 then end"),
        ("function f(n) return n > 1440 end", "f(job.time_limit) xpcall(f, function(e) end)"),
        ("R = {function(j, t) return t > 1440 end}", "R[n](job, job.time_limit)"),
        (
            "function rule(t) return t > 1440 end",
            "for _, apply in ipairs({rule}) do apply(job.time_limit) end",
        ),
        (
            "A = {test = function(t) return t > 1440 end} B = {test = function(t) end}",
            "rule.test(job.time_limit)",
        ),
        (
            "function d(t) return t > 1440 end function c(t) d(t) end function b(t) c(t) end"
            " function a(t) b(t) end",
            "a(job.time_limit)",
        ),
        ("x = = 1", "if job.time_limit == 1440 then end"),
        ("x = ().a", "if job.time_limit == 1440 then end"),
        ("", "if job.time_limit == 1440 then end x = ()."),
        ("global, goto = ('a'):match('\\.'), '\0'", "if job.time_limit == 1440 then end"),
    ],
)
def test_a_number_is_followed_to_the_field(top, body):
    assert compared(hook(body, top)) == {("time_limit", 1440)}


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("", "if 'gpu-2' == job.qos then end"),
        ("", "if job.qos == [==[gpu-2]==] then end"),
        ("", "if job.qos == 'gpu\\0452' then end"),
        ("local KIND = 'gpu'", "if job.qos == KIND .. '-' .. 4 / 2 then end"),
        ("", "local qos = (job.qos or ''):lower() if qos ~= 'gpu-2' then end"),
        ("BARRED = {['gpu-2'] = true}", "if BARRED[job.qos] then end"),
        ("BARRED = {['gpu-2'] = 1}", "for name in pairs(BARRED) do x = name == job.qos end"),
    ],
)
def test_a_text_is_followed_to_the_field(top, body):
    assert compared(hook(body, top)) == {("qos", "gpu-2")}


@pytest.mark.parametrize(
    "test",
    [
        *(f"job.time_limit == {huge}" for huge in ("2^2^99", "1 << 2^62", "1e999", "0x1p9999")),
        *(
            f"job.time_limit == {undefined}"
            for undefined in ("0/0", "1 % 0", "(-8)^0.5", "1e999|1")
        ),
        *(f"job.time_limit ~= {unset}" for unset in ("2^32 - 2", "0xffffffff", "slurm.NO_VAL")),
        *("job.time_limit * 0 == 5", "job.qos:match('^gpu:(%d+)')", "MOST[job.qos] == 'a'"),
        pytest.param("job.time_limit == " + "9" * 10_000, id="10,000 digits"),
    ],
)
def test_a_test_that_names_no_value_of_the_field_gives_none(test):
    [condition] = lua.conditions(lua.Chunk(hook(f"if {test} then end")), FIELDS)
    assert condition.test.compared == []


def test_a_condition_has_the_tests_that_lead_to_it():
    source = hook("if not (60 > job.time_limit) then if job.qos and uid == 7 then end end")
    *_, last = lua.conditions(lua.Chunk(source), FIELDS)
    assert (last.test.compared, last.function) == ([("user_id", 7)], "slurm_job_submit")
    assert [(test.fields, test.relation) for test in last.given] == [
        (["time_limit"], ">="),
        (["qos"], ""),
    ]


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"#!/bin/lua\r'\n", b"\xef\xbb\xbf# a\n"])
@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n", b"\n\r", b"\r\r\n"])
def test_lines_are_those_of_lua(tmp_path, start, end):
    lines = [b"--[[", b"]] a = [[\f\v", b"]] b = '\\z", b"\xc2\x85\xe2\x80\xa8'", b"", b"missing()"]
    (file := tmp_path / "a.lua").write_bytes(start + end.join(lines))
    line = lua.Chunk(file.read_bytes()).first("missing").line
    with pytest.raises(lupa.lua54.LuaError, match=rf"a\.lua:{line}: attempt to call"):
        lupa.lua54.LuaRuntime().globals().dofile(str(file))


N = 1500
LARGE = {
    "parentheses": "x = " + "(" * N + "1" + ")" * N,
    "blocks": "if job.qos then " * N + "end " * N,
    "functions": "return function(job) " * N + "end " * N,
    "tables": "x = " + "{" * N + "}" * N,
    "sum": "x = 1" + " + 1" * N,
    "fields": "x = a" + ".b" * N,
    "conjunction": "x = " + "job.qos and " * N + "1",
    "doubling": "s = 'ab' " + "s = s .. s " * 100,
    "open brackets": "[[" * 100 * N,
    "stray words": "a " * 100 * N,
}


@pytest.mark.parametrize("rest", LARGE.values(), ids=LARGE)
def test_no_text_is_too_deep_or_long(rest):
    assert compared(hook("x = job.time_limit == 1440") + rest.encode()) == {("time_limit", 1440)}


def test_every_test_of_a_long_chain_is_read():
    chain = " or ".join(f"job.qos == 'q{number}'" for number in range(N))
    assert len(compared(hook(f"if {chain} then end"))) == N


WORDS = b"""
    if then end else for in do function local return and or not ( ) [ ] { } [[ ]] job job.qos
    . : .. = == > - * ^ 5 0x 1e999 , 'a' " \\ -- f pairs slurm_job_submit slurm_job_modify \xff \0
    """.split()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*WORDS, b"\n", b"\r"]) | st.binary(max_size=3), max_size=40))
def test_any_bytes_are_read(words):
    source = b" ".join(words)
    assert {name.removeprefix(lua.EXISTING) for name, _ in compared(source)} <= FIELDS
    assert all(isinstance(text, str) for text in lua.strings(source))
