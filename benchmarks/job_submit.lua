-- The policy of the large site in rehearsal.py.
function slurm_job_submit(job, partitions, uid)
    if job.partition == nil and job.time_limit ~= slurm.NO_VAL and job.time_limit > 2880 then
        job.partition = "p1"
    end
    if job.qos == "debug" and job.min_nodes ~= slurm.NO_VAL and job.min_nodes > 2 then
        slurm.log_user("debug jobs have two nodes at most")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_job_modify(request, job, partitions, uid)
    return slurm.SUCCESS
end
