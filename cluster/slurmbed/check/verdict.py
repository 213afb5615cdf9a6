"""Survey a script, apply the rules, and say each thing once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from slurmbed.check.plugins import RUNTIME, Plugin
from slurmbed.check.results import LUA_VERSIONS, Effect, Finding, Report
from slurmbed.check.rules import Remark, calls, differences, fields, loading, names
from slurmbed.check.source import Source
from slurmbed.check.submit import requests
from slurmbed.check.survey import Survey

_RANK = {"error": 0, "warning": 1, "note": 2}
# What a failed call says of a line; any other rule that names the line knows the cause.
_SYMPTOMS = ("lua-error", "bad-return")
_SEVERAL_ON_A_LINE = ("unknown-name", "unknown-field", "misspelt-hook", "slurm-version")


def check(source: Source, file: str, plugin: Plugin) -> Report:
    survey = Survey(source.raw, plugin)
    survey.load(tuple(names.needed(source)))
    if plugin == RUNTIME:
        survey.call_hooks()
    else:
        survey.send(requests.lives(plugin, source))
    remarks = [*loading.remarks(plugin, source, survey.loads)]
    if any(trial.run.compiled for trial in survey.loads):
        remarks += names.remarks(source, survey.loads)
        if plugin != RUNTIME:
            remarks += fields.remarks(plugin, source, survey)
    for replay in survey.replays:
        remarks += differences.between_states(source, replay)
    remarks += calls.remarks(source, survey)
    if plugin == RUNTIME:
        remarks += differences.between_versions(survey.calls)
    if not survey.complete:
        remarks.append(Remark("note", "partial", None, "the script is too slow to make every call"))
    elif not survey.calls and all(each.severity == "note" for each in remarks):
        remarks.append(Remark("note", "partial", None, "no hook could be called"))

    effects: dict[object, Effect] = {}
    for trial in survey.loads + survey.calls:
        for effect in trial.run.effects:
            effects.setdefault((effect.line, effect.kind, effect.hook), effect)
    found = _merge(remarks, file)
    if plugin != RUNTIME:
        found = _for_one_lua(found)
    return Report(
        file,
        findings=tuple(each for each in found if each.severity != "note"),
        notes=tuple(each for each in found if each.severity == "note"),
        effects=tuple(effects.values()),
        calls=len(survey.calls),
        script=plugin.file,
    )


def _for_one_lua(found: list[Finding]) -> list[Finding]:
    """A site's script runs on one Lua: take the one that it fits best, and only note the others."""
    faults = Counter(lua for each in found if each.severity != "note" for lua in each.lua)
    # A Lua that cannot compile the script finds nothing else in it.
    unfit = {lua for each in found if each.rule == "syntax" for lua in each.lua}
    misfit = {lua: (lua in unfit, faults[lua]) for lua in LUA_VERSIONS}
    best = {lua for lua in misfit if misfit[lua] == min(misfit.values())}
    return [each if best & {*each.lua} else replace(each, severity="note") for each in found]


def _merge(remarks: Iterable[Remark], file: str) -> list[Finding]:
    """One finding for each rule and line: the first of the gravest, with all its versions."""
    groups: dict[object, list[Remark]] = {}
    for each in sorted(remarks, key=lambda each: _RANK[each.severity]):
        distinct = each.line is None or each.rule in _SEVERAL_ON_A_LINE
        groups.setdefault((each.rule, each.line, distinct and each.message), []).append(each)
    firsts = [group[0] for group in groups.values()]
    # What ran on the line of a syntax error ran on another Lua.
    explained = {
        each.line
        for each in firsts
        if each.line and each.severity == "error" and each.rule not in (*_SYMPTOMS, "syntax")
    }
    findings = []
    for first, group in zip(firsts, groups.values(), strict=True):
        if first.line in explained and (first.rule in _SYMPTOMS or first.severity == "note"):
            continue
        seen = {each.lua for each in group if each.severity == first.severity}
        lua = tuple(each for each in LUA_VERSIONS if each in seen or None in seen)
        findings.append(Finding(first.severity, first.rule, file, first.line, first.message, lua))
    return sorted(findings, key=lambda each: each.line or 0)
