"""Turn the conditions in a site's Lua into the options that lie on each side of them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from slurmbed.lua import EXISTING, Chunk, Condition, Predicate, conditions, strings

# Long options without their dashes. None leaves one out, and "" gives it without a value.
Options = Mapping[str, str | None]

# Not options: who asks, with which command, and what the batch script says.
USER, COMMAND, TEXT = "user", "command", "text"

# Each option: the fields that show it to a script, a value that any site might take, and its key
# in `scontrol update`.
_NUMBERS = {
    "time": ("time_limit", "10", "TimeLimit"),
    "time-min": ("time_min", "5", "TimeMin"),
    "nodes": ("min_nodes max_nodes", "1", "NumNodes"),
    "ntasks": ("num_tasks min_cpus max_cpus total_cpus", "2", "NumTasks"),
    "cpus-per-task": ("cpus_per_task pn_min_cpus", "2", "CPUsPerTask"),
    "ntasks-per-node": ("ntasks_per_node", "1", ""),
    "threads-per-core": ("threads_per_core", "1", ""),
    "mem": ("pn_min_memory min_mem_per_node", "100", "MinMemoryNode"),
    "mem-per-cpu": ("min_mem_per_cpu", "100", "MinMemoryCPU"),
    "mem-per-gpu": ("mem_per_tres", "100", ""),
    "cpus-per-gpu": ("cpus_per_tres", "1", ""),
    "tmp": ("pn_min_tmp_disk", "1", ""),
    "nice": ("", "100", "Nice"),
    "priority": ("", "100", "Priority"),
    "gpus": ("tres_per_job", "1", ""),
    "gpus-per-node": ("", "1", ""),
    "gpus-per-task": ("tres_per_task", "1", ""),
}
_WORDS = {
    "partition": ("", None, "Partition"),
    "account": ("default_account", None, "Account"),
    "qos": ("default_qos", None, "QOS"),
    "gres": ("tres_per_node", "gpu:1", "Gres"),
    "constraint": ("features", "other", "Features"),
    "prefer": ("", "other", ""),
    "licenses": ("", "other", "Licenses"),
    "reservation": ("resv_name", "other", "ReservationName"),
    "comment": ("", "other", "Comment"),
    "job-name": ("name", "other", "JobName"),
    "wckey": ("", "other", "WCKey"),
    "mail-user": ("", "someone", "MailUser"),
    "mail-type": ("mail_type", "END", ""),
    "chdir": ("work_dir", "/var/tmp", ""),
    "output": ("std_out", "out.txt", ""),
    "error": ("std_err", "err.txt", ""),
    "nodelist": ("req_nodes", None, ""),
    "exclude": ("exc_nodes", None, ""),
    "dependency": ("", "singleton", "Dependency"),
    "array": ("array_inx", "0-1", ""),
    "begin": ("begin_time", "2099-01-01", ""),
    USER: ("user_name", None, ""),
    COMMAND: ("type", "salloc", ""),
    TEXT: ("script", None, ""),
}
_SWITCHES: Mapping[str, Sequence[Options]] = {
    "shared": [{"exclusive": ""}, {"oversubscribe": ""}],
    "oversubscribe": [{"exclusive": ""}, {"oversubscribe": ""}],
    "exclusive": [{"exclusive": ""}],
    "requeue": [{"no-requeue": ""}, {"requeue": ""}],
    "contiguous": [{"contiguous": ""}],
    "reboot": [{"reboot": ""}],
    "user_id": [{USER: "root"}],
    "uid": [{USER: "root"}],
}
_TABLE: Mapping[str, tuple[str, str | None, str]] = {**_NUMBERS, **_WORDS}
_OPTION_OF = {
    name: option
    for option, (names, _, _) in _TABLE.items()
    for name in (option.replace("-", "_"), option, *names.split())
    if name not in (USER, COMMAND, TEXT)
}
UPDATES = {option: key for option, (_, _, key) in _TABLE.items() if key}
_CLASSES = {"d": "1", "a": "a", "w": "a", "l": "a", "u": "A", "s": " ", "S": "a", "x": "1"}
_MOST_CASES, _MOST_NAMES = 60, 100
# Of an account or a QOS, as sacctmgr keeps it.
NAME = re.compile(r"[a-z][\w.-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Case:
    """The options of a submission and, for a modification, those to change afterwards."""

    options: Options
    update: Options


def cases(source: Chunk) -> Iterator[Case]:
    """Yield the submissions and modifications that take each of a script's tests both ways."""
    for condition in conditions(source, {*_OPTION_OF, *_SWITCHES}):
        for chosen in _choices(condition):
            existing = {k.removeprefix(EXISTING): v for k, v in chosen.items() if EXISTING in k}
            own = {key: value for key, value in chosen.items() if EXISTING not in key}
            if condition.function != "slurm_job_modify":
                yield Case(own, {})
            if not condition.function.startswith(("slurm_job_submit", "slurm_cli_")):
                update = {key: value for key, value in own.items() if key in UPDATES and value}
                who = {USER: own[USER]} if USER in own else {}
                yield Case(existing | who, update or {"comment": "changed"})


