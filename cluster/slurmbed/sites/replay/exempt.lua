-- Takes the place of one of the site's policies, and runs it for all but the replay's own doings.
local result = dofile("$kept")

-- A stand-in only holds the nodes of a job that ran when the period began.
for _, hook in ipairs({ "slurm_job_submit", "slurm_cli_pre_submit" }) do
    local policy = _G[hook]
    _G[hook] = policy and function(request, ...)
        if request.partition == "$stand_ins" then return slurm.SUCCESS end
        return policy(request, ...)
    end
end

-- Nobody but the replay changes a job.
slurm_job_modify = slurm_job_modify and function() return slurm.SUCCESS end

return result
