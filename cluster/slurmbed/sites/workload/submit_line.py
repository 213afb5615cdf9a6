"""Read a job's SubmitLine: the words of its sbatch, salloc or srun, which have lost their quotes.

The script's #SBATCH lines and the environment are not in it, so a missing option tells nothing.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from slurmbed.check.submit.options import OPTIONS, of

Options = Mapping[str, str]

_COMMANDS = ("sbatch", "salloc", "srun")
_LETTERS = """
    A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir d:dependency
    e:error F:nodefile G:gpus H:hold I:immediate i:input J:job-name K:kill-command k:no-kill
    L:licenses M:clusters m:distribution N:nodes n:ntasks O:overcommit o:output p:partition q:qos
    r:relative S:core-spec s:oversubscribe T:threads t:time W:wait w:nodelist x:exclude
    """
# These never take the next word as their value.
_WITHOUT_VALUE = """
    async bcast bell compress consolidate-segments contiguous debugger-test disable-status exact
    exclusive external external-launcher get-user-env hold ignore-pbs immediate interactive
    kill-command kill-on-bad-exit label multi-prog nice no-allocate no-bell no-kill no-requeue
    no-shell oom-kill-step overcommit overlap oversubscribe parsable preserve-env propagate pty
    quiet quit-on-interrupt reboot requeue resv-ports send-libs spread-job spread-segments stepmgr
    test-only unbuffered use-min-nodes verbose wait-for-children whole x11
    """
_LONG = dict(pair.split(":") for pair in _LETTERS.split())
_SWITCHES = frozenset(_WITHOUT_VALUE.split())
_ALIASES = {"tasks-per-node": "ntasks-per-node"}
# Their letters take the rest of the word as a value, if there is any.
_OPTIONAL = ("immediate", "kill-command", "no-kill")
_MAY_CHOOSE_NODES = re.compile(r"-[CGN]|--(cons|gp|gr|node|tres)")


class SubmitLine(NamedTuple):
    """`components` has the options by their long names, for the job or each of a het job's parts.

    A switch has an empty value. Values are the user's text, and can hold a password.
    The line is `whole` if the job had no script, and no word that was left unread looks like an
    option for nodes, features or GPUs.
    """

    command: str = ""
    components: tuple[Options, ...] = ()
    whole: bool = False

    def options(self, job_id: str = "") -> Options:
        """Return the options of the job, or of the component that an id such as 12+1 names."""
        offset = job_id.partition("+")[2].partition("@")[0]
        index = int(offset) if offset.isdecimal() else 0
        return self.components[index] if index < len(self.components) else {}


@lru_cache(maxsize=4096)
def read_submit_line(line: str, *texts: str) -> SubmitLine:
    """Return the options up to the script, the command or --wrap. Any other line has none.

    A value with a space in it looks like the start of the script, unless it is one of `texts`,
    such as the job's recorded name and comment.
    """
    program, *words = line.split() or [""]
    if (command := program.rpartition("/")[2]) not in _COMMANDS:
        return SubmitLine()
    phrases = [phrase for text in texts if len(phrase := text.split()) > 1]
    components: list[dict[str, str]] = [{}]
    at = 0

    def ending(*, scriptless: bool) -> SubmitLine:
        whole = scriptless and not any(map(_MAY_CHOOSE_NODES.match, words[at:]))
        return SubmitLine(command, tuple(components), whole)

    while at < len(words):
        word, at = words[at], at + 1
        if word == ":":
            components.append({})
        elif word.startswith("-") and word.strip("-"):
            for name, value in _named(word, command):
                if name == "wrap":
                    return ending(scriptless=True)
                if value is None:
                    value, at = "".join(words[at : at + 1]), at + 1
                for first, *rest in phrases:
                    if value == first and words[at : at + len(rest)] == rest:
                        value, at = " ".join([first, *rest]), at + len(rest)
                components[-1][name] = value
        elif command == "srun" and ":" in words[at:]:
            # Each of srun's components has a command of its own.
            at = words.index(":", at)
        else:
            return ending(scriptless=command != "sbatch")
    return ending(scriptless=False)


def completed(line: str, options: str) -> str:
    """Return a capture's line made whole by `options`, which have all that its script added."""
    return f"{line.removesuffix(' --wrap') or 'sbatch'} {options} --wrap"


def _named(word: str, command: str) -> Iterator[tuple[str, str | None]]:
    """Yield each option in a word with its value, or with None if the next word is that."""

    def has_value(name: str) -> bool:
        # One that Slurm does not know is a SPANK plugin's.
        return name in OPTIONS and name not in _SWITCHES and (name != "wait" or command == "srun")

    if word.startswith("--"):
        start, equals, value = word[2:].partition("=")
        name = _in_full(start, command)
        yield name, value if equals or not has_value(name) else None
        return
    for at, letter in enumerate(word[1:], 2):
        name, rest = _LONG.get(letter, ""), word[at:]
        if has_value(name) or name in _OPTIONAL:
            yield name, rest or (None if has_value(name) else "")
            return
        if name:
            yield name, ""


@lru_cache(maxsize=1024)
def _in_full(start: str, command: str) -> str:
    """Return the option that a name or its abbreviation means to a command."""
    if start in OPTIONS:
        return _ALIASES.get(start, start)
    own = (name for name, unset in of(command).items() if unset != "invalid-context")
    name = min((name for name in own if name.startswith(start)), key=len, default=start)
    return _ALIASES.get(name, name)
