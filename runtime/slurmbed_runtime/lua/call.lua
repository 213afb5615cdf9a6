-- The whole life of one state. This part is the same for every call, so the binding may run it once
-- and copy the state.
local host = ...

local pcall, tonumber, type, xpcall = pcall, tonumber, type, xpcall
local concat, find, format, getinfo = table.concat, string.find, string.format, debug.getinfo
local G, compile, gmatch = _G, loadstring or load, string.gmatch
local state = tostring(G):match("0?x?(%x+)$")
local chunk_name

if host("module", "call", ""):byte() ~= 27 then
  host("compiled", "call", "", string.dump(getinfo(1, "f").func))
end
local import = compile(host("module", "import", ""), "=slurmbed/import")(host)
G.slurm = import("slurm_table")(host, import, "")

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

-- After this, a small script ends before the next collection is due.
collectgarbage()

-- Loads the script as Slurm does, then calls `name` if one is given.
-- Returns the outcome as "KIND DETAIL", for script.py to word.
return function(source, path, cluster_name, required, name, id, task_id)
  chunk_name, G.slurm.CLUSTER_NAME = "@" .. path, cluster_name
  if _VERSION >= "Lua 5.4" then math.randomseed() end
  local script, problem = compile(source, chunk_name)
  if not script then return "syntax " .. problem end
  if source:byte() ~= 27 then host("script", string.dump(script)) end

  local ok, result = xpcall(script, locate)
  if not ok then return "top-error " .. state .. " " .. result end
  if (code(result) or "0") ~= "0" then return "top-result " .. code(result) end

  local missing = {}
  for global in gmatch(required, "%S+") do
    if not defined(global) then missing[#missing + 1] = global end
  end
  if #missing > 0 then return "missing " .. concat(missing, " ") end
  if not name then return "result 0" end

  local hook = defined(name)
  if not hook then return "undefined" end
  ok, result = xpcall(function() return (hook(id, task_id)) end, locate)
  if not ok then return "error " .. state .. " " .. result end
  return code(result) and "result " .. code(result) or "non-numeric"
end
