-- Turns a new Lua state into the checker's sandbox, and gives worker.py the means to drive it.
local host, cluster_name, budget, file = ...

local G, compile, dump, setfenv = _G, loadstring or load, string.dump, setfenv
local self = debug.getinfo(1, "f").func

-- Our code runs on copies of the standard library, which a script can neither change nor reach.
local private = { _G = G }
for name, value in pairs(G) do
  if type(value) == "table" and value ~= G then
    local copy = {}
    for key, field in pairs(value) do copy[key] = field end
    value = copy
  end
  private[name] = private[name] or value
end
private.python, private.package, private.io, private.require = nil, nil, nil, nil
private.dofile, private.loadfile = nil, nil
private.os = { date = os.date, time = os.time, difftime = os.difftime }
private.unpack = unpack or table.unpack

local function importer(prefix)
  return function(name)
    local code = host(prefix .. "module", name, private._VERSION)
    local chunk = private.assert(compile(code, "=slurmbed/" .. name, "bt", private))
    if private.string.byte(code) ~= 27 then
      host("compiled", name, private._VERSION, dump(chunk))
    end
    return setfenv and setfenv(chunk, private) or chunk
  end
end
local import, import_shared = importer("own_"), importer("")

local guard = import("guard")(host, budget, file)
local files = import("files")(host, guard)
local system = import("system")(host, guard)
local unknown = import("modules")(host, guard, files, system, import)

local function checked_host(request, ...)
  guard.proceed()
  return host(request, ...)
end
G.slurm = setmetatable(import_shared("slurm_table")(checked_host, import_shared, cluster_name), {
  __index = function(_, name)
    if private.type(name) == "string" then host("unknown", name, guard.line() or 0) end
  end,
})

local function arguments(_, id, task_id) return id, task_id end
if file ~= "runtime.lua" then
  arguments = import("records")(checked_host, guard, G.slurm, file, unknown)
end

local builtin = {}
for name, value in pairs(G) do builtin[value] = name end
builtin[G.slurm] = nil

local driver = {}
local script, report_changes

function driver.bytecode() return dump(self) end

function driver.script_bytecode() return dump(script) end

function driver.compile(code)
  local problem
  script, problem = compile(code, guard.SCRIPT)
  return problem
end

local next, rawget, type = next, rawget, type

function driver.exists(dotted)
  local value = G
  for name in private.string.gmatch(dotted, "[^.]+") do
    if type(value) ~= "table" then break end
    value = rawget(value, name)
  end
  return value ~= nil
end

function driver.list_functions()
  for name, value in next, G do
    if type(name) == "string" and type(value) == "function" and builtin[value] ~= name then
      host("function", name)
    end
  end
end

local slurm = G.slurm
function driver.slurm_names()
  local names = {}
  for name in next, slurm do names[#names + 1] = type(name) == "string" and name or nil end
  return private.table.concat(names, " ")
end

function driver.watch_state()
  report_changes = import("state")(host, builtin)
end

function driver.load(follow_lines)
  system.reset()
  return guard.run(script, follow_lines)
end

function driver.call(name, ...)
  if type(rawget(G, name)) ~= "function" then return "undefined", nil, nil end
  system.reset()
  local outcome, line, detail, number, spent =
    guard.run(rawget(G, name), true, arguments(name, ...))
  if report_changes then report_changes() end
  return outcome, line, detail, number, spent
end

return driver