def names_in(sources: Iterable[bytes]) -> list[str]:
    """Return the strings of Lua scripts that could be the name of a QOS or an account."""
    texts = (text.lower() for source in sources for text in strings(source))
    return [*dict.fromkeys(filter(NAME.fullmatch, texts))][:_MOST_NAMES]


def _choices(condition: Condition) -> Iterator[Options]:
    given: dict[str, str | None] = {}
    for test in condition.given:
        for name in test.fields:
            given |= _qualified(name, _satisfying(name.removeprefix(EXISTING), test))
    test = condition.test
    ranges = [
        [_qualified(name, options) for options in _around(name.removeprefix(EXISTING), test)]
        for name in test.fields
    ]
    singly = itertools.chain(*ranges)
    jointly = (reduce(or_, parts) for parts in itertools.product(*ranges))
    yield given
    for chosen in itertools.chain(singly, itertools.islice(jointly, _MOST_CASES)):
        yield {**given, **chosen}


def _qualified(name: str, options: Options) -> dict[str, str | None]:
    prefix = EXISTING if name.startswith(EXISTING) else ""
    return {prefix + key: value for key, value in options.items()}


def _around(name: str, test: Predicate) -> Sequence[Options]:
    """Return the settings of a field that may each take a test another way."""
    if name in _SWITCHES:
        return [{}, *_SWITCHES[name]]
    option, numbers = _OPTION_OF[name], test.numbers
    # As in `time_limit / 60 > 24`.
    numbers = [*numbers, numbers[0] * numbers[1]] if len(numbers) == 2 else numbers
    values = [_number(option, number + step) for number in numbers for step in (-1, 0, 1)]
    values += [_word(option, text) for text in test.strings]
    found = [{option: value} for value in dict.fromkeys([*values, _TABLE[option][1], None])]
    return [*found, {COMMAND: "salloc"}] if option == TEXT else found


def _satisfying(name: str, test: Predicate) -> Options:
    """Return a setting of a field under which a test is likely to hold."""
    relation = test.relation
    if name in _SWITCHES:
        return _SWITCHES[name][0] if relation == "==" and test.numbers == [0] else {}
    option = _OPTION_OF[name]
    step = {">": 1, "": 1, "~=": 1, "<": -1}.get(relation, 0)
    values = [_number(option, number + step) for number in test.numbers[-1:]]
    values += [_word(option, text) for text in test.strings]
    if value := next(filter(None, values), None):
        return {} if relation in ("not", "~=") and option in _WORDS else {option: value}
    if relation in ("==", "not"):
        return {COMMAND: "salloc"} if option == TEXT else {option: None}
    return {option: _TABLE[option][1]} if _TABLE[option][1] else {}


def _number(option: str, number: int) -> str | None:
    # A limit of no time, or no memory, means all there is.
    if number < 1 and not (number == 0 and option == "mem"):
        return None
    forms = {"gres": f"gpu:{number}", "array": f"1-{number}"}
    return str(number) if option in _NUMBERS else forms.get(option)


def _word(option: str, pattern: str) -> str | None:
    """Return a value that a string would equal, or match as a pattern."""
    text = pattern.removeprefix("^").removesuffix("$")
    text = re.sub(r"\.[*-]|(?<!%)[()?]", "", text)
    text = re.sub(r"(?<!%)\[(\^?)(%?.)[^]]*\][+*-]?", lambda m: "a" if m[1] else m[2], text)
    text = re.sub(r"%(\w)[+*-]?|%(\W)", lambda m: m[2] or _CLASSES.get(m[1], ""), text)
    if option == "gres":
        text = re.sub(r"^gres[:/]?", "", text).replace("=", ":").rstrip(":")
        text += "" if not text or re.search(r":\d+$", text) else ":1"
    fits = {COMMAND: "sbatch|salloc|srun", USER: r"[a-z_][\w.-]{0,31}", "array": r"\d[\d,:%-]*"}
    shape = r"\d[\d:-]*[KMGT]?" if option in _NUMBERS else fits.get(option, r"[ -~]{1,200}")
    return text if re.fullmatch(shape, text, re.ASCII) else None
