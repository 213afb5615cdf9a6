-- The whole life of one state. This part is the same for every call, so the binding may run it once
-- and copy the state.
local host = ...

local pcall, tonumber, type, xpcall = pcall, tonumber, type, xpcall
local find, format, getinfo = string.find, string.format, debug.getinfo
local G, compile, gmatch = _G, loadstring or load, string.gmatch
local state = tostring(G):match("0?x?(%x+)$")
local path, chunk_name

if host("module", "call", ""):byte() ~= 27 then
  host("compiled", "call", "", string.dump(getinfo(1, "f").func))
end
local import = compile(host("module", "import", ""), "=slurmbed/import")(host)
G.slurm = import("slurm_table")(host, import, "")
local ERROR, RUNTIME_ERROR, NO_MEMORY =
  slurm.ERROR, slurm.ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR, slurm.ESLURM_LUA_FUNC_FAILED_ENOMEM

-- Adds the script's file and line to a message that lacks them.
local function locate(message)
  if type(message) ~= "string" and type(message) ~= "number" then
    message = "(error object is a " .. type(message) .. " value)"
  end
  for level = 2, 50 do
    local frame = getinfo(level, "Sl")
    if not frame then break end
    if frame.source == chunk_name and not find(message, frame.short_src .. ":", 1, true) then
      return frame.short_src .. ":" .. frame.currentline .. ": " .. message
    end
  end
  return message .. ""
end

local function defined(global)
  local ok, value = pcall(function() return G[global] end)
  return ok and type(value) == "function" and value
end

-- A result as C's (int) lua_tonumber() sees it, or nil for what is no number.
local function code(value)
  value = (type(value) == "number" or type(value) == "string") and tonumber(value)
  if not value then return nil end
  if not (value > -2 ^ 31 and value < 2 ^ 31) then value = -2 ^ 31 end
  return format("%d", value < 0 and value + -value % 1 or value - value % 1)
end

-- Logs why the call fails, and gives its result.
local function fail(text, result)
  host("log", "error", "runtime/lua: " .. path .. ": " .. text)
  return code(result or ERROR)
end

-- Logs the line that Slurm puts before its report of a Lua error, and gives that error's code.
local function raised(caller, arguments, message)
  local memory = message == "not enough memory"
  local status = memory and "LUA_ERRMEM(Memory allocation error)" or "LUA_ERRRUN(Runtime error)"
  local call = format("%s: lua_pcall(0x%s, %d, 1, 0)", caller, state, arguments)
  host("log", "error", call .. "=" .. status .. "=" .. message)
  return memory and NO_MEMORY or RUNTIME_ERROR
end

-- After this, a small script ends before the next collection is due.
collectgarbage()

-- Loads the script as Slurm does, then calls `name` if one is given.
-- Returns the code that Slurm gets, in digits, or "" if there is no such function.
return function(source, file, cluster_name, required, name, id, task_id)
  path, chunk_name, G.slurm.CLUSTER_NAME = file, "@" .. file, cluster_name
  if _VERSION >= "Lua 5.4" then math.randomseed() end
  local script, problem = compile(source, chunk_name)
  if not script then return fail(problem) end
  if source:byte() ~= 27 then host("script", string.dump(script)) end

  local ok, result = xpcall(script, locate)
  if not ok then
    raised("slurm_lua_loadscript", 0, result)
    return fail(result)
  end
  if (code(result) or "0") ~= "0" then return fail("returned " .. code(result) .. " on load") end

  local missing
  for global in gmatch(required, "%S+") do
    if not defined(global) then missing = fail("missing required function " .. global) end
  end
  if missing then return fail("required function(s) not present") end
  if not name then return "0" end

  local hook = defined(name)
  if not hook then return "" end
  ok, result = xpcall(function() return (hook(id, task_id)) end, locate)
  if ok then return code(result) or fail(name .. " returned a non-numeric value") end
  local failure = raised("_call_lua", 2, result)
  return fail(name .. " failed: " .. result, name == "slurm_runtime_run" and ERROR or failure)
end
