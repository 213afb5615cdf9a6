"""The parts that decide, without Slurm: step ids, option parsing, the registry and its lock."""

import re
import threading
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed_configless.envelope import Envelope, pack
from slurmbed_runtime import Argument, applying, arguments, selection, step_id
from slurmbed_runtime.calls import Calls
from slurmbed_runtime.registry import InitFailed, NotFound, Registry

seeded = settings(derandomize=True, deadline=None, database=None)
numbers = st.integers(0, 0xFFFFFFF0)
pairs = st.none() | st.tuples(numbers, numbers)
texts = st.text(st.characters(exclude_characters="\0"), min_size=1)

ID = re.compile(r"(\d+)(?:_(\d+)|\+(\d+))?(?:\.(\d+|batch|extern|interactive)(?:\+(\d+))?)?")
SPECIAL = {0xFFFFFFFA: "interactive", 0xFFFFFFFB: "batch", 0xFFFFFFFC: "extern"}


@seeded
@given(
    numbers, st.none() | numbers | st.sampled_from(list(SPECIAL)), pairs, pairs, st.none() | numbers
)
def test_an_id_reads_back_as_its_parts(job, step, array, het_job, het_step):
    text = step_id.format_id(job, step, array=array, het_job=het_job, het_step=het_step)
    parts = [int(part) if part and part.isdigit() else part for part in ID.fullmatch(text).groups()]
    if array:
        assert parts[:3] == [*array, None]
    elif het_job:
        assert parts[:3] == [het_job[0], None, het_job[1]]
    else:
        assert parts[:3] == [job, None, None]
    assert parts[3:] == [SPECIAL.get(step, step), None if step is None else het_step]


@pytest.fixture(autouse=True, scope="module")
def no_trace():
    with mock.patch("slurmbed_runtime.trace.write"):
        yield


def registry_of(context="srun", **bodies):
    """A registry whose runtimes are these class bodies, and the lines that it logs."""
    head = "from slurmbed_runtime import *\nclass One(Runtime):\n"
    files = {f"{name}.py": (head + body).encode() for name, body in bodies.items()}
    lines, envelope = [], Envelope(pack({}, files))
    calls = Calls(lambda level, line: lines.append(line))
    return Registry(context, calls, lambda: envelope, "test"), lines


def registering(*names, keywords=""):
    return f"  def init(self):\n    for name in {names}: self.register(Argument(name, {keywords}))"


SIZE = registering("size", keywords="sbatch_env='IN', slurm_env='OUT'")
spellings = st.sampled_from(["a", "runtime/a", "b", "runtime/b", "none"])


@seeded
@given(st.lists(spellings, max_size=3), st.none() | spellings, st.none() | spellings)
def test_the_runtime_is_the_option_else_the_variable_else_the_default(options, plain, het):
    registry, _ = registry_of(a="  pass", b="  pass")
    given = {"SRUN_RUNTIME": plain, "SRUN_RUNTIME_HET_GROUP_1": het}
    environ = {name: value for name, value in given.items() if value}
    environ |= {"SLURM_RUNTIME": "x", "SBATCH_RUNTIME": "x", "SRUN_RUNTIME_HET_GROUP_0": "x"}

    def choose():
        named = [("runtime", name) for name in options]
        return selection.choose(registry, registry.load("oci"), 1, named, environ)

    if len({name.split("/")[-1] for name in options}) > 1:
        with pytest.raises(selection.BadOption, match="only be given once"):
            choose()
    else:
        name = options[0] if options else het or plain
        choice = choose()
        assert choice.runtime.name == f"runtime/{(name or 'oci').split('/')[-1]}"
        assert choice.named == bool(name)


@seeded
@given(*[st.lists(texts, max_size=2)] * 3, st.none() | st.integers(0, 127))
def test_the_last_value_is_exported_unchanged(script, variables, command_line, offset):
    registry, _ = registry_of("sbatch", a=SIZE)
    index = offset or 0
    environ = dict(zip(["IN", f"IN_HET_GROUP_{index}"], variables, strict=False))
    options = [("size", value) for value in script + command_line]
    choice = selection.choose(registry, registry.load("a"), index, options, environ, len(script))
    name = "OUT" if offset is None else f"OUT_HET_GROUP_{offset}"
    last = (script + variables + command_line)[-1:]
    assert selection.exports(choice, offset) == ({name: last[0]} if last else {})


