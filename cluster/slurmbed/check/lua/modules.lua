-- Replaces `os`, `package` and everything that loads code. No real module is ever loaded.
local host, guard, files, system, import = ...

local G, text = _G, guard.text

G.python = nil
G.os = {
  clock = system.clock, date = system.date, difftime = os.difftime, time = system.time,
  getenv = system.getenv, exit = system.exit,
  execute = files.execute, remove = files.remove, rename = files.rename,
  setlocale = function() return "C" end,
  tmpname = function() return "/tmp/lua_tmpname" end,
}

local function describe(...)
  local words = { ... }
  for index = 1, select("#", ...) do
    local word = words[index]
    local plain = type(word) == "string" or type(word) == "number" or type(word) == "boolean"
    words[index] = plain and tostring(word) or "<" .. type(word) .. ">"
  end
  return unpack(words)
end

-- Stands for a value from code that the checker cannot see. It allows nearly anything.
local names = {}
local function unknown(name)
  local value = setmetatable({}, guard.unknown)
  names[value] = name
  return value
end

local function invented(value)
  host("misled")
  return value
end

local meta = guard.unknown
function meta.__index(value, key)
  if type(key) == "string" then return invented(unknown(names[value] .. "." .. key)) end
end
function meta.__call(value, ...)
  guard.effect("call", names[value], describe(...))
  return invented(unknown(names[value] .. "()"))
end
function meta.__tostring(value) return "<" .. names[value] .. ">" end
function meta.__concat(left, right) return tostring(left) .. tostring(right) end
for _, name in ipairs({ "add", "sub", "mul", "div", "mod", "pow", "unm", "idiv", "band", "bor" }) do
  meta["__" .. name] = function() return invented(1) end
end

-- A format takes one for a string or a number. `string` is the copy that slurm.log_info uses.
local format = string.format
function string.format(...)
  local values, count = { ... }, select("#", ...)
  for index = 2, count do
    if names[values[index]] then values[index] = invented("1") end
  end
  return (format(unpack(values, 1, count)))
end
G.string.format = string.format

-- Lua does not verify bytecode, so only source is compiled.
local function load_text(code, name, _, ...)
  if type(code) == "function" then
    local reader, pieces = code, {}
    repeat
      local piece = reader()
      pieces[#pieces + 1] = piece
    until piece == nil or piece == ""
    code = table.concat(pieces)
  end
  code = text(code, 1, "load")
  if code:byte() == 27 then return nil, "attempt to load a binary chunk" end
  if type(name) == "string" and name:find("^[=@]") then name = "=" .. name:sub(2):gsub("/", "|") end
  if loadstring then return loadstring(code, name) end
  return load(code, name, "t", ...)
end

G.loadstring = loadstring and function(code, name) return load_text(text(code, 1, "load"), name) end
function G.load(code, ...)
  if loadstring and type(code) ~= "function" then
    error("bad argument #1 to 'load' (function expected, got " .. type(code) .. ")", 0)
  end
  return load_text(code, ...)
end

local function load_file(path, _, ...)
  path = text(path, 1, "loadfile")
  guard.effect("read", path)
  local content, made_up = host("file", path)
  if not content then return nil, "cannot open " .. path end
  if not made_up then return load_text(content, "@" .. path, "t", ...) end
  host("foreign")
  return function() return unknown(path) end
end
G.loadfile = load_file

function G.dofile(path) return assert(load_file(path))() end

local loaded = {}
for _, name in ipairs({ "_G", "coroutine", "debug", "io", "math", "os", "string", "table", "utf8" }) do
  loaded[name] = G[name]
end
local package = {
  config = "/\n;\n?\n!\n-\n", path = "./?.lua", cpath = "./?.so", loaded = loaded, preload = {},
  [loadstring and "loaders" or "searchers"] = {},
  loadlib = function(path)
    guard.effect("require", text(path, 1, "loadlib"))
    host("foreign")
    return unknown(path)
  end,
}
G.package, loaded.package = package, package
G.module = module and function() host("foreign") end

local LUAJIT_ONLY = { ffi = true, jit = true }

function G.require(name)
  name = text(name, 1, "require")
  if loaded[name] then return loaded[name] end
  if package.preload[name] then
    loaded[name] = package.preload[name](name) or true
    return loaded[name]
  end
  guard.effect("require", name)
  if name == "posix" or name:find("^posix%.") then
    loaded[name] = import("posix")(host, guard, system, unknown, describe, name)
  elseif not LUAJIT_ONLY[name] and host("invent") then
    host("foreign")
    loaded[name] = unknown(name)
  else
    error("module '" .. name .. "' not found", 0)
  end
  return loaded[name]
end

return unknown
