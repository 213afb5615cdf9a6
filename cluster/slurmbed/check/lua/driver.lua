-- Turns a new Lua state into the checker's sandbox, and gives worker.py the means to drive it.
local host, import, bytecode, file, cluster_name, budget = ...

local G, script = _G, (loadstring or load)(bytecode)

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

local function import_private(name) return import(name, private) end

local guard = import_private("guard")(host, budget, debug.getinfo(script, "S").source)
local files = import_private("files")(host, guard)
local system = import_private("system")(host, guard)
local unknown = import_private("modules")(host, guard, files, system, import_private)

local function checked_host(request, ...)
  guard.proceed()
  return host(request, ...)
end
G.slurm = setmetatable(import_private("slurm_table")(checked_host, import_private, cluster_name), {
  __index = function(_, name)
    if private.type(name) == "string" then host("unknown", name, guard.line() or 0) end
  end,
})

local function arguments(_, id, task_id) return id, task_id end
if file ~= "runtime.lua" then
  arguments = import_private("records")(checked_host, guard, G.slurm, file, unknown)
end

local builtin, predefined = {}, {}
for name, value in pairs(G) do builtin[value], predefined[name] = name, true end
builtin[G.slurm] = nil

local driver, next, rawget, type = {}, next, rawget, type
local report_changes

-- Reports each global, and each field of `slurm` and of Lua's libraries.
function driver.list_names()
  for name, value in next, G do
    if type(name) == "string" then host("name", name) end
    if predefined[name] and type(value) == "table" then
      for field in next, value do
        if type(field) == "string" then host("name", name .. "." .. field) end
      end
    end
  end
end

function driver.list_functions()
  for name, value in next, G do
    if type(name) == "string" and type(value) == "function" and builtin[value] ~= name then
      host("function", name)
    end
  end
end

function driver.watch_state()
  report_changes = import_private("state")(host, builtin)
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
