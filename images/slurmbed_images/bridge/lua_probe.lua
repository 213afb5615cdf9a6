-- There is no bridge unless the binding can load C modules.
assert(require("posix").exec, "lua-posix cannot exec")
