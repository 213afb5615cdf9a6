"""Run a script, apply the rules, and say each thing once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from slurmbed.check.plugins import RUNTIME, Plugin
from slurmbed.check.results import Effect, Report
from slurmbed.check.rules import Remark, calls, differences, fields, loading, names
from slurmbed.check.runner import Runner
from slurmbed.check.submit import requests
from slurmbed.lua import Chunk
from slurmbed.report.finding import LUA_VERSIONS, Finding

_RANK = {"error": 0, "warning": 1, "note": 2}
# What a failed call says of a line; any other rule that names the line knows the cause.
_SYMPTOMS = ("lua-error", "bad-return")
_SEVERAL_ON_A_LINE = ("unknown-name", "unknown-field", "misspelt-hook", "slurm-version")


def check(source: Chunk, file: str, plugin: Plugin) -> Report:
    runner = Runner(source.raw, plugin)
    runner.load()
    if plugin == RUNTIME:
        runner.call_hooks()
    else:
        runner.send(requests.sequences(plugin, source))
    remarks = [*loading.remarks(plugin, source, runner.loads)]
    if any(run.compiled for run in runner.loads):
        remarks += names.remarks(source, runner.loads)
        if plugin != RUNTIME:
            remarks += fields.remarks(plugin, source, runner)
    for states in runner.kept_states:
        remarks += differences.between_states(source, states)
    remarks += calls.remarks(source, runner)
    if plugin == RUNTIME:
        remarks += differences.between_versions(runner.calls)
    if not runner.complete:
        remarks.append(Remark("note", "partial", None, "the script is too slow to make every call"))
    elif not runner.calls and all(remark.severity == "note" for remark in remarks):
        remarks.append(Remark("note", "partial", None, "no hook could be called"))

    effects: dict[object, Effect] = {}
    for run in runner.loads + runner.calls:
        for effect in run.effects:
            effects.setdefault((effect.line, effect.kind, effect.hook), effect)
    found = _merge(remarks, file)
    if plugin != RUNTIME:
        found = _for_one_lua(found)
    return Report(
        file,
        findings=tuple(finding for finding in found if finding.severity != "note"),
        notes=tuple(finding for finding in found if finding.severity == "note"),
        effects=tuple(effects.values()),
        calls=len(runner.calls),
        script=plugin.file,
    )


def _for_one_lua(found: list[Finding]) -> list[Finding]:
    """Keep the findings of the Lua that the script fits best, and make notes of the rest."""
    faults = Counter(lua for finding in found if finding.severity != "note" for lua in finding.lua)
    # A Lua that cannot compile the script finds nothing else in it.
    unfit = {lua for finding in found if finding.rule == "syntax" for lua in finding.lua}
    misfit = {lua: (lua in unfit, faults[lua]) for lua in LUA_VERSIONS}
    best = {lua for lua in misfit if misfit[lua] == min(misfit.values())}
    return [
        finding if best & {*finding.lua} else replace(finding, severity="note") for finding in found
    ]


def _merge(remarks: Iterable[Remark], file: str) -> list[Finding]:
    """Return the first of the gravest for each rule and line, with all its versions."""
    groups: dict[object, list[Remark]] = {}
    for remark in sorted(remarks, key=lambda remark: _RANK[remark.severity]):
        distinct = remark.line is None or remark.rule in _SEVERAL_ON_A_LINE
        key = remark.rule, remark.line, distinct and remark.message
        groups.setdefault(key, []).append(remark)
    firsts = [group[0] for group in groups.values()]
    # What ran on the line of a syntax error ran on another Lua.
    explained = {
        remark.line
        for remark in firsts
        if remark.line and remark.severity == "error" and remark.rule not in (*_SYMPTOMS, "syntax")
    }
    findings = []
    for first, group in zip(firsts, groups.values(), strict=True):
        if first.line in explained and (first.rule in _SYMPTOMS or first.severity == "note"):
            continue
        seen = {remark.lua for remark in group if remark.severity == first.severity}
        lua = tuple(version for version in LUA_VERSIONS if version in seen or None in seen)
        findings.append(
            Finding(first.severity, file, first.line, first.message, rule=first.rule, lua=lua)
        )
    return sorted(findings, key=lambda finding: finding.line or 0)
