-- There is no bridge unless the binding can load C modules.
return function() assert(require("posix").exec, "lua-posix cannot exec") end
