-- Accepts every call, unless the running test's /home/case/case.lua defines the hook anew.
for hook in ([[
  setup cleanup task_init run
  apply_job_desc apply_step_req apply_launch_params apply_env apply_interactive_step
]]):gmatch("%S+") do
  _G["slurm_runtime_" .. hook] = function() return slurm.SUCCESS end
end

local case = io.open("/home/case/case.lua")
if case then
  case:close()
  dofile("/home/case/case.lua")
end
