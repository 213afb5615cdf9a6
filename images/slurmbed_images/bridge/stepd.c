/* setup, task_init, run and cleanup, in slurmstepd. */
#include <signal.h>

#include "bridge.h"

#define STEPD "slurmbed_runtime.bridge.stepd"

/* The first four are Python's answers to setup. */
static enum { FAILED = -1, NO_RUNTIME, SET_UP, OBSERVED, TAKEN_OVER } state;
static bool in_plugin_stack;
static pid_t stepd_pid;
static pid_t task_pid;
static bool run_is_due;
static uint32_t tasks_left;

static __typeof__(&execve) real_execve;
static __typeof__(&execvp) real_execvp;

/* dlsym is not safe after vfork. */
__attribute__((constructor)) static void find_exec(void)
{
	real_execve = REAL(execve);
	real_execvp = REAL(execvp);
}

uint32_t sb_het_job_id(uint32_t job_id)
{
	job_info_msg_t *jobs = NULL;
	uint32_t leader = 0;

	if (slurm_load_job(&jobs, SB_JOB(job_id), SHOW_ALL) == SLURM_SUCCESS) {
		if (jobs->record_count)
			leader = jobs->job_array[0].het_job_id;
		slurm_free_job_info_msg(jobs);
	}
	return leader;
}

/* A batch step whose SPANK init fails drains its node, so that one is stopped at task_init. */
static int fail_step(spank_t spank)
{
	uint32_t job_id, step_id, nodes;

	spank_get_item(spank, S_JOB_ID, &job_id);
	spank_get_item(spank, S_JOB_STEPID, &step_id);
	spank_get_item(spank, S_JOB_NNODES, &nodes);
	/* slurmd has already told srun that the launch went well, so the other nodes would go on. */
	if (step_id <= SLURM_MAX_NORMAL_STEP_ID && nodes > 1)
		sb_kill_step(job_id, step_id);
	if (step_id != SLURM_BATCH_SCRIPT)
		return SLURM_ERROR;
	if (slurm_requeue(SB_JOB(job_id), SB_LAUNCH_FAILED) != SLURM_SUCCESS)
		slurm_kill_job(SB_JOB(job_id), SIGKILL, KILL_ARRAY_TASK);
	return SLURM_SUCCESS;
}

/* The copy lacks slurmstepd's threads: it can report a failed launch, but can start no task. */
static int take_over(spank_t spank)
{
	state = TAKEN_OVER;
	sb_call(STEPD, "ended_by", "(si)", "setup", stepd_pid);
	if (fail_step(spank) == SLURM_SUCCESS)
		_exit(1);
	return SLURM_ERROR;
}

int slurm_spank_init(spank_t spank, int, char **)
{
	char runtime[SB_NAME_SIZE] = "";

	if (spank_context() != S_CTX_REMOTE)
		return SLURM_SUCCESS;
	in_plugin_stack = true;
	if (spank_getenv(spank, SB_RUNTIME_VARIABLE, runtime, sizeof(runtime)) == ESPANK_ENV_NOEXIST)
		strcpy(runtime, *sb_slurms_choice ? sb_slurms_choice : sb_envelope().default_runtime);
	spank_unsetenv(spank, SB_RUNTIME_VARIABLE);
	if (!strcmp(runtime, SB_REFUSED)) {
		slurm_error("slurmbed: the runtime refused this step's launch in srun");
		return SLURM_ERROR;
	}
	if (!sb_needs_python(runtime))
		return SLURM_SUCCESS;
	stepd_pid = getpid();
	spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks_left);
	if (sb_stand_by())
		return take_over(spank);
	state = sb_call(STEPD, "setup", "(Ky)", SB_ADDRESS(spank), runtime);
	sb_stand_down();
	return state == FAILED ? fail_step(spank) : SLURM_SUCCESS;
}

/* Slurm takes a plugstack.conf that it cannot find for an empty one, and would skip every hook. */
int spank_init(void *step)
{
	int result = REAL(spank_init)(step);

	if (result || !step || in_plugin_stack || !sb_envelope().has_files)
		return result;
	slurm_error("slurmbed: no runtime can run: plugstack.conf does not load libslurmbed.so");
	return SLURM_ERROR;
}

int slurm_spank_task_init(spank_t spank, int, char **)
{
	uint32_t rank;
	int id;

	if (state != SET_UP)
		return state == FAILED ? SLURM_ERROR : SLURM_SUCCESS;
	task_pid = getpid();
	run_is_due = true;
	spank_get_item(spank, S_TASK_ID, &id);
	spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
	return sb_call(STEPD, "task_init", "(KiI)", SB_ADDRESS(spank), id, rank);
}

static void announce_end(void)
{
	static bool announced;

	if ((state == SET_UP || state == OBSERVED) && !announced)
		sb_call(STEPD, "ending", "()");
	announced = true;
}

int slurm_spank_task_exit(spank_t, int, char **)
{
	/* With contain_spank this is a clone on a borrowed stack, where Python cannot run. */
	if (getpid() == stepd_pid && --tasks_left == 0)
		announce_end();
	return SLURM_SUCCESS;
}

int slurm_spank_exit(spank_t, int, char **)
{
	announce_end();
	return SLURM_SUCCESS;
}

/* slurmstepd calls this once, where 26.11 cleans up: after it has reported the step complete. */
void run_command_shutdown(void)
{
	if (state == TAKEN_OVER)
		_exit(1);
	if (state == SET_UP) {
		state = NO_RUNTIME;
		if (sb_stand_by()) {
			sb_call(STEPD, "ended_by", "(si)", "cleanup", stepd_pid);
			_exit(1);
		}
		sb_call(STEPD, "cleanup", "()");
		sb_stand_down();
	}
	REAL(run_command_shutdown)();
}

static void note_exec_by_hook(void)
{
	if (task_pid == getpid() && sb_calling())
		sb_call(STEPD, "hook_execs", "()");
	if (sb_observed_pid == getpid())
		sb_call(SB_OBSERVER, "execs", "()");
}

/* No SPANK callback lies between TaskProlog and the exec, which is where run belongs. */
int execve(const char *path, char *const argv[], char *const env[])
{
	sb_exec_t task = { (char *) path, (char **) argv, (char **) env };

	if (run_is_due && task_pid == getpid() && !sb_calling()) {
		run_is_due = false;
		errno = sb_call(STEPD, "run", "(K)", SB_ADDRESS(&task));
		/* slurmstepd exits with errno, of which only the low byte would survive. */
		if (errno < 0 || errno > 255) {
			slurm_error("execve(): %s: %m", path);
			_exit(255);
		}
		if (errno)
			return -1;
	}
	note_exec_by_hook();
	return real_execve(task.path, task.argv, task.env);
}

int execv(const char *path, char *const argv[])
{
	return execve(path, argv, environ);
}

/* Both a hook's own exec, and salloc starting its interactive step. */
int execvp(const char *file, char *const argv[])
{
	if (sb_interactive_command && !sb_calling() && !strcmp(argv[0], "/bin/sh") && argv[1])
		return real_execvp(file,
				   (char *[]){ argv[0], argv[1], sb_interactive_command, NULL });
	note_exec_by_hook();
	return real_execvp(file, argv);
}
