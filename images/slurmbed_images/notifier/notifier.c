/* slurm_notifier.so, a SPANK plugin of its own: it is loaded only where plugstack.conf names it. */
#include "../bridge/bridge.h"

#define NOTIFIER "slurmbed_runtime.bridge.notifier"

SPANK_PLUGIN(slurm_notifier, 1)

/* What SPANK tells only during a task's own callback. */
typedef struct {
	int id;
	uint32_t rank;
	pid_t pid;
	int status;
} task_t;

/* Set only in the steps that have events. */
static pid_t stepd_pid;
static task_t *postponed;
static size_t postponed_count;

static task_t read_task(spank_t spank)
{
	task_t task = { 0 };

	spank_get_item(spank, S_TASK_ID, &task.id);
	spank_get_item(spank, S_TASK_GLOBAL_ID, &task.rank);
	spank_get_item(spank, S_TASK_PID, &task.pid);
	spank_get_item(spank, S_TASK_EXIT_STATUS, &task.status);
	return task;
}

/* `patience` is the seconds after which Slurm would fail the job or drain the node, or 0. */
static int notify(spank_t spank, int argc, char **argv, const char *event, task_t task,
		  int patience)
{
	sb_call(NOTIFIER, "notify", "(KiKs(iIii)i)", SB_ADDRESS(spank), argc, SB_ADDRESS(argv),
		event, task.id, task.rank, task.pid, task.status, patience);
	return SLURM_SUCCESS;
}

static int notify_job(spank_t spank, int argc, char **argv, const char *event, bool is_epilog)
{
#if SB_SINCE(25, 5)
	int limit = is_epilog ? slurm_conf.epilog_timeout : slurm_conf.prolog_timeout;
#else
	int limit = slurm_conf.prolog_epilog_timeout;

	(void) is_epilog;
#endif
	if (!limit || limit > slurm_conf.msg_timeout)
		limit = slurm_conf.msg_timeout;
	return notify(spank, argc, argv, event, (task_t){ 0 }, limit);
}

static int notify_step(spank_t spank, int argc, char **argv, const char *event, task_t task)
{
	if (!stepd_pid)
		return SLURM_SUCCESS;
	return notify(spank, argc, argv, event, task, slurm_conf.unkillable_timeout);
}

/* A prolog and an epilog see only the job control environment. */
int slurm_spank_init_post_opt(spank_t spank, int, char **)
{
	const char *workflow = getenv("WORKFLOW_ID");

	if (workflow && (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR))
		spank_job_control_setenv(spank, "WORKFLOW_ID", workflow, 1);
	return SLURM_SUCCESS;
}

int slurm_spank_job_prolog(spank_t spank, int argc, char **argv)
{
	return notify_job(spank, argc, argv, "init", false);
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	uint32_t step_id;

	/* The ids of batch, extern and interactive steps are negative as an int. */
	if (spank_context() == S_CTX_REMOTE && !spank_get_item(spank, S_JOB_STEPID, &step_id) &&
	    (int32_t) step_id >= 0)
		stepd_pid = getpid();
	return notify_step(spank, argc, argv, "step_init", (task_t){ 0 });
}

int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv)
{
	return notify_step(spank, argc, argv, "task_init_priv", read_task(spank));
}

/* The first callback in which a task has its own stderr. */
int slurm_spank_task_init(spank_t spank, int, char **)
{
	if (stepd_pid)
		sb_call(NOTIFIER, "show_debug", "(i)", read_task(spank).id);
	return SLURM_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
	task_t *longer;

	if (!stepd_pid || getpid() == stepd_pid)
		return notify_step(spank, argc, argv, "task_exit", read_task(spank));
	/* With contain_spank this is a clone that shares memory, where Python cannot run. */
	if ((longer = reallocarray(postponed, postponed_count + 1, sizeof(*postponed)))) {
		postponed = longer;
		postponed[postponed_count++] = read_task(spank);
	}
	return SLURM_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int argc, char **argv)
{
	for (size_t i = 0; i < postponed_count; i++)
		notify_step(spank, argc, argv, "task_exit", postponed[i]);
	return notify_step(spank, argc, argv, "step_exit", (task_t){ 0 });
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
	return notify_job(spank, argc, argv, "exit", true);
}
