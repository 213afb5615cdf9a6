-- What job_submit.lua and cli_filter.lua get: their part of `slurm`, and their hooks' arguments.
-- As in Slurm, a record is an empty table with a metatable. Its values are in records.py.
local host, guard, slurm, file, unknown = ...

local G, compile = _G, loadstring or load
local partition_lists = {}

local function record(kind, own)
  local meta = {}
  function meta.__index(_, key)
    key = guard.text(key, 2, "__index")
    local value = compile(host("get", kind, key, guard.line(), own or ""))()
    if kind == "job_desc" and key == "environment" then return record("environment") end
    if kind == "options" and key == "spank" then return host("invent") and unknown("spank") or {} end
    return value
  end
  function meta.__newindex(self, key, value)
    local scalar = (type(value) == "string" or type(value) == "number") and value or nil
    if debug.getmetatable(value) == guard.unknown then scalar = "1" end
    local wanted = host("set", kind, guard.text(key, 2, "__newindex"), guard.line(), scalar)
    if kind == "job_rec" or kind == "partition" then
      rawset(self, key, value)
    elseif wanted then
      error(string.format("%s.%s takes a %s, not a %s value", kind, key, wanted, type(value)), 0)
    end
  end
  return setmetatable({}, meta)
end

-- The checker does not know the site's partitions.
local function partition_list()
  local list = {}
  for name in host("partitions"):gmatch("%S+") do list[name] = record("partition", name) end
  partition_lists[list] = true
  return setmetatable(list, { __index = function(_, name)
    if type(name) == "string" and host("invent") then return record("partition", name) end
  end })
end

-- The table of error codes is 26.11's, which has dropped these.
for name in ([[
  ESLURMD_JOB_NOTRUNNING ESLURM_ERROR_ON_DESC_TO_RECORD_COPY ESLURM_INTERCONNECT_BUSY
  ESLURM_INVALID_JOB_CONTAINER_CHANGE ESLURM_INVALID_KNL ESLURM_REST_UNKNOWN_URL
]]):gmatch("%S+") do
  slurm[name] = slurm.ERROR
end

if file == "job_submit.lua" then
  slurm.jobs, slurm.reservations = {}, {}
  function slurm.user_msg() end
  for name in ([[
    _get_job_env_field_name _get_job_req_field_name _get_part_rec_field
    _set_job_env_field _set_job_req_field
  ]]):gmatch("%S+") do
    G[name] = function() end
  end
  function G.pairs(list)
    if partition_lists[list] then host("guessed") end
    if type(list) ~= "table" then
      error("bad argument #1 to 'pairs' (table expected, got " .. type(list) .. ")", 0)
    end
    return pairs(list)
  end
  function slurm.get_qos_priority()
    if host("invent") then return host("misled") or 1.0 end
  end
else
  local stored = {}
  function slurm.cli_store(key, text) stored[tonumber(key) or 0] = guard.text(text, 2, "cli_store") end
  function slurm.cli_retrieve(key) return stored[tonumber(key) or 0] end
  function slurm.json_cli_options() return host("as_json", "options") end
  function slurm.json_env() return host("as_json", "environment") end
end

local NO_VAL = 2 ^ 32 - 2

return function(name, uid)
  if name == "slurm_job_submit" then return record("job_desc"), partition_list(), uid + 0.0 end
  if name == "slurm_job_modify" then
    return record("job_desc"), record("job_rec"), partition_list(), uid + 0.0
  end
  if name == "slurm_cli_pre_submit" then return record("options"), 0.0 end
  if name == "slurm_cli_post_submit" then return 0.0, 1234.0, NO_VAL end
  return record("options")
end
