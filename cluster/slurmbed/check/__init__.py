"""Check a runtime.lua, job_submit.lua or cli_filter.lua without a cluster."""

from slurmbed.check.results import Effect, HookResult, LogLine, Report
from slurmbed.check.script import Script
from slurmbed.report.finding import LUA_VERSIONS, Finding

__all__ = ["LUA_VERSIONS", "Effect", "Finding", "HookResult", "LogLine", "Report", "Script"]
