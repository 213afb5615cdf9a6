-- The Lua half of slurm.to_json and its kin. Values cross to convert.py as JSON text, and come
-- back as Lua source. Each function returns its result, or nil and a message.
local host = ...

local MAX_DEPTH = 16
local compile = loadstring or load

local function quote(text)
  local escaped = text:gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end)
  return '"' .. escaped .. '"'
end

local function number(value)
  if math.type and math.type(value) == "integer" then return ("%d"):format(value) end
  -- Slurm writes what is not finite as INFINITE64 or NO_VAL64.
  if value ~= value or math.abs(value) == math.huge then value = 2 ^ 64 end
  return ("%.17e"):format(value)
end

local function is_list(value)
  local count = 0
  for _ in next, value do count = count + 1 end
  for index = 1, count do
    if rawget(value, index) == nil then return false end
  end
  return true
end

-- JSON text, or nil for a value that Slurm refuses.
local function encode(value, depth)
  local kind, meta = type(value), debug.getmetatable(value)
  if depth > MAX_DEPTH or (meta and rawget(meta, "__metatable") ~= nil) then return nil end
  if kind == "nil" then return "null" end
  if kind == "boolean" then return tostring(value) end
  if kind == "number" then return number(value) end
  if kind == "string" then return quote(value) end
  if kind ~= "table" then return nil end

  local parts, list = {}, is_list(value)
  for key, item in next, value do
    local text = encode(item, depth + 1)
    if not text or (type(key) ~= "string" and type(key) ~= "number") then return nil end
    if list then parts[key] = text else parts[#parts + 1] = quote(key .. "") .. ":" .. text end
  end
  return (list and "[" or "{") .. table.concat(parts, ",") .. (list and "]" or "}")
end

local convert = {}

function convert.to(language, value)
  local text = encode(value, 0)
  if not text then return nil, host("refusal", "to", language) end
  return host("dump", language, text)
end

function convert.from(language, text)
  if type(text) ~= "string" and type(text) ~= "number" then
    return nil, host("refusal", "from", language)
  end
  local chunk = compile(host("parse", language, text .. ""))
  if not chunk then return nil, host("refusal", "from", language) end
  return chunk()
end

return convert
