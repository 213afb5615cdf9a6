"""The functions that runtime.lua defines, by their short names."""

PREFIX = "slurm_runtime_"
REQUIRED = ("setup", "cleanup", "task_init", "run")
OPTIONAL = (
    "apply_job_desc",
    "apply_step_req",
    "apply_launch_params",
    "apply_env",
    "apply_interactive_step",
)
