-- Replaces `io`, `print` and the file functions of `os`. Files exist only in recorder.py.
local host, guard = ...

local G, OLD, text = _G, _VERSION == "Lua 5.1", guard.text
local files, File, handles = {}, {}, {}
File.__index = File

local function open_handle(file)
  local handle = handles[file]
  if not handle then error("bad argument #1 (FILE* expected, got " .. type(file) .. ")", 0) end
  if handle.closed then error("attempt to use a closed file", 0) end
  return handle
end

-- `handle` has `content` if it can be read, and `write` if it can be written.
local function new_file(handle)
  local file = setmetatable({}, File)
  handle.position, handles[file] = 1, handle
  return file
end

local function read_one(handle, format)
  local content, from = handle.content, handle.position
  local function take(value, after)
    handle.position = after or from
    return value
  end
  if type(format) == "number" then
    if from > #content then return nil end
    return take(content:sub(from, from + format - 1), math.min(from + format, #content + 1))
  end
  local letter = type(format) == "string" and format:match(OLD and "^%*(.)" or "^%*?(.)")
  if letter == "a" then return take(content:sub(from), #content + 1) end
  if letter == "n" then
    local digits, after = content:match("^%s*([-+]?[%d.]+)()", from)
    return take(digits and tonumber(digits), after)
  end
  if letter ~= "l" and (letter ~= "L" or OLD) then
    error("bad argument #1 to 'read' (invalid format)", 0)
  end
  if from > #content then return nil end
  local line, ending, after = content:match("^([^\n]*)(\n?)()", from)
  return take(letter == "L" and line .. ending or line, after)
end

function File:read(...)
  local handle = open_handle(self)
  if not handle.content then return nil, "Bad file descriptor", 9 end
  if handle.invented then host("misled") end
  local formats, values = select("#", ...) == 0 and { "*l" } or { ... }, {}
  for index, format in ipairs(formats) do
    values[index] = read_one(handle, format)
    if values[index] == nil then return unpack(values, 1, index) end
  end
  return unpack(values)
end

function File:lines(format)
  open_handle(self)
  return function() return self:read(not OLD and format or "*l") end
end

function File:write(...)
  local handle, parts = open_handle(self), { ... }
  for index = 1, select("#", ...) do parts[index] = text(parts[index], index, "write") end
  if not handle.write then return nil, "Bad file descriptor", 9 end
  handle.write(table.concat(parts))
  return OLD or self
end

function File:seek(whence, offset)
  local handle = open_handle(self)
  local base = ({ set = 0, cur = handle.position - 1, ["end"] = #(handle.content or "") })
  handle.position = base[whence or "cur"] + (offset or 0) + 1
  return handle.position - 1
end

function File:flush() return open_handle(self) and (OLD or self) end

function File:setvbuf() return open_handle(self) and true end

-- How os.execute and a pipe's close report an exit status from Lua 5.2 on.
local function exit_status(status) return status == 0 or nil, "exit", status end

function File:close()
  local handle = open_handle(self)
  handle.closed = true
  if handle.status and not OLD then return exit_status(handle.status) end
  return true
end

local function missing(path) return nil, path .. ": No such file or directory", 2 end

function files.open(path, mode)
  path, mode = text(path, 1, "open"), mode or "r"
  if not OLD and not mode:match("^[rwa]%+?b*$") then
    error("bad argument #2 to 'open' (invalid mode)", 0)
  end
  local handle, how = {}, mode:sub(1, 1)
  if how == "r" then
    guard.effect("read", path)
    handle.content, handle.invented = host("file", path)
    if not handle.content then return missing(path) end
  else
    guard.effect("open", path, mode)
    host(how == "w" and "store" or "append", path, "")
    handle.content = mode:find("+", 1, true) and host("file", path) or nil
  end
  if how ~= "r" or mode:find("+", 1, true) then
    function handle.write(data)
      guard.effect("write", path, data)
      host("append", path, data)
      handle.content = handle.content and handle.content .. data
    end
  end
  return new_file(handle)
end

local function stream(name)
  return new_file({ write = function(data) guard.effect("output", name, data) end })
end

local io = { open = files.open, stdout = stream("stdout"), stderr = stream("stderr") }
io.stdin = new_file({ content = "", invented = true })
local input, output, stdout, stderr = io.stdin, io.stdout, io.stdout, io.stderr

local function as_file(file, mode)
  return handles[file] and file or assert(files.open(file, mode))
end

function io.input(file)
  input = file and as_file(file, "r") or input
  return input
end

function io.output(file)
  output = file and as_file(file, "w") or output
  return output
end

function io.read(...) return input:read(...) end

function io.write(...) return output:write(...) end

function io.flush() return output:flush() end

function io.close(file) return File.close(file or output) end

function io.lines(path, format) return (path and as_file(path, "r") or input):lines(format) end

function io.tmpfile() return files.open("/tmp/lua_tmpfile", "w+") end

function io.type(file)
  return handles[file] and (handles[file].closed and "closed file" or "file") or nil
end

function io.popen(command, mode)
  command = text(command, 1, "popen")
  guard.effect("command", command)
  local handle = {}
  handle.content, handle.status, handle.invented = host("command", command)
  if mode == "w" then
    handle.content = nil
    function handle.write(data) guard.effect("output", command, data) end
  end
  return new_file(handle)
end

function files.execute(command)
  if command == nil then return OLD and 1 or true end
  command = text(command, 1, "execute")
  guard.effect("command", command)
  local _, status = host("command", command)
  if OLD then return status * 256 end
  return exit_status(status)
end

function files.remove(path)
  path = text(path, 1, "remove")
  guard.effect("remove", path)
  if not host("file", path) then return missing(path) end
  host("store", path, nil)
  return true
end

function files.rename(from, to)
  from, to = text(from, 1, "rename"), text(to, 2, "rename")
  guard.effect("rename", from, to)
  local content, invented = host("file", from)
  if not content then return missing(from) end
  host("store", from, nil)
  if not invented then host("store", to, content) end
  return true
end

function G.print(...)
  local parts = { ... }
  for index = 1, select("#", ...) do parts[index] = tostring(parts[index]) end
  stdout:write(table.concat(parts, "\t"), "\n")
end
G.warn = warn and function(...) stderr:write(...) end
G.io = io

return files
