"""The Lua environment that Slurm gives runtime.lua."""
