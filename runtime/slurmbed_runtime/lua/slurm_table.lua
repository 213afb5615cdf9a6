-- Builds the global `slurm`, on Lua 5.1 to 5.4. `host` and `import` are described in host.py.
local host, import, cluster_name = ...

local error, pcall, select, tonumber, type = error, pcall, select, tonumber, type
local format, unpack = string.format, table.unpack or unpack
local G = _G

local slurm = import("error_codes")()
for name, value in pairs({
  SUCCESS = 0, ERROR = -1, FAILURE = -1,
  ALLOC_SID_ADMIN_HOLD = 1, ALLOC_SID_USER_HOLD = 2,
  INFINITE = 2 ^ 32 - 1, INFINITE64 = 2 ^ 64,
  NO_VAL = 2 ^ 32 - 2, NO_VAL8 = 254, NO_VAL16 = 65534, NO_VAL64 = 2 ^ 64,
  MEM_PER_CPU = 2 ^ 63, NICE_OFFSET = 2 ^ 31, SHARED_FORCE = 2 ^ 15,
  JOB_SHARED_NONE = 0, JOB_SHARED_OK = 1, JOB_SHARED_USER = 2, JOB_SHARED_MCS = 3,
  MAIL_JOB_BEGIN = 1, MAIL_JOB_END = 2, MAIL_JOB_FAIL = 4, MAIL_JOB_REQUEUE = 8,
  -- TIME890 is Slurm's spelling.
  MAIL_JOB_TIME100 = 16, MAIL_JOB_TIME890 = 32, MAIL_JOB_TIME80 = 64, MAIL_JOB_TIME50 = 128,
  MAIL_JOB_STAGE_OUT = 256, MAIL_INVALID_DEPEND = 1024,
  KILL_INV_DEP = 1, NO_KILL_INV_DEP = 2, SPREAD_JOB = 256, USE_MIN_NODES = 512,
  GRES_ENFORCE_BIND = 16, GRES_DISABLE_BIND = 2 ^ 19, GRES_ONE_TASK_PER_SHARING = 2 ^ 38,
  GRES_MULT_TASKS_PER_SHARING = 2 ^ 39, GRES_ALLOW_TASK_SHARING = 2 ^ 40,
  STEPMGR_ENABLED = 2 ^ 41, SPREAD_SEGMENTS = 2 ^ 43, CONSOLIDATE_SEGMENTS = 2 ^ 44,
  EXPEDITED_REQUEUE = 2 ^ 45,
}) do
  slurm[name] = value
end
if math.type then
  -- Slurm's constants are floats where Lua has integers too.
  for name, value in pairs(slurm) do slurm[name] = value + 0.0 end
end
slurm.CLUSTER_NAME = cluster_name

-- Slurm's C functions read their arguments from the right, and only as strings or numbers.
local function from_right(position, ...)
  if select("#", ...) >= position then return (select(-position, ...)) end
end

local function last_text(...)
  local value = from_right(1, ...)
  if type(value) == "string" or type(value) == "number" then return value .. "" end
end

local LEVELS = { [0] = "info", "verbose", "debug", "debug2", "debug3", "debug4" }

local function emit(level, text)
  host("log", level, "lua: " .. (text or "(null)"))
end

function slurm.error(...)
  emit("error", last_text(...))
end

function slurm.log(...)
  local level = tonumber(from_right(2, ...) or 0) or 0
  if level > -1 then
    emit(level >= 5 and "debug4" or LEVELS[level < 0 and 0 or level - level % 1], last_text(...))
  end
end

-- Slurm passes the arguments through a table, which loses a trailing nil on every Lua.
local function formatted(...)
  local ok, text = pcall(format, unpack({ ... }))
  if not ok then
    error(type(text) == "string" and text:gsub("to '[%w.?]*'", "to 'format'", 1) or text, 3)
  end
  return text
end

-- These go through the global, as Slurm's do: a script may replace slurm.log or add user_msg.
for level = 0, #LEVELS do
  slurm["log_" .. LEVELS[level]] = function(...) G.slurm.log(level, formatted(...)) end
end

function slurm.log_error(...)
  G.slurm.error(formatted(...))
end

function slurm.log_user(...)
  local text = formatted(...)
  if not G.slurm.user_msg then error("attempt to call field 'user_msg' (a nil value)", 2) end
  G.slurm.user_msg(text)
end

function slurm.time_str2mins(...)
  return tonumber(host("minutes", last_text(...) or "")) + 0.0
end

-- Only slurmctld holds the QOS cache, and no runtime hook runs there.
function slurm.get_qos_priority(...)
  host("log", "error", "Invalid QOS name: " .. (last_text(...) or "(null)"))
end

local convert
for _, language in ipairs({ "json", "yaml" }) do
  for _, direction in ipairs({ "to", "from" }) do
    slurm[direction .. "_" .. language] = function(...)
      convert = convert or import("convert")(host)
      local result, failure = convert[direction](language, (from_right(1, ...)))
      if failure then error(failure, 2) end
      return result
    end
  end
end

return slurm
