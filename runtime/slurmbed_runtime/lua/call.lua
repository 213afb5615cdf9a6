-- The whole life of one state: load the script as Slurm does, then call `name` if one is given.
-- Returns the outcome as "KIND DETAIL", for script.py to word.
local host, source, path, cluster_name, required, name, id, task_id = ...

-- Nothing is garbage yet, and collecting would be a good part of the cost of a call.
collectgarbage("stop")

local pcall, tonumber, type, xpcall = pcall, tonumber, type, xpcall
local concat, find, format, getinfo = table.concat, string.find, string.format, debug.getinfo
local G, compile, names = _G, loadstring or load, string.gmatch(required, "%S+")
local state = tostring(G):match("0?x?(%x+)$")

if host("module", "call", ""):byte() ~= 27 then
  host("compiled", "call", "", string.dump(getinfo(1, "f").func))
end
local import = compile(host("module", "import", ""), "=slurmbed/import")(host)
local script, problem = compile(source, "@" .. path)
if not script then return "syntax " .. problem end
if source:byte() ~= 27 then host("script", string.dump(script)) end
G.slurm = import("slurm_table")(host, import, cluster_name)
collectgarbage("restart")

-- Adds the script's file and line to a message that lacks them.
local function locate(message)
  if type(message) ~= "string" and type(message) ~= "number" then
    message = "(error object is a " .. type(message) .. " value)"
  end
  for level = 2, 50 do
    local frame = getinfo(level, "Sl")
    if not frame then break end
    if frame.source == "@" .. path and not find(message, frame.short_src .. ":", 1, true) then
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

local ok, result = xpcall(script, locate)
if not ok then return "top-error " .. state .. " " .. result end
if (code(result) or "0") ~= "0" then return "top-result " .. code(result) end

local missing = {}
for global in names do
  if not defined(global) then missing[#missing + 1] = global end
end
if #missing > 0 then return "missing " .. concat(missing, " ") end
if not name then return "result 0" end

local hook = defined(name)
if not hook then return "undefined" end
ok, result = xpcall(function() return (hook(id, task_id)) end, locate)
if not ok then return "error " .. state .. " " .. result end
return code(result) and "result " .. code(result) or "non-numeric"
