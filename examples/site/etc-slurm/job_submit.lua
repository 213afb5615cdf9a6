-- The GPU partition is for jobs that ask for a GPU.
function slurm_job_submit(job, partitions, uid)
    if job.partition == "gpu" and not (job.tres_per_node or job.tres_per_job) then
        slurm.log_user("ask for a GPU, as in --gres=gpu:1")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_job_modify(request, job, partitions, uid)
    return slurm.SUCCESS
end
