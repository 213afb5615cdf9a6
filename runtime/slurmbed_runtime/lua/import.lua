-- Gives `import(name, env)`: a module as a chunk, compiled once per process. `env` is optional.
local host = ...
local assert, byte, dump, setfenv, version = assert, string.byte, string.dump, setfenv, _VERSION
local G, compile = _G, loadstring or load

return function(name, env)
  local code = host("module", name, version)
  local chunk = assert(compile(code, "=slurmbed/" .. name, "bt", env or G))
  if byte(code) ~= 27 then host("compiled", name, version, dump(chunk)) end
  return setfenv and setfenv(chunk, env or G) or chunk
end
