"""Fields that Slurm does not have or does not take, whether or not a call reaches them."""

from collections.abc import Iterator

from slurmbed.base.errors import nearest
from slurmbed.check.plugins import Plugin
from slurmbed.check.protocol import Use
from slurmbed.check.rules import Remark
from slurmbed.check.runner import Runner
from slurmbed.check.submit import fields
from slurmbed.check.submit.records import KNOWN
from slurmbed.lua import Chunk

_RECORDS = {
    "submit": ("job_desc",),
    "modify": ("job_desc", "job_rec"),
    "setup_defaults": ("options",),
    "pre_submit": ("options",),
}


def remarks(plugin: Plugin, source: Chunk, runner: Runner) -> Iterator[Remark]:
    seen = (use for run in runner.calls for use in run.uses)
    uses = dict.fromkeys([*_written_out(plugin, source), *seen])
    yield from filter(None, map(_misuse, uses))

    names = {f"{use.record}.{use.name}": use.line for use in reversed(uses)}
    names |= {use.name: use.line for use in reversed(source.mentions) if use.root == "slurm"}
    if "job_desc.assoc_qos" in names:
        message = "reading job_desc.assoc_qos crashes slurmctld 24.11 if the job has no association"
        yield Remark("note", "slurm-version", names["job_desc.assoc_qos"], message)
    known = {name for run in runner.loads for name in run.names}
    for release, lacking in fields.LACKING.items():
        missing = names.keys() & lacking
        if release == "22.05":
            codes = (name for name in names.keys() & known if name.startswith("slurm.ESLURM"))
            missing |= {name for name in codes if name.partition(".")[2] not in fields.OLD_CODES}
        if missing:
            line = min(names[name] or 0 for name in missing) or None
            message = f"Slurm {release} lacks {', '.join(sorted(missing))}"
            yield Remark("note", "slurm-version", line, message)


def _written_out(plugin: Plugin, source: Chunk) -> Iterator[Use]:
    """Yield the fields that the text names on the hooks' parameters."""
    for hook, records in _RECORDS.items():
        name = plugin.prefix + hook
        function = next((node for node in source.functions if node.text == name), None)
        if not (function and source.counts[name]):
            continue
        for parameter, record in zip(function.items("parameters"), records, strict=False):
            # Under Slurm's own name, it is the same thing in the script's other functions too.
            scope = range(len(source.code)) if parameter.text == "job_desc" else function.span
            named = (use.variable for use in source.mentions if use.root == parameter.text)
            uses = [variable for variable in named if variable.span.start in scope]
            # A variable that is given a value may be something else.
            if any(use.is_target for use in uses):
                continue
            for use in uses:
                key = use.parent.child("field") if use.role == "table" else None
                if key and key.kind in ("key", "string"):
                    yield Use(record, key.text, use.parent.is_target, use.lines.start)


def _misuse(use: Use) -> Remark | None:
    known, name = KNOWN[use.record], f"{use.record}.{use.name}"
    near = use.name not in known and nearest(use.name, known, 0.7)
    advice = f"; did you mean {near}?" if near else ""
    if use.sets and use.record in ("job_rec", "partition"):
        message = f"setting {name} changes nothing in Slurm; only job_desc can be changed"
        return Remark("warning", "unknown-field", use.line, message) if use.name in known else None
    if use.sets and use.name not in known:
        message = f"Slurm has no {name}, and ignores what is set{advice}"
        return Remark("error", "unknown-field", use.line, message)
    if use.sets and use.record == "job_desc" and use.name in fields.READ_ONLY:
        return Remark("error", "unknown-field", use.line, f"{name} can be read, but not set")
    if use.name not in known:
        message = f"Slurm has no {name}, so it is always nil{advice}"
        return Remark("warning", "unknown-field", use.line, message)
    return None
