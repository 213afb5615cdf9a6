-- Runs the script's functions within a budget, follows their lines, and can stop them for good.
local host, budget, script_name = ...

local G, getinfo, sethook = _G, debug.getinfo, debug.sethook
local TICK, TRACED_LINES, OUT_OF_MEMORY = 1000, 3000, "not enough memory"

-- `unknown` is the metatable of what modules.lua invents.
local guard = { unknown = {} }
local current, stopped, stopped_at, spent, traced, seen, last_line, own_line, busy_line

-- The innermost line of the script on the stack.
function guard.line()
  for level = 2, 40 do
    local frame = getinfo(level, "Sl")
    if not frame then break end
    if frame.source == script_name and frame.currentline > 0 then return frame.currentline end
  end
  return last_line
end

-- Ends the call, as exec and exit do. Everything that can catch an error raises it again.
function guard.stop(outcome)
  if not stopped then stopped, stopped_at = outcome, guard.line() end
  error(guard, 0)
end

function guard.proceed()
  local outcome = stopped or host("overflow")
  if outcome then guard.stop(outcome) end
end

function guard.effect(kind, ...)
  guard.proceed()
  host("effect", guard.line(), kind, ...)
end

-- An argument that C would take as a string, or the error that C would raise.
function guard.text(value, position, name)
  if type(value) == "string" or type(value) == "number" then return value .. "" end
  error(string.format(
    "bad argument #%d to '%s' (string expected, got %s)", position, name, type(value)), 0)
end

local function on_event(event, line)
  local frame = getinfo(2, "Sf")
  if event == "count" then
    spent = spent + TICK
    last_line = guard.line()
    if spent % (100 * TICK) == 0 then busy_line = last_line end
    -- Only the script's own code is interrupted: ours must be able to finish the run.
    if frame.source:sub(1, 10) ~= "=slurmbed/" and (stopped or spent > budget) then
      guard.stop("endless")
    end
    return
  end
  if frame.source == script_name then
    last_line = line
    if frame.func == current then own_line = line end
    if not seen[line] then
      seen[line] = true
      host("line", line)
    end
  end
  traced = traced + 1
  if traced > TRACED_LINES then
    own_line = nil
    sethook(on_event, "", TICK)
  end
end

local function caught(ok, ...)
  if not ok and ... == OUT_OF_MEMORY and not stopped then
    stopped, stopped_at = "memory", last_line
  end
  if stopped then error(guard, 0) end
  return ok, ...
end

function G.pcall(...) return caught(pcall(...)) end

function G.xpcall(body, handler, ...)
  return caught(xpcall(body, function(problem)
    if stopped then return problem end
    return handler(problem)
  end, ...))
end

function G.coroutine.resume(...) return caught(coroutine.resume(...)) end

-- A coroutine does not inherit a hook that was set from Lua.
local function create(body)
  local thread = coroutine.create(body)
  sethook(thread, on_event, traced > TRACED_LINES and "" or "l", TICK)
  return thread
end
G.coroutine.create = create

local function unwrapped(ok, ...)
  if not ok then error(..., 0) end
  return ...
end

function G.coroutine.wrap(body)
  local thread = create(body)
  return function(...) return unwrapped(caught(coroutine.resume(thread, ...))) end
end

-- Finalizers never run: one could loop while the state closes, when nothing can stop it.
function G.setmetatable(object, meta)
  local finalizer = type(meta) == "table" and rawget(meta, "__gc")
  if finalizer then rawset(meta, "__gc", nil) end
  local ok, problem = pcall(setmetatable, object, meta)
  if finalizer then rawset(meta, "__gc", finalizer) end
  if not ok then error(problem, 0) end
  return object
end
G.newproxy = newproxy and function(with_meta) return with_meta and setmetatable({}, {}) or {} end

-- The rest of `debug` would reach the real library, or lift the budget.
for name in pairs(debug) do
  if name ~= "traceback" and name ~= "getinfo" then
    G.debug[name] = function() guard.effect("call", "debug." .. name) end
  end
end
G.debug.getmetatable = getmetatable
function G.debug.getinfo(...)
  local level, what = ...
  local frame = type(level) == "number" and getinfo(level + 1, what) or
    type(level) == "function" and getinfo(level, what)
  if not frame then return nil end
  frame.func = nil
  return frame
end
if getfenv then
  function G.getfenv(target)
    local env = getfenv(type(target) == "function" and target or (target or 1) + 1)
    return rawget(env, "_G") == G and rawget(env, "getfenv") == getfenv and G or env
  end
end

-- Gives the outcome, its line, the error or the result's type, its number, and the work done.
function guard.run(body, follow_lines, ...)
  local arguments, count = { ... }, select("#", ...)
  current, stopped, spent, traced, seen, last_line, own_line = body, nil, 0, 0, {}, nil, nil
  busy_line = nil
  local failed_at
  if not follow_lines then traced = TRACED_LINES + 1 end
  sethook(on_event, follow_lines and "l" or "", TICK)
  local ok, result = xpcall(function() return (body(unpack(arguments, 1, count))) end, function(problem)
    failed_at = guard.line()
    return problem
  end)
  sethook()

  if not ok and result == OUT_OF_MEMORY and not stopped then
    stopped, stopped_at = "memory", last_line
  end
  if stopped then return stopped, stopped_at, nil, nil, spent end
  local scalar = type(result) == "string" or type(result) == "number"
  if not ok then
    local message = scalar and result .. "" or "(error object is a " .. type(result) .. " value)"
    return "error", failed_at, message, nil, spent
  end
  local kind = debug.getmetatable(result) == guard.unknown and "unknown" or type(result)
  local line = own_line or getinfo(body, "S").linedefined
  return "returned", line > 0 and line or nil, kind, scalar and tonumber(result) or nil, spent,
    busy_line
end

return guard
