-- The process as a script sees it: time, chance, the environment and the ways out.
-- Two runs of one call must do the same, or they could not be compared.
local host, guard = ...

local G, system = _G, {}
local seed, epoch

function system.reset()
  seed, epoch = 1, host("now", 0)
end

-- Looking at the clock moves it, so that a wait for a later time ends.
local function now() return host("now", 0.001) end

function system.time(date) return date and os.time(date) or math.floor(now()) end

function system.clock() return now() - epoch end

function system.date(format, time) return os.date(format or "%c", time or system.time()) end

function system.sleep(seconds)
  guard.effect("sleep", string.format("%g", seconds))
  host("now", seconds)
  return 0
end

function system.getenv(name) return host("getenv", guard.text(name, 1, "getenv")) end

function system.exit(status)
  if type(status) == "boolean" and _VERSION == "Lua 5.1" then
    error("bad argument #1 to 'exit' (number expected, got boolean)", 0)
  end
  guard.effect("exit", status == false and "1" or string.format("%g", tonumber(status or 0) or 0))
  guard.stop("exit")
end

function G.math.randomseed(...) math.randomseed(...) end

function G.math.random(...)
  math.random(...) -- For its argument checks, which differ between versions.
  seed = seed * 16807 % 2147483647
  local fraction, low, high = seed / 2147483647, ...
  if not low then return fraction end
  if not high then low, high = 1, low end
  return math.floor(low + fraction * (high - low + 1))
end

return system