@seeded
@given(texts | st.integers() | st.floats(allow_nan=False) | st.booleans())
def test_a_value_survives_the_environment(value):
    argument = Argument("size", type=type(value))
    for form in (value, arguments.to_text(value)):
        assert repr(arguments.convert(argument, form)) == repr(value)


@seeded
@given(
    st.sampled_from([str, int, float, bool]),
    st.recursive(st.none() | st.text() | st.floats() | st.integers() | st.booleans(), st.lists),
)
def test_any_data_is_typed_or_rejected(kind, value):
    registry, _ = registry_of("slurmrestd", a=registering("size", keywords=f"type={kind.__name__}"))
    try:
        choice = selection.choose_from_data(registry, None, 0, "a", {"size": value})
    except selection.BadOption as error:
        assert str(error).startswith("--size rejected value: ")
    else:
        assert value is None or type(choice.component.options["size"]) is kind


@seeded
@given(
    st.lists(st.from_regex(r"[a-z][a-z-]{0,30}", fullmatch=True), max_size=24), st.integers(0, 20)
)
def test_usage_has_every_option_within_80_columns(names, indent):
    text = arguments.usage(names, indent)
    assert text.split() == [f"[--{name}=value]" for name in names]
    for line in text.splitlines():
        assert len(line) <= 80 and line.index("[") == indent


def test_help_gives_a_wide_option_a_line_of_its_own():
    options = [Argument("a", help="short"), Argument("wider", help="below", help_value="size")]
    assert arguments.help_section("runtime/a", options, 2, 14).splitlines()[2:] == [
        "  --a=value   short",
        "  --wider=size",
        "              below",
    ]


def test_each_name_is_loaded_once_and_no_index_is_zero():
    registry, lines = registry_of(a="  def init(self): self.log('loaded')")
    with pytest.raises(NotFound):
        registry.load("nope")
    names = ["a", "none", "runtime/a", "oci", "none"]
    assert [registry.load(name).index for name in names] == [1, 2, 1, 3, 2]
    assert lines == ["runtime/a: loaded"]


@pytest.mark.parametrize(
    ("bodies", "message"),
    [
        (
            [registering(*(f"o{n}" for n in range(24))), registering("o0"), registering("more")],
            "Too many runtime arguments registered",
        ),
        ([registering("size")] * 6, "Too many runtimes registered --size"),
        (["  pass\nclass Two(Runtime): pass"], "must define one runtime, but has One and Two"),
        ([registering("--size")], "is not an option name"),
    ],
)
def test_the_last_runtime_fails_to_load(bodies, message):
    names = [f"r{n}" for n in range(len(bodies))]
    registry, lines = registry_of(**dict(zip(names, bodies, strict=True)))
    for name in names[:-1]:
        registry.load(name)
    with pytest.raises(InitFailed):
        registry.load(names[-1])
    assert message in lines[-1]


def test_apply_hooks_overlap_but_nothing_that_changes_state_does():
    registry, _ = registry_of(
        a="  def apply_job_desc(self, act, component): act()\n  apply_env = apply_job_desc"
    )
    choice = selection.Choice(registry, registry.load("a"), True, 0)
    inside, leave = threading.Barrier(3), threading.Event()
    order = []

    def start(hook, act):
        thread = threading.Thread(target=applying.apply, args=(choice, hook, act, lambda: None))
        thread.start()
        return thread

    def read():
        inside.wait(60)
        leave.wait(60)
        order.append("read")

    threads = [start("apply_job_desc", read) for _ in range(2)]
    inside.wait(60)
    assert registry.lock.writer.locked()
    threads.append(start("apply_env", lambda: order.append("write")))
    leave.set()
    for thread in threads:
        thread.join()
    assert order == ["read", "read", "write"]
