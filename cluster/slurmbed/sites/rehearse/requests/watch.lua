-- Runs one of the site's scripts as it is, and writes down the lines that run and its errors.
-- This file takes the script's place, and the script lies in KEPT under its own name.
local KEPT, NOTES, HOME = "$kept/", "$notes", "$home/"
-- Once this file exists, requests stand for waiting jobs, which no script sees again.
local UNFILTERED = "$unfiltered"
local MOST_LINES = 5000000
local HOOKS = {
    "slurm_job_submit", "slurm_job_modify",
    "slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit",
}

-- The script may replace any global.
local getinfo, sethook, open, concat = debug.getinfo, debug.sethook, io.open, table.concat
local error, pairs, ipairs, tostring, type, xpcall = error, pairs, ipairs, tostring, type, xpcall
local name = getinfo(1, "S").source:match("[^/]*$")
local OWN, seen, spent = getinfo(1, "S").source, {}, 0
-- The chunk's name differs from this file's, which tells their lines apart.
local CHUNK = "@" .. HOME .. "./" .. name

local function note(...)
    local file = open(NOTES, "a")
    file:write(concat({ ... }, "\t"), "\n")
    file:close()
end

local function on_line(_, line)
    local info = getinfo(2, "S")
    if info.source == OWN or info.source:sub(1, 1) ~= "@" then return end
    spent = spent + 1
    if spent > MOST_LINES then
        spent = 0
        note("endless")
        error("it still runs after " .. MOST_LINES .. " lines", 2)
    end
    local known = seen[info.source] or {}
    seen[info.source] = known
    local span = info.linedefined .. "\t" .. info.lastlinedefined
    if not known[span] then
        known[span] = true
        local lines = {}
        for active in pairs(getinfo(2, "L").activelines) do lines[#lines + 1] = active end
        note("called", info.source, span, concat(lines, ","))
    end
    if not known[line] then
        known[line] = true
        note("line", info.source, line)
    end
end

local function on_error(problem)
    local places = {}
    for level = 2, 40 do
        local info = getinfo(level, "Sl")
        if not info then break end
        if info.source ~= OWN and info.currentline > 0 then
            places[#places + 1] = info.source .. "\t" .. info.currentline
        end
    end
    note("error", (tostring(problem):gsub("%c", " ")), concat(places, "\t"))
    return problem
end

local function watched(action)
    return function(a, b, c, d)
        spent = 0
        local ended, result = xpcall(function() return action(a, b, c, d) end, on_error)
        if not ended then error(result, 0) end
        return result
    end
end

-- A hook belongs to one coroutine.
for _, maker in ipairs({ "create", "wrap" }) do
    local make = coroutine[maker]
    coroutine[maker] = function(body)
        return make(function(...)
            sethook(on_line, "l")
            return body(...)
        end)
    end
end

local file = assert(open(KEPT .. name, "rb"))
-- As when Lua loads a file, a first line that starts with # does not count.
local text = file:read("*a"):gsub("^\239\187\191", ""):gsub("^#[^\n]*", "")
file:close()
local chunk, problem = (loadstring or load)(text, CHUNK)
if not chunk then error(on_error(problem), 0) end
sethook(on_line, "l")
local result = watched(chunk)()
for _, hook in ipairs(HOOKS) do
    if type(_G[hook]) == "function" then _G[hook] = watched(_G[hook]) end
    -- A missing file leaves errno set, which slurmctld can then give as its answer to an update.
    if type(_G[hook]) == "function" and hook ~= "slurm_job_modify" then
        local filter = _G[hook]
        _G[hook] = function(...)
            local unfiltered = open(UNFILTERED)
            if not unfiltered then return filter(...) end
            unfiltered:close()
            return 0
        end
    end
end
return result
