import hashlib
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed_configless import envelope
from slurmbed_configless.envelope import Envelope, EnvelopeError, pack

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

names = st.text(string.ascii_letters + string.digits + "._-/", min_size=1, max_size=12)
awkward = st.sampled_from(
    [b"\r\n", b"\n# end\n", b"\ninclude x\n", b"\\\n", b"\0", b"\xef\xbb\xbf"]
)
contents = st.lists(awkward | st.binary(max_size=40), max_size=5).map(b"".join)
tables = st.dictionaries(names, st.text(max_size=20), max_size=3)
file_sets = st.dictionaries(names, contents, max_size=4)


@seeded
@given(tables, file_sets)
def test_what_is_packed_comes_out_unchanged(table, files):
    found = Envelope(pack(table, files))
    assert found.settings == table
    assert {name: found.read(name) for name in found.digests} == files
    assert found.digests == {name: hashlib.sha256(files[name]).hexdigest() for name in files}


@seeded
@given(tables, file_sets)
def test_slurm_sees_nothing_but_comments(table, files):
    *lines, last = pack(table, files).split("\n")
    assert last == ""
    for line in lines:
        # A backslash at its end would join a line to the next.
        assert line.startswith("# ") and line.isascii() and line.isprintable() and "\\" not in line


@seeded
@given(tables, file_sets)
def test_the_order_of_packing_does_not_matter(table, files):
    assert pack(table, files) == pack(dict(reversed(table.items())), dict(reversed(files.items())))


@seeded
@given(tables, file_sets, st.data())
def test_no_part_of_an_envelope_passes_for_the_whole(table, files, data):
    text = pack(table, files)
    with pytest.raises(EnvelopeError):
        Envelope(text[: data.draw(st.integers(0, len(text) - 2))])


@seeded
@given(tables, file_sets, st.data())
def test_damage_raises_no_other_error(table, files, data):
    text = pack(table, files)
    at = data.draw(st.integers(0, len(text) - 1))
    damaged = text[:at] + data.draw(st.text(max_size=3)) + text[at + 1 :]
    try:
        found = Envelope(damaged)
        read = [found.read(name) for name in found.digests]
    except EnvelopeError as error:
        assert envelope.NAME in str(error)
    else:
        assert sum(content not in files.values() for content in read) <= 1


@pytest.mark.parametrize("name", ["", "a b", "a,b", "a\n", "é"])
def test_a_name_that_would_break_a_line_is_refused(name):
    with pytest.raises(EnvelopeError, match="must consist of"):
        pack({}, {name: b""})


def test_version_1_is_read_and_a_later_one_refused():
    stored = (
        "# slurmbed-envelope 1 default=runtime/lua files=runtime.lua\n"
        "# setting DefRuntimePlugin cnVudGltZS9sdWE=\n"
        f"# file runtime.lua {hashlib.sha256(b'x').hexdigest()} eA==\n"
        "# end\n"
    )
    assert Envelope(stored).read("runtime.lua") == b"x"
    assert pack({"DefRuntimePlugin": "runtime/lua"}, {"runtime.lua": b"x"}) == stored
    with pytest.raises(EnvelopeError, match="has format 2; this slurmbed reads 1"):
        Envelope(stored.replace("envelope 1", "envelope 2"))
