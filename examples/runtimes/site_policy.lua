-- A site policy: close submissions for maintenance, bar single users, and keep steps off a node
-- whose scratch space is missing.
--
--   slurmbed up --runtime site_policy.lua
--   slurmbed exec --user root -- 'mkdir /home/policy; echo "Back at 14:00" >/home/policy/closed'
--
-- The apply hooks run as the user, who can choose another runtime with --runtime. They give
-- early and friendly answers; a rule that must hold belongs in job_submit.lua too.

local POLICY = "/home/policy"
local SCRATCH = "/var/tmp"

-- The lines of a file, or nil if there is none.
local function read_lines(path)
  local file = io.open(path)
  if not file then return nil end
  local lines = {}
  for line in file:lines() do lines[#lines + 1] = line end
  file:close()
  return lines
end

-- In sbatch, salloc and srun, before the job exists: the id is nil.
function slurm_runtime_apply_job_desc()
  local user = os.getenv("USER")
  if user == "root" then return slurm.SUCCESS end

  local notice = read_lines(POLICY .. "/closed")
  if notice then
    slurm.log_error("submissions are closed: %s", notice[1] or "maintenance")
    return slurm.ESLURM_SUBMISSIONS_DISABLED
  end
  for _, barred in ipairs(read_lines(POLICY .. "/barred") or {}) do
    if barred == user then
      slurm.log_error("%s may not submit jobs; ask the help desk", user)
      return slurm.ESLURM_ACCESS_DENIED
    end
  end
  return slurm.SUCCESS
end

-- In slurmstepd, as root, on each node of each step.
function slurm_runtime_setup(id)
  local scratch = io.open(SCRATCH)
  if not scratch then
    slurm.log_error("refusing step %s: %s is missing", id, SCRATCH)
    return slurm.ERROR
  end
  scratch:close()
  return slurm.SUCCESS
end

function slurm_runtime_cleanup() return slurm.SUCCESS end

function slurm_runtime_task_init() return slurm.SUCCESS end

function slurm_runtime_run() return slurm.SUCCESS end
