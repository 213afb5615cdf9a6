-- Stands in for lua-posix and each of its submodules. What is not modelled here is recorded, and
-- gives an unknown value.
local host, guard, system, unknown, describe, module = ...

local text, posix = guard.text, {}
local CHILD = 4243

for _, name in ipairs({ "exec", "execp" }) do
  posix[name] = function(program, args, ...)
    program = text(program, 1, name)
    if type(args) ~= "table" then
      -- Only the top module keeps the older form, with the arguments spread out.
      if module ~= "posix" then
        error("bad argument #2 to '" .. name .. "' (table expected, got " .. type(args) .. ")", 0)
      end
      args = { args, ... }
    end
    local words = {}
    for index = 1, #args do words[index] = text(args[index], 2, name) end
    guard.effect("exec", program, unpack(words))
    guard.stop("exec")
  end
end

function posix.execx(task, ...)
  local words = type(task) == "table" and task or { "/bin/sh", "-c", task, ... }
  posix.execp(words[1], { unpack(words, 2) })
end

posix._exit, posix.sleep = system.exit, system.sleep

function posix.nanosleep(time, nanoseconds)
  if type(time) == "table" then time, nanoseconds = time.tv_sec, time.tv_nsec end
  return system.sleep((time or 0) + (nanoseconds or 0) / 1e9)
end

function posix.getenv(name)
  if name == nil then return {} end
  return system.getenv(name)
end

function posix.getuid() return host("uid") end
posix.geteuid, posix.getgid, posix.getegid = posix.getuid, posix.getuid, posix.getuid

function posix.getpid(field)
  if module ~= "posix" or field then return 4242 end
  local uid = host("uid")
  return { pid = 4242, ppid = 4241, pgrp = 4241, uid = uid, euid = uid, gid = uid, egid = uid }
end

local function recorded(name, body)
  posix[name] = function(...)
    guard.effect("call", "posix." .. name, describe(...))
    return body(...)
  end
end

local function succeed() return 0 end
for name in ([[chdir chmod chown close dup2 fcntl fsync kill killpg lchown link mkdir mkfifo nice
  openlog closelog rmdir setpid setrlimit sync syslog umask utime]]):gmatch("%S+") do
  recorded(name, succeed)
end

-- Only the parent's side of a fork is followed.
recorded("fork", function() return CHILD end)
recorded("wait", function() return CHILD, "exited", 0 end)
recorded("pipe", function() return 10, 11 end)
recorded("mkdtemp", function(template) return text(template, 1, "mkdtemp") end)

recorded("setenv", function(name, value)
  host("setenv", text(name, 1, "setenv"), value ~= nil and text(value, 2, "setenv") or nil)
  return 0
end)

recorded("unlink", function(path)
  host("store", text(path, 1, "unlink"), nil)
  return 0
end)

for _, name in ipairs({ "access", "stat", "lstat" }) do
  posix[name] = function(path)
    guard.effect("read", text(path, 1, name))
    if not host("file", path .. "") then return nil, path .. ": No such file or directory", 2 end
    if name == "access" then return 0 end
    host("misled")
    return unknown("posix." .. name .. "()")
  end
end

function posix.dir() return { ".", ".." } end

function posix.files() return function() end end

return setmetatable(posix, {
  __index = function(_, name)
    if type(name) ~= "string" then return nil end
    host("misled")
    -- A constant. Its value is invented, but it can be added and compared.
    if name:find("^_?%u") and not name:find("^S_IS%u%u%u") then return 1 end
    return unknown("posix." .. name)
  end,
})
