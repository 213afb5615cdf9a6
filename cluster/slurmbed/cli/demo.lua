-- A runtime.lua with every hook. It refuses nothing, and lets Slurm start each task.

local function note(hook, id)
	slurm.log_debug("%s for %s", hook, id or "a job with no id yet")
	return slurm.SUCCESS
end

-- In slurmstepd, on every node of a step.
function slurm_runtime_setup(id) return note("setup", id) end
function slurm_runtime_cleanup(id) return note("cleanup", id) end
function slurm_runtime_task_init(id, task_id) return note("task_init", id) end
function slurm_runtime_run(id, task_id) return note("run", id) end

-- In srun, sbatch and salloc.
function slurm_runtime_apply_job_desc(id) return note("apply_job_desc", id) end
function slurm_runtime_apply_step_req(id) return note("apply_step_req", id) end
function slurm_runtime_apply_launch_params(id) return note("apply_launch_params", id) end
function slurm_runtime_apply_env(id) return note("apply_env", id) end
function slurm_runtime_apply_interactive_step(id) return note("apply_interactive_step", id) end
