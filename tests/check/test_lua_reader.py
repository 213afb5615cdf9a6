"""What slurmbed.lua reads in a script, without running it."""

import lupa.lua51
import lupa.lua54
import pytest

from slurmbed import lua
from slurmbed.base.text import decode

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
