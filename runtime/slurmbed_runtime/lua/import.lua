-- Gives `import(name)`: a file of this folder as a chunk, compiled once per process.
local host = ...
local assert, byte, dump, version = assert, string.byte, string.dump, _VERSION
local compile = loadstring or load

return function(name)
  local code = host("module", name, version)
  local chunk = assert(compile(code, "=slurmbed/" .. name))
  if byte(code) ~= 27 then host("compiled", name, version, dump(chunk)) end
  return chunk
end
