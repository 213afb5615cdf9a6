-- Remembers every variable that outlives a call. Gives a function that reports the changed ones.
local host, builtin = ...

local G, MAX_CELLS = _G, 5000
local tables, upvalues, visited, cells = {}, {}, {}, 0

local function remember(value, name)
  if value == nil or value ~= value or visited[value] or cells > MAX_CELLS then return end
  if builtin[value] and value ~= G then return end
  if type(value) == "table" then
    visited[value] = true
    local copy = {}
    tables[#tables + 1] = { live = value, copy = copy, name = name }
    for key, field in next, value do copy[key], cells = field, cells + 1 end
    for key, field in next, value do
      remember(field, name or type(key) == "string" and key or "_G")
    end
  elseif type(value) == "function" and debug.getinfo(value, "S").source:sub(1, 1) == "@" then
    visited[value] = true
    for index = 1, math.huge do
      local variable, held = debug.getupvalue(value, index)
      if not variable then break end
      upvalues[#upvalues + 1] = { closure = value, index = index, held = held, name = variable }
      remember(held, variable)
    end
  end
end
remember(G)

return function()
  local changed = {}
  local function mark(name, value)
    changed[name] = (changed[name] or 0) + (type(value) == "number" and value == value and value or 0)
  end
  for _, entry in ipairs(tables) do
    for _, side in ipairs({ entry.live, entry.copy }) do
      for key in next, side do
        if not rawequal(rawget(entry.live, key), entry.copy[key]) then
          mark(entry.name or type(key) == "string" and key or "_G", rawget(entry.live, key))
        end
      end
    end
  end
  for _, entry in ipairs(upvalues) do
    local _, held = debug.getupvalue(entry.closure, entry.index)
    if not rawequal(held, entry.held) then mark(entry.name, held) end
  end
  for name, total in pairs(changed) do host("changed", name, total) end
end
