-- Fails the image build unless the binding is PUC Lua 5.1 and can load C modules.
assert(_VERSION == "Lua 5.1" and not jit, "the runtime's Lua is not PUC Lua 5.1")
assert(not pcall(string.format, "%s", nil), "the runtime's Lua is not PUC Lua 5.1")
assert(require("posix").exec, "lua-posix cannot exec")
