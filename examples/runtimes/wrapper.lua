-- Run each batch script under a wrapper: here `nice`, which could as well be strace or a sandbox.
--
--   slurmbed run --runtime wrapper.lua -- 'sbatch --wait -o out --wrap nice && cat out'
--
-- Lua is told the step's id and nothing else: neither the task's command nor its environment.
-- A batch script can be found from the id, so this execs it, with an environment of its own
-- making, like `sbatch --export=NIL`. Arguments to the script are lost. Other steps are left to
-- Slurm. To wrap any task as it was submitted, write the runtime in Python.

local SPOOL = "/var/spool/slurmd" -- SlurmdSpoolDir
local WRAPPER = { "nice", "-n", "10" }

function slurm_runtime_run(id)
  -- Not an array task: its script is filed under a job id that the step's id does not have.
  local job = id:match("^(%d+)%.batch$")
  if not job then return slurm.SUCCESS end

  local unistd = require("posix.unistd")
  local user = require("posix.pwd").getpwuid(unistd.getuid())
  local argv = {
    "-i",
    "PATH=/usr/local/bin:/usr/bin:/bin",
    "HOME=" .. user.pw_dir,
    "USER=" .. user.pw_name,
    "SLURM_JOB_ID=" .. job,
  }
  for _, word in ipairs(WRAPPER) do argv[#argv + 1] = word end
  argv[#argv + 1] = ("%s/job%05d/slurm_script"):format(SPOOL, tonumber(job))

  -- This returns only if it failed, and then the errno becomes the task's exit status.
  local _, problem, errno = unistd.exec("/usr/bin/env", argv)
  slurm.log_error("cannot start the wrapper: %s", problem)
  return errno
end

function slurm_runtime_setup() return slurm.SUCCESS end

function slurm_runtime_cleanup() return slurm.SUCCESS end

function slurm_runtime_task_init() return slurm.SUCCESS end
