"""What went wrong when the script ran.

The checker does not know the host. A failure that its guesses may have caused is only a note.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from slurmbed.check.plugins import CLI_FILTER
from slurmbed.check.protocol import Execution, HookCall
from slurmbed.check.rules import Remark, names
from slurmbed.check.runner import JOB_IDS, Runner
from slurmbed.lua import Chunk
from slurmbed.report.finding import Severity
from slurmbed_runtime.lua.hooks import REQUIRED

RUNAWAY = {
    "endless": "does not finish, and was stopped",
    "memory": "keeps taking memory, and was stopped",
}
_WHEN = {
    "bare": "if the files, variables, modules or output it looks for are missing",
    "full": "on the made-up data that the checker gave it",
    "failing": "if its commands fail",
}
_GUESSED = "on a partition, account or other name that the checker made up"
# How made-up data shows in an error: as a failed match, or as the table that stands for a value.
_MADE_UP = re.compile(r"\b(nil|no value|table)\b")


def remarks(source: Chunk, runner: Runner) -> Iterator[Remark]:
    runs = [run for run in runner.loads + runner.calls if run.compiled]
    twins: dict[tuple[str, HookCall | None], list[Execution]] = defaultdict(list)
    for run in runs:
        twins[run.lua, run.call].append(run)
    for run in runs:
        if not (remark := _fault(run)):
            continue
        if fields := [name for name, line in run.unknown_names.items() if line == run.line]:
            yield names.unknown_field(fields[-1], run.line, runner.loads)
        elif run.guessed and run.outcome == "error" and _MADE_UP.search(run.error):
            yield remark._replace(severity="note", message=f"{_GUESSED}, {remark.message}")
        elif not _certain(source, run, twins[run.lua, run.call]):
            message = f"{_WHEN[run.world]}, {remark.message}"
            yield remark._replace(severity="note", message=message)
        elif run.call and run.call.hook in REQUIRED and run.call.id in JOB_IDS:
            yield remark._replace(severity="warning")
        else:
            yield remark


def _fault(run: Execution) -> Remark | None:
    hook = run.call and run.call.hook
    who = str(run.call or "the top level")
    value = "nothing" if run.type == "nil" else f"a {run.type}"

    def remark(rule: str, text: str, severity: Severity = "error") -> Remark:
        return Remark(severity, rule, run.line, f"{who} {text}", run.lua)

    match run.outcome:
        case "error" if run.needs_id:
            return remark(
                "nil-id", f"fails, as its id is always nil; use tostring(id): {run.error}"
            )
        case "error":
            return remark("lua-error", f"fails: {run.error}")
        case "endless" | "memory":
            return remark(run.outcome, RUNAWAY[run.outcome])._replace(lua=None)
        case "exit" if hook in CLI_FILTER.hooks:
            return None
        case "exec" | "exit" if hook != "run":
            return remark(run.outcome, f"calls {run.outcome}, which ends Slurm's own process")
        case "returned" if hook is None or run.type == "unknown":
            return None
        case "returned" if run.number is None and run.call and run.call.request:
            text = f"returns {value}, which Slurm logs and takes as success; return a code"
            return remark("bad-return", text, "warning" if run.type == "nil" else "error")
        case "returned" if run.number is None:
            text = "which Slurm takes as a failure; return slurm.SUCCESS or a code"
            return remark("bad-return", f"returns {value}, {text}")
        case "returned" if run.number != run.code:
            text = f"returns {run.number:g}, which Slurm reads as {run.code}"
            return remark("bad-return", text, "warning")
        case "returned" if hook == "run" and not _is_status(run.number or 0):
            text = f"returns {run.code}, which is no exit status (1-255); the task would exit 255"
            return remark("bad-return", text, "warning")
    return None


def _is_status(number: float) -> bool:
    """Whether a result of `run` is an exit status, or in the range of Slurm's own codes."""
    return -1 <= number <= 255 or number >= 1000


def _certain(source: Chunk, run: Execution, twins: list[Execution]) -> bool:
    """Whether the fault is the script's own. `twins` are the runs of its call in each world."""
    if not run.asked or run.needs_id or run.outcome in ("exec", "exit"):
        return True
    words = source.tokens[run.line or 0]
    if run.outcome == "returned":
        # Unless the value is computed, no data can make this line return a better one.
        return "return" not in words or words[-1] == "return" or run.type != "nil" or not run.misled
    always = len(twins) > 1 and all(
        (twin.outcome, twin.error) == (run.outcome, run.error)
        and (twin.line == run.line or run.outcome != "error")
        for twin in twins
    )
    if run.outcome != "error" or {"error", "assert"} & set(words):
        return always and not any(twin.misled for twin in twins)
    if always and not (_MADE_UP.search(run.error) and all(twin.misled for twin in twins)):
        return True
    return run.world != "bare" and not run.misled
