-- Runs runtime.lua inside Slurm's own runtime/lua, and reports each hook's call and each log line.
-- Slurm sees the same results and errors as it would without this file.
local error, format, pcall, rawget, rawset = error, string.format, pcall, rawget, rawset
local ipairs, select, tonumber, tostring, type = ipairs, select, tonumber, tostring, type

local HOOKS = {
  "setup", "cleanup", "task_init", "run",
  "apply_job_desc", "apply_step_req", "apply_launch_params", "apply_env", "apply_interactive_step",
}
local LEVELS = { [0] = "info", "verbose", "debug", "debug2", "debug3", "debug4" }
local G = _G
local note = assert(package.loadlib("/usr/lib/slurmbed/libslurmbed-core.so", "sb_lua_note"))

-- Slurm's functions read their arguments from the right.
local function from_right(position, ...)
  if select("#", ...) >= position then return (select(-position, ...)) end
end

local function watch_log(name, level_of)
  local real = G.slurm[name]
  G.slurm[name] = function(...)
    local level, text = level_of(...), from_right(1, ...)
    if type(text) ~= "string" and type(text) ~= "number" then text = "(null)" end
    if level then note("log", level, "lua: " .. text, "") end
    return real(...)
  end
end

local function watched(hook, real, digest)
  return function(id, task_id)
    note("enter " .. hook, digest, id or "", task_id or "")
    local ok, result = pcall(real, id, task_id)
    if not ok then
      note("error", tostring(result), "", "")
      error(result, 0)
    end
    local number = (type(result) == "number" or type(result) == "string") and tonumber(result)
    note("result", number and format("%.17g", number) or "", "", "")
    return result
  end
end

return function(script, digest)
  watch_log("error", function() return "error" end)
  watch_log("log", function(...)
    local level = tonumber(from_right(2, ...) or 0) or 0
    return level > -1 and (LEVELS[level < 0 and 0 or level - level % 1] or "debug4")
  end)
  package.loaded.slurmbed_observer = true
  local result = script()
  for _, hook in ipairs(HOOKS) do
    local name = "slurm_runtime_" .. hook
    local real = rawget(G, name)
    if type(real) == "function" then rawset(G, name, watched(hook, real, digest)) end
  end
  return result
end
