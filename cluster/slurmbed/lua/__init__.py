"""The one reader of Lua's text. It runs nothing, and takes any bytes."""

from slurmbed.lua.flow import EXISTING, Condition, Predicate, conditions
from slurmbed.lua.syntax import Chunk, Mention, strings

__all__ = ["EXISTING", "Chunk", "Condition", "Mention", "Predicate", "conditions", "strings"]
