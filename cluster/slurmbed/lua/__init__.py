"""The one reader of Lua's text. It runs nothing, and takes any bytes."""

from slurmbed.lua.syntax import Chunk, strings

__all__ = ["Chunk", "strings"]
