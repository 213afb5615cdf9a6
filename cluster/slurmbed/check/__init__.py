"""Check and unit-test a runtime.lua without a cluster."""

from slurmbed.check.results import LUA_VERSIONS, Effect, Finding, HookResult, LogLine, Report
from slurmbed.check.script import Script

__all__ = ["LUA_VERSIONS", "Effect", "Finding", "HookResult", "LogLine", "Report", "Script"]
